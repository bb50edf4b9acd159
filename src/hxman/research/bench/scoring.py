"""Everything that is measured of one trained entrant."""

import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from hxman.core.features import MODALITIES
from hxman.hamming.hamming import HammingIndex
from hxman.hamming.plain import CALLS_OF_A_SEARCH
from hxman.research.bench.entrant import FittedEntrant
from hxman.research.bench.task import BenchTask
from hxman.research.metrics.evaluator import score_by_radius, score_codes, score_similarities
from hxman.research.metrics.ndcg import ndcg_of_codes, ndcg_of_similarities
from hxman.research.metrics.relevance import Relevance
from hxman.util.arrays import Bools, Codes, Floats, unit

DIRECTIONS = ("image_to_text", "text_to_image")
USUAL_CUTOFFS = (10, 50, 100, 500, 1000, 5000)
"""Always scored, so that asking for one later trains nothing again."""
SEEN_UNSEEN_SCORES = ("map_seen", "map_unseen")
"""The mAP among the database's training items alone, and among its other items alone."""

# Speed is measured on a database of about NUS-WIDE's size.
TIMED_QUERIES = 30
TIMED_ITEMS = 194_600
TIMED_RESULTS = 10
# These come first and are not counted. A process makes its first scans in NumPy, and then loads
# the compiled kernel, for which the first method would otherwise pay.
_WARM_UP_QUERIES = CALLS_OF_A_SEARCH + 1


class SplitCodes(NamedTuple):
    """An entrant's single-side codes, or real vectors: for each distinct image, and each text."""

    image_queries: Any
    text_queries: Any
    images: Any
    texts: Any

    @staticmethod
    def of(task: BenchTask, fitted: FittedEntrant) -> "SplitCodes":
        """Encode the queries and the database."""
        parts = task.split.queries, task.split.database
        return SplitCodes(*(fitted.encode(side, rows) for rows in parts for side in MODALITIES))


def measure(
    task: BenchTask, fitted: FittedEntrant, codes: SplitCodes, cutoffs: Sequence[int]
) -> dict[str, Any]:
    """Return the scores for each kind of database code that the entrant has, and its speed."""
    asked = task.part(task.split.queries)
    searched = task.part(task.split.database)
    image_queries, text_queries, images, texts = codes
    to_texts, to_images = asked.sharing_a_label_with(searched)
    cutoffs = sorted({*USUAL_CUTOFFS, *cutoffs})

    seen_pairs = task.is_trained_on(task.split.database)
    seen_images = np.isin(np.arange(len(images)), searched.image_of[seen_pairs])

    def scored(queries: Any, database: Any, relevance: Relevance, seen: Bools) -> dict[str, Any]:
        whole = _score(queries, database, relevance, cutoffs)
        return whole | _seen_and_unseen_maps(queries, database, relevance, seen)

    scores = {
        "single": {
            "image_to_text": scored(image_queries, texts, to_texts, seen_pairs),
            "text_to_image": scored(text_queries, images, to_images, seen_images),
        }
    }
    to_pairs = Relevance(to_images.queries, to_texts.database)
    for kind, pairs in fitted.pair_codes.items():
        scores[kind] = {
            "image_to_text": scored(image_queries, pairs, to_texts, seen_pairs),
            "text_to_image": scored(text_queries, pairs, to_pairs, seen_pairs),
        }
    return {
        "scores": scores,
        "distinct_codes": min(len(np.unique(side, axis=0)) for side in (images, texts)),
        "milliseconds": _time_queries(task, fitted, images) if fitted.is_timed else None,
    }


def chance(task: BenchTask) -> dict[str, float]:
    """Return the mAP of a random ranking, which is that of codes that are all the same."""
    asked = task.part(task.split.queries)
    searched = task.part(task.split.database)

    def tied(relevance: Relevance) -> float:
        sizes = len(relevance.queries), len(relevance.database)
        queries, database = (np.zeros((size, 1), np.uint8) for size in sizes)
        return score_codes(queries, database, relevance).map

    return dict(zip(DIRECTIONS, map(tied, asked.sharing_a_label_with(searched)), strict=True))


def load_kernels() -> None:
    """Load what scores real vectors. Tuning uses it, and must not be charged for the loading."""
    ids = np.arange(2)
    score_similarities(np.eye(2, dtype=np.float32).__getitem__, Relevance(ids, ids))
    score_similarities(np.eye(2).__getitem__, Relevance(ids, ids))


def has_cutoffs(run: dict[str, Any], cutoffs: Sequence[int]) -> bool:
    """Tell whether a stored run was scored at all of these cut-offs."""
    return all(f"map@{k}" in run["scores"]["single"][DIRECTIONS[0]] for k in cutoffs)


def _score(
    queries: Any, database: Any, relevance: Relevance, cutoffs: Sequence[int]
) -> dict[str, Any]:
    curves = {}
    if queries.dtype == np.uint8:
        scores = score_codes(queries, database, relevance, cutoffs)
        ndcg = ndcg_of_codes(queries, database, relevance, cutoffs)
        precisions, recalls = score_by_radius(queries, database, relevance)
        curves["precision_by_radius"] = _listed(precisions)
        curves["recall_by_radius"] = _listed(recalls)
    else:
        cosines = _cosines(queries, database)
        scores = score_similarities(cosines, relevance, cutoffs)
        ndcg = ndcg_of_similarities(cosines, relevance, cutoffs)
    return {
        "map": scores.map,
        **{f"map@{k}": value for k, value in scores.map_at.items()},
        **{f"precision@{k}": value for k, value in scores.precision_at.items()},
        **{f"ndcg@{k}": value for k, value in ndcg.items()},
        "average_precisions": _listed(scores.average_precisions),
        **curves,
    }


def _seen_and_unseen_maps(
    queries: Any, database: Any, relevance: Relevance, seen: Bools
) -> dict[str, float]:
    """Score the training items and the others apart, since a method may remember the former."""
    if seen.all() or not seen.any():
        return {}
    maps = {}
    for name, part in zip(SEEN_UNSEEN_SCORES, (seen, ~seen), strict=True):
        within = Relevance(relevance.queries, relevance.database[part])
        if not (within.queries.any(axis=0) & within.database.any(axis=0)).any():
            continue  # No query has anything to find there.
        if queries.dtype == np.uint8:
            maps[name] = score_codes(queries, database[part], within).map
        else:
            maps[name] = score_similarities(_cosines(queries, database[part]), within).map
    return maps


def _cosines(queries: Floats, database: Floats) -> Callable[[slice], Floats]:
    queries = unit(queries)
    database = unit(database)
    return lambda rows: queries[rows] @ database.T


def _listed(values: Floats) -> list[float | None]:
    return [None if np.isnan(value) else round(value, 6) for value in values.tolist()]


def _time_queries(
    task: BenchTask, fitted: FittedEntrant, images: Codes | Floats
) -> dict[str, float]:
    """Time the coding of one text from its features, and a scan of the images for it, in ms."""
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
    for row in np.resize(task.split.queries, (TIMED_QUERIES + _WARM_UP_QUERIES, 1)):
        started = time.perf_counter()
        query = fitted.encode("text", row)
        encoded = time.perf_counter()
        scan(query)
        times.append((encoded - started, time.perf_counter() - encoded))
    encoding, scanning = 1000 * np.mean(times[_WARM_UP_QUERIES:], axis=0)
    return {"encoding": encoding, "scan": scanning}
