"""Exact top 10 of a million random codes: HammingIndex beside faiss, on the same threads."""

import statistics
import time

import faiss
import numpy as np

import hxman
from hxman.environment import cores

CODES, K, ROUNDS = 1_000_000, 10, 15


def milliseconds(index, queries):
    """The median time of a search, once the index is warm and the other's threads are asleep."""
    time.sleep(0.5)
    times = []
    for _ in range(ROUNDS + 1):
        started = time.perf_counter()
        index.search(queries, K)
        times.append(time.perf_counter() - started)
    return 1000 * statistics.median(times[1:])


def main():
    faiss.omp_set_num_threads(cores())
    random = np.random.default_rng(0)
    print(f"{cores()} threads, faiss {faiss.__version__}\n")
    print("| bits | queries | hxman, ms | faiss, ms | times faster |\n|---|---|---|---|---|")
    for bits in 64, 256:
        codes = random.integers(256, size=(CODES, bits // 8), dtype=np.uint8)
        indexes = hxman.HammingIndex(bits), faiss.IndexBinaryFlat(bits)
        for index in indexes:
            index.add(codes)
        for count in 1, 256:
            queries = random.integers(256, size=(count, bits // 8), dtype=np.uint8)
            np.testing.assert_array_equal(*(index.search(queries, K)[0] for index in indexes))
            ours, theirs = (milliseconds(index, queries) for index in indexes)
            print(f"| {bits} | {count} | {ours:.2f} | {theirs:.2f} | {theirs / ours:.1f} |")


if __name__ == "__main__":
    main()
