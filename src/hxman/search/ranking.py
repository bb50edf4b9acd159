"""From candidates to hits, best first.

The store is asked for the nearest items overall, for the nearest in meaning, and for the nearest
with each kind of matching words. These lists are merged as in Fagin's threshold algorithm: a hit is
given out once no item that is left in any list can score more.
"""

import heapq
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple, TypeAlias

from hxman.core.items import Hit, Item
from hxman.index.view import IndexView
from hxman.messages.notices import warn
from hxman.schema.columns import has_value, value_term
from hxman.schema.conditions import EVERYTHING, Condition, Not, all_of, any_of, has
from hxman.schema.filters import CompiledFilter
from hxman.schema.terms import SEVERAL_ROWS
from hxman.search.candidates import DEEPEST, Candidate, Candidates
from hxman.search.dense import DenseScore, DenseScorer, Propose
from hxman.search.fusion import OF_FILES, Signals, evidence_of, weights_for
from hxman.search.identifiers import Grade
from hxman.search.lexical import Match, Tier
from hxman.search.matching import LEAST_EVIDENCE, Matcher, RowMatch
from hxman.search.request import SearchRequest
from hxman.search.sought import SoughtItems

_Group: TypeAlias = int | str | None
"""With `group_by`, the term of a column's value, or None for a blank. Otherwise an item's id."""

_MORE_THAN_A_SCENE = 2
"""In standard deviations. A video's best scene leads its others by about this much."""


class Found(NamedTuple):
    """A hit, with the item that it stands for and what its score was made of."""

    item: Item
    hit: Hit
    dense: DenseScore
    signals: Signals
    grade: Grade
    merit: float
    """What it is ranked by."""


class _HeldHit(NamedTuple):
    """A hit that is held back until no other item can beat it. These sort best first."""

    cost: float
    """Its merit with a minus."""
    order: int
    place_of_row: int
    group: _Group
    item: Item
    dense: DenseScore
    row: RowMatch
    is_of_one_row: bool
    """Whether the hit shows the fields of that row, and not those of the item's first."""


