"""Text to words, so that whatever a reader takes for the same word is the same."""

import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise

import regex

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_LETTER = rf"[[\p{{L}}\p{{M}}]--[{_UNSPACED}]]"
_PIECE = regex.compile(rf"(?:{_LETTER}|\p{{N}})+", regex.V1)
_ATOM = regex.compile(rf"{_LETTER}+|\p{{N}}+|[{_UNSPACED}]", regex.V1)
_CHUNK = regex.compile(
    rf"([{_UNSPACED}]+)|{_PIECE.pattern}(?:[-_./'’+&#:‐–]{_PIECE.pattern})*", regex.V1
)
_ACCENTS = regex.compile(r"[\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u00ad]")
_HUMP = regex.compile(r"(?<=\p{Ll}{2})(?=\p{Lu}\p{Ll}{2})")
_PADDED_NUMBER = regex.compile(r"(?<=[a-z]_?)0+([1-9]\d{2,4})$")  # As in DSC04103.
_YEAR = regex.compile(r"(19|20)\d\d")
_PLAIN = str.maketrans(
    {"ø": "o", "ł": "l", "đ": "d", "ð": "d", "ħ": "h", "ı": "i", "æ": "ae", "œ": "oe", "þ": "th"}
)
_MOST_JOINED, _LONGEST_WORD, _SHORTEST_JOINED_NUMBER = 4, 64, 6


def folded(text: str) -> str:
    """Without case, accents or width."""
    if text.isascii():
        return text.lower()
    bare = _ACCENTS.sub("", unicodedata.normalize("NFKD", text)).casefold().translate(_PLAIN)
    return unicodedata.normalize("NFC", bare)


def spaced(text: str) -> str:
    """The same for texts that differ only in case, accents, spaces and punctuation."""
    return f" {' '.join(_ATOM.findall(folded(text)))} "


def words_in(text: str) -> set[str]:
    """All that the text is found by."""
    return {word for run in text.split() for word in _words_in_run(run)}


def spellings(text: str) -> Iterator[list[list[str]]]:
    """For each word of a query, the ways to look for it: from whole to ever smaller pieces."""
    for chunk in _CHUNK.finditer(folded(text)):
        if chunk[1]:
            yield [_pairs(chunk[1][:_LONGEST_WORD]) or [chunk[1]]]
            continue
        pieces = _PIECE.findall(chunk[0][: 2 * _LONGEST_WORD])
        ways = ["".join(pieces)], pieces, [atom for piece in pieces for atom in _atoms(piece)]
        yield [[word[:_LONGEST_WORD] for word in way] for way in ways]


def codes_as_typed(text: str) -> dict[str, str]:
    """Each word with a digit, such as ab-001, under the word that it is found by: ab001."""
    chunks = (chunk[0] for chunk in _CHUNK.finditer(folded(text)) if has_digit(chunk[0]))
    return {"".join(_PIECE.findall(chunk)): chunk for chunk in chunks}


def has_digit(word: str) -> bool:
    return any(map(str.isdigit, word))


def is_code(word: str) -> bool:
    """Such as a model's or an invoice's number."""
    return len(word) > 3 and has_digit(word) and not _YEAR.fullmatch(word)


@lru_cache(maxsize=65_536)
def _words_in_run(run: str) -> list[str]:
    words: list[str] = []
    if (apart := _HUMP.sub(" ", run)) != run:  # SummerCamp
        words += words_in(apart)
    for chunk in _CHUNK.finditer(folded(run)):
        if chunk[1]:  # With no spaces to go by, every character and every pair is a word.
            words += [*chunk[1], *_pairs(chunk[1])]
        else:
            pieces = _PIECE.findall(chunk[0])
            words += [*pieces, *(atom for p in pieces for atom in _atoms(p)), *_joined(pieces)]
            words += _PADDED_NUMBER.findall(chunk[0])
    return [word[:_LONGEST_WORD] for word in words]


def _joined(pieces: list[str]) -> Iterator[str]:
    """WH-1000XM4 and t-shirt are also typed without their hyphen. But 10.90 is not 1090."""
    for start, stop in _runs(len(pieces)):
        word = "".join(pieces[start:stop])
        if word.isdigit():
            if len(word) >= _SHORTEST_JOINED_NUMBER:
                yield word
        elif stop - start == len(pieces) or has_digit(word):
            yield word


@lru_cache(maxsize=64)
def _runs(count: int) -> set[tuple[int, int]]:
    runs = {(a, b) for a in range(count) for b in range(a + 2, min(a + _MOST_JOINED, count) + 1)}
    return runs | {(0, count)} if runs else runs


def _atoms(piece: str) -> list[str]:
    """DSC1001 holds a number. A hash holds many, which nobody looks for."""
    atoms: list[str] = _ATOM.findall(piece)
    return atoms if len(atoms) <= _MOST_JOINED else [piece]


def _pairs(run: str) -> list[str]:
    return list(map("".join, pairwise(run)))
