"""Keys, file names, titles, codes and amounts. An item with the query's comes first, by rule."""

import re
from collections.abc import Iterator, Sequence
from enum import IntEnum
from itertools import islice
from typing import NamedTuple, Protocol

from hxman.core.items import Item, Kind
from hxman.schema.conditions import Condition, CountItems, all_of, any_of, beginning, has
from hxman.schema.fields import Analyser
from hxman.schema.numbers import Amount, amounts_in, misreadings, numbers_asked, numbers_written
from hxman.schema.terms import of_number, of_whole_text, of_word
from hxman.schema.texts import Text
from hxman.schema.word_forms import LETTERED_NUMBER, forms_of, with_any, with_word
from hxman.schema.words import chunks_in, code_of, folded, pieces_in, spaced, words_in
from hxman.search.query_words import without_suffixes

_MOST_IN_A_QUERY = 4
_SHORTEST_AMONG_WORDS = 5
"""In characters. Beside other words, a shorter code is a size or a model, as in 1500 watt."""
_FEWEST_DIGITS_OF_AN_AMOUNT = 4
"""With its cents. A shorter one beside other words is a size, as in a 2.75 in. nail."""
_SIZE = re.compile(r"(?<![\d.,])\d\d?[.,]\d(?!\d)")
"""So is a small number with one decimal, as in 10.3 oz."""
_MEASURE = re.compile(r"\d+-?[a-z]+|\d+x\d+(x\d+)?[a-z]*")
"""1080p, 18-volt and 12x12 describe an item, and do not identify it."""
_GROUPED_NUMBER = re.compile(r"[0-9]{7,16}")
"""As long as a telephone's or a card's number, which people write in groups."""
_DIGITS_IN_A_GROUP = 3, 4, 5, 6
_THOUSANDS = re.compile(r"(?<=\d)(?=(?:\d{3})+$)")


class Grade(IntEnum):
    """How surely an item is the one that the query identifies."""

    NONE = 0
    NEAR = 1
    """OCR has read a number in it that is one character off."""
    BEGUN = 2
    """It has a code that begins with the query's."""
    TITLED = 3
    """The query is the whole of its title or caption."""
    SPELLED_OTHERWISE = 4
    """It has the code with other punctuation or other leading zeros."""
    AS_TYPED = 5
    NAMED = 6
    """The query is its key or its file's name."""


class Identified(NamedTuple):
    """How well an item has the query's identifiers, and in which texts."""

    grade: Grade
    texts: list[Text]


_NOTHING = Identified(Grade.NONE, [])


class _Identifier(Protocol):
    """One thing in a query that may single out an item."""

    conditions: list[tuple[Condition, Grade]]
    """What a store can look for, each with the best grade that those items may have."""

    def find(self, item: Item, texts: Sequence[Text]) -> Identified:
        """Look for it in an item's texts."""


class Identifiers:
    """All that may single out an item in one text of a query."""

    def __init__(self, query: str, kind: Kind, count: CountItems) -> None:
        text = without_suffixes(query)
        chunks = list(chunks_in(text))
        is_alone = len(text.split()) == 1
        codes = filter(_may_be_a_code if is_alone else _identifies, chunks)
        amounts = _telling_amounts(text, is_alone)

        self._all: list[_Identifier] = [_Name(query, kind)]
        self._all += [_Code(code, kind, count) for code in islice(codes, _MOST_IN_A_QUERY)]
        self._all += [_Amount(amount, kind) for amount in amounts[:_MOST_IN_A_QUERY]]
        if _GROUPED_NUMBER.fullmatch(digits := "".join(text.split())):
            self._all.append(_GroupedNumber(digits, kind))
        if kind != "text" and (numbers := numbers_asked(text)):
            self._all.append(_WrittenNumbers(numbers))

    def conditions(self) -> dict[Grade, Condition]:
        """Return, for each grade, the condition for the items that may reach it."""
        by_grade: dict[Grade, list[Condition]] = {}
        for identifier in self._all:
            for condition, grade in identifier.conditions:
                by_grade.setdefault(grade, []).append(condition)
        return {grade: any_of(conditions) for grade, conditions in by_grade.items()}

    def find(self, item: Item, texts: Sequence[Text]) -> Identified:
        """Return an item's best match with any of them."""
        found = (identifier.find(item, texts) for identifier in self._all)
        return max(found, key=lambda identified: identified.grade)


def _may_be_a_code(chunk: str) -> bool:
    """A query that is only np-2 may mean NP-002, although it is too short for a code."""
    return bool(code_of(chunk) or LETTERED_NUMBER.fullmatch("".join(pieces_in(chunk))))


def _identifies(chunk: str) -> bool:
    return len(code_of(chunk)) >= _SHORTEST_AMONG_WORDS and not _MEASURE.fullmatch(chunk)


def _telling_amounts(query: str, is_alone: bool) -> list[Amount]:
    """A query that is only 9.50 asks for that amount. Beside other words it may be a size."""
    if is_alone:
        return sorted(amount for amount in amounts_in(query) if amount.cents or _is_telling(amount))
    return sorted(filter(_is_telling, amounts_in(_SIZE.sub("", query))))


def _is_telling(amount: Amount) -> bool:
    """Without cents, a number is a code like any other until it has thousands to separate."""
    digits = len(amount.units + amount.cents)
    return digits >= (_FEWEST_DIGITS_OF_AN_AMOUNT if amount.cents else _SHORTEST_AMONG_WORDS)


def _with_all(kind: Kind, words: Sequence[str]) -> Condition:
    return all_of(*(with_any(kind, [word]) for word in words))


