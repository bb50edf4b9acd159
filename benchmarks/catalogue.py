"""A million photos, each with a path, a caption and three fields: words, filters and a refresh."""

import statistics
import time

import numpy as np
import stand_ins
from timing import folders, print_header, print_row, run_hxman, run_python

import hxman

ITEMS, QUERIES = 1_000_000, 40
BARE_WALK = """
import os, sys
for folder, _, names in os.walk(sys.argv[1]):
    for name in names:
        os.stat(os.path.join(folder, name))
"""


def filters(number):
    """Each search gets one that was never used before."""
    colour = stand_ins.COLOURS[number % len(stand_ins.COLOURS)]
    return {
        "price<N": {"where": [f"price<{20 + 11.5 * number}"]},
        "colour=A and price>=N": {"where": [f"colour={colour}", f"price>={3.7 * number:.1f}"]},
        "--folder 'NN*'": {"folder": f"{10 + number}*"},
    }


def main():
    data, work = folders(__doc__)
    folder, known = (
        stand_ins.catalogue(data, work, ITEMS),
        stand_ins.texts_of(data, "flickr8k-test"),
    )
    captions, collection = [text for text, _ in known[::5]], hxman.Collection(folder)
    skus = [f"hx{n:07}" for n in np.random.default_rng(0).integers(ITEMS, size=3 * QUERIES)]

    def milliseconds(text, **options):
        started = time.perf_counter()
        hits = collection.search(text, **options)
        assert len(hits) == 10
        return 1000 * (time.perf_counter() - started)

    with stand_ins.known_texts([*known, *((sku, known[0][1]) for sku in skus)]):
        first = milliseconds(captions.pop(), where=["colour=teal|grey"])
        for _ in range(10):  # Until the kernels are loaded.
            milliseconds(captions.pop())
        print_header("query", "filter", "ms: the first", "median", "slowest")
        for shift, (kind, texts) in enumerate({"a caption": captions, "a SKU": skus}.items()):
            for name in filters(0):
                each = (filters(2 * n + shift)[name] for n in range(QUERIES // 2))
                times = [milliseconds(texts.pop(), **only) for only in each]
                print_row(kind, name, times[0], statistics.median(times), max(times))
        assert collection.search(skus[0])[0].fields["sku"] == f"HX-{skus[0][2:]}"
    print(f"\nThe process's very first search, which also loads the codes, took {first:.0f} ms.")

    print_header("nothing changed", "seconds", "MB")
    photos = stand_ins.collection(data, work, ITEMS)
    for name, run in {
        "a bare walk with stat": lambda: run_python(BARE_WALK, work / f"photos-{ITEMS}"),
        "index, of the table": lambda: run_hxman("index", "--collection", folder),
        "index, of the folder": lambda: run_hxman("index", "--collection", photos),
    }.items():
        runs = sorted(run() for _ in range(3))
        assert name.startswith("a bare") or "Added 0, updated 0, removed 0" in runs[1].output
        print_row(name, *runs[1][:2])
    size = sum(file.stat().st_size for file in folder.iterdir())
    print(f"\nA photo and its caption take {size / ITEMS:,.0f} bytes.")


if __name__ == "__main__":
    main()
