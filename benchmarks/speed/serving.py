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

ITEMS, CLIENTS, SECONDS, SAMPLES = 100_000, 32, 60, 6
HXMAN = sys.executable, "-m", "hxman"


def seconds(call, *arguments, **options):
    started = time.perf_counter()
    call(*arguments, **options)
    return time.perf_counter() - started


def alone(client, texts):
    """Every text is new, so the server's memory of recent queries plays no part."""
    encode = Encoder(Backbone.named()).encode_texts

    def search(text):
        client.get("api/search", params={"q": text}).raise_for_status()

    pairs = [(seconds(encode, [text]), seconds(search, text)) for text in texts][10:]
    encoding, searching = (1000 * statistics.median(own) for own in zip(*pairs, strict=True))
    print_header("the text encoder, ms", "GET /api/search, ms", "ratio")
    print_row(encoding, searching, searching / encoding)


def together(client, texts):
    """The limit is the encoder's own rate, in batches on all cores."""

    def rate(clients, own):
        with ThreadPoolExecutor(clients) as threads:
            answers = threads.map(lambda text: client.get("api/search", params={"q": text}), own)
            return len(own) / seconds(lambda: [answer.raise_for_status() for answer in answers])

    (encode := Encoder(Backbone.named(), bulk=True).encode_texts)(texts[:8])
    one, eight = rate(1, texts[::2]), rate(8, texts[1::2])
    limit = len(texts) / seconds(encode, texts)
    print_header("a second: 1 client", "8 clients", "ratio", "the encoder alone, in batches")
    print_row(one, eight, eight / one, limit)


def under_load(client, texts, server):
    deadline, before = time.monotonic() + SECONDS, client.get("api/info").json()["images"]

    def keep_asking(own_texts):
        answers = []
        while time.monotonic() < deadline:
            answers.append(client.get("api/search", params={"q": own_texts.pop()}))
        return answers

    with ThreadPoolExecutor(CLIENTS) as threads:
        asked = threads.map(keep_asking, [texts[n::CLIENTS] for n in range(CLIENTS)])
        memory = [time.sleep(SECONDS / SAMPLES) or server.memory_info().rss for _ in range(SAMPLES)]
        answers = [answer for own in asked for answer in own]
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
