from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx  # noqa: PT013
from sklearn.metrics import average_precision_score

from hxman import HxmanError
from hxman.research.metrics import evaluator
from hxman.research.metrics.evaluator import score_by_radius, score_codes, score_similarities
from hxman.research.metrics.relevance import Relevance


def one_query(distances, relevant):
    """The evaluator's arguments for a query whose items lie at these distances."""
    codes = np.array([[(1 << distance) - 1] for distance in distances], np.uint8)
    return np.zeros((1, 1), np.uint8), codes, Relevance(np.array([1]), np.array(relevant, int))


def test_a_ranking_without_ties_worked_by_hand():
    scores = score_codes(*one_query([0, 1, 2, 3, 4], [0, 1, 1, 0, 1]), cutoffs=[1, 3, 9])
    assert scores.map == approx((1 / 2 + 2 / 3 + 3 / 5) / 3)
    assert scores.map_at == approx({1: 0, 3: (1 / 2 + 2 / 3) / 2, 9: scores.map})
    assert scores.precision_at == approx({1: 0, 3: 2 / 3, 9: 3 / 5})
    assert scores.recall_at == approx({1: 0, 3: 1, 9: 1})


def test_a_tie_worked_by_hand():
    # The one relevant item is equally likely to come first, second or third.
    scores = score_codes(*one_query([2, 2, 2], [1, 0, 0]), cutoffs=[2])
    assert scores.map == approx((1 + 1 / 2 + 1 / 3) / 3)
    assert scores.map_at[2] == approx((1 + 1 / 2 + 0) / 3)
    assert scores.precision_at[2] == approx(1 / 3)
    assert scores.recall_at[2] == approx(2 / 3)


def test_precision_and_recall_by_radius_worked_by_hand():
    precision, recall = score_by_radius(*one_query([1, 1, 3, 8], [1, 0, 1, 1]))
    assert precision == approx([np.nan, 1 / 2, 1 / 2, *[2 / 3] * 5, 3 / 4], nan_ok=True)
    assert recall == approx([0, 1 / 3, 1 / 3, *[2 / 3] * 5, 1])


def plain_scores(ranked, k):
    top = ranked[:k]
    precisions = [sum(top[: i + 1]) / (i + 1) for i, right in enumerate(top) if right]
    return np.mean(precisions or [0]), np.mean(top), any(top)


@given(
    st.lists(st.tuples(st.integers(0, 2), st.booleans()), min_size=1, max_size=6).filter(
        lambda items: any(right for _, right in items)
    ),
    st.integers(1, 7),
)
def test_scores_are_the_mean_over_every_order_of_the_ties(items, k):
    orders = [
        [right for _, right in sorted(p, key=lambda item: item[0])] for p in permutations(items)
    ]
    expected = np.mean([plain_scores(order, k) for order in orders], axis=0)
    distances, relevant = zip(*items, strict=True)
    queries, codes, relevance = one_query(distances, relevant)
    for scores in (
        score_codes(queries, codes, relevance, [k]),
        score_similarities(lambda _: -np.array([distances], float), relevance, [k]),
    ):
        assert [scores.map_at[k], scores.precision_at[k], scores.recall_at[k]] == approx(expected)
        assert scores.map == approx(np.mean([plain_scores(order, None)[0] for order in orders]))


def test_chunked_map_over_labels_agrees_with_scikit_learn(monkeypatch):
    monkeypatch.setattr(evaluator, "_CELLS_PER_CHUNK", 900)
    random = np.random.default_rng(0)
    similarities = random.normal(size=(20, 300))
    queries, database = random.random((20, 5)) < 0.3, random.random((300, 5)) < 0.3
    queries[3] = False
    scores = score_similarities(lambda rows: similarities[rows], Relevance(queries, database))
    expected = [
        average_precision_score((database & labels).any(axis=1), row) if labels.any() else np.nan
        for labels, row in zip(queries, similarities, strict=True)
    ]
    assert scores.average_precisions == approx(expected, nan_ok=True)
    assert scores.map == approx(np.nanmean(expected))


def test_nothing_relevant_is_an_error_and_not_a_zero():
    with pytest.raises(HxmanError, match="No query has a relevant item"):
        score_codes(*one_query([0, 1], [0, 0]))
