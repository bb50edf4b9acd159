"""nDCG, in which an item is worth more the more labels it shares with the query."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from hxman.hamming.blocks import CodeBlocks
from hxman.research.metrics.evaluator import query_chunks
from hxman.research.metrics.relevance import Relevance
from hxman.util.arrays import Codes, Floats, Ints


def ndcg_of_codes(
    queries: Codes, database: Codes, relevance: Relevance, cutoffs: Sequence[int]
) -> dict[int, float]:
    """Score the ranking by Hamming distance. The relevance must be that of labels."""
    blocks = CodeBlocks.of(database)
    return _ndcg(lambda rows: blocks.distances(queries[rows]), relevance, cutoffs)


def ndcg_of_similarities(
    similarities: Callable[[slice], Floats], relevance: Relevance, cutoffs: Sequence[int]
) -> dict[int, float]:
    """Score a ranking by real numbers, highest first."""

    def groups(rows: slice) -> Iterable[Ints]:
        return (np.unique(-row, return_inverse=True)[1] for row in similarities(rows))

    return _ndcg(groups, relevance, cutoffs)


def _ndcg(
    groups: Callable[[slice], Iterable[Ints]], relevance: Relevance, cutoffs: Sequence[int]
) -> dict[int, float]:
    """`groups` gives each item's group of ties for some queries. Lower groups come first."""
    ranks = np.arange(1, len(relevance.database) + 1)
    discount_sums = np.concatenate([[0], np.cumsum(1 / np.log2(ranks + 1))])
    depths = np.array(cutoffs)[:, None]

    def dcg(group_of: Ints, gains: Floats) -> Floats:
        """In a random order of a tie, each of its places gains the tie's mean."""
        sizes = np.bincount(group_of)
        means = np.bincount(group_of, gains) / np.maximum(sizes, 1)
        ends = np.minimum(sizes.cumsum(), depths)
        return np.asarray(np.diff(discount_sums[ends], prepend=0) @ means)

    scores = []
    for chunk in query_chunks(relevance):
        for group_of, shared in zip(groups(chunk), relevance.shared_labels(chunk), strict=True):
            most = shared.max()
            if most:
                gains = (np.exp2(np.arange(most + 1)) - 1)[shared]
                scores.append(dcg(group_of, gains) / dcg(most - shared, gains))
    return dict(zip(cutoffs, np.mean(scores, axis=0).tolist(), strict=True))
