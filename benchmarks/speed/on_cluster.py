"""The same collections in a folder and on the nodes of `make cluster`: answers, time and room."""

import statistics
import time
from contextlib import contextmanager
from itertools import cycle

import numpy as np
from threadpoolctl import threadpool_limits

import hxman
from benchmarks.lib import stand_ins
from benchmarks.lib.command import folders
from benchmarks.lib.reporting import print_header, print_row
from hxman.search.service import SearchService
from hxman.store.opensearch.generation import Generation
from scripts import cluster

K = 10
SECONDS_OF_WARMING = 15
QUERIES = {stand_ins.REAL: 1000, 1_000_000: 100}


def search(service, text, mode, exact=False):
    """Return the top ten for a text's embedding."""
    return stand_ins.search(service, text, K, mode=mode, exact=exact)


@threadpool_limits.wrap(1, "blas")  # As in the server: idle threads spin on the nodes' cores.
def searches(service, texts, mode, exact=False):
    """Return each query's hits, and the median and 95th percentile of their milliseconds."""

    def timed(text):
        started = time.perf_counter()
        hits = search(service, text, mode, exact)
        return hits, 1000 * (time.perf_counter() - started)

    # Java compiles what runs often. The queries differ, so that no cache holds the answers.
    warm = time.perf_counter() + SECONDS_OF_WARMING
    others = cycle(-texts)
    while time.perf_counter() < warm:
        search(service, next(others), mode, exact)
    hits, times = zip(*map(timed, texts), strict=True)
    return hits, statistics.median(times), float(np.quantile(times, 0.95))


@contextmanager
def counting_scored():
    """Meanwhile, ask the engine how many items each request makes it score."""
    counts = []
    top = Generation.top

    def counting(generation, body):
        counts.append(generation.count_of(body["query"]["script_score"]["query"]))
        return top(generation, body)

    Generation.top = counting
    try:
        yield counts
    finally:
        Generation.top = top


def kept(hits, reference):
    """Return the mean share of the reference's top ten that the hits hold."""
    pairs = zip(hits, reference, strict=True)
    return float(np.mean([len({h.id for h in a} & {h.id for h in b}) / K for a, b in pairs]))


def bytes_of_one_copy(name):
    """Return the size of a collection's primary shards."""
    for step in "_flush", "_refresh":
        cluster.ask("POST", f"{name}.*/{step}")
    stats = cluster.ask("GET", f"{name}.*/_stats/store")
    return stats["_all"]["primaries"]["store"]["size_in_bytes"]


def wait_for_merges(name):
    """Wait until the engine has stopped merging segments."""
    while cluster.ask("GET", f"{name}.*/_stats/merge")["_all"]["total"]["merges"]["current"]:
        time.sleep(1)


def compare(folder, count, texts):
    """Copy a folder to the cluster, and search both."""
    name = f"bench-{count}"
    cluster.ask("DELETE", f"{name}*")
    url = f"{cluster.url()}/{name}?shards=3&replicas=1"
    started = time.perf_counter()
    assert hxman.Collection(folder).copy(url) == count
    rate = count / (time.perf_counter() - started)
    wait_for_merges(name)
    size = bytes_of_one_copy(name) / count
    print(f"\n{count:,} items: copied {rate:,.0f} a second, into {size:,.0f} bytes each.")

    here = SearchService(folder)
    there = SearchService(url)
    runs = {
        "folder": searches(here, texts, "best"),
        "cluster, routed": searches(there, texts, "best"),
        "cluster, exact": searches(there, texts, "best", exact=True),
        "folder, hamming": searches(here, texts, "hamming"),
        "cluster, hamming": searches(there, texts, "hamming"),
    }
    print_header("search", "of the cluster's exact top 10", "ms", "95% within")
    for title, (hits, *times) in runs.items():
        print_row(
            title, "" if "hamming" in title else kept(hits, runs["cluster, exact"][0]), *times
        )
    with counting_scored() as counts:
        for text in texts:
            search(there, text, "best")
    print(f"Routed searches score {np.mean(counts) / count:.1%} of the items.")
    assert runs["folder, hamming"][0] == runs["cluster, hamming"][0], "the two stores disagree"
    print("In mode hamming, both stores give the same items, distances and scores.")
    cluster.ask("POST", f"{name}.*/_forcemerge?max_num_segments=1&wait_for_completion=false")
    time.sleep(5)
    wait_for_merges(name)
    print(f"Merged into one segment a shard: {bytes_of_one_copy(name) / count:,.0f} bytes each.")
    cluster.ask("DELETE", f"{name}*")


def main():
    data, work = folders(__doc__)
    for count, queries in QUERIES.items():
        compare(stand_ins.collection(data, work, count), count, stand_ins.captions(data, queries))


if __name__ == "__main__":
    main()
