"""Kill the server at random moments of its writes, and see that what it acknowledged holds.

    python tests/kills.py 200 [COLLECTION [BACKBONE]] [--node]

With --node it is a node of `make cluster` that is killed, under two servers.
Each server is a fork of this process, so that none of its time goes on imports.
"""

import base64
import logging
import os
import random
import signal
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count
from pathlib import Path

import httpx
from crashes import in_child
from tiny import write_backbone, write_picture

from hxman import Collection, serve


def start_server(location):
    """Return a new server's process id, and a client for it."""
    reading, writing = os.pipe()
    child = os.fork()
    if child == 0:
        try:
            tell = {"announce": lambda address: os.write(writing, address.encode())}
            serve(location, port=0, writable=True, write_token="w", **tell)
        finally:
            os._exit(1)
    os.close(writing)
    address = os.read(reading, 100).decode()
    os.close(reading)
    headers = {"Authorization": "Bearer w"}
    return child, httpx.Client(base_url=address, headers=headers, timeout=120, trust_env=False)


class KeyWriter:
    """A client that writes its own keys, and knows their states: a number, or None if deleted."""

    def __init__(self, name, pictures):
        self.keys = [f"{name}{n}" for n in range(30)]
        self.pictures = pictures
        self.chance = random.Random(name)
        self.numbers = count(1)
        self.acknowledged = 0
        self.possible = {key: {None} for key in self.keys}

    def write(self, client, begun, until=float("inf")):
        with suppress(httpx.TransportError):
            while time.monotonic() < until:
                keys = self.chance.sample(self.keys, 3)
                state = None if self.chance.random() < 0.3 else next(self.numbers)
                items = [self.item(key, state) for key in keys]
                for key in keys:  # Until the answer comes, either state is right.
                    self.possible[key].add(state)
                if state is None:
                    answer = client.post("api/delete", json={"keys": keys})
                else:
                    answer = client.post("api/upsert", json={"items": items})
                if answer.is_success:
                    assert "failed" not in answer.text, answer.text
                    self.possible |= {key: {state} for key in keys}
                    self.acknowledged += len(keys)
                    begun.set()

    def item(self, key, state):
        is_new = None in self.possible[key] or self.chance.random() < 0.3
        return {
            "key": key,
            "fields": {"n": state},
            "image": self.chance.choice(self.pictures) if is_new else None,
        }


def verify(location, writers):
    hits = Collection(location).search("red", k=999)
    held = {hit.key: hit.fields["n"] for hit in hits}
    assert len(held) == len(hits), "a key is there twice"
    for writer in writers:
        for key, states in writer.possible.items():
            assert held.get(key) in states, (key, held.get(key), states)


def kill_servers(times, location, writers):
    chance = random.Random(0)
    for _ in range(times):
        child, client = start_server(location)
        begun = threading.Event()
        with client, ThreadPoolExecutor() as threads:
            running = [threads.submit(writer.write, client, begun) for writer in writers]
            has_begun = begun.wait(60)
            time.sleep(chance.uniform(0, 0.3))
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)
        assert has_begun
        assert [run.result() for run in running] == [None] * len(writers)
        assert not in_child(lambda: verify(location, writers))


def kill_nodes(times, location, writers):
    import cluster

    servers = [start_server(location) for _ in writers]
    nodes = len(cluster.running())
    try:
        for kill in range(times):
            with ThreadPoolExecutor() as threads:
                begun = threading.Event()
                until = time.monotonic() + 20
                running = [
                    threads.submit(writer.write, client, begun, until)
                    for writer, (_, client) in zip(writers, servers, strict=True)
                ]
                assert begun.wait(60)
                time.sleep(3)
                cluster.running()[kill % nodes].kill()
            assert [run.result() for run in running] == [None] * len(writers)
            assert not in_child(lambda: verify(location, writers))  # With the node still down.
            cluster.start(nodes)
    finally:
        for child, _ in servers:
            os.kill(child, signal.SIGKILL)


def main(kill, times, location=None, backbone=None):
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.setdefault("HXMAN_CACHE", f"{scratch}/cache")
        location = location or f"{scratch}/c"
        if backbone is None:
            backbone = f"{scratch}/backbone"
            assert not in_child(lambda: write_backbone(Path(backbone)))
        assert not in_child(lambda: Collection(location).add(backbone=backbone))
        files = (write_picture(Path(scratch, f"{n}.png"), n) for n in range(40))
        pictures = [base64.b64encode(file.read_bytes()).decode() for file in files]
        writers = [KeyWriter(name, pictures) for name in "ab"]
        kill(int(times), location, writers)
        if "://" not in location:  # On a cluster it may wait for a dead server's lease.
            assert not in_child(
                lambda: sys.exit(1) if Collection(location).check().repaired else None
            )
    total = sum(writer.acknowledged for writer in writers)
    print(f"{times} kills: of {total:,} acknowledged writes none was lost, and no deletion undone.")


if __name__ == "__main__":
    logging.getLogger("hxman").setLevel("ERROR")
    given = [word for word in sys.argv[1:] if word != "--node"]
    main(kill_nodes if "--node" in sys.argv else kill_servers, *given)
