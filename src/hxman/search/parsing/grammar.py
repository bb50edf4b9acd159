"""The two kinds of table that the parser is driven by: phrases, and patterns with slots."""

from collections.abc import Callable, Collection, Iterator, Mapping
from functools import cache, cached_property
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

from hxman.search.parsing.tokens import Tokens, words_of_entry

Value = TypeVar("Value")
Value_co = TypeVar("Value_co", covariant=True)

ANY_NUMBER = "0"
"""Among a rule's first words, this stands for all digits."""


class Rule(Protocol[Value_co]):
    """A way to read a value from some tokens."""

    @property
    def first_words(self) -> Collection[str]:
        """All that it may begin with. So most words of a query are passed over at once."""

    def __call__(self, tokens: Tokens, start: int) -> Iterator[tuple[Value_co, int]]:
        """Yield each value that can be read from a position on, and the position after it."""


class Phrases(Generic[Value]):
    """A rule that knows some phrases. A key lists those of one value, with | between them."""

    def __init__(self, table: Mapping[str, Value]) -> None:
        self._table = table

    @property
    def first_words(self) -> Collection[str]:
        """The first word of each phrase."""
        return self._by_first_word.keys()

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


class _Element(NamedTuple):
    """A slot of a pattern, or some of its words."""

    rule: Rule[Any]
    is_a_slot: bool
    is_optional: bool

    def read(self, tokens: Tokens, start: int) -> list[tuple[tuple[Any, ...], int]]:
        """Return each way to get past it, with the slot's value if it is one."""
        found = self.rule(tokens, start)
        ways = [((value,) if self.is_a_slot else (), stop) for value, stop in found]
        return [*ways, ((), start)] if self.is_optional else ways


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

    @property
    def first_words(self) -> Collection[str]:
        """The first words of all its patterns."""
        return self._by_first_word.keys()

    def __call__(self, tokens: Tokens, start: int) -> Iterator[tuple[Value, int]]:
        """Yield in the order of the table."""
        word = ANY_NUMBER if tokens[start].word.isdecimal() else tokens[start].word
        if word not in self._by_first_word:
            return
        for elements, build in self._by_first_word[word]:
            ways: list[tuple[tuple[Any, ...], int]] = [((), start)]
            for element in elements:
                ways = [
                    (values + further, stop)
                    for values, position in ways
                    for further, stop in element.read(tokens, position)
                ]
            for values, stop in ways:
                if (value := build(*values)) is not None:
                    yield value, stop

    @cached_property
    def _by_first_word(self) -> dict[str, list[tuple[list[_Element], Callable[..., Value | None]]]]:
        index: dict[str, list[tuple[list[_Element], Callable[..., Value | None]]]] = {}
        for pattern, build in self._table.items():
            elements = list(map(self._element, pattern.split()))
            first_words: set[str] = set()
            for element in elements:
                first_words.update(element.rule.first_words)
                if not element.is_optional:
                    break
            for word in first_words:
                index.setdefault(word, []).append((elements, build))
        return index

    def _element(self, written: str) -> _Element:
        if written.startswith("{"):
            return _Element(self._slots[written.strip("{}")], is_a_slot=True, is_optional=False)
        words = phrases(written.removesuffix("?").replace("_", " "))
        return _Element(words, is_a_slot=False, is_optional=written.endswith("?"))


def found_by(rule: Rule[Value], tokens: Tokens) -> Iterator[tuple[Value, range]]:
    """Yield all that a rule reads in the free spans of a query."""
    for start in filter(tokens.is_edge, range(len(tokens))):
        for value, stop in rule(tokens, start):
            if tokens.is_free(range(start, stop)):
                yield value, range(start, stop)
