"""The server on loopback, with 100,000 items. Every query is new, so no cache holds it.

clients   One client, and eight with and without writes, beside the text encoder alone.
indexing  32 clients, while another process indexes.
"""

import shutil
import statistics
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx
import psutil

import hxman
from benchmarks.lib import stand_ins
from benchmarks.lib.command import run_sections
from benchmarks.lib.race import Figure, record
from benchmarks.lib.reporting import print_header, print_row
from benchmarks.lib.timing import served, timed
from hxman.encoders.backbone import Backbone
from hxman.encoders.encoder import Encoder
from hxman.sources.pairs import Pairs

ITEMS = 100_000
QUERIES = 240
WRITES_A_SECOND = 50
KEYS = 50
MANY_CLIENTS = 32
SECONDS_OF_LOAD = 60
MEMORY_SAMPLES = 6


def clients(data, work):
    """Compare the answers a second with their limit: the encoder alone, in batches on all cores."""
    texts = _texts(data)
    with _copy(data, work) as copy:
        hxman.Collection(copy).upsert(
            {"key": str(number), "image": photo}
            for number, photo in enumerate(sorted((data / "flickr8k/test").iterdir())[:KEYS])
        )
        with _client(copy, "--writable", "--write-token=w") as client:

            def rate(count):
                queries = [{"q": texts.pop()} for _ in range(QUERIES)]
                started = time.perf_counter()
                with ThreadPoolExecutor(count) as threads:
                    for answer in threads.map(
                        lambda q: client.get("api/search", params=q), queries
                    ):
                        answer.raise_for_status()
                return QUERIES / (time.perf_counter() - started)

            one, eight = rate(1), rate(8)
            with _writing(client) as write_rate:
                beside_writes = rate(8)

    encode = Encoder(Backbone.named(), bulk=True).encode_texts
    encode(texts[:8])
    limit = 1000 * QUERIES / timed(encode, texts[:QUERIES])[1]
    alone = Figure("Eight HTTP clients", "answers a second", eight, "the encoder alone", limit, 0.8)
    record(work, alone._replace(remark=f"One client gets {one:.1f}"))
    name = "The same, beside 50 writes a second"
    remark = f"{write_rate[0]:.0f} writes a second were taken"
    record(work, alone._replace(work=name, ours=beside_writes, remark=remark))


def indexing(data, work):
    """Keep many clients searching while another process indexes, and follow the memory."""
    texts = _texts(data)

    def keep_asking(queries):
        answers = []
        while time.monotonic() < deadline:
            answers.append(client.get("api/search", params={"q": queries.pop()}))
        return answers

    with _copy(data, work) as copy, _client(copy) as client:
        [server] = [child for child in psutil.Process().children() if "serve" in child.cmdline()]
        before = client.get("api/info").json()["images"]
        command = [sys.executable, "-m", "hxman", "index", data / "mirflickr", "--collection", copy]
        deadline = time.monotonic() + SECONDS_OF_LOAD
        with psutil.Popen(command) as indexer, ThreadPoolExecutor(MANY_CLIENTS) as threads:
            try:
                shares = [texts[n::MANY_CLIENTS] for n in range(MANY_CLIENTS)]
                asked = threads.map(keep_asking, shares)
                memory = []
                for _ in range(MEMORY_SAMPLES):
                    time.sleep(SECONDS_OF_LOAD / MEMORY_SAMPLES)
                    memory.append(server.memory_info().rss)
                answers = [answer for of_a_client in asked for answer in of_a_client]
                assert indexer.poll() is None, "the indexing ended too soon"
            finally:
                indexer.terminate()
        added = client.get("api/info").json()["images"] - before
    print_header("answers, by status", "median, s", "items added meanwhile", "MB, every 10 s")
    print_row(
        dict(Counter(answer.status_code for answer in answers)),
        statistics.median(answer.elapsed.total_seconds() for answer in answers),
        added,
        ", ".join(str(sample // 10**6) for sample in memory),
    )
    assert added
    assert all(answer.is_success for answer in answers)


def _texts(data):
    return list(dict.fromkeys(row.text for row in Pairs.read(data / "flickr8k/train.csv").rows))


@contextmanager
def _copy(data, work):
    with tempfile.TemporaryDirectory(dir=work) as scratch:
        yield shutil.copytree(stand_ins.collection(data, work, ITEMS), f"{scratch}/c")


@contextmanager
def _client(collection, *flags):
    with (
        served(collection, *flags) as address,
        httpx.Client(base_url=address, timeout=120, trust_env=False) as client,
    ):
        yield client


@contextmanager
def _writing(client):
    """Meanwhile change prices, one a request. Afterwards the list holds their rate."""
    stop = threading.Event()
    rate = []

    def write():
        started = time.perf_counter()
        done = 0
        while not stop.wait(started + done / WRITES_A_SECOND - time.perf_counter()):
            body = {"fields": {"price": done + 0.5}}
            headers = {"Authorization": "Bearer w"}
            client.put(f"api/keys/{done % KEYS}", json=body, headers=headers).raise_for_status()
            done += 1
        rate.append(done / (time.perf_counter() - started))

    writer = threading.Thread(target=write)
    writer.start()
    try:
        yield rate
    finally:
        stop.set()
        writer.join()


if __name__ == "__main__":
    run_sections(__doc__, {"clients": clients, "indexing": indexing})
