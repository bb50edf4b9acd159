"""Everything that is measured of one trained entrant."""

import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from hxman.core.features import MODALITIES
from hxman.hamming.hamming import HammingIndex
from hxman.research.bench.entrant import Fitted
from hxman.research.bench.task import Task
from hxman.research.metrics.evaluator import score_by_radius, score_codes, score_similarities
from hxman.research.metrics.relevance import Relevance
from hxman.util.arrays import Codes, Floats, unit

DIRECTIONS = ("image_to_text", "text_to_image")
USUAL_CUTOFFS = (10, 50, 100, 500, 1000, 5000)
"""Always scored, so that asking for one later trains nothing again."""
TIMED_QUERIES, TIMED_ITEMS, TIMED_RESULTS = 30, 194_600, 10


def measure(task: Task, fitted: Fitted, cutoffs: Sequence[int]) -> dict[str, Any]:
    """Scores for each kind of database code that the entrant has, and its speed."""
    asked, searched = task.part(task.split.queries), task.part(task.split.database)
    image_queries, text_queries = (fitted.encode(m, task.split.queries) for m in MODALITIES)
    images, texts = (fitted.encode(m, task.split.database) for m in MODALITIES)
    to_texts, to_images = asked.sharing_a_label_with(searched)
    cutoffs = sorted({*USUAL_CUTOFFS, *cutoffs})

    def both_ways(texts: Any, images: Any, to_images: Relevance) -> dict[str, Any]:
        ways = (image_queries, texts, to_texts), (text_queries, images, to_images)
        return {name: _score(*way, cutoffs) for name, way in zip(DIRECTIONS, ways, strict=True)}

    scores = {"single": both_ways(texts, images, to_images)}
    to_pairs = Relevance(to_images.queries, to_texts.database)
    scores |= {kind: both_ways(codes, codes, to_pairs) for kind, codes in fitted.pair_codes.items()}
    return {
        "scores": scores,
        "distinct_codes": min(len(np.unique(codes, axis=0)) for codes in (images, texts)),
        "milliseconds": _time_queries(task, fitted, images) if fitted.is_timed else None,
    }


def chance(task: Task) -> dict[str, float]:
    """The mAP of a random ranking, which is that of codes that are all the same."""
    asked, searched = task.part(task.split.queries), task.part(task.split.database)

    def tied(relevance: Relevance) -> float:
        sizes = len(relevance.queries), len(relevance.database)
        queries, database = (np.zeros((size, 1), np.uint8) for size in sizes)
        return score_codes(queries, database, relevance).map

    return dict(zip(DIRECTIONS, map(tied, asked.sharing_a_label_with(searched)), strict=True))


def has_cutoffs(run: dict[str, Any], cutoffs: Sequence[int]) -> bool:
    return all(f"map@{k}" in run["scores"]["single"][DIRECTIONS[0]] for k in cutoffs)


def _score(
    queries: Any, database: Any, relevance: Relevance, cutoffs: Sequence[int]
) -> dict[str, Any]:
    curves: tuple[Floats, ...] = ()
    if queries.dtype == np.uint8:
        scores = score_codes(queries, database, relevance, cutoffs)
        curves = score_by_radius(queries, database, relevance)
    else:
        queries, database = unit(queries), unit(database)
        scores = score_similarities(lambda rows: queries[rows] @ database.T, relevance, cutoffs)
    return {
        "map": scores.map,
        **{f"map@{k}": value for k, value in scores.map_at.items()},
        **{f"precision@{k}": value for k, value in scores.precision_at.items()},
        "average_precisions": _listed(scores.average_precisions),
        **dict(
            zip(("precision_by_radius", "recall_by_radius"), map(_listed, curves), strict=False)
        ),
    }


def _listed(values: Floats) -> list[float | None]:
    return [None if np.isnan(value) else round(value, 6) for value in values.tolist()]


def _time_queries(task: Task, fitted: Fitted, images: Codes | Floats) -> dict[str, float]:
    """Mean time to code one text from its features, and to scan the images, repeated, for it."""
    repeated: Any = np.resize(images, (TIMED_ITEMS, images.shape[1]))
    if images.dtype == np.uint8:
        index = HammingIndex(8 * images.shape[1])
        index.add(repeated)
    else:
        repeated = unit(repeated).astype(np.float32)

    def scan(query: Any) -> object:
        if images.dtype == np.uint8:
            return index.search(query, TIMED_RESULTS)
        return np.argpartition(repeated @ -query[0].astype(np.float32), TIMED_RESULTS)

    times = []
    for row in np.resize(task.split.queries, (TIMED_QUERIES + 2, 1)):
        started = time.perf_counter()
        query = fitted.encode("text", row)
        encoded = time.perf_counter()
        scan(query)
        times.append((encoded - started, time.perf_counter() - encoded))
    encoding, scanning = 1000 * np.mean(times[2:], axis=0)  # Two load all that is needed.
    return {"encoding": encoding, "scan": scanning}
