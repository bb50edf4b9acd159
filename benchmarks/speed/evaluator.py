"""How long mAP takes for 2,500 queries, on random 64-bit codes with 24 labels."""

import time
import tracemalloc

import numpy as np

from hxman.research.metrics.evaluator import score_codes
from hxman.research.metrics.relevance import Relevance


def problem(items):
    """Return the queries' codes, the database's, and which are relevant to which."""
    random = np.random.default_rng(0)
    codes = [random.integers(256, size=(count, 8), dtype=np.uint8) for count in (2_500, items)]
    return *codes, Relevance(*(random.random((len(side), 24)) < 0.16 for side in codes))


def main():
    score_codes(*problem(10))  # Loads the kernels.
    print("| database | seconds | peak MB of arrays |\n|---|---|---|")
    for items in 17_515, 200_000:
        arguments = problem(items)
        started = time.perf_counter()
        score_codes(*arguments)
        seconds = time.perf_counter() - started
        tracemalloc.start()
        score_codes(*arguments)
        print(f"| {items:,} | {seconds:.2f} | {tracemalloc.get_traced_memory()[1] / 1e6:.0f} |")
        tracemalloc.stop()


if __name__ == "__main__":
    main()
