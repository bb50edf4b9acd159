"""Reads where an item was taken."""

from collections.abc import Iterator
from itertools import compress
from typing import NamedTuple

from hxman.schema.conditions import Condition, Not, Wildcard, all_of, any_of
from hxman.schema.fields import FIELDS
from hxman.schema.filters import PLACED
from hxman.schema.place_names import Place, name_key, places_called
from hxman.schema.terms import of_facet, with_value
from hxman.search.parsing.constraint import Constraint
from hxman.search.parsing.contents import Contents
from hxman.search.parsing.filler import is_chinese_content, scene_positions
from hxman.search.parsing.grammar import phrases
from hxman.search.parsing.people import cuts_a_full_name
from hxman.search.parsing.tokens import Tokens

_MOST_TOKENS = 7
"""The most tokens in a name, such as Stratford-upon-Avon or 乌鲁木齐市."""
_MOST_WORDS = 4
"""The most words in a name, such as United States of America."""
_MOST_NAMESAKES = 8
"""A name with more places is a continent's."""
_ITEMS_READ_FOR_A_NAME = 5
"""The table lists no small town, so a few items with its words are read to see their places."""
_BEFORE_A_PLACE = phrases("in|at|to|from|near|around|outside|visiting")
_ONLY_BEFORE_A_PLACE = phrases("in|around|outside|trip to|went to|在|去")
_NAMED_AFTER_PLACES = phrases(
    "terrier|terriers|retriever|retrievers|goose|geese|pig|pigs|sprouts|sausage|sausages|pudding",
    "roll|rolls|ham|nuts|hat|flag|map|style|烤鸭|料理|拉面|国旗|地图|风格",
)
"""Before these, a name is no place: a Boston terrier may be anywhere."""
_OF_A_PLACE = phrases("map of|flag of|made in")
_USUAL_WORDS = {"la", "states"}
"""These are everyday words too, but unlike most nicknames they are often meant as places."""
_KIND_OF_PLACE = phrases("state|city|province|county|省|市|县|区")
_BEFORE_US = phrases("in|the")


class _Name(NamedTuple):
    """A span that names places."""

    span: range
    places: list[Place]


