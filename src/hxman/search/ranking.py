"""From a query to hits: candidates from the store, then one score, rows, groups and the best k.

A hit's score is its vector score, lifted by the strength of its words. The store is asked for the
nearest items overall, and for the nearest with each kind of matching words. These lists are then
merged, best first, as in Fagin's threshold algorithm.
"""

import heapq
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import NamedTuple, TypeAlias

from hxman.core.items import TIMED, Hit, Item, modality_of
from hxman.index.view import IndexView
from hxman.messages.notices import notice, warn
from hxman.schema.columns import has_value, value_term
from hxman.schema.conditions import EVERYTHING, Condition, Not, all_of, any_of, has
from hxman.schema.filters import CompiledFilter
from hxman.schema.terms import SEVERAL_ROWS
from hxman.schema.texts import texts_of
from hxman.search.candidates import DEEPEST, Candidate, Candidates
from hxman.search.lexical import MOST_OUTSIDE_TIERS, LexicalScorer, Tier
from hxman.search.matching import LEAST_STRENGTH, LexicalClause, Matcher
from hxman.search.omissions import Omissions
from hxman.search.request import SearchRequest
from hxman.search.sought import SoughtItems
from hxman.search.vector import VectorScore, VectorScorer

_Group: TypeAlias = int | str | None
"""With `group_by`, the term of a column's value, or None for a blank. Otherwise an item's id."""

_ITEMS_READ_FOR_A_CODE = 50
"""This many of the items with a query's code are read, to see whether one has it as typed."""


class Found(NamedTuple):
    """A hit, with the item that it stands for."""

    item: Item
    hit: Hit
    bonus: float
    """What words added to its score."""


class Answer(NamedTuple):
    """All that a search has found, best first."""

    found: list[Found]
    vector_scorer: VectorScorer
    """It has the encoded query."""
    searched: int
    """How many items passed the filter."""

    @property
    def hits(self) -> list[Hit]:
        """The hits alone."""
        return [found.hit for found in self.found]


class Searcher:
    """Answers one request from one state of a collection."""

    def __init__(self, view: IndexView, request: SearchRequest) -> None:
        self._view = view
        self._request = request

    def answer(self) -> Answer:
        """Encode the query, rank the items, and warn of whatever was left out."""
        view = self._view
        request = self._request
        sought = SoughtItems.of(view, request)
        compiled = request.filter.compiled(view.store.count)
        vector_scorers = self._vector_scorers(sought)
        clauses = self._lexical_clauses(sought, vector_scorers[0].shares)

        asked = dict(compiled.conditions)
        wanted = [clause.scorer for clause in clauses if clause.share > 0]
        quoted_words = [condition for scorer in wanted for condition in scorer.required()]
        if quoted_words:
            asked[notice("criterion.quoted_words")] = all_of(*quoted_words)
        among = all_of(sought.condition, *asked.values())
        [searched] = view.store.count([among])

        best: list[Found] = []
        if searched:
            ranking = _Ranking(view, request, sought, compiled, vector_scorers, clauses)
            best = list(islice(ranking.best_first(among), request.depth))

        omissions = Omissions(view, request, sought)
        omissions.warn_of_unfinished_work(uses_words=bool(wanted))
        omissions.warn_of_filters(asked, found_any=bool(best))
        kept = [self._marked(found) for found in best if found.hit.score >= request.min_score]
        return Answer(kept, vector_scorers[0], searched if best else 0)

    def _vector_scorers(self, sought: SoughtItems) -> list[VectorScorer]:
        """Return a scorer for each vector field to ask: of pictures and scenes, and of texts."""
        view = self._view
        clauses = self._request.clauses
        are_texts = [clause.modality == "text" for clause in clauses]
        if sought.kinds == ["recording"]:
            return [VectorScorer(view, clauses, "text", as_speech=all(are_texts))]

        first = VectorScorer(view, clauses, modality_of(sought.kinds[0]))
        may_be_said = sought.any_speech and any(kind in TIMED for kind in sought.kinds)
        seeks_speech = may_be_said and all(are_texts) and self._request.mode == "best"
        seeks_keyed_texts = sought.with_keyed_texts and first.among == "image"
        if seeks_speech or seeks_keyed_texts:
            return [first, VectorScorer(view, clauses, "text", as_speech=any(are_texts))]
        return [first]

    def _lexical_clauses(self, sought: SoughtItems, shares: list[float]) -> list[LexicalClause]:
        """Return a scorer for each text of the query whose words count."""
        if not self._request.words:
            return []
        return [
            LexicalClause(self._lexical_scorer(clause.content, sought), share)
            for clause, share in zip(self._request.clauses, shares, strict=True)
            if share and isinstance(clause.content, str)
        ]

    def _lexical_scorer(self, query: str, sought: SoughtItems) -> LexicalScorer:
        store = self._view.store
        scorer = LexicalScorer(query, sought.kinds[0], store.count)
        if with_its_codes := scorer.with_its_codes():
            for item in self._view.get(store.ids(with_its_codes, _ITEMS_READ_FOR_A_CODE)):
                scorer.look_for_literal_codes(texts_of(item))
        return scorer

    def _marked(self, found: Found) -> Found:
        """Mark the hit if its drive is away."""
        if not self._view.is_offline(found.item):
            return found
        return found._replace(hit=replace(found.hit, offline=True))


