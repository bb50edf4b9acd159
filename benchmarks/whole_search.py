"""From an encoded text to ten hits, in a collection of a million items, beside faiss."""

from itertools import cycle

import faiss
import numpy as np
import stand_ins
from timing import folders, milliseconds, print_header, print_row

from hxman.core.features import Coded
from hxman.hamming.search import cosines
from hxman.search.service import SearchService
from hxman.util.environment import cores

ITEMS, QUERIES, K = 1_000_000, 100, 10


def through_hxman(reader):
    return lambda text: [hit.id - 1 for hit in stand_ins.search(reader, text, K)]


def through_rabitq(index, stored, shortlist):
    """It gets our own re-scoring, from the collection's vectors, and looks up no paths."""

    def search(text):
        rows = np.sort(index.search(text[None], shortlist)[1][0])
        return rows[np.argsort(-cosines(stored, rows, Coded(None, text[None], None, 0)))[:K]]

    return search


def main():
    data, work = folders(__doc__)
    faiss.omp_set_num_threads(cores())
    folder = stand_ins.collection(data, work, ITEMS)
    real, texts = stand_ins.real_photos(data), stand_ins.captions(data, QUERIES)
    flat = faiss.IndexFlatIP(real.shape[1])
    rabitq = faiss.index_factory(flat.d, "RR,RaBitQfs", faiss.METRIC_INNER_PRODUCT)
    rabitq.train(real)
    for vectors in stand_ins.perturbed(real, ITEMS):
        flat.add(vectors)
        rabitq.add(vectors)
    stored = np.fromfile(next(folder.glob("*-image.vectors")), np.int8).reshape(-1, flat.d)
    exact = flat.search(texts, K)[1]

    sides = {"hxman": through_hxman(SearchService(folder))}
    for shortlist in 1000, 2000, 10_000:
        sides[f"RaBitQ FastScan, {shortlist:,} re-scored"] = through_rabitq(
            rabitq, stored, shortlist
        )
    recalls = [
        np.mean(
            [np.isin(search(text), best).mean() for text, best in zip(texts, exact, strict=True)]
        )
        for search in sides.values()
    ]
    sides["IndexFlatIP"], queries = lambda text: flat.search(text[None], K), cycle(texts)
    times = milliseconds(
        *(lambda search=search: search(next(queries)) for search in sides.values())
    )
    print_header("search", "recall@10", "ms", "times hxman's")
    for name, recall, own in zip(sides, [*recalls, 1.0], times, strict=True):
        print_row(name, recall, own, own / times[0])
    assert recalls[0] >= 0.95, "hxman's answers are too far from the exact ones"


if __name__ == "__main__":
    main()
