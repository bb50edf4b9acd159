"""One query among a million 64-bit codes in a new process, beside faiss."""

import statistics
import time

import faiss
import numpy as np

import hxman
from benchmarks.lib.command import folders
from benchmarks.lib.race import Figure, record
from benchmarks.lib.timing import milliseconds, run_python, timed
from hxman.util.environment import cores

CODES = 1_000_000
BITS = 64
K = 10
# A process that is asked so seldom never counts enough calls to want its compiled kernels.
SECONDS_BETWEEN_QUERIES = 0.1
SECONDS_WATCHED = 4


def main():
    _, work = folders(__doc__)
    run_python("from hxman.hamming import kernels; kernels.load()")  # It compiles them once.
    faiss.omp_set_num_threads(cores())
    random = np.random.default_rng(0)
    codes = random.integers(256, size=(CODES, BITS // 8), dtype="u1")
    queries = random.integers(256, size=(256, BITS // 8), dtype="u1")
    ours, theirs = hxman.HammingIndex(BITS), faiss.IndexBinaryFlat(BITS)
    ours.add(codes)
    theirs.add(codes)

    started = time.perf_counter()
    later = []
    while (age := time.perf_counter() - started) < SECONDS_WATCHED:
        (distances, _), taken = timed(ours.search, queries[:1], K)
        (expected, _), their_time = timed(theirs.search, queries[:1], K)
        np.testing.assert_array_equal(distances, expected)
        if age > 1:
            later.append((taken, their_time))
        time.sleep(SECONDS_BETWEEN_QUERIES)
    our_times, their_times = zip(*later, strict=True)
    remark = f"hxman's slowest took {max(our_times):.1f} ms"
    medians = statistics.median(our_times), statistics.median(their_times)
    name = "Ten queries a second, after a process's first second"
    record(work, Figure(name, "ms", medians[0], "faiss", medians[1], 1, remark))

    for name, count, goal in ("One query among a million codes", 1, 4), ("256 at once", 256, 1):
        calls = [
            lambda index=index, n=count: index.search(queries[:n], K) for index in (ours, theirs)
        ]
        our_time, their_time = milliseconds(*calls)
        record(work, Figure(name, "ms", our_time, "faiss", their_time, goal))


if __name__ == "__main__":
    main()
