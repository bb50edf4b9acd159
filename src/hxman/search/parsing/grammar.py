"""The two kinds of table that the parser is driven by: phrases, and patterns with slots."""

from collections.abc import Callable, Iterator, Mapping
from functools import cache, cached_property
from typing import Any, Generic, TypeAlias, TypeVar

from hxman.search.parsing.tokens import Tokens, words_of_entry

Value = TypeVar("Value")
Rule: TypeAlias = Callable[[Tokens, int], Iterator[tuple[Value, int]]]
"""Yields each value that can be read from a position on, and the position after it."""


class Phrases(Generic[Value]):
    """A rule that knows some phrases. A key lists those of one value, with | between them."""

    def __init__(self, table: Mapping[str, Value]) -> None:
        self._table = table

    def __call__(self, tokens: Tokens, start: int) -> Iterator[tuple[Value, int]]:
        """Yield the longest first."""
        for words, value in self._by_first_word.get(tokens[start].word, ()):
            if tokens.words[start : start + len(words)] == words:
                yield value, start + len(words)

    def after(self, tokens: Tokens, start: int) -> range:
        """Return the longest free phrase that begins at a position. It is empty if none does."""
        spans = (range(start, stop) for _, stop in self(tokens, start))
        return next(filter(tokens.is_free, spans), range(start, start))

    def before(self, tokens: Tokens, stop: int) -> range:
        """Return the longest free phrase that ends at a position. It is empty if none does."""
        for start in range(stop):
            ends_there = any(end == stop for _, end in self(tokens, start))
            if ends_there and tokens.is_free(range(start, stop)):
                return range(start, stop)
        return range(stop, stop)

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


class Patterns(Generic[Value]):
    """A rule made of patterns such as "the? {day} of? {month}", each with a function.

    An element is a slot in braces, or words with | between them. A ? makes words optional, and _
    stands for a space within them. The function gets the slots' values, and may return None.
    """

    def __init__(
        self, table: Mapping[str, Callable[..., Value | None]], **slots: Rule[Any]
    ) -> None:
        self._table = [(pattern.split(), build) for pattern, build in table.items()]
        self._slots = slots

    def __call__(self, tokens: Tokens, start: int) -> Iterator[tuple[Value, int]]:
        """Yield in the order of the table."""

        @cache  # Many patterns begin alike.
        def read(element: str, position: int) -> list[tuple[tuple[Any, ...], int]]:
            if element.startswith("{"):
                slot = self._slots[element.strip("{}")]
                return [((value,), stop) for value, stop in slot(tokens, position)]
            words = phrases(element.removesuffix("?").replace("_", " "))
            stops = [stop for _, stop in words(tokens, position)]
            if element.endswith("?"):
                stops.append(position)
            return [((), stop) for stop in stops]

        for elements, build in self._table:
            ways: list[tuple[tuple[Any, ...], int]] = [((), start)]
            for element in elements:
                ways = [(had + new, stop) for had, at in ways for new, stop in read(element, at)]
                if not ways:
                    break
            for values, stop in ways:
                if (value := build(*values)) is not None:
                    yield value, stop


def found_by(rule: Rule[Value], tokens: Tokens) -> Iterator[tuple[Value, range]]:
    """Yield all that a rule reads in the free spans of a query."""
    for start in filter(tokens.is_edge, range(len(tokens))):
        for value, stop in rule(tokens, start):
            if tokens.is_free(range(start, stop)):
                yield value, range(start, stop)
