"""Which of this machine's accounts holds the other end of a TCP connection."""

import ipaddress
import os
import struct
import sys
from collections import deque
from contextlib import suppress
from itertools import chain
from typing import NamedTuple

import psutil

OWNER = "owner"
"""Stands for the account that runs the server."""

_SOCKET_TABLES = "/proc/net/tcp", "/proc/net/tcp6"
_ESTABLISHED = "01"
# Linux hands a table out in pages, and can miss a row if other sockets close between two of them.
_READINGS = 3
# The next request most likely comes from the same browser, and asking every process is slow.
_latest_client: deque[psutil.Process] = deque(maxlen=1)


class Endpoint(NamedTuple):
    """One end of a TCP connection."""

    address: ipaddress.IPv4Address | ipaddress.IPv6Address
    port: int

    @staticmethod
    def of(host: str | bytes, port: int) -> "Endpoint":
        """An IPv6 socket can connect to 127.0.0.1, and then calls it ::ffff:127.0.0.1."""
        address = ipaddress.ip_address(host)
        if isinstance(address, ipaddress.IPv6Address) and address.ipv4_mapped:
            address = address.ipv4_mapped
        return Endpoint(address, port)


def account_of(client: Endpoint, server: Endpoint) -> str | None:
    """Return `OWNER`, or a name for another account, or None if the system does not tell."""
    if sys.platform == "linux":
        return account_by_socket_table(client, server)
    return account_by_own_processes(client, server)


def account_by_socket_table(client: Endpoint, server: Endpoint) -> str | None:
    """Look the client up in Linux's tables of all accounts' sockets."""
    for _ in range(_READINGS):
        for table in _SOCKET_TABLES:
            uid = _uid_in(table, client, server)
            if uid is not None:
                return OWNER if uid == os.geteuid() else f"uid {uid}"
    return None


def _uid_in(table: str, client: Endpoint, server: Endpoint) -> int | None:
    port = f":{client.port:04X} "
    with suppress(OSError), open(table, encoding="ascii") as rows:
        for row in rows:
            if port not in row:
                continue
            _, local, remote, state, _, _, _, uid, _, inode, *_ = row.split()
            # A socket that was closed has no inode, and is listed as root's whoever made it.
            is_open = state == _ESTABLISHED and inode != "0"
            if is_open and _parsed(local) == client and _parsed(remote) == server:
                return int(uid)
    return None


def _parsed(field: str) -> Endpoint:
    """The tables give an address as 32-bit words in the machine's byte order."""
    address, port = field.split(":")
    words = [int(address[start : start + 8], 16) for start in range(0, len(address), 8)]
    return Endpoint.of(struct.pack(f"={len(words)}I", *words), int(port, 16))


def account_by_own_processes(client: Endpoint, server: Endpoint) -> str | None:
    """Look for the client among this account's processes, since other systems show no more."""
    own_name = psutil.Process().username()
    for process in chain(_latest_client.copy(), psutil.process_iter()):
        with suppress(psutil.Error, OSError):
            if process.username() == own_name and _holds(process, client, server):
                _latest_client.append(process)
                return OWNER
    return None


def _holds(process: psutil.Process, client: Endpoint, server: Endpoint) -> bool:
    return any(
        connection.status == psutil.CONN_ESTABLISHED
        and Endpoint.of(*connection.laddr) == client
        and Endpoint.of(*connection.raddr) == server
        for connection in process.net_connections("tcp")
    )
