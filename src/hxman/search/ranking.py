"""From a query to hits: candidates from the store, then one score, rows, groups and the best k."""

import heapq
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import NamedTuple

from hxman.core.items import MEDIA, TIMED, Hit, Item, Kind, modality_of
from hxman.index.view import IndexView
from hxman.messages.notices import log
from hxman.schema.conditions import EVERYTHING, Condition, Not, all_of, any_of, has
from hxman.schema.fields import has_value, value_term
from hxman.schema.filters import DATED
from hxman.schema.terms import (
    KEYED_TEXT,
    SEVERAL_ROWS,
    of_any_state,
    of_kind,
    of_rows,
    of_waiting,
    texts_of,
)
from hxman.search.candidates import DEEPEST, Candidate, Candidates
from hxman.search.lexical import MOST_OUTSIDE_TIERS, LexicalScorer
from hxman.search.matching import WORTH_TELLING, Matcher
from hxman.search.request import SearchRequest
from hxman.search.vector import VectorScore, VectorScorer

_SEEN_FOR_A_CODE = 50
_SPOKEN = of_rows("text")[1]
_NO_FIELDS = "A hit's JSON shows its fields; a table's image, text and labels are none."


class Found(NamedTuple):
    item: Item
    hit: Hit
    bonus: float
    """What words added to its score."""


class Answer(NamedTuple):
    found: list[Found]
    vector_scorer: VectorScorer
    searched: int
    """How many items passed the filter."""

    @property
    def hits(self) -> list[Hit]:
        return [one.hit for one in self.found]


class _Pending(NamedTuple):
    """A hit that waits until no other item can beat it. These sort best first."""

    cost: float
    order: int
    row: int
    group: object
    found: Found


