"""The two kinds of table that the parser is driven by: phrases, and patterns with slots."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from functools import cache, cached_property, lru_cache
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

from hxman.search.parsing.tokens import Tokens, words_of_entry

Value = TypeVar("Value")
Value_co = TypeVar("Value_co", covariant=True)

_MATCHES_CACHED = 1024
"""One query asks about 150 rules at most, and a server parses several at once."""


class Rule(Hashable, Protocol[Value_co]):
    """A way to read a value from some tokens."""

    def read(self, tokens: Tokens) -> Iterator[tuple[Value_co, range]]:
        """Yield each value that can be read anywhere in a query, with its span."""


def matches(rule: Rule[Value], tokens: Tokens) -> list[tuple[Value, range]]:
    """Return all that a rule reads in a query, from left to right. A rule reads a query once."""
    return _cached_matches(rule, tokens)


@lru_cache(maxsize=_MATCHES_CACHED)
def _cached_matches(rule: Rule[Any], tokens: Tokens) -> list[tuple[Any, range]]:
    return sorted(rule.read(tokens), key=lambda match: match[1].start)


def found_by(rule: Rule[Value], tokens: Tokens) -> list[tuple[Value, range]]:
    """Return the matches of a rule that may be taken out of the query."""
    return [(value, span) for value, span in matches(rule, tokens) if tokens.is_free(span)]


class Phrases(Generic[Value]):
    """A rule that knows some phrases. A key lists those of one value, with | between them."""

    def __init__(self, table: Mapping[str, Value]) -> None:
        self._table = table

    def read(self, tokens: Tokens) -> Iterator[tuple[Value, range]]:
        """Yield the phrases in a query. Of those that begin together, the longest is first."""
        for start, word in enumerate(tokens.words):
            for words, value in self._by_first_word.get(word, ()):
                if tokens.words[start : start + len(words)] == words:
                    yield value, range(start, start + len(words))

    def after(self, tokens: Tokens, start: int) -> range:
        """Return the longest free phrase that begins at a position. It is empty if none does."""
        spans = (span for _, span in matches(self, tokens) if span.start == start)
        return next(filter(tokens.is_free, spans), range(start, start))

    def before(self, tokens: Tokens, stop: int) -> range:
        """Return the longest free phrase that ends at a position. It is empty if none does."""
        spans = (span for _, span in matches(self, tokens) if span.stop == stop)
        return next(filter(tokens.is_free, spans), range(stop, stop))

    def covers(self, tokens: Tokens, position: int) -> bool:
        """Tell whether a token is a part of a free phrase."""
        return any(position in span for _, span in found_by(self, tokens))

    @cached_property
    def _by_first_word(self) -> dict[str, list[tuple[tuple[str, ...], Value]]]:
        entries = [
            (words_of_entry(phrase.strip()), value)
            for phrases, value in self._table.items()
            for phrase in phrases.split("|")
        ]
        index: dict[str, list[tuple[tuple[str, ...], Value]]] = {}
        for words, value in sorted(entries, key=lambda entry: -len(entry[0])):
            index.setdefault(words[0], []).append((words, value))
        return index


@cache
def phrases(*listed: str) -> Phrases[bool]:
    """Return the rule for some phrases that have no value."""
    return Phrases(dict.fromkeys(listed, True))


class _Element(NamedTuple):
    """A slot of a pattern, or some of its words."""

    rule: Rule[Any]
    is_a_slot: bool
    is_optional: bool

    def ways_past(self, tokens: Tokens, start: int) -> list[tuple[tuple[Any, ...], int]]:
        """Return each position at which it can end, with the slot's value if it is one."""
        ways = [
            ((value,) if self.is_a_slot else (), span.stop)
            for value, span in matches(self.rule, tokens)
            if span.start == start
        ]
        return [*ways, ((), start)] if self.is_optional else ways


class _Pattern:
    """One row of a table of patterns."""

    def __init__(self, elements: list[_Element]) -> None:
        self._elements = elements
        required = [element for element in elements if not element.is_optional]
        # Many patterns share a slot. If it is not in the query, their words need not be loaded.
        self._required = sorted(required, key=lambda element: not element.is_a_slot)

    def read(self, tokens: Tokens) -> Iterator[tuple[tuple[Any, ...], range]]:
        """Yield the slots' values, wherever the elements follow each other."""
        if not all(matches(element.rule, tokens) for element in self._required):
            return
        for start in self._starts(tokens):
            ways: list[tuple[tuple[Any, ...], int]] = [((), start)]
            for element in self._elements:
                ways = [
                    (values + further, stop)
                    for values, position in ways
                    for further, stop in element.ways_past(tokens, position)
                ]
            yield from ((values, range(start, stop)) for values, stop in ways)

    def _starts(self, tokens: Tokens) -> set[int]:
        starts: set[int] = set()
        for element in self._elements:
            starts.update(span.start for _, span in matches(element.rule, tokens))
            if not element.is_optional:
                break
        return starts


class Patterns(Generic[Value]):
    """A rule made of patterns such as "the? {day} of? {month}", each with a function.

    An element is a slot in braces, or words with | between them. A ? makes words optional, and _
    stands for a space within them. The function gets the slots' values, and may return None.
    """

    def __init__(
        self, table: Mapping[str, Callable[..., Value | None]], **slots: Rule[Any]
    ) -> None:
        self._table = table
        self._slots = slots

    def read(self, tokens: Tokens) -> Iterator[tuple[Value, range]]:
        """Yield what each pattern reads, in the order of the table."""
        for pattern, build in self._patterns:
            for values, span in pattern.read(tokens):
                if (value := build(*values)) is not None:
                    yield value, span

    @cached_property
    def _patterns(self) -> list[tuple[_Pattern, Callable[..., Value | None]]]:
        return [
            (_Pattern(list(map(self._element, written.split()))), build)
            for written, build in self._table.items()
        ]

    def _element(self, written: str) -> _Element:
        if written.startswith("{"):
            return _Element(self._slots[written.strip("{}")], is_a_slot=True, is_optional=False)
        words = phrases(written.removesuffix("?").replace("_", " "))
        return _Element(words, is_a_slot=False, is_optional=written.endswith("?"))
