"""The server on loopback, with 100,000 items: one client, eight, then 32 while indexing runs."""

import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import httpx
import psutil

from benchmarks.lib import stand_ins
from benchmarks.lib.command import folders
from benchmarks.lib.reporting import print_header, print_row
from hxman.encoders.backbone import Backbone
from hxman.encoders.encoder import Encoder
from hxman.sources.pairs import Pairs

ITEMS = 100_000
CLIENTS = 32
SECONDS_OF_LOAD = 60
MEMORY_SAMPLES = 6
HXMAN = sys.executable, "-m", "hxman"


def seconds(call, *arguments, **options):
    """Return how long one call takes."""
    started = time.perf_counter()
    call(*arguments, **options)
    return time.perf_counter() - started


def alone(client, texts):
    """Time one client. Every text is new, so the server's cache of queries plays no part."""
    encode = Encoder(Backbone.named()).encode_texts

    def search(text):
        client.get("api/search", params={"q": text}).raise_for_status()

    pairs = [(seconds(encode, [text]), seconds(search, text)) for text in texts][10:]
    encoding, searching = (1000 * statistics.median(times) for times in zip(*pairs, strict=True))
    print_header("the text encoder, ms", "GET /api/search, ms", "ratio")
    print_row(encoding, searching, searching / encoding)


def together(client, texts):
    """Compare one client, eight, and the limit: the encoder alone, in batches on all cores."""

    def rate(clients, queries):
        with ThreadPoolExecutor(clients) as threads:
            answers = threads.map(
                lambda text: client.get("api/search", params={"q": text}), queries
            )
            return len(queries) / seconds(lambda: [answer.raise_for_status() for answer in answers])

    encode = Encoder(Backbone.named(), bulk=True).encode_texts
    encode(texts[:8])
    single = rate(1, texts[::2])
    eight = rate(8, texts[1::2])
    limit = len(texts) / seconds(encode, texts)
    print_header("a second: 1 client", "8 clients", "ratio", "the encoder alone, in batches")
    print_row(single, eight, eight / single, limit)


def under_load(client, texts, server):
    """Keep many clients searching while another process indexes, and follow the memory."""
    deadline = time.monotonic() + SECONDS_OF_LOAD
    before = client.get("api/info").json()["images"]

    def keep_asking(queries):
        answers = []
        while time.monotonic() < deadline:
            answers.append(client.get("api/search", params={"q": queries.pop()}))
        return answers

    with ThreadPoolExecutor(CLIENTS) as threads:
        asked = threads.map(keep_asking, [texts[n::CLIENTS] for n in range(CLIENTS)])
        memory = []
        for _ in range(MEMORY_SAMPLES):
            time.sleep(SECONDS_OF_LOAD / MEMORY_SAMPLES)
            memory.append(server.memory_info().rss)
        answers = [answer for of_a_client in asked for answer in of_a_client]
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


def main():
    data, work = folders(__doc__)
    texts = list(dict.fromkeys(row.text for row in Pairs.read(data / "flickr8k/train.csv").rows))
    with tempfile.TemporaryDirectory(dir=work) as scratch:
        copy = shutil.copytree(stand_ins.collection(data, work, ITEMS), f"{scratch}/c")
        here = f"--collection={copy}"
        running = [psutil.Popen([*HXMAN, "serve", "--port=0", here], stdout=subprocess.PIPE)]
        try:
            address = running[0].stdout.readline().split()[2].decode()
            client = httpx.Client(base_url=address, timeout=120, trust_env=False)
            alone(client, texts[:60])
            together(client, texts[60:380])
            running.append(psutil.Popen([*HXMAN, "index", data / "mirflickr", here]))
            under_load(client, texts[380:], running[0])
            assert running[1].poll() is None, "the indexing ended too soon"
        finally:
            for process in running:
                process.terminate()
                process.wait()


if __name__ == "__main__":
    main()
