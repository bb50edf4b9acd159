"""One query among 100 million 64-bit codes, beside just reading that memory."""

import tempfile
import time

import numba
import numpy as np

import hxman
from benchmarks.lib.reporting import print_header, print_row
from benchmarks.lib.timing import milliseconds, run_python
from hxman.hamming.threads import in_parts

CODES = 100_000_000
SEARCH = """import sys, numpy, hxman
hxman.HammingIndex.load(sys.argv[1]).search(numpy.zeros((1, 8), "u1"), 10)"""


@numba.njit(nogil=True)
def read(words):
    """Touch every word once, which is the least that a scan must do."""
    total = np.uint64(0)
    for i in range(len(words)):
        total ^= words[i]
    return total


def main():
    words = np.random.default_rng(0).integers(2**64, size=CODES, dtype=np.uint64)
    codes = words.view(np.uint8).reshape(-1, 8)
    with tempfile.TemporaryDirectory() as scratch:
        peaks = []
        for count in 1000, CODES:
            index = hxman.HammingIndex(64)
            index.add(codes[:count])
            file = f"{scratch}/{count}"
            index.save(file)
            peaks.append(min(run_python(SEARCH, file).megabytes for _ in range(2)))
        started = time.perf_counter()
        mapped = hxman.HammingIndex.load(file)
        opening = 1000 * (time.perf_counter() - started)

        expected = np.sort(np.partition(np.bitwise_count(words ^ words[5]), 10)[:10])
        np.testing.assert_array_equal(mapped.search(codes[5:6], 10)[0][0], expected)
        held, from_file, reading = milliseconds(
            lambda: index.search(codes[5:6], 10),
            lambda: mapped.search(codes[5:6], 10),
            lambda: in_parts(lambda start, stop: read(words[start:stop]), CODES, words.nbytes),
        )
    print_header("search, ms", "mapped, ms", "read, ms", "opening, ms", "memory / codes")
    print_row(held, from_file, reading, opening, (peaks[1] - peaks[0]) * 1.024e6 / words.nbytes)


if __name__ == "__main__":
    main()
