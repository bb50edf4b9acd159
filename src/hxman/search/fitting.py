"""Which items fit a query. A total, facets, a sort and boosts apply to these alone.

A ranking has no end, since every item is somewhat near. So an item fits if it has all the query's
words. If any item has them all, one with a title or fields that lacks a word does not fit: a Puma
shoe may look like a Nike one. Items that words cannot decide fit if they are strong matches.
"""

import math
from collections.abc import Iterator
from itertools import compress, islice, takewhile
from typing import NamedTuple

from hxman.messages.notices import warn
from hxman.schema.columns import OF_ANY_TYPE
from hxman.schema.conditions import (
    EVERYTHING,
    NOTHING,
    Condition,
    Not,
    all_of,
    any_of,
    beginning,
    has,
)
from hxman.schema.terms import DESCRIBED
from hxman.search.confidence import strong_matches
from hxman.search.ranking import Found
from hxman.search.searcher import Search

_MOST_JUDGED = 1000
"""Each item that words cannot decide must be ranked and read, so no more than these are."""
_JUDGED_AT_ONCE = 48
"""Once so many hits in a row are weak, the rest are taken to be."""
_LONGEST_LIST_OF_TRAITS = 3
"""So few words name a kind of product, as "red dress" does. More are taken for a description."""
_KNOWN_BY_WORDS = any_of([has(DESCRIBED), beginning(OF_ANY_TYPE)])


class Fitting(NamedTuple):
    """The items that pass a search's filter and fit its query. The two parts do not overlap."""

    by_terms: Condition
    """Those that a store can tell by itself, however many they are."""
    judged: list[Found]
    """Those that had to be ranked to tell, the best first."""


def what_fits(search: Search) -> Fitting:
    """Find all that fits. Where that cannot be told, it is all that passes the filter."""
    if not search.passing:
        return Fitting(NOTHING, [])
    certain, doubtful = _certain_and_doubtful(search)
    strong = _strong_among(search, doubtful)
    if strong is None:  # Then nothing but words can tell.
        has_certain = search.view.count_matching(all_of(search.sought.condition, certain))
        certain = certain if has_certain else EVERYTHING
    by_terms = all_of(search.condition, certain)

    has_phrases = any(scorer.query.phrases for scorer in search.wanted)
    if not has_phrases and search.request.min_score == -math.inf:
        return Fitting(by_terms, strong or [])
    # A store knows neither the order of words, nor scores.
    judged = [*_ranked(search, by_terms), *(strong or [])]
    return Fitting(NOTHING, sorted(judged, key=lambda found: -found.merit))


def _certain_and_doubtful(search: Search) -> tuple[Condition, Condition]:
    """Return the conditions for the items that fit, and for those that have to be judged."""
    if not search.request.has_scene:
        return EVERYTHING, NOTHING
    chosen = search.dense.clicks.chosen
    wanted_clauses = [clause for clause in search.request.clauses if clause.weight > 0]
    if len(wanted_clauses) != 1 or not search.wanted:
        return chosen, Not(chosen)

    [scorer] = search.wanted
    with_all_words = scorer.with_all_words()
    # The filter must not change what fits, or a facet's count would not be that of its page.
    if search.view.count_matching(all_of(search.sought.condition, with_all_words)):
        certain = any_of([with_all_words, chosen])
        return certain, Not(any_of([certain, _KNOWN_BY_WORDS]))
    certain = any_of([scorer.identified(), chosen])
    if len(scorer.query.words) > _LONGEST_LIST_OF_TRAITS:
        return certain, Not(certain)
    # A shop that has red things and dresses, but no red dress, has nothing that fits.
    with_known_words = all_of(*(word.condition for word in scorer.query.known))
    is_no_product = Not(beginning(OF_ANY_TYPE))
    return certain, all_of(Not(certain), any_of([with_known_words, is_no_product]))


def _strong_among(search: Search, doubtful: Condition) -> list[Found] | None:
    """Return the strong matches among some items, or None if the scores' scale is not known."""
    if doubtful is NOTHING:
        return []
    if strong_matches(search.view, search.request, search.answer([])) is None:
        return None
    ranked = _ranked(search, all_of(search.condition, doubtful))
    strong: list[Found] = []
    while batch := list(islice(ranked, _JUDGED_AT_ONCE)):
        are_strong = strong_matches(search.view, search.request, search.answer(batch)) or []
        if not any(are_strong):
            break
        strong += compress(batch, are_strong)
    return strong


def _ranked(search: Search, among: Condition) -> Iterator[Found]:
    if not search.view.count_matching(among):
        return
    ranked = search.ranking(in_groups=False).best_first(among)
    good_enough = takewhile(lambda found: found.hit.score >= search.request.min_score, ranked)
    yield from islice(good_enough, _MOST_JUDGED)
    if next(good_enough, None):
        warn("omission.counted_in_part", count=_MOST_JUDGED)