class PlaceReader:
    """Finds the names of places in one query."""

    def __init__(self, tokens: Tokens, contents: Contents) -> None:
        self._tokens = tokens
        self._contents = contents
        names = [name for name in self._names() if self._may_be_a_place(name)]
        # York is not read in New York, even if the collection has only the first.
        self._longest = [
            name
            for name in names
            if not any(set(name.span) < set(other.span) for other in names)
            and not cuts_a_full_name(tokens, name.span, contents)
        ]

    def constraints(self) -> Iterator[Constraint]:
        """Yield a constraint for each name of a place where some item was taken."""
        for span, places in self._longest:
            if visited := self._visited(places):
                is_a_continent = len(places) > _MOST_NAMESAKES
                listed = ", ".join(place.name for place in visited)
                value = self._tokens.typed(span).title() if is_a_continent else listed
                condition = any_of(place.condition for place in visited)
                names = dict.fromkeys([self._tokens.typed(span), *(p.name for p in visited)])
                by_words = any_of(
                    self._mentioning(name, span, condition)
                    for name in names
                    if name.lower() != "us"
                )
                is_doubtful = self._is_a_word(span)
                whole = range(span.start, self._end_of_address(span.stop))
                yield Constraint(
                    "place", whole, value, condition, by_words, is_doubtful, tuple(names)
                )

    def unvisited(self) -> Iterator[range]:
        """Yield the spans that can only be places, of which the collection knows nothing."""
        tokens = self._tokens
        contents = self._contents
        if tokens.is_a_sentence(scene_positions(tokens, [], [])):
            return
        for span, places in self._longest:
            is_plain = any(place.is_well_known for place in places) and self._stands_apart(span)
            are_mere_words = self._are_everyday(span) and not self._is_marked_as_a_name(span)
            is_a_modifier = tokens[span.start - 1].word in ("a", "an")  # As in "a Miami player".
            if not is_plain or are_mere_words or is_a_modifier or self._visited(places):
                continue
            is_mentioned = contents.count(contents.with_every_word(self._tokens.typed(span))) > 0
            if not is_mentioned and contents.count(PLACED):
                yield span

    def _end_of_address(self, stop: int) -> int:
        """Return where an address such as "Washington State" or "Seattle, WA" ends."""
        tokens = self._tokens
        code = tokens.typed(range(stop + 1, stop + 2))
        is_a_code = tokens[stop].word == "," and code.isupper() and len(code) == len("WA")
        is_free = tokens.is_free(range(stop, stop + 2))
        if is_a_code and is_free and not self._visited(places_called(code)):
            return stop + 2
        kind = _KIND_OF_PLACE.after(tokens, stop)
        return stop if tokens[kind.stop].is_everyday else kind.stop  # As in "Vienna city hall".

    def _names(self) -> Iterator[_Name]:
        tokens = self._tokens
        words = [word for word in set(tokens.words) if word.isalpha()]
        # Every query asks this, so it is asked of all items, which takes one request.
        conditions = [PLACED, *map(self._contents.with_name, words)]
        placed, *counts = self._contents.view.store.count(conditions)
        if not placed:  # Then the table of names need not be loaded.
            return
        in_proper_names = set(compress(words, counts))
        for start in range(len(tokens)):
            for stop in range(start + 1, min(start + _MOST_TOKENS, len(tokens)) + 1):
                span = range(start, stop)
                ends = tokens[start].word, tokens[stop - 1].word
                if not (all(map(str.isalpha, ends)) and tokens.is_free(span)):
                    continue
                in_span = {word for word in tokens.words[start:stop] if word.isalpha()}
                if not tokens[start].is_chinese and len(in_span) > _MOST_WORDS:
                    break
                places = places_called(tokens.typed(span))
                if in_span <= in_proper_names:
                    places += self._own_places(tokens.typed(span), places)
                if places:
                    yield _Name(span, places)

    def _own_places(self, typed: str, listed: list[Place]) -> list[Place]:
        """Return the places of that name that items have, if they have none of the listed ones."""
        if self._visited(listed):
            return []
        if self._visited([Place(typed)]):
            items = self._contents.items(Place(typed).condition, 1)
        else:  # It may have been typed without its accents.
            items = self._contents.items(self._contents.with_name(typed), _ITEMS_READ_FOR_A_NAME)
        names = {name for item in items for name in item.metadata.places}
        return [Place(name) for name in sorted(names) if name_key(name) == name_key(typed)]

    def _visited(self, places: list[Place]) -> list[Place]:
        counts = self._contents.count_each([place.condition for place in places])
        return [place for place, items in zip(places, counts, strict=True) if items]

    def _may_be_a_place(self, name: _Name) -> bool:
        """Tell whether a name may be meant as a place. Nearly any word is the name of some town."""
        tokens = self._tokens
        span, places = name
        typed = tokens.typed(span)
        is_well_known = any(place.is_well_known for place in places)
        if _NAMED_AFTER_PLACES.after(tokens, span.stop) or _OF_A_PLACE.before(tokens, span.start):
            return False
        if tokens[span.start].is_chinese:
            # One more character makes another word: 大理石 is marble.
            is_continued = self._continues_at(span.stop) and not self._continues_at(span.stop + 1)
            return self._stands_apart(span) or (is_well_known and not is_continued)
        if not any(tokens[at].is_content for at in span):
            return typed == "US" or (typed == "us" and bool(_BEFORE_US.before(tokens, span.start)))
        if not self._are_everyday(span):
            return True
        is_its_own = any(name_key(place.name) == name_key(typed) for place in places)
        is_usual = is_its_own or len(span) > 1 or typed.lower() in _USUAL_WORDS
        return (is_well_known and is_usual) or self._is_marked_as_a_name(span)

    def _may_be_a_person(self, name: str, span: range) -> bool:
        """Tell "Florence", who may be Florence Webb, from "Firenze" and "in Florence"."""
        is_as_typed = name_key(name) == name_key(self._tokens.typed(span))
        return is_as_typed and not _ONLY_BEFORE_A_PLACE.before(self._tokens, span.start)

    def _is_a_word(self, span: range) -> bool:
        return len(span) == 1 and self._are_everyday(span)

    def _are_everyday(self, span: range) -> bool:
        tokens = [self._tokens[at] for at in span if self._tokens[at].is_content]
        return bool(tokens) and all(token.is_everyday for token in tokens)

    def _is_marked_as_a_name(self, span: range) -> bool:
        has_a_capital = self._tokens.typed(span)[0].isupper()
        return has_a_capital and bool(_BEFORE_A_PLACE.before(self._tokens, span.start))

    def _stands_apart(self, span: range) -> bool:
        tokens = self._tokens
        is_joined = not tokens.follows_a_space(span.start)
        is_preceded = is_joined and is_chinese_content(tokens, span.start - 1)
        return not is_preceded and not self._continues_at(span.stop)

    def _continues_at(self, position: int) -> bool:
        tokens = self._tokens
        return not tokens.follows_a_space(position) and is_chinese_content(tokens, position)

    def _mentioning(self, name: str, span: range, taken_there: Condition) -> Condition:
        """Return the condition that an item has a name, but not as a part of another place's."""
        in_a_keyword: Condition = Wildcard(of_facet("keyword", f"*{name.lower()}*"))
        if not self._may_be_a_person(name, span):  # People are indexed as keywords too.
            people = self._contents.people_called(name, in_a_keyword, Not(taken_there))
            shown = any_of(with_value(FIELDS.by_name["keyword"], person) for person in people)
            in_a_keyword = all_of(in_a_keyword, Not(shown))
        is_no_other_place = any_of([Not(self._contents.with_name(name)), in_a_keyword])
        return all_of(self._contents.with_every_word(name), is_no_other_place)
