"""Exact nearest codes: HammingIndex beside faiss and usearch, on the same threads."""

import argparse
import time
from functools import partial
from pathlib import Path

import faiss
import numpy as np
import usearch.index
from matplotlib.figure import Figure

import hxman
from benchmarks.lib import stand_ins
from benchmarks.lib.figures import save_figure
from benchmarks.lib.reporting import print_header, print_row
from benchmarks.lib.timing import milliseconds
from hxman.sources.pairs import Pairs, label_matrix
from hxman.util.arrays import pack_signs
from hxman.util.environment import cores

CODES = 1_000_000
QUERIES = 256


def random_codes(bits):
    """Return random codes to search, and queries."""
    codes = np.random.default_rng(0).integers(256, size=(QUERIES + CODES, bits // 8), dtype="u1")
    return codes[QUERIES:], codes[:QUERIES]


def real_codes(data, method, bits):
    """Return the codes of MIRFLICKR's perturbed images, and those of its tags as queries."""
    images, texts = (stand_ins.embeddings(data, "mirflickr", side) for side in ("images", "texts"))
    labels = [row.labels for row in Pairs.read(data / "mirflickr/pairs.csv").rows]
    hot = label_matrix(labels, sorted(set().union(*labels)))
    fitted = hxman.methods.create(method, bits).fit(images[:2000], texts[:2000], hot[:2000])
    values = stand_ins.perturbed(fitted.project_images(images), CODES)
    return np.vstack([*map(pack_signs, values)]), fitted.encode_texts(texts[-QUERIES:])


def searchers(codes):
    """Return a function for each engine, which takes queries and k and gives distances."""
    bits = 8 * codes.shape[1]
    ours = hxman.HammingIndex(bits)
    heap = faiss.IndexBinaryFlat(bits)
    counting = faiss.IndexBinaryFlat(bits)
    counting.use_heap = False
    for index in ours, heap, counting:
        index.add(codes)

    def by_usearch(queries, k):
        options = {"metric": usearch.index.MetricKind.Hamming, "exact": True, "threads": cores()}
        return np.atleast_2d(usearch.index.search(codes, queries, k, **options).distances)

    named = {"hxman": ours, "faiss heap": heap, "faiss counting": counting}
    return {
        name: lambda queries, k, index=index: index.search(queries, k)[0]
        for name, index in named.items()
    } | {"usearch": by_usearch}


def contenders(calls):
    """Check every answer. A peer that is far behind the others is not timed again."""
    expected = calls["hxman"]()
    seconds = {}
    for side, call in calls.items():
        started = time.perf_counter()
        np.testing.assert_array_equal(call(), expected, side)
        seconds[side] = time.perf_counter() - started
    quickest = min(list(seconds.values())[1:])
    return {s: call for s, call in calls.items() if s == "hxman" or seconds[s] < 10 * quickest}


def race(name, codes, queries):
    """Print the times on these codes, and yield each case's time a query for the figure."""
    sides = searchers(codes)
    sides["hxman"](queries, 1)  # Short codes are sorted into buckets once they are much searched.
    for count, k in (1, 10), (QUERIES, 10), (1, 1000):
        calls = {side: partial(search, queries[:count], k) for side, search in sides.items()}
        calls = contenders(calls)
        ours, *theirs = milliseconds(*calls.values())
        best, peer = min(zip(theirs, list(calls)[1:], strict=True))
        print_row(name, 8 * codes.shape[1], count, k, ours, peer, best, best / ours)
        yield f"{8 * codes.shape[1]} bits, {count} x top {k:,}", ours / count, best / count


def subsets(codes, queries):
    """Time a search among ever fewer of the codes."""
    index = hxman.HammingIndex(8 * codes.shape[1])
    random = np.random.default_rng(0)
    index.add(codes)
    masks = {"all": None} | {f"{s:.1%}": random.random(CODES) < s for s in (0.5, 0.01, 0.001)}
    calls = [partial(index.search, queries[:1], 10, among=mask) for mask in masks.values()]
    print_header("among these ids", *masks)
    print_row("ms", *milliseconds(*calls))


def draw(rows, file):
    """Draw hxman's times beside the best peer's."""
    names, ours, theirs = zip(*rows[::-1], strict=True)
    axes = Figure(figsize=(8, 3.6), layout="constrained").subplots()
    axes.hlines(names, ours, theirs, color="lightgrey", zorder=0)
    axes.scatter(ours, names, label="hxman")
    axes.scatter(theirs, names, label="the best of faiss and usearch", marker="s")
    axes.set(xscale="log", xlabel="milliseconds a query, among a million random codes")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="lower left", frameon=False)
    save_figure(axes.figure, file)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="?", help="adds real codes to the random ones")
    parser.add_argument("--figure", help="where to draw the times of random codes")
    options = parser.parse_args()
    faiss.omp_set_num_threads(cores())
    print_header("codes", "bits", "queries", "k", "hxman, ms", "best peer", "ms", "times faster")
    rows = [row for bits in (16, 64, 256) for row in race("random", *random_codes(bits))]
    if options.figure:
        draw(rows, options.figure)
    if options.data:
        for method, bits in ("scm", 16), ("itq", 64), ("itq", 256):
            list(race(method, *real_codes(options.data, method, bits)))
    subsets(*random_codes(64))


if __name__ == "__main__":
    main()
