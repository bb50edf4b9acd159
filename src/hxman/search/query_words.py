"""A query's words, weighted by how rare they are in the collection (their IDF)."""

import math
import re
from collections.abc import Iterable
from itertools import islice, pairwise
from typing import NamedTuple, TypeAlias

from hxman.core.items import MEDIA, TIMED, Kind
from hxman.schema.conditions import CountItems, has
from hxman.schema.terms import HAS_WRITING, KEYED_TEXT, of_kind, of_waiting, of_word
from hxman.schema.words import codes_as_typed, has_digit, spaced, spellings
from hxman.util.text import STOP_WORDS

Spellings: TypeAlias = list[list[str]]
"""The ways to look for one chunk of a query, from whole to ever smaller pieces."""

MOST_WORDS = 64
"""Words after this many are ignored, since each costs a look at the store."""

_MOST_ITEMS_IF_RARE = 10
"""A word is rare if all the items that have it fit on a first page."""
_MOST_SHARE_IF_UNCOMMON = 0.05
"""A word is uncommon if it is rare, or if no more than this share of the items have it."""
_MOST_WORDS_IF_SHORT = 3
"""A longer query describes a scene, in which a rare word may well be chance."""
_WEIGHT_OF_A_STOP_WORD = 0.02
"""A share of its IDF. Among folders' names even "a" is rare, so IDF alone would not do."""

# A short word that no item has is most likely a stop word of another language. So its share of
# its IDF grows evenly with its letters, from the first of these lengths to the second.
_LETTERS_OF_NO_WEIGHT = 2
_LETTERS_OF_FULL_WEIGHT = 6
_LEAST_WEIGHT_OF_AN_UNKNOWN_WORD = 0.125

_SUFFIX = re.compile(r"(?<=\w)\.(jpe?g|png|webp|avif|hei[cf]|tiff?|gif|bmp|jxl|psd|dng)\b", re.I)
"""File names are indexed without their suffix, and may be typed with it."""
_QUOTED = re.compile(r'(?<![0-9A-Za-z])"([^"\s][^"]*)"(?![0-9A-Za-z])|[“„«]([^“„«”»]+)[”“»]')
"""Straight quotes that are no inch marks, or a pair of curly ones."""


class _Statistics(NamedTuple):
    """What the collection holds of the kind that is sought."""

    items: int
    items_with: dict[str, int]
    """How many of them have each word."""
    any_writing: bool
    any_timed: bool


class QueryWords:
    """The words and phrases of one text of a query, as they stand in one collection."""

    def __init__(self, query: str, kind: Kind, count: CountItems) -> None:
        self.text = _SUFFIX.sub("", query)
        self.whole = spaced(self.text)
        """The query in the form in which it is compared with a whole text."""
        quoted = ["".join(groups) for groups in _QUOTED.findall(self.text)]
        self.phrases = [phrase for phrase in map(spaced, quoted) if phrase.strip()]
        """What stands in quotes. An item must have each of these."""

        all_chunks = list(islice(spellings(self.text), MOST_WORDS))
        quoted_chunks = list(islice(spellings(" ".join(quoted)), MOST_WORDS))
        self._statistics = _statistics(all_chunks + quoted_chunks, kind, count)
        self.required = self._words_of(quoted_chunks)
        """The words of the phrases."""

        weights = {word: self._weight(word) for word in self._words_of(all_chunks)}
        total = sum(weights.values())
        items_with = self._statistics.items_with
        self.weights = {word: weights[word] / total for word in weights if items_with[word]}
        """Each word's share of the query. Words that no item has take a share, and are left out."""
        self.rare = {word for word in self.weights if items_with[word] <= _MOST_ITEMS_IF_RARE}
        self.is_short = len(weights) <= _MOST_WORDS_IF_SHORT
        typed = codes_as_typed(self.text)
        self.codes = {word: typed[word] for word in typed if word in self.weights}
        """How each word with a digit was typed, such as ab-001 for ab001."""

    @property
    def may_be_written(self) -> bool:
        """Whether OCR has found text in any item that is sought."""
        return self._statistics.any_writing

    @property
    def may_be_said(self) -> bool:
        """Whether any video or recording is sought."""
        return self._statistics.any_timed

    def share(self, words: Iterable[str]) -> float:
        """Return how much of the query's weight these words cover, from 0 to 1."""
        return math.fsum(self.weights[word] for word in words)

    def is_uncommon(self, word: str) -> bool:
        """Tell whether few enough items have a word for it to single one out."""
        most = max(_MOST_ITEMS_IF_RARE, _MOST_SHARE_IF_UNCOMMON * self._statistics.items)
        return self._statistics.items_with[word] <= most

    def _words_of(self, chunks: list[Spellings]) -> list[str]:
        words = [word for ways in chunks for word in self._largest_known(ways)]
        return words[:MOST_WORDS]

    def _largest_known(self, ways: Spellings) -> list[str]:
        """Choose the least divided spelling that items have, unless its pieces are commoner."""
        items_with = self._statistics.items_with
        for way, finer in pairwise(ways):
            items = min(items_with[word] for word in way)
            if not items:
                continue
            if has_digit(way[0]) or items >= min(items_with[word] for word in finer):
                return way
        return ways[-1]

    def _weight(self, word: str) -> float:
        with_it = self._statistics.items_with[word]
        without_it = max(self._statistics.items - with_it, 0)
        idf = math.log(1 + (without_it + 0.5) / (with_it + 0.5))  # As in Lucene's BM25.
        if word in STOP_WORDS:
            return _WEIGHT_OF_A_STOP_WORD * idf
        if with_it or not (word.isascii() and word.isalpha()):
            return idf
        letters = len(word) - _LETTERS_OF_NO_WEIGHT
        share = letters / (_LETTERS_OF_FULL_WEIGHT - _LETTERS_OF_NO_WEIGHT)
        return idf * min(max(share, _LEAST_WEIGHT_OF_AN_UNKNOWN_WORD), 1)


def _statistics(chunks: list[Spellings], kind: Kind, count: CountItems) -> _Statistics:
    """Count all that is needed in one request to the store."""
    words = {word for ways in chunks for way in ways for word in way}
    word_terms = {word: of_word(kind, word) for word in words}
    seeks_media = kind != "text"
    if seeks_media:
        item_terms = [*map(of_kind, MEDIA), *map(of_waiting, MEDIA), KEYED_TEXT]
    else:
        item_terms = [of_kind("text"), of_waiting("text")]

    terms = [HAS_WRITING, *item_terms, *word_terms.values()]
    counts = dict(zip(terms, count([has(term) for term in terms]), strict=True))
    return _Statistics(
        items=sum(counts[term] for term in item_terms),
        items_with={word: counts[term] for word, term in word_terms.items()},
        any_writing=seeks_media and counts[HAS_WRITING] > 0,
        any_timed=seeks_media and any(counts[of_kind(timed)] for timed in TIMED),
    )
