"""Numbers in recognised writing, which may be split, or have one character wrong."""

import re
import string
from collections.abc import Iterable
from itertools import groupby

from hxman.schema.words import folded, has_digit

_ATOM = re.compile(r"[a-z]+|[0-9]+")
_AMOUNT = re.compile(r"(?<![\w.,/-])\d+[.,]\d\d(?![\w.,/-])")
_CHARACTERS = string.digits + string.ascii_lowercase
_SHORTEST, _LONGEST, _FEWEST_DIGITS = 4, 32, 3
_SHORTEST_WITH_A_FAULT = 5
_MOST_ATOMS, _MOST_ASKED = 8, 4


def numbers_written(lines: Iterable[str]) -> set[str]:
    """Whatever neighbouring pieces of a line make a number, with nothing between them."""
    numbers = set()
    for between_amounts in (piece for line in lines for piece in _AMOUNT.split(folded(line))):
        atoms = _ATOM.findall(between_amounts)
        for start in range(len(atoms)):
            stops = range(start + 1, min(start + _MOST_ATOMS, len(atoms)) + 1)
            numbers |= {"".join(atoms[start:stop]) for stop in stops}
    return set(filter(_is_number, numbers))


def numbers_asked(query: str) -> list[str]:
    """A query's own, each without its punctuation. Neighbours also count as one."""
    numbers = []
    for are_numbers, words in groupby(folded(query).split(), has_digit):
        if are_numbers:
            own = ["".join(_ATOM.findall(word)) for word in words if not _AMOUNT.fullmatch(word)]
            numbers += ["".join(own), *(one for one in own if len(one) >= _SHORTEST_WITH_A_FAULT)]
    is_year = re.compile(r"(19|20)\d\d").fullmatch
    return [n for n in dict.fromkeys(numbers) if _is_number(n) and not is_year(n)][:_MOST_ASKED]


def misreadings(number: str) -> set[str]:
    """With one character changed, lost or added."""
    if len(number) < _SHORTEST_WITH_A_FAULT:
        return set()
    cuts = [(number[:at], number[at:]) for at in range(len(number) + 1)]
    changed = {head + other + rest[1:] for head, rest in cuts for other in _CHARACTERS}
    added = {head + other + rest for head, rest in cuts for other in _CHARACTERS}
    lost = {head + rest[1:] for head, rest in cuts if len(number) > _SHORTEST_WITH_A_FAULT}
    return (changed | added | lost) - {number}


def _is_number(text: str) -> bool:
    digits = sum(map(str.isdigit, text))
    return _SHORTEST <= len(text) <= _LONGEST and digits >= max(_FEWEST_DIGITS, len(text) / 3)
