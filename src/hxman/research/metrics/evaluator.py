"""The one evaluator. It takes the queries in chunks, so memory does not grow with their number."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from hxman.hamming.blocks import CodeBlocks
from hxman.messages.errors import HxmanError
from hxman.research.metrics import ties
from hxman.research.metrics.relevance import Relevance
from hxman.util.arrays import Codes, Floats, Ints, spans

# Queries times database items. It keeps a chunk's scores to some tens of MB.
_CELLS_PER_CHUNK = 8_000_000


@dataclass(frozen=True)
class RetrievalScores:
    """Means over the queries that have a relevant item. Tied items count by expected value."""

    average_precisions: Floats
    """Each query's AP over the whole database; NaN where nothing is relevant."""
    map_at: dict[int, float]
    """AP within the first k *results*, divided by the number of relevant items among them."""
    precision_at: dict[int, float]
    """The relevant share of the first k results, or of all results if there are fewer."""
    recall_at: dict[int, float]
    """The share of queries with *any* relevant item in the first k, as in caption retrieval."""

    @property
    def map(self) -> float:
        """The mean average precision over the whole database."""
        return float(np.nanmean(self.average_precisions))


def score_codes(
    queries: Codes,
    database: Codes,
    relevance: Relevance,
    cutoffs: Sequence[int] = (),
    *,
    without: Relevance | None = None,
) -> RetrievalScores:
    """Score the ranking by Hamming distance. `without` marks items to leave out for each query."""
    groups = _distance_groups(queries, database, relevance, without)
    return _summarise(groups, len(database), cutoffs)


def score_similarities(
    similarities: Callable[[slice], Floats], relevance: Relevance, cutoffs: Sequence[int] = ()
) -> RetrievalScores:
    """Score a ranking by real numbers, highest first, asked for a run of queries at a time."""

    def groups() -> Iterator[tuple[Ints, Ints]]:
        for chunk in query_chunks(relevance):
            for row, relevant in zip(similarities(chunk), relevance.matrix(chunk), strict=True):
                order = np.argsort(-row)
                yield ties.groups_by_score(row[order], relevant[order])

    return _summarise(groups(), len(relevance.database), cutoffs)


def score_by_radius(queries: Codes, database: Codes, relevance: Relevance) -> tuple[Floats, Floats]:
    """Return the mean precision and recall of the items within distance r, for each r from 0.

    Precision is over the queries that find something within r, and NaN where none does.
    """
    precisions, recalls, answered = np.zeros((3, 8 * database.shape[1] + 1))
    scored = 0
    for sizes, hits in _distance_groups(queries, database, relevance):
        found = sizes.cumsum()
        relevant = hits.cumsum()
        if relevant[-1]:
            precisions += relevant / np.maximum(found, 1)
            recalls += relevant / relevant[-1]
            answered += found > 0
            scored += 1
    if not scored:
        raise HxmanError("metric.nothing_relevant")
    return precisions / np.where(answered, answered, np.nan), recalls / scored


def query_chunks(relevance: Relevance) -> list[slice]:
    """Divide the queries into runs whose scores fit in memory."""
    size = _CELLS_PER_CHUNK // max(len(relevance.database), 1)
    return spans(len(relevance.queries), max(size, 1))


def _distance_groups(
    queries: Codes, database: Codes, relevance: Relevance, without: Relevance | None = None
) -> Iterator[tuple[Ints, Ints]]:
    counts = (len(queries), len(database))
    labelled = (len(relevance.queries), len(relevance.database))
    if counts != labelled or queries.shape[1] != database.shape[1]:
        raise HxmanError("metric.shapes_differ")
    blocks = CodeBlocks.of(database)
    farthest = 8 * database.shape[1]
    if without:
        farthest += 1
    for chunk in query_chunks(relevance):
        distances = blocks.distances(queries[chunk])
        relevant = relevance.matrix(chunk)
        if without:  # A wrong item behind all the others changes no average precision.
            is_left_out = without.matrix(chunk)
            distances[is_left_out] = farthest
            relevant &= ~is_left_out
        for row in zip(distances, relevant, strict=True):
            yield ties.groups_by_distance(*row, farthest)


def _summarise(
    groups: Iterator[tuple[Ints, Ints]], items: int, cutoffs: Sequence[int]
) -> RetrievalScores:
    harmonic = np.concatenate([[0], np.cumsum(1 / np.arange(1, items + 1))])
    depths = [items, *(min(k, items) for k in cutoffs)]
    unscored = [(np.nan, np.nan, np.nan)] * len(depths)
    table = np.array(
        [
            [ties.at_cutoff(sizes, hits, k, harmonic) for k in depths] if hits.any() else unscored
            for sizes, hits in groups
        ]
    )
    if np.isnan(table).all():
        raise HxmanError("metric.nothing_relevant")
    # The table's axes are the query, the depth, and the three measures.
    maps, precisions, recalls = np.nanmean(table[:, 1:], axis=0).T.tolist()
    return RetrievalScores(
        average_precisions=table[:, 0, 0],
        map_at=dict(zip(cutoffs, maps, strict=True)),
        precision_at=dict(zip(cutoffs, precisions, strict=True)),
        recall_at=dict(zip(cutoffs, recalls, strict=True)),
    )