class _HeldHit(NamedTuple):
    """A hit that is held back until no other item can beat it. These sort best first."""

    cost: float
    """Its merit with a minus."""
    order: int
    row: int
    group: _Group
    found: Found


class _Ranking:
    """Merges the lists of candidates for one encoded query into hits."""

    def __init__(
        self,
        view: IndexView,
        request: SearchRequest,
        sought: SoughtItems,
        compiled: CompiledFilter,
        vector_scorers: Sequence[VectorScorer],
        clauses: Sequence[LexicalClause],
    ) -> None:
        self._view = view
        self._request = request
        self._sought = sought
        self._vector_scorers = vector_scorers
        self._wanted = [clause for clause in clauses if clause.share > 0]
        self._matcher = Matcher(clauses, compiled, request.filter.labels)
        self._vector_scores: dict[int, VectorScore] = {}

    def best_first(self, among: Condition) -> Iterator[Found]:
        """Yield the hits in order, and ask the store for more whenever one might be better.

        Nothing here depends on how many hits are wanted, so pages neither repeat nor skip.
        """
        lists = self._candidate_lists()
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
                    yield best.found
            elif likeliest:
                ids = likeliest.take(self._in_other_groups(among, groups), len(groups))
                for item in self._view.get(item_id for item_id in ids if item_id not in seen):
                    for hit in self._hits(item):
                        heapq.heappush(held, hit)
                seen.update(ids)
            else:
                break
        if any(candidates.was_cut_short for candidates in lists):
            warn("omission.cut_short", count=DEEPEST)

    def _candidate_lists(self) -> list[Candidates]:
        """Return the nearest items in each vector field: overall, and within each tier."""
        tiers = self._tiers()
        outside = MOST_OUTSIDE_TIERS * sum(clause.share for clause in self._wanted) if tiers else 0
        lists = []
        for scorer in self._vector_scorers:
            for tier in Tier(EVERYTHING, outside), *tiers:
                fetch = partial(self._nearest, scorer, tier.condition)
                lists.append(Candidates(fetch, partial(self._with_words, tier.most)))

        # Only its words can propose an item that has no vector.
        if terms := self._sought.terms_without_vectors:
            for tier in tiers:
                fetch = partial(self._oldest, all_of(has(*terms), tier.condition))
                lists.append(Candidates(fetch, partial(self._with_words, tier.most)))
        return lists

    def _tiers(self) -> list[Tier]:
        """Return every clause's tiers. An item in one may also match the other clauses fully."""
        tiers = []
        for clause in self._wanted:
            of_others = sum(other.share for other in self._wanted if other is not clause)
            for tier in clause.scorer.tiers():
                tiers.append(Tier(tier.condition, clause.share * tier.most + of_others))
        return tiers

    def _nearest(
        self, scorer: VectorScorer, tier: Condition, among: Condition, count: int
    ) -> list[Candidate]:
        only = among if tier is EVERYTHING else all_of(among, tier)
        ids = scorer.propose(only, count, self._request.mode, self._request.exact)
        return self._measured(ids)

    def _oldest(self, tier: Condition, among: Condition, count: int) -> list[Candidate]:
        return self._measured(self._view.store.ids(all_of(among, tier), count))

    def _measured(self, ids: list[int]) -> list[Candidate]:
        """Score each item by its nearest segment, in whichever vector field that lies."""
        scores = self._vector_scores
        if new := [item_id for item_id in ids if item_id not in scores]:
            by_field = [scorer.measure(new, self._request.mode) for scorer in self._vector_scorers]
            unknown = self._vector_scorers[0].unknown
            for item_id in new:
                measured = [in_field[item_id] for in_field in by_field if item_id in in_field]
                scores[item_id] = max(measured, key=self._merit, default=unknown)
        return [Candidate(item_id, self._merit(scores[item_id])) for item_id in ids]

    def _merit(self, scored: VectorScore | Hit) -> float:
        """Return what the mode ranks by. Higher is better."""
        return scored.score if self._request.mode == "best" else -scored.distance

    def _with_words(self, strength: float, score: float) -> float:
        """Fuse the two scores. Words of strength 1 lift an item above all that have none."""
        if not strength:
            return score
        return score + strength * self._vector_scorers[0].room_above(score)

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

    def _hits(self, item: Item) -> Iterator[_HeldHit]:
        """Yield an item's hit, if it has one. With groups, yield one for each row that passes."""
        column = self._request.group_by
        nearest = self._vector_scores[item.id]
        segments = item.segments_in(nearest.modality)
        nearest_start = segments[nearest.part].start if nearest.part < len(segments) else None
        has_no_vector = item.is_waiting or not item.modalities

        rows = self._matcher.rows(item)
        all_rows_pass = len(rows) == len(item.variants)
        rows_are_alike = all_rows_pass and all(row.matches_like(rows[0]) for row in rows[1:])
        for place, row in enumerate(rows if column else rows[:1]):
            if has_no_vector and row.strength < LEAST_STRENGTH:
                continue
            score = self._with_words(row.strength, nearest.score)
            start = nearest_start if row.start is None else row.start
            hit = item.hit(score, nearest.distance, start, row.by_origin())
            if column or not rows_are_alike:
                hit = replace(hit, fields=row.fields)
            group = value_term(column, row.fields) if column else item.id
            found = Found(item, hit, bonus=score - nearest.score)
            yield _HeldHit(-self._merit(hit), item.order, place, group, found)
