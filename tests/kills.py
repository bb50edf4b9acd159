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
    """Returns its process's id, and a client."""
    reading, writing = os.pipe()
    if not (child := os.fork()):
        try:
            tell = {"announce": lambda address: os.write(writing, address.encode())}
            serve(location, port=0, writable=True, write_token="w", **tell)
        finally:
            os._exit(1)
    os.close(writing)
    address, headers = os.read(reading, 100).decode(), {"Authorization": "Bearer w"}
    os.close(reading)
    return child, httpx.Client(base_url=address, headers=headers, timeout=120, trust_env=False)


class Writer:
    """It has keys of its own, and knows each one's state: a number, or None for deleted."""

    def __init__(self, name, pictures):
        self.keys, self.pictures = [f"{name}{n}" for n in range(30)], pictures
        self.chance, self.numbers, self.acknowledged = random.Random(name), count(1), 0
        self.possible = {key: {None} for key in self.keys}

    def write(self, client, begun, until=float("inf")):
        with suppress(httpx.TransportError):
            while time.monotonic() < until:
                keys = self.chance.sample(self.keys, 3)
                state = None if self.chance.random() < 0.3 else next(self.numbers)
                items = [self.item(key, state) for key in keys]
                for key in keys:  # Until the answer comes, either state is right.
                    self.possible[key].add(state)
                route, body = ("upsert", {"items": items}) if state else ("delete", {"keys": keys})
                if (answer := client.post(f"api/{route}", json=body)).is_success:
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
    for key, states in (one for writer in writers for one in writer.possible.items()):
        assert held.get(key) in states, (key, held.get(key), states)


def kill_servers(times, location, writers):
    chance = random.Random(0)
    for _ in range(times):
        (child, client), begun = start_server(location), threading.Event()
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

    servers, nodes = [start_server(location) for _ in writers], len(cluster.running())
    try:
        for turn in range(times):
            with ThreadPoolExecutor() as threads:
                begun, until = threading.Event(), time.monotonic() + 20
                each = zip(writers, servers, strict=True)
                running = [threads.submit(w.write, client, begun, until) for w, (_, client) in each]
                assert begun.wait(60)
                time.sleep(3)
                cluster.running()[turn % nodes].kill()
            assert [run.result() for run in running] == [None] * len(writers)
            assert not in_child(lambda: verify(location, writers))  # With the node still down.
            cluster.start(nodes)
    finally:
        for child, _ in servers:
            os.kill(child, signal.SIGKILL)


def main(kill, times, location=None, backbone=None):
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.setdefault("HXMAN_CACHE", f"{scratch}/cache")
        location, tiny = location or f"{scratch}/c", backbone or f"{scratch}/backbone"
        assert backbone or not in_child(lambda: write_backbone(Path(tiny)))
        assert not in_child(lambda: Collection(location).add(backbone=tiny))
        files = (write_picture(Path(scratch, f"{n}.png"), n) for n in range(40))
        pictures = [base64.b64encode(file.read_bytes()).decode() for file in files]
        kill(int(times), location, writers := [Writer(name, pictures) for name in "ab"])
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
