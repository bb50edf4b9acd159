"""The text analyser: whatever a reader takes for the same word becomes the same word.

A text falls into *chunks* such as `WH-1000XM4`, a chunk into *pieces* at its punctuation (`wh`,
`1000xm4`), and a piece into *atoms* of only letters or only digits (`1000`, `xm`, `4`).
"""

import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise

import regex

POSSESSIVE = regex.compile(r"(?<=\w)['’][sS]\b")
"""The 's of Emma's."""
QUOTED = regex.compile(r'(?<![0-9A-Za-z])"([^"\s][^"]*)"(?![0-9A-Za-z])|[“„«]([^“„«”»]+)[”“»]')
"""A phrase in quotes, which is in one of the two groups. The inch mark of 12" opens none."""

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
"""The scripts in which spaces do not show where a word ends."""
_LETTER = rf"[[\p{{L}}\p{{M}}]--[{_UNSPACED}]]"
_PIECE = regex.compile(rf"(?:{_LETTER}|\p{{N}})+", regex.V1)
_ATOM = regex.compile(rf"{_LETTER}+|\p{{N}}+|[{_UNSPACED}]", regex.V1)
_CHUNK = regex.compile(
    rf"(?P<unspaced>[{_UNSPACED}]+)|{_PIECE.pattern}(?:[-_./'’+&#:‐–]{_PIECE.pattern})*", regex.V1
)
_ACCENTS = regex.compile(r"[\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u00ad]")
"""Latin accents, the vowel marks of Hebrew and Arabic, and the soft hyphen."""
_HUMP = regex.compile(r"(?<=\p{Ll}{2})(?=\p{Lu}\p{Ll}{2})")
"""The place between the two words of SummerCamp."""
_PADDED_NUMBER = regex.compile(r"(?<=[a-z]_?)0+([1-9]\d{2,4})$")
"""The 4103 of DSC04103."""
_YEAR = regex.compile(r"(19|20)\d\d")
_PLAIN_LETTERS = str.maketrans(
    {"ø": "o", "ł": "l", "đ": "d", "ð": "d", "ħ": "h", "ı": "i", "æ": "ae", "œ": "oe", "þ": "th"}
)
"""Letters that people type without their mark, and that Unicode does not decompose."""

_LONGEST_WORD = 64
"""In characters. The rest of a longer word is ignored, in items and in queries alike."""
_MOST_JOINED = 4
"""This many neighbouring pieces are joined at most, since the terms grow with the square."""
_MOST_ATOMS = 4
"""DSC1001 holds a number. A piece with more atoms is a hash, whose numbers nobody looks for."""
_SHORTEST_JOINED_NUMBER = 6
"""In digits. A phone number is typed without its hyphens, but 10.90 is not 1090."""
_SHORTEST_CODE = 4
"""In characters. Shorter words with a digit are sizes and amounts."""


def folded(text: str) -> str:
    """Return the text without case, accents or width."""
    if text.isascii():
        return text.lower()
    bare = _ACCENTS.sub("", unicodedata.normalize("NFKD", text))
    return unicodedata.normalize("NFC", bare.casefold().translate(_PLAIN_LETTERS))


def spaced(text: str) -> str:
    """Return the text's atoms with a space around each, so that `in` finds a phrase in a text."""
    return f" {' '.join(_ATOM.findall(folded(text)))} "


def words_in(text: str) -> set[str]:
    """Return all the words that an item's text is found by."""
    return {word for token in text.split() for word in _words_in_token(token)}


def chunks_in(text: str) -> Iterator[str]:
    """Yield a text's chunks, folded. Half of a long one may be punctuation."""
    for chunk in _CHUNK.finditer(folded(text)):
        yield chunk[0][: 2 * _LONGEST_WORD]


def is_unspaced(chunk: str) -> bool:
    """Tell whether a chunk is in a script that has no spaces between its words."""
    return not _PIECE.match(chunk)


def pieces_in(chunk: str) -> list[str]:
    """Return what stands between a chunk's punctuation."""
    return list(_PIECE.findall(chunk))


def atoms_in(chunk: str) -> list[str]:
    """Return the smallest words that a chunk is found by."""
    if is_unspaced(chunk):
        return bigrams(chunk) if len(chunk) > 1 else [chunk]
    return [atom[:_LONGEST_WORD] for atom in _atoms(pieces_in(chunk))]


def atoms_of_text(text: str) -> list[str]:
    """Return those of all of a text's chunks, stop words too."""
    return [word for chunk in chunks_in(text) for word in atoms_in(chunk)]


def code_of(chunk: str) -> str:
    """Return the word by which a chunk such as ab-001 is found whole, or "" if it is no code."""
    whole = "".join(pieces_in(chunk))
    is_a_decimal = whole.isdigit() and whole != chunk and len(whole) < _SHORTEST_JOINED_NUMBER
    return whole[:_LONGEST_WORD] if is_code(whole) and not is_a_decimal else ""


def has_digit(word: str) -> bool:
    """Tell whether a word has a digit of any script."""
    return any(map(str.isdigit, word))


def is_code(word: str) -> bool:
    """Tell whether a word looks like an identifier, such as a model's or an invoice's number."""
    return len(word) >= _SHORTEST_CODE and has_digit(word) and not is_year(word)


def is_year(word: str) -> bool:
    """Tell whether a word is a year of this century or the last."""
    return bool(_YEAR.fullmatch(word))


@lru_cache(maxsize=65_536)  # About the vocabulary of a language.
def _words_in_token(token: str) -> list[str]:
    """Return the words in what stands between two spaces."""
    words: list[str] = []
    apart = _HUMP.sub(" ", token)
    if apart != token:
        words += words_in(apart)
    for chunk in _CHUNK.finditer(folded(token)):
        unspaced = chunk["unspaced"]
        if unspaced:  # With no spaces to go by, every character and every pair is a word.
            words += list(unspaced)
            words += bigrams(unspaced)
        else:
            pieces = _PIECE.findall(chunk[0])
            words += pieces
            words += _atoms(pieces)
            words += _joined(pieces)
            words += _PADDED_NUMBER.findall(chunk[0])
    return [word[:_LONGEST_WORD] for word in words]


def _joined(pieces: list[str]) -> Iterator[str]:
    """Yield neighbouring pieces as one word: WH-1000XM4 and t-shirt are also typed that way."""
    for start, stop in _spans_to_join(len(pieces)):
        word = "".join(pieces[start:stop])
        if word.isdigit():
            if len(word) >= _SHORTEST_JOINED_NUMBER:
                yield word
        elif stop - start == len(pieces) or has_digit(word):
            yield word


@lru_cache(maxsize=64)
def _spans_to_join(count: int) -> set[tuple[int, int]]:
    """Return the start and stop of each short run of two or more pieces, and of all together."""
    if count < 2:
        return set()
    spans = {(0, count)}
    for start in range(count):
        last_stop = min(start + _MOST_JOINED, count)
        spans.update((start, stop) for stop in range(start + 2, last_stop + 1))
    return spans


def _atoms(pieces: list[str]) -> list[str]:
    atoms: list[str] = []
    for piece in pieces:
        found = _ATOM.findall(piece)
        atoms += found if len(found) <= _MOST_ATOMS else [piece]
    return atoms


def bigrams(characters: str) -> list[str]:
    """Return each two characters that follow each other."""
    return list(map("".join, pairwise(characters)))
