"""The other forms of a word: its inflections, its other spelling or script, a number's zeros.

The index holds words as they were written, and a query asks for all forms. So the index is small,
and the rules here can change without a migration.
"""

import threading
from collections.abc import Iterable
from functools import cache, lru_cache
from typing import Any

import regex
import Stemmer

from hxman.core.items import Kind
from hxman.schema.conditions import Condition, all_of, has
from hxman.schema.terms import of_word
from hxman.schema.words import atoms_of_text, spaced
from hxman.util.text import STOP_WORDS

LETTERED_NUMBER = regex.compile(r"([a-z]+)0*([0-9]+)")
"""A code such as sk017408: its letters, and its number without the leading zeros."""

_HAN = regex.compile(r"\p{Han}")
_ENDINGS = "", "s", "es", "ed", "ing", "ings"
_IRREGULAR_PLURALS = {
    "bus": "buses",
    "calf": "calves",
    "child": "children",
    "foot": "feet",
    "goose": "geese",
    "half": "halves",
    "knife": "knives",
    "leaf": "leaves",
    "loaf": "loaves",
    "man": "men",
    "mouse": "mice",
    "scarf": "scarves",
    "shelf": "shelves",
    "tooth": "teeth",
    "wife": "wives",
    "wolf": "wolves",
    "woman": "women",
}
"""A stemmer does not know these."""
_OTHER_NUMBER = _IRREGULAR_PLURALS | {plural: one for one, plural in _IRREGULAR_PLURALS.items()}
_AMERICAN = {
    "aluminium": "aluminum",
    "armour": "armor",
    "centre": "center",
    "colour": "color",
    "cosy": "cozy",
    "doughnut": "donut",
    "fibre": "fiber",
    "flavour": "flavor",
    "grey": "gray",
    "harbour": "harbor",
    "jewellery": "jewelry",
    "litre": "liter",
    "moustache": "mustache",
    "mould": "mold",
    "neighbour": "neighbor",
    "pyjama": "pajama",
    "theatre": "theater",
    "woollen": "woolen",
}
_OTHER_SPELLING = _AMERICAN | {american: british for british, american in _AMERICAN.items()}
_SHORTEST_INFLECTED = 3
"""In letters. "as" is not the plural of "a"."""
_SHORTEST_PADDED = 3
"""In digits, without the zeros. A 7 is not agent 007."""
_MOST_ZEROS = 10
"""Barcodes are padded to 14 digits."""
_WORDS_CACHED = 4096

_stemmer = Stemmer.Stemmer("english")
_stemming = threading.Lock()  # A stemmer serves one thread at a time.


@lru_cache(maxsize=_WORDS_CACHED)
def forms_of(word: str) -> frozenset[str]:
    """Return a folded word, and all that a reader takes for the same word."""
    if word.isascii() and word.isalpha() and len(word) >= _SHORTEST_INFLECTED:
        forms = {word, _OTHER_NUMBER.get(word, word), *_inflections(word)}
        respelled = [_OTHER_SPELLING[form] for form in forms if form in _OTHER_SPELLING]
        return frozenset(forms.union(*map(_inflections, respelled)))
    if word.isascii() and word.isdigit() and len(word.lstrip("0")) >= _SHORTEST_PADDED:
        return frozenset({word, *_padded("", word.lstrip("0"))})
    if code := LETTERED_NUMBER.fullmatch(word):
        return frozenset({word, *_padded(*code.groups())})
    if _HAN.search(word):
        simple = simplified(word)
        traditional = [_converter(name).convert(simple) for name in ("s2t", "s2tw")]
        return frozenset({word, simple, *traditional})
    return frozenset({word})


def stems_in(text: str) -> list[str]:
    """Return the stem of each of a text's words, and each Chinese character, in order."""
    words = spaced(simplified(text)).split()
    with _stemming:
        return list(_stemmer.stemWords(words))


def simplified(text: str) -> str:
    """Return a text with its Chinese in the simplified script."""
    if text.isascii() or not _HAN.search(text):
        return text
    return str(_converter("t2s").convert(text))


def with_any(kind: Kind, words: Iterable[str]) -> Condition:
    """Return the condition that an item has one of these folded words, just as it stands."""
    return has(*(of_word(kind, word) for word in words))


def with_word(kind: Kind, word: str) -> Condition:
    """Return the condition that an item has a folded word in any of its forms."""
    return with_any(kind, forms_of(word))


def with_words(kind: Kind, text: str) -> Condition:
    """Return the condition that an item has all the words of a text, stop words aside."""
    words = atoms_of_text(text)
    content_words = [word for word in words if word not in STOP_WORDS]
    return all_of(*(with_word(kind, word) for word in content_words or words))


def _padded(letters: str, number: str) -> list[str]:
    return [letters + "0" * count + number for count in range(_MOST_ZEROS + 1)]


def _inflections(word: str) -> list[str]:
    """Put the usual endings on the word's stem, and keep what has that stem."""
    with _stemming:
        stem = _stemmer.stemWord(word)
        # The stems of "trips", "dancing", "parties" and "running" are trip, danc, parti and run.
        bases = {stem, stem + "e", stem[:-1] + "y", stem + stem[-1]}
        # Those of "hiking" and "skies" are hike and sky.
        bases |= {stem.removesuffix("e"), stem[:-1] + "i"}
        bases |= {word, word.removesuffix("s"), word.removesuffix("es")}
        guesses = [base + ending for base in bases for ending in _ENDINGS]
        stems = _stemmer.stemWords(guesses)
    return [guess for guess, its_stem in zip(guesses, stems, strict=True) if its_stem == stem]


@cache
def _converter(name: str) -> Any:
    import opencc  # Only Chinese needs it.

    return opencc.OpenCC(name)
