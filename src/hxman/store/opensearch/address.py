"""What a collection's URL says. No error repeats the URL, for it might hold a password."""

import re
from dataclasses import dataclass
from urllib.parse import parse_qsl, urlsplit

from hxman.messages.errors import HxmanError, whole_number

_USES_TLS = {"opensearch": False, "opensearch+https": True}
_DEFAULT_PORT = 9200
_URL = re.compile(r"(?P<scheme>[\w+]+)://(?P<nodes>[^/?]+)(?P<path>[^?]*)\??(?P<query>.*)")
_NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,199}")  # No dot: NAME.* are its other indices.
_LAYOUT_RANGES = {"shards": (1, 1024), "replicas": (0, 16)}


@dataclass(frozen=True)
class Address:
    """Where a collection is on a cluster."""

    scheme: str
    nodes: tuple[tuple[str, int], ...]
    """The host and the port of each."""
    name: str
    layout: dict[str, int]
    """The shards and replicas that the URL asks for."""

    @staticmethod
    def parse(url: str) -> "Address":
        """Read a URL, or say what is wrong with it."""
        if "@" in url:
            raise HxmanError("opensearch_url.has_credentials")
        parts = _URL.fullmatch(url.strip())
        if not parts or parts["scheme"].lower() not in _USES_TLS:
            raise HxmanError("opensearch_url.malformed")
        nodes = tuple(_host_and_port(node) for node in parts["nodes"].split(","))
        name = parts["path"].strip("/")
        if not _NAME.fullmatch(name):
            raise HxmanError("opensearch_url.bad_name")
        return Address(parts["scheme"].lower(), nodes, name, _layout(parts["query"]))

    @property
    def uses_tls(self) -> bool:
        """Whether the connections are encrypted."""
        return _USES_TLS[self.scheme]

    @property
    def hosts(self) -> str:
        """The nodes, as the URL names them."""
        return ",".join(
            f"[{host}]:{port}" if ":" in host else f"{host}:{port}" for host, port in self.nodes
        )

    def __str__(self) -> str:
        return f"{self.scheme}://{self.hosts}/{self.name}"


def _host_and_port(node: str) -> tuple[str, int]:
    try:
        parts = urlsplit(f"//{node.strip()}")
        port = parts.port or _DEFAULT_PORT
    except ValueError:
        raise HxmanError("opensearch_url.malformed") from None
    if not parts.hostname:
        raise HxmanError("opensearch_url.malformed")
    return parts.hostname, port


def _layout(query: str) -> dict[str, int]:
    given = dict(parse_qsl(query, keep_blank_values=True))
    if not all(name in _LAYOUT_RANGES and value.isdecimal() for name, value in given.items()):
        raise HxmanError("opensearch_url.bad_query")
    return {
        name: whole_number(name, int(value), *_LAYOUT_RANGES[name]) for name, value in given.items()
    }