class Searcher:
    def __init__(self, view: IndexView, request: SearchRequest) -> None:
        self._view, self._request, count = view, request, view.store.count
        keyed_texts, waiting_texts, spoken = count(
            [has(KEYED_TEXT), has(of_waiting("text")), has(_SPOKEN)]
        )
        asked = (request.find,) if request.find else self._usually_sought(keyed_texts)
        counts = count([has(state(kind)) for state in (of_kind, of_waiting) for kind in asked])
        encoded, waiting = counts[: len(asked)], counts[len(asked) :]
        present = [kind for kind, *own in zip(asked, encoded, waiting, strict=True) if any(own)]
        self._with_keyed_texts = bool(keyed_texts and not request.find and "text" not in asked)
        """Products with no picture are sought together with those that have one."""
        self._kinds = present or (["text"] if self._with_keyed_texts else list(asked[:1]))
        self._waiting = sum(waiting) + (waiting_texts if self._with_keyed_texts else 0)
        self._filter = request.only.compiled(count)
        self._vector_scorers = self._spaces_to_ask(any_speech=bool(spoken))
        self._lexical_scorers = [
            (self._lexical_scorer(term.content), share)
            for term, share in zip(request.terms, self._vector_scorers[0].shares, strict=True)
            if request.words and share and isinstance(term.content, str)
        ]
        self._wanted = [
            lexical_scorer for lexical_scorer, share in self._lexical_scorers if share > 0
        ]
        self._matcher = Matcher(self._lexical_scorers, self._filter, request.only.labels)
        self._near: dict[int, VectorScore] = {}

    def answer(self) -> Answer:
        asked = dict(self._filter.conditions)
        if required := [
            one for lexical_scorer in self._wanted for one in lexical_scorer.required()
        ]:
            asked["the words in quotes"] = all_of(*required)
        among = all_of(self._of_its_kind(), *asked.values())
        [searched] = self._view.store.count([among])
        found = list(islice(self._best_first(among), self._request.k)) if searched else []
        if original := self._view.unfinished_copy()[0]:
            log.warning("This is an unfinished copy of %s, so items may be missing.", original)
        for name, left in self._view.unexamined().items() if self._wanted else ():
            log.warning("Files that have yet to be gone through for %s: %s.", name, f"{left:,}")
        self._tell_what_is_left_out(asked, bool(found))
        kept = [
            one._replace(hit=replace(one.hit, offline=True))
            if self._view.is_offline(one.item)
            else one
            for one in found
            if one.hit.score >= self._request.min_score
        ]
        return Answer(kept, self._vector_scorers[0], searched if found else 0)

    def _spaces_to_ask(self, any_speech: bool) -> list[VectorScorer]:
        """Pictures and scenes lie on one shelf, and texts and passages on the other."""
        view, terms, kinds = self._view, self._request.terms, self._kinds
        in_words = all(term.modality == "text" for term in terms)
        if list(kinds) == ["recording"]:
            return [VectorScorer(view, terms, "text", as_speech=in_words)]
        first = VectorScorer(view, terms, modality_of(kinds[0]))
        hears = any_speech and in_words and self._request.mode == "best" and {*kinds} & {*TIMED}
        if hears or (self._with_keyed_texts and first.among == "image"):
            has_words = any(term.modality == "text" for term in terms)
            return [first, VectorScorer(view, terms, "text", as_speech=has_words)]
        return [first]

    def _usually_sought(self, keyed_texts: int) -> tuple[Kind, ...]:
        """A picture alone asks for its captions. With other things, it describes a picture."""
        terms = self._request.terms
        if all(term.modality == "text" for term in terms):
            return MEDIA
        is_a_product = isinstance(terms[0].content, Item) and terms[0].content.key
        if len(terms) == 1 and not is_a_product and self._view.count("text") > keyed_texts:
            return ("text",)
        return "image", "video"

    def _lexical_scorer(self, query: str) -> LexicalScorer:
        store = self._view.store
        lexical_scorer = LexicalScorer(query, self._kinds[0], store.count)
        if condition := lexical_scorer.with_its_codes():
            for item in self._view.get(store.ids(condition, _SEEN_FOR_A_CODE)):
                lexical_scorer.look_for_literal_codes(texts_of(item))
        return lexical_scorer

    def _best_first(self, among: Condition) -> Iterator[Found]:
        """A store knows no rows, phrases or groups, so it is asked for more until these do.

        Nothing here depends on how many hits are wanted, so pages neither repeat nor skip.
        """
        lists, pending = self._candidate_lists(), list[_Pending]()
        seen, groups = set[int](), set[object]()
        while True:
            ceilings = {one: one.ceiling(len(groups)) for one in lists if not one.is_spent}
            likeliest = max(ceilings, key=ceilings.__getitem__, default=None)
            if pending and (likeliest is None or -pending[0].cost >= ceilings[likeliest]):
                best = heapq.heappop(pending)
                if best.group not in groups:
                    groups.add(best.group)
                    yield best.found
            elif likeliest:
                ids = likeliest.take(all_of(among, *self._in_other_groups(groups)), len(groups))
                for item in self._view.get(item_id for item_id in ids if item_id not in seen):
                    for hit in self._hits(item):
                        heapq.heappush(pending, hit)
                seen.update(ids)
            else:
                if any(one.was_cut_short for one in lists):
                    log.warning("Only the %d nearest items were looked through.", DEEPEST)
                return

    def _candidate_lists(self) -> list[Candidates]:
        """The nearest items on each shelf; and the nearest with each kind of matching words."""
        shares = [
            (lexical_scorer, share) for lexical_scorer, share in self._lexical_scorers if share > 0
        ]
        tiers = [
            (
                tier.condition,
                share * tier.most + sum(s for w, s in shares if w is not lexical_scorer),
            )
            for lexical_scorer, share in shares
            for tier in lexical_scorer.tiers()
        ]
        outside = MOST_OUTSIDE_TIERS * sum(share for _, share in shares) if tiers else 0
        lists = [
            Candidates(partial(self._nearest, one, condition), partial(self._with_words, strength))
            for one in self._vector_scorers
            for condition, strength in [(EVERYTHING, outside), *tiers]
        ]
        # Only words can propose the items that wait, and recordings, which may have no rows.
        rowless = [of_waiting(kind) for kind in (*self._kinds, "text") if self._waiting]
        rowless += [of_kind("recording")] if "recording" in self._kinds else []
        for condition, strength in tiers if rowless else ():
            fetch = partial(self._oldest, all_of(has(*rowless), condition))
            lists.append(Candidates(fetch, partial(self._with_words, strength)))
        return lists

    def _nearest(
        self, vector_scorer: VectorScorer, tier: Condition, among: Condition, count: int
    ) -> list[Candidate]:
        only = among if tier is EVERYTHING else all_of(among, tier)
        ids = vector_scorer.propose(only, count, self._request.mode, self._request.exact)
        return self._measured(ids)

    def _oldest(self, tier: Condition, among: Condition, count: int) -> list[Candidate]:
        return self._measured(self._view.store.ids(all_of(among, tier), count))

    def _measured(self, ids: list[int]) -> list[Candidate]:
        """Each by its nearest part, on whichever shelf that lies."""
        if new := [item for item in ids if item not in self._near]:
            each = [one.measure(new, self._request.mode) for one in self._vector_scorers]
            for item in new:
                own = [near[item] for near in each if item in near]
                self._near[item] = max(
                    own, key=self._merit, default=self._vector_scorers[0].unknown
                )
        return [Candidate(item, self._merit(self._near[item])) for item in ids]

    def _merit(self, near: VectorScore | Hit) -> float:
        return near.score if self._request.mode == "best" else -near.distance

    def _with_words(self, strength: float, score: float) -> float:
        return score + strength * self._vector_scorers[0].room_above(score) if strength else score

    def _of_its_kind(self) -> Condition:
        own = of_any_state(*self._kinds) if self._waiting else has(*map(of_kind, self._kinds))
        if not self._with_keyed_texts:
            return own
        return has(KEYED_TEXT) if self._kinds == ["text"] else has(KEYED_TEXT, *own.terms)

    def _in_other_groups(self, groups: set[object]) -> list[Condition]:
        if not (name := self._request.group_by) or not groups:
            return []
        is_new = Not(has(*(group for group in groups if isinstance(group, str))))
        is_of_a_group = [has_value(name)] * (None in groups)
        return [any_of([all_of(is_new, *is_of_a_group), has(SEVERAL_ROWS)])]

    def _hits(self, item: Item) -> Iterator[_Pending]:
        """None, one, or with groups one for each of the item's rows."""
        near, name = self._near[item.id], self._request.group_by
        rows, parts = self._matcher.rows(item), item.parts_in(near.modality)
        nearest_start = parts[near.part].start if parts[near.part :] else None
        is_singled_out = len(rows) < len(item.variants) or any(r[1:] != rows[0][1:] for r in rows)
        for place, row in enumerate(rows if name else rows[:1]):
            if (item.is_waiting or not item.modalities) and row.strength < WORTH_TELLING:
                continue
            score = self._with_words(row.strength, near.score)
            start = nearest_start if row.start is None else row.start
            hit = item.hit(score, near.distance, start, row.by_origin())
            if name or is_singled_out:
                hit = replace(hit, fields=row.fields)
            group = value_term(name, row.fields) if name else item.id
            found = Found(item, hit, score - near.score)
            yield _Pending(-self._merit(hit), item.order, place, group, found)

    def _tell_what_is_left_out(self, asked: dict[str, Condition], found_any: bool) -> None:
        kind, own = self._kinds[0] if len(self._kinds) == 1 else "item", self._of_its_kind()

        def count(*conditions: Condition) -> int:
            return self._view.store.count([all_of(own, *conditions)])[0]

        if self._waiting:
            message = "%s %ss are still waiting to be indexed, and are found by their words alone."
            log.warning(message, f"{self._waiting:,}", kind)
        elif not (found_any or count()):
            log.warning("The collection has no %ss; index some, or change --find.", kind)
        elif asked and not found_any:
            alone = [name for name, one in asked.items() if len(asked) == 1 or not count(one)]
            log.warning("No %s has %s.", kind, alone[0] if alone else "all that the filters ask")
        if self._filter.DATE in asked:
            others = [condition for name, condition in asked.items() if name != self._filter.DATE]
            if undated := count(Not(DATED), *others):
                log.warning(
                    "Left out for having no date: %d %s%s.", undated, kind, "s" * (undated > 1)
                )
        if found_any and (name := self._request.group_by) and not count(has_value(name)):
            log.warning("No %s has the field %s, so all are one group. %s", kind, name, _NO_FIELDS)
        for one in () if found_any else self._request.only.comparisons:
            if not one.is_literal and count() and not count(has_value(one.name)):
                log.warning("There is no field called %s at all. %s", one.name, _NO_FIELDS)
