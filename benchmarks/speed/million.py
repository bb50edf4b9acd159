"""Searching and changing a collection of a million items.

vectors    From an encoded text to ten hits, beside faiss.
catalogue  Photos with a caption and three fields: keyword search, filters and a refresh.
"""

import statistics
from functools import partial
from itertools import cycle

import numpy as np

import hxman
from benchmarks.lib import stand_ins
from benchmarks.lib.command import run_sections
from benchmarks.lib.reporting import print_header, print_row
from benchmarks.lib.timing import milliseconds, run_hxman, run_python, timed
from hxman.core.features import Coded
from hxman.hamming.search import cosines
from hxman.search.service import SearchService
from hxman.util.environment import cores

ITEMS = 1_000_000
K = 10
VECTOR_QUERIES = 100
FILTERED_QUERIES = 40

BARE_WALK = """
import os, sys
for folder, _, names in os.walk(sys.argv[1]):
    for name in names:
        os.stat(os.path.join(folder, name))
"""


def vectors(data, work):
    """Race a whole vector search against faiss, and check both against the exact answers."""
    import faiss

    faiss.omp_set_num_threads(cores())
    folder = stand_ins.collection(data, work, ITEMS)
    real = stand_ins.real_photos(data)
    texts = stand_ins.captions(data, VECTOR_QUERIES)
    flat = faiss.IndexFlatIP(real.shape[1])
    rabitq = faiss.index_factory(flat.d, "RR,RaBitQfs", faiss.METRIC_INNER_PRODUCT)
    rabitq.train(real)
    for batch in stand_ins.perturbed(real, ITEMS):
        flat.add(batch)
        rabitq.add(batch)
    stored = np.fromfile(next(folder.glob("*-image.vectors")), np.int8).reshape(-1, flat.d)
    exact = flat.search(texts, K)[1]
    service = SearchService(folder)

    def through_hxman(text):
        return [hit.id - 1 for hit in stand_ins.search(service, text, K)]

    def through_rabitq(shortlist, text):
        # It gets our own re-ranking, from the collection's vectors, and looks up no paths.
        rows = np.sort(rabitq.search(text[None], shortlist)[1][0])
        return rows[np.argsort(-cosines(stored, rows, Coded(None, text[None], None, 0)))[:K]]

    sides = {"hxman": through_hxman}
    for shortlist in 1000, 2000, 10_000:
        sides[f"RaBitQ FastScan, {shortlist:,} re-scored"] = partial(through_rabitq, shortlist)
    recalls = []
    for search in sides.values():
        found = zip(map(search, texts), exact, strict=True)
        recalls.append(np.mean([np.isin(rows, best).mean() for rows, best in found]))
    sides["IndexFlatIP"] = lambda text: flat.search(text[None], K)
    recalls.append(1.0)

    queries = cycle(texts)
    calls = [lambda search=search: search(next(queries)) for search in sides.values()]
    times = milliseconds(*calls)
    print_header("search", "recall@10", "ms", "times hxman's")
    for name, recall, median in zip(sides, recalls, times, strict=True):
        print_row(name, recall, median, median / times[0])
    assert recalls[0] >= 0.95, "hxman's answers are too far from the exact ones"


def catalogue(data, work):
    """Time filtered searches by caption and by SKU, and then a refresh that finds no change."""
    folder = stand_ins.catalogue(data, work, ITEMS)
    _time_catalogue_searches(folder, stand_ins.texts_of(data, "flickr8k-test"))

    print_header("nothing changed", "seconds", "MB")
    photos = stand_ins.collection(data, work, ITEMS)
    walk = _median_run(run_python, BARE_WALK, work / f"photos-{ITEMS}")
    print_row("a bare walk with stat", walk.seconds, walk.megabytes)
    for name, collection in ("index, of the table", folder), ("index, of the folder", photos):
        run = _median_run(run_hxman, "index", "--collection", collection)
        assert "Added 0, updated 0, removed 0" in run.output
        print_row(name, run.seconds, run.megabytes)
    size = sum(file.stat().st_size for file in folder.iterdir())
    print(f"\nA photo and its caption take {size / ITEMS:,.0f} bytes.")


def _median_run(run, *arguments):
    return sorted(run(*arguments) for _ in range(3))[1]


def _catalogue_filters(number):
    """Return one filter of each kind. They differ for each number, so no cache holds them."""
    colour = stand_ins.COLOURS[number % len(stand_ins.COLOURS)]
    return {
        "price<N": {"where": [f"price<{20 + 11.5 * number}"]},
        "colour=A and price>=N": {"where": [f"colour={colour}", f"price>={3.7 * number:.1f}"]},
        "--folder 'NN*'": {"folder": f"{10 + number}*"},
    }


def _time_catalogue_searches(folder, known):
    captions = [text for text, _ in known[:: stand_ins.CAPTIONS_A_PHOTO]]
    collection = hxman.Collection(folder)
    numbers = np.random.default_rng(0).integers(ITEMS, size=3 * FILTERED_QUERIES)
    skus = [f"hx{number:07}" for number in numbers]
    any_embedding = known[0][1]

    def time_search(text, **options):
        hits, taken = timed(collection.search, text, **options)
        assert len(hits) == K
        return taken

    with stand_ins.known_texts([*known, *((sku, any_embedding) for sku in skus)]):
        first = time_search(captions.pop(), where=["colour=teal|grey"])
        for _ in range(10):  # Until the kernels are loaded.
            time_search(captions.pop())
        print_header("query", "filter", "ms: the first", "median", "slowest")
        for shift, (kind, texts) in enumerate({"a caption": captions, "a SKU": skus}.items()):
            for name in _catalogue_filters(0):
                times = [
                    time_search(texts.pop(), **_catalogue_filters(number)[name])
                    for number in range(shift, FILTERED_QUERIES, 2)
                ]
                print_row(kind, name, times[0], statistics.median(times), max(times))
        assert collection.search(skus[0])[0].fields["sku"] == f"HX-{skus[0][2:]}"
    print(f"\nThe process's very first search, which also loads the codes, took {first:.0f} ms.")


if __name__ == "__main__":
    run_sections(__doc__, {"vectors": vectors, "catalogue": catalogue})
