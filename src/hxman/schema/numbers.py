"""Numbers in text, where OCR may have split them or misread a character, and amounts.

A number here is an identifier, such as an invoice's. It may hold letters.
"""

import re
import string
from collections.abc import Iterable
from itertools import groupby
from typing import NamedTuple

from hxman.schema.words import folded, has_digit

_ATOM = re.compile(r"[a-z]+|[0-9]+")
_AMOUNT = re.compile(r"(?<![\w.,/-])\d+[.,]\d\d(?![\w.,/-])")
"""A sum of money, such as 12.50, which is neither a number nor a part of one."""
_SEPARATED_AMOUNT = re.compile(
    r"(?<![\d.,/-])(\d{1,3}(?:[.,'’]\d{3})+|\d+)(?:[.,](\d\d?))?(?![\d/-]|[.,]\d)"
)
"""The units and the cents of 1249.5, 1,249.50 or 1.249,50."""
_YEAR = re.compile(r"(19|20)\d\d")
_CHARACTERS = string.digits + string.ascii_lowercase

_SHORTEST = 4
"""In characters. Shorter numbers are on every receipt."""
_LONGEST = 32
"""In characters. This bounds the misreadings of a query."""
_FEWEST_DIGITS = 3
_MOST_CHARACTERS_PER_DIGIT = 3
"""With fewer digits than these two allow, it is a word beside an amount."""
_SHORTEST_WITH_A_FAULT = 5
"""In characters. A shorter number with one wrong is just another number."""
_MOST_ATOMS = 8
"""This many neighbouring runs of letters or digits are joined at most."""
_MOST_IN_A_QUERY = 4
"""Each number of a query has hundreds of misreadings to look up."""


class Amount(NamedTuple):
    """A sum of money or another quantity, without its separators."""

    units: str
    cents: str
    """Two digits, or none if none were written."""


def amounts_in(text: str) -> set[Amount]:
    """Return the amounts that a text holds."""
    found = _SEPARATED_AMOUNT.findall(folded(text))
    return {
        Amount(re.sub(r"\D", "", units), cents.ljust(2, "0") if cents else "")
        for units, cents in found
    }


def numbers_written(lines: Iterable[str]) -> set[str]:
    """Return every number that neighbouring pieces of a line make when they are joined."""
    candidates = set()
    for line in lines:
        for between_amounts in _AMOUNT.split(folded(line)):
            atoms = _ATOM.findall(between_amounts)
            for start in range(len(atoms)):
                last_stop = min(start + _MOST_ATOMS, len(atoms))
                for stop in range(start + 1, last_stop + 1):
                    candidates.add("".join(atoms[start:stop]))
    return set(filter(_is_number, candidates))


def numbers_asked(query: str) -> list[str]:
    """Return a query's numbers without their punctuation. Neighbours also count as one."""
    candidates = []
    for have_digits, words in groupby(folded(query).split(), has_digit):
        if have_digits:
            bare = ["".join(_ATOM.findall(word)) for word in words if not _AMOUNT.fullmatch(word)]
            candidates.append("".join(bare))
            candidates += [word for word in bare if len(word) >= _SHORTEST_WITH_A_FAULT]
    numbers = [word for word in candidates if _is_number(word) and not _YEAR.fullmatch(word)]
    return list(dict.fromkeys(numbers))[:_MOST_IN_A_QUERY]


def misreadings(number: str) -> set[str]:
    """Return the number with one character changed, added or lost, in every way."""
    if len(number) < _SHORTEST_WITH_A_FAULT:
        return set()
    cuts = [(number[:position], number[position:]) for position in range(len(number) + 1)]
    misread = {head + other + rest[1:] for head, rest in cuts for other in _CHARACTERS}
    misread |= {head + other + rest for head, rest in cuts for other in _CHARACTERS}
    if len(number) > _SHORTEST_WITH_A_FAULT:
        misread |= {head + rest[1:] for head, rest in cuts}
    return misread - {number}


def _is_number(text: str) -> bool:
    if not _SHORTEST <= len(text) <= _LONGEST:
        return False
    digits = sum(map(str.isdigit, text))
    return digits >= _FEWEST_DIGITS and len(text) <= digits * _MOST_CHARACTERS_PER_DIGIT