class Ranking:
    """Merges the lists of candidates for one encoded query into hits."""

    def __init__(
        self,
        view: IndexView,
        request: SearchRequest,
        sought: SoughtItems,
        compiled: CompiledFilter,
        dense: DenseScorer,
    ) -> None:
        self._view = view
        self._request = request
        self._sought = sought
        self._dense = dense
        self._wanted = [clause for clause in dense.clauses if clause.weight > 0]
        self._matcher = Matcher(dense.clauses, compiled, request.filter.labels, view.searched)

    def best_first(self, among: Condition) -> Iterator[Found]:
        """Yield the hits in order, and ask the store for more whenever one might be better.

        Nothing here depends on how many hits are wanted, so pages neither repeat nor skip.
        """
        lists = self._candidate_lists(among)
        held: list[_HeldHit] = []
        seen: set[int] = set()
        groups: set[_Group] = set()
        while True:
            unspent = [candidates for candidates in lists if not candidates.is_spent]
            ceilings = {candidates: candidates.ceiling(len(groups)) for candidates in unspent}
            likeliest = max(ceilings, key=ceilings.__getitem__, default=None)
            if held and (likeliest is None or -held[0].cost >= ceilings[likeliest]):
                best = heapq.heappop(held)
                if best.group not in groups:
                    groups.add(best.group)
                    yield self._found(best)
            elif likeliest:
                ids = likeliest.take(self._in_other_groups(among, groups), len(groups))
                for item in self._view.get(item_id for item_id in ids if item_id not in seen):
                    for hit in self._held(item):
                        heapq.heappush(held, hit)
                seen.update(ids)
            else:
                break
        if any(candidates.was_cut_short for candidates in lists):
            warn("omission.cut_short", count=DEEPEST)

    def scored(self, items: Sequence[Item]) -> dict[int, Found]:
        """Score items that were chosen in another way, and return their hits by their ids."""
        self._dense.measure([item.id for item in items])
        best_rows = (next(self._held(item), None) for item in items)
        return {held.item.id: self._found(held) for held in best_rows if held}

    def _candidate_lists(self, among: Condition) -> list[Candidates]:
        """Return the nearest items: overall, and within each tier that any item is in."""
        outside = sum(
            clause.weight * self._most_evidence(clause.lexical.most_outside_tiers)
            for clause in self._wanted
        )
        lists = [self._list(propose, EVERYTHING, outside) for propose in self._dense.proposers()]
        # Only its words can propose an item that has no vector, unless the search is a listing.
        unencoded = self._sought.terms_without_vectors
        if unencoded and not self._request.has_scene:
            lists.append(self._list(self._view.store.ids, has(*unencoded), outside))
        for condition, most in self._tiers(among):
            for propose in self._dense.proposers_within_a_tier():
                lists.append(self._list(propose, condition, most))
            if unencoded:
                only = all_of(has(*unencoded), condition)
                lists.append(self._list(self._view.store.ids, only, most))
        return lists

    def _tiers(self, among: Condition) -> list[tuple[Condition, float]]:
        """Return every clause's tiers, each with the most evidence that words give its items."""
        tiers_by_clause = [clause.lexical.tiers() for clause in self._wanted]
        all_tiers = [tier for tiers in tiers_by_clause for tier in tiers]
        if not all_tiers:
            return []
        counts = self._view.store.count([all_of(among, tier.condition) for tier in all_tiers])
        filled = {tier for tier, items in zip(all_tiers, counts, strict=True) if items}

        reach = [
            {
                tier.condition: clause.weight * self._most_in(tier)
                for tier in tiers
                if tier in filled
            }
            for clause, tiers in zip(self._wanted, tiers_by_clause, strict=True)
        ]
        # An item in one clause's tier may match the other clauses as well as any item does.
        best = [max(of_clause.values(), default=0) for of_clause in reach]
        return [
            (condition, most + sum(best) - own_best)
            for of_clause, own_best in zip(reach, best, strict=True)
            for condition, most in of_clause.items()
        ]

    def _most_in(self, tier: Tier) -> float:
        return self._most_evidence(tier.most) + evidence_of(tier.grade)

    def _most_evidence(self, signals: Signals) -> float:
        if not self._sought.any_mentions:
            signals = signals._replace(mention=0, quote=0)
        return max(signals.weighted(weights_for(kind)) for kind in self._sought.all_kinds)

    def _list(self, propose: Propose, condition: Condition, most: float) -> Candidates:
        def fetch(among: Condition, count: int) -> list[Candidate]:
            only = among if condition is EVERYTHING else all_of(among, condition)
            scores = self._dense.measure(propose(only, count))
            return [Candidate(item_id, score.merit) for item_id, score in scores.items()]

        return Candidates(fetch, partial(self._dense.merit_with, evidence=most))

    def _in_other_groups(self, among: Condition, groups: set[_Group]) -> Condition:
        """Narrow a condition to the items that may belong to a group with no hit yet."""
        column = self._request.group_by
        if not column or not groups:
            return among
        done = [group for group in groups if isinstance(group, str)]
        is_new: list[Condition] = [Not(has(*done))]
        if None in groups:
            is_new.append(has_value(column))
        return all_of(among, any_of([all_of(*is_new), has(SEVERAL_ROWS)]))

    def _held(self, item: Item) -> Iterator[_HeldHit]:
        """Yield an item's hit, if it has one. With groups, yield one for each row that passes."""
        column = self._request.group_by
        dense = self._dense.measure([item.id])[item.id]
        needs_words = self._request.has_scene and (item.is_waiting or not item.modalities)

        rows = self._matcher.rows(item)
        all_rows_pass = len(rows) == len(item.variants)
        rows_are_alike = all_rows_pass and all(row.matches_like(rows[0]) for row in rows[1:])
        is_of_one_row = bool(column) or not rows_are_alike
        for place, row in enumerate(rows if column else rows[:1]):
            if needs_words and row.evidence < LEAST_EVIDENCE:
                continue
            group = value_term(column, row.fields) if column else item.id
            merit = self._dense.merit_with(dense.merit, row.evidence)
            yield _HeldHit(-merit, item.order, place, group, item, dense, row, is_of_one_row)

    def _found(self, held: _HeldHit) -> Found:
        """Make the hit itself, which most candidates never need."""
        item, dense, row = held.item, held.dense, held.row
        signals = row.match.signals.joined(dense.signals)
        grade = row.match.grade
        score = self._dense.lifted(dense.score, row.evidence)
        start = _best_moment(item, dense, row.match)
        hit = item.hit(score, dense.nearest.distance, start, row.by_origin())
        if grade is Grade.NEAR:
            hit = replace(hit, near=True)
        if held.is_of_one_row:
            hit = replace(hit, fields=row.fields)
        return Found(item, hit, dense, signals, grade, -held.cost)


def _best_moment(item: Item, dense: DenseScore, match: Match) -> float | None:
    """Return the second at which what gave most of the score begins: words, meaning or a scene."""
    by_words = Signals(mention=match.signals.mention, quote=match.signals.quote).weighted(OF_FILES)
    by_meaning = dense.signals.weighted(OF_FILES)
    if match.start is not None and by_words >= by_meaning:
        return match.start
    is_by_speech = dense.nearest.modality == "text" or by_meaning > _MORE_THAN_A_SCENE
    if dense.said_at is not None and by_meaning and is_by_speech:
        return dense.said_at
    segments = item.segments_in(dense.nearest.modality)
    return segments[dense.nearest.part].start if dense.nearest.part < len(segments) else None
