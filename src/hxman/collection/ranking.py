"""From a query to hits: candidates from the store, then one score, rows, groups and the best k."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

from hxman.collection.request import Request
from hxman.collection.scoring import Nearness, Proximity
from hxman.collection.view import View
from hxman.collection.wording import Wording
from hxman.items import MEDIA, TIMED, Hit, Item, Kind, modality_of
from hxman.progress import log
from hxman.terms.conditions import Condition, Not, all_of, any_of, has
from hxman.terms.describing import (
    SEVERAL_ROWS,
    Text,
    of_any_state,
    of_kind,
    of_rows,
    of_waiting,
    texts_in,
    texts_of,
)
from hxman.terms.fields import has_value, value_term
from hxman.terms.filters import DATED

_WORTH_TELLING = 0.01
_LEAST_BY_WORDS, _DEEPEST = 20, 10_000
_LONGEST_SHOWN = 200
_SPOKEN = of_rows("text")[1]
_NO_FIELDS = "A hit's JSON shows its fields; a table's image, text and labels are none."


class Found(NamedTuple):
    item: Item
    hit: Hit
    bonus: float
    """What words added to its score."""


class Answer(NamedTuple):
    found: list[Found]
    proximity: Proximity
    searched: int
    """How many items passed the filter."""

    @property
    def hits(self) -> list[Hit]:
        return [one.hit for one in self.found]


class Search:
    def __init__(self, view: View, request: Request) -> None:
        self._view, self._request, count = view, request, view.store.count
        asked = (request.find,) if request.find else self._usually_sought()
        *counts, spoken = count(
            [*(has(t(k)) for t in (of_kind, of_waiting) for k in asked), has(_SPOKEN)]
        )
        encoded, waiting = counts[: len(asked)], counts[len(asked) :]
        self._kinds = [
            k for k, *own in zip(asked, encoded, waiting, strict=True) if any(own)
        ] or asked[:1]
        self._waiting, self._sieve = sum(waiting), request.only.sieve(count)
        self._proximities = self._spaces_to_ask(any_speech=bool(spoken))
        self._wordings = [
            (Wording(term.content, self._kinds[0], count), share)
            for term, share in zip(request.terms, self._proximities[0].shares, strict=True)
            if request.words and share and isinstance(term.content, str)
        ]
        self._wanted = [wording for wording, share in self._wordings if share > 0]

    def answer(self) -> Answer:
        asked = dict(self._sieve.conditions)
        if required := [one for wording in self._wanted for one in wording.required()]:
            asked["the words in quotes"] = all_of(*required)
        among = all_of(self._of_its_kind(), *asked.values())
        found = self._best(among) if (searched := self._view.store.count([among])[0]) else []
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
        return Answer(kept, self._proximities[0], searched if found else 0)

    def _spaces_to_ask(self, any_speech: bool) -> list[Proximity]:
        """Pictures and scenes lie on one shelf, and texts and passages on the other."""
        view, terms, kinds = self._view, self._request.terms, self._kinds
        in_words = all(term.modality == "text" for term in terms)
        if list(kinds) == ["recording"]:
            return [Proximity(view, terms, "text", as_speech=in_words)]
        first = Proximity(view, terms, modality_of(kinds[0]))
        if any_speech and in_words and self._request.mode == "best" and {*kinds} & {*TIMED}:
            return [first, Proximity(view, terms, "text", as_speech=True)]
        return [first]

    def _best(self, among: Condition) -> list[Found]:
        """A store knows no rows, phrases or groups, so it is asked for more until these do."""
        request, best, seen = self._request, dict[object, Found](), set[int]()
        tiers = [tier for wording in self._wanted for tier in wording.tiers()]
        k, depth = request.k, max(request.k, _LEAST_BY_WORDS * bool(tiers))
        while True:
            only = all_of(among, *self._in_other_groups(best))
            nearest = [
                one.propose(only, depth, request.mode, request.exact) for one in self._proximities
            ]
            by_words = [
                self._proximities[0].propose(all_of(only, tier), depth, "best", request.exact)
                for tier in tiers
            ]
            unseen = self._without_rows(only, tiers, depth)
            near = self._measured([*chain(*nearest, *by_words, *unseen)])
            near = dict.fromkeys(chain(*unseen), self._proximities[0].unknown) | near
            for item in self._view.get(item_id for item_id in near if item_id not in seen):
                for group, found in self._hits(item, near[item.id]):
                    best[group] = min(best.get(group, found), found, key=self._rank)
            seen.update(near)
            ranked = sorted(best.values(), key=self._rank)[:k]
            floors = [
                min(near[i].score for i in ids if i in near) for ids in nearest if {*ids} & {*near}
            ]
            is_sure = len(ranked) == k and (
                not request.words or ranked[-1].hit.score >= min(floors, default=0)
            )
            if is_sure or max(map(len, [*nearest, *unseen])) < depth:
                return ranked
            if (depth := 4 * depth) > max(4 * _DEEPEST, 16 * k):
                if len(ranked) < k:
                    log.warning("Only the %d nearest items were looked through.", len(nearest[0]))
                return ranked

    def _measured(self, ids: list[int]) -> dict[int, Nearness]:
        near: dict[int, Nearness] = {}
        for proximity in self._proximities:
            for item, own in proximity.measure(
                list(dict.fromkeys(ids)), self._request.mode
            ).items():
                near[item] = max(near.get(item, own), own, key=lambda one: one.score)
        return near

    def _without_rows(self, only: Condition, tiers: list[Condition], depth: int) -> list[list[int]]:
        """What words alone can propose: files that wait, and recordings, which have no scenes."""
        terms = [of_waiting(kind) for kind in self._kinds if self._waiting]
        terms += [of_kind("recording")] * ("recording" in self._kinds)
        return [
            self._view.store.ids(all_of(only, has(*terms), tier), depth) for tier in tiers if terms
        ]

    def _of_its_kind(self) -> Condition:
        return of_any_state(*self._kinds) if self._waiting else has(*map(of_kind, self._kinds))

    def _in_other_groups(self, best: dict[object, Found]) -> list[Condition]:
        if not (name := self._request.group_by) or not best:
            return []
        is_new = Not(has(*(group for group in best if isinstance(group, str))))
        is_of_a_group = [has_value(name)] * (None in best)
        return [any_of([all_of(is_new, *is_of_a_group), has(SEVERAL_ROWS)])]

    def _hits(self, item: Item, near: Nearness) -> Iterator[tuple[object, Found]]:
        """Each with its group: none, one, or one for each of the item's rows."""
        rows, texts = self._sieve.rows(item), texts_of(item) if self._wordings else []
        if not rows or not all(wording.has_phrases(texts) for wording in self._wanted):
            return
        parts = item.parts_in(near.modality)
        strength, matched, start = (
            0.0,
            dict[Text, set[str]](),
            parts[near.part].start if parts[near.part :] else None,
        )
        for wording, share in self._wordings:
            match = wording.match(texts)
            strength += share * match.strength
            if share > 0:
                matched |= match.found
                start = start if match.start is None else match.start
        if (item.is_waiting or not item.modalities) and strength < _WORTH_TELLING:
            return
        bonus = strength * self._proximities[0].room_above(near.score)
        told = _by_origin(matched) if strength >= _WORTH_TELLING else {}
        hit = item.hit(near.score + bonus, near.distance, start, told)
        fits = [sum(len(matched.get(text, ())) for text in texts_in(row)) for row in rows]
        rows = [rows[place] for place in sorted(range(len(rows)), key=lambda n: -fits[n])]
        if name := self._request.group_by:
            yield from (
                (value_term(name, r), Found(item, replace(hit, fields=r), bonus)) for r in rows
            )
        else:
            is_singled_out = len(rows) < len(item.variants) or len(set(fits)) > 1
            yield (
                item.id,
                Found(item, replace(hit, fields=rows[0]) if is_singled_out else hit, bonus),
            )

    def _rank(self, found: Found) -> tuple[float, int]:
        hit = found.hit
        return -hit.score if self._request.mode == "best" else hit.distance, found.item.order

    def _usually_sought(self) -> tuple[Kind, ...]:
        """A picture that is mixed with other things describes a picture."""
        is_one_picture = [term.modality for term in self._request.terms] == ["image"]
        if is_one_picture and self._view.count("text"):
            return ("text",)
        return (
            MEDIA if all(t.modality == "text" for t in self._request.terms) else ("image", "video")
        )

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
        if self._sieve.DATE in asked:
            others = [condition for name, condition in asked.items() if name != self._sieve.DATE]
            if undated := count(Not(DATED), *others):
                log.warning(
                    "Left out for having no date: %d %s%s.", undated, kind, "s" * (undated > 1)
                )
        if found_any and (name := self._request.group_by) and not count(has_value(name)):
            log.warning("No %s has the field %s, so all are one group. %s", kind, name, _NO_FIELDS)
        for one in () if found_any else self._request.only.comparisons:
            if not one.is_literal and count() and not count(has_value(one.name)):
                log.warning("There is no field called %s at all. %s", one.name, _NO_FIELDS)


def _by_origin(matched: dict[Text, set[str]]) -> dict[str, list[str]]:
    """The texts that hold the most of the query, and any that adds a word to theirs."""
    told, by_origin = set[str](), dict[str, list[str]]()
    for text, words in sorted(matched.items(), key=lambda one: (-len(one[1]), len(one[0].text))):
        if words - told:
            by_origin.setdefault(text.origin, []).append(text.text[:_LONGEST_SHOWN])
            told |= words
    return by_origin