def _groupings(digits: str) -> Iterator[list[str]]:
    """Yield each way to write a long number in groups, such as 020 7946 0958."""
    if len(digits) in _DIGITS_IN_A_GROUP:
        yield [digits]
    for size in _DIGITS_IN_A_GROUP:
        if size < len(digits):
            yield from ([digits[:size], *rest] for rest in _groupings(digits[size:]))


def _graded(grade: Grade, texts: list[Text]) -> Identified:
    return Identified(grade, texts) if texts else _NOTHING


class _Name:
    """The whole query, taken for a key, a file's name or a title."""

    def __init__(self, query: str, kind: Kind) -> None:
        self._typed = folded(query)
        self._stem = folded(without_suffixes(query))
        self._words = spaced(self._typed)
        # A text that is just a code has no term as a whole.
        codes = [of_word(kind, code_of(chunk)) for chunk in chunks_in(self._stem) if code_of(chunk)]
        wholes = [of_whole_text(kind, spaced(text)) for text in (self._typed, self._stem)]
        terms = wholes if " " in self._stem else wholes + codes
        self.conditions: list[tuple[Condition, Grade]] = [(has(*terms), Grade.NAMED)]

    def find(self, item: Item, texts: Sequence[Text]) -> Identified:
        own = [text for text in texts if not text.is_column]
        keys = [text for text in own if text.origin == "key" and folded(text.text) == self._typed]
        if keys:
            return Identified(Grade.NAMED, keys)
        names = [text for text in own if text.origin == "name" and folded(text.text) == self._stem]
        if names:
            has_the_suffix = item.file is not None and folded(item.file.name) == self._typed
            is_exact = self._typed == self._stem or has_the_suffix
            return Identified(Grade.NAMED if is_exact else Grade.AS_TYPED, names)
        titles = [text for text in own if text.origin in ("text", "caption")]
        return _graded(Grade.TITLED, [text for text in titles if spaced(text.text) == self._words])


class _Code:
    """A word with digits, such as a SKU, a model's number or a camera's name for a file."""

    def __init__(self, typed: str, kind: Kind, count: CountItems) -> None:
        code = code_of(typed) or "".join(pieces_in(typed))
        self._as_typed = re.compile(rf"(?<![a-z0-9]){re.escape(typed)}(?![a-z0-9])")
        self._forms = forms_of(code)
        self._beginnings: tuple[str, ...] = ()
        with_it = with_word(kind, code)
        self.conditions: list[tuple[Condition, Grade]] = [(with_it, Grade.AS_TYPED)]
        if count([with_it]) == [0]:
            self._beginnings = tuple(sorted(self._forms))
            begun = any_of(beginning(of_word(kind, form)) for form in self._beginnings)
            self.conditions = [(begun, Grade.BEGUN)]

    def find(self, item: Item, texts: Sequence[Text]) -> Identified:
        if self._beginnings:
            return _graded(Grade.BEGUN, [text for text in texts if self._begins_a_word_of(text)])
        having = [text for text in texts if not self._forms.isdisjoint(words_in(text.text))]
        if as_typed := [text for text in having if self._as_typed.search(folded(text.text))]:
            return Identified(Grade.AS_TYPED, as_typed)
        return _graded(Grade.SPELLED_OTHERWISE, having)

    def _begins_a_word_of(self, text: Text) -> bool:
        return any(word.startswith(self._beginnings) for word in words_in(text.text))


class _Amount:
    """An amount, however its thousands and its cents are set apart."""

    def __init__(self, amount: Amount, kind: Kind) -> None:
        self._amount = amount
        spellings = [amount.units], _THOUSANDS.split(amount.units)
        having = any_of(_with_all(kind, groups) for groups in spellings)
        if amount.cents:
            having = all_of(having, with_any(kind, [amount.cents, amount.cents.removesuffix("0")]))
        self.conditions: list[tuple[Condition, Grade]] = [(having, Grade.SPELLED_OTHERWISE)]

    def find(self, item: Item, texts: Sequence[Text]) -> Identified:
        having = [text for text in texts if self._amount in amounts_in(text.text)]
        return _graded(Grade.SPELLED_OTHERWISE, having)


class _GroupedNumber:
    """A query that is one long number, which it and an item may each split up by spaces."""

    def __init__(self, digits: str, kind: Kind) -> None:
        self._spaced = re.compile(rf"(?<!\d){' ?'.join(digits)}(?!\d)")
        having = any_of(_with_all(kind, groups) for groups in [[digits], *_groupings(digits)])
        self.conditions: list[tuple[Condition, Grade]] = [(having, Grade.SPELLED_OTHERWISE)]

    def find(self, item: Item, texts: Sequence[Text]) -> Identified:
        having = [text for text in texts if self._spaced.search(text.text)]
        return _graded(Grade.SPELLED_OTHERWISE, having)


class _WrittenNumbers:
    """A query's numbers, as OCR may have split or misread them."""

    def __init__(self, numbers: list[str]) -> None:
        misread = {other for number in numbers for other in misreadings(number)}
        self._wanted = {Grade.SPELLED_OTHERWISE: set(numbers), Grade.NEAR: misread}
        self.conditions: list[tuple[Condition, Grade]] = [
            (has(*map(of_number, wanted)), grade) for grade, wanted in self._wanted.items()
        ]

    def find(self, item: Item, texts: Sequence[Text]) -> Identified:
        lines = [text for text in texts if text.field.analyser is Analyser.OCR]
        written = {line: numbers_written([line.text]) for line in lines}
        for grade, wanted in self._wanted.items():
            if having := [line for line in lines if written[line] & wanted]:
                return Identified(grade, having)
        return _NOTHING
