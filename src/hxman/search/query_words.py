"""A query's words as they stand in one collection: their forms, and their weights (IDF)."""

import math
import re
from collections.abc import Iterable, Iterator
from itertools import islice, pairwise
from typing import NamedTuple

from hxman.core.items import MEDIA, Kind
from hxman.index.reader import IndexReader
from hxman.media.suffixes import BY_SUFFIX
from hxman.schema.conditions import Condition, all_of, any_of, has
from hxman.schema.dictionary import is_common_word, is_known_name
from hxman.schema.terms import KEYED_TEXT, of_kind, of_proper_word, of_waiting
from hxman.schema.word_forms import forms_of, simplified, stems_in, with_any, with_word
from hxman.schema.words import (
    POSSESSIVE,
    QUOTED,
    atoms_in,
    atoms_of_text,
    bigrams,
    chunks_in,
    code_of,
    folded,
    is_code,
    is_unspaced,
    spaced,
)
from hxman.search.counts import CachedCounts
from hxman.search.spelling import may_be_a_typo, words_meant
from hxman.search.synonyms import synonyms_in
from hxman.util.text import STOP_WORDS

MOST_WORDS = 64
"""Words after this many are ignored, since each costs a look at the store."""

_MOST_CORRECTED = 4
"""Each typo has hundreds of corrections to look up."""
_CREDIT_FOR_ANOTHER_FORM = 0.9
"""Another form may mean something else (short, shorts), so it counts for less."""
_CREDIT_FOR_A_GUESS = 0.85
"""For the word that a typo seems to stand for."""
_CREDIT_FOR_A_SYNONYM = 0.95
_IGNORED = STOP_WORDS - {"s", "t"}
"""By itself such a letter is a size or a shape."""

_SUFFIX = re.compile(r"(?<=\w)\.\w+\b")


class QueryWord(NamedTuple):
    """One word of a query."""

    text: str
    credits: dict[str, float]
    """The words of an item that match it, each with how well, up to 1."""
    condition: Condition
    """What the items with any of these meet."""
    items: int
    """How many items do."""
    weight: float
    """Its share of the query. A word that no item has takes a share too."""
    is_name: bool
    """Whether it is a name or a code. The backbone can see a dog, but not that it is Rex."""


class QueryWords:
    """The words and phrases of one text of a query."""

    def __init__(self, query: str, kind: Kind, reader: IndexReader) -> None:
        self._kind = kind
        self._reader = reader
        self._count = CachedCounts(reader.store.count)
        self.text = without_suffixes(query)
        """The query with its typos corrected."""
        quoted = ["".join(groups) for groups in QUOTED.findall(self.text)]
        self.phrases = [spaced(simplified(text)) for text in quoted if spaced(text).strip()]
        """What stands in quotes. An item must have each of these."""

        self._phrases_for: dict[str, list[list[str]]] = {}
        """For a word of the query, its synonyms that consist of several words."""
        credits = self._credits()
        guesses = self._correct_typos(credits)
        if guesses:
            credits = self._credits()
        for word in guesses & credits.keys():
            credits[word] = dict.fromkeys(credits[word], _CREDIT_FOR_A_GUESS)
        self.words = self._weighted(credits)
        self.known = [word for word in self.words if word.items]
        """The words that some item has."""
        self.in_order = spaced(simplified(POSSESSIVE.sub("", self.text))).split()[:MOST_WORDS]
        """All its words and characters as they follow each other, with the stop words."""

    def credits_by_phrases(self, words: set[str]) -> dict[str, float]:
        """Return the query's words for which a text with these words has a whole synonym."""
        return {
            word: _CREDIT_FOR_A_SYNONYM
            for word, phrases in self._phrases_for.items()
            for phrase in phrases
            if all(not words.isdisjoint(forms_of(part)) for part in phrase)
        }

    def _credits(self) -> dict[str, dict[str, float]]:
        """Choose the words to look for, and give each the forms that match it."""
        chunks = list(islice(chunks_in(POSSESSIVE.sub("", self.text)), MOST_WORDS))
        # One request tells which codes and which pairs of characters the items have.
        self._count(
            self._with_forms(word) for chunk in chunks for word in _possible_compounds(chunk)
        )
        words = [word for chunk in chunks for word in self._words_of(chunk)][:MOST_WORDS]
        content_words = [word for word in words if word not in _IGNORED]

        credits = {word: _credits_of(word) for word in content_words or words}
        # T-shirt and sheet rock are also written as one word.
        for pair in pairwise(words):
            joined = "".join(pair)
            if joined.isascii() and joined.isalpha() and set(pair) <= credits.keys():
                for word in pair:
                    credits[word] = _credits_of(joined) | credits[word]
        self._add_synonyms(credits)
        return credits

    def _add_synonyms(self, credits: dict[str, dict[str, float]]) -> None:
        """A synonym stands for each word of the query's phrase."""
        self._phrases_for = {}
        for stems, other in synonyms_in(self.text, tuple(self._reader.settings.synonyms)):
            parts = [part for part in atoms_of_text(other) if part not in _IGNORED]
            for word in [word for word in credits if set(stems_in(word)) <= set(stems)]:
                if len(parts) == 1:
                    forms = dict.fromkeys(forms_of(parts[0]), _CREDIT_FOR_A_SYNONYM)
                    credits[word] = forms | credits[word]
                elif parts:
                    self._phrases_for.setdefault(word, []).append(parts)

    def _condition(self, word: str, forms: Iterable[str]) -> Condition:
        """Return what the items meet that have a word in one of its forms, or a synonym of it."""
        by_forms = with_any(self._kind, forms)
        phrases = self._phrases_for.get(word, [])
        by_phrases = [all_of(*map(self._with_forms, phrase)) for phrase in phrases]
        return any_of([by_forms, *by_phrases]) if by_phrases else by_forms

    def _words_of(self, chunk: str) -> list[str]:
        if is_unspaced(chunk):
            return self._segmented(chunk)
        known = [word for word in _possible_compounds(chunk) if self._is_known(word)]
        return known if known else atoms_in(chunk)

    def _segmented(self, run: str) -> list[str]:
        """Take the pairs of characters that items have, and singly the characters in no pair."""
        pairs = bigrams(run)
        starts = {start for start, pair in enumerate(pairs) if self._is_known(pair)}
        words = []
        for position, character in enumerate(run):
            if position in starts:
                words.append(pairs[position])
            elif position - 1 not in starts:
                words.append(character)
        return words

    def _correct_typos(self, credits: dict[str, dict[str, float]]) -> set[str]:
        """Replace the typos in the text, and return the words that have taken their place."""
        counts = self._count(self._condition(word, forms) for word, forms in credits.items())
        unknown = [word for word, items in zip(credits, counts, strict=True) if not items]
        quoted = " ".join(self.phrases).split()
        typos = [word for word in unknown if may_be_a_typo(word) and word not in quoted]
        guesses: set[str] = set()
        for typo in typos[:_MOST_CORRECTED]:
            if meant := words_meant(typo, self._kind, self._reader):
                alone = rf"(?<![a-z]){typo}(?![a-z])"
                self.text = re.sub(alone, " ".join(meant), folded(self.text))
                guesses.update(meant)
        return guesses

    def _weighted(self, credits: dict[str, dict[str, float]]) -> list[QueryWord]:
        conditions = [self._condition(word, forms) for word, forms in credits.items()]
        in_proper_names = [has(of_proper_word(self._kind, word)) for word in credits]
        of_the_kind = [has(term) for term in _terms_of_all_items(self._kind)]
        self._count([*conditions, *in_proper_names, *of_the_kind])
        all_items = sum(self._count(of_the_kind))

        words = []
        for text, condition, proper in zip(credits, conditions, in_proper_names, strict=True):
            items = self._count.known[condition]
            is_name = _is_name(text, is_in_a_proper_name=self._count.known[proper] > 0)
            # In short texts, to have one more of the words counts for more than plain IDF allows.
            weight = math.sqrt(_idf(items, all_items))
            words.append(QueryWord(text, credits[text], condition, items, weight, is_name))
        total = sum(word.weight for word in words)
        return [word._replace(weight=word.weight / total) for word in words]

    def _is_known(self, word: str) -> bool:
        return self._count.known.get(self._with_forms(word), 0) > 0

    def _with_forms(self, word: str) -> Condition:
        return with_word(self._kind, word)


def without_suffixes(query: str) -> str:
    """File names are indexed without their suffix, and may be typed with it."""
    return _SUFFIX.sub(lambda found: "" if found[0].lower() in BY_SUFFIX else found[0], query)


def _possible_compounds(chunk: str) -> Iterator[str]:
    """Yield what counts as a word only if some item has it: a whole code, or two characters."""
    if is_unspaced(chunk):
        yield from bigrams(chunk[:MOST_WORDS])
    elif code := code_of(chunk):
        yield code


def _credits_of(word: str) -> dict[str, float]:
    return dict.fromkeys(forms_of(word), _CREDIT_FOR_ANOTHER_FORM) | {word: 1.0}


def _terms_of_all_items(kind: Kind) -> list[str]:
    if kind == "text":
        return [of_kind("text"), of_waiting("text")]
    return [*map(of_kind, MEDIA), *map(of_waiting, MEDIA), KEYED_TEXT]


def _idf(items_with_it: int, all_items: int) -> float:
    """Return a word's inverse document frequency, as Lucene's BM25 has it."""
    items_without_it = max(all_items - items_with_it, 0)
    return math.log(1 + (items_without_it + 0.5) / (items_with_it + 0.5))


def _is_name(word: str, *, is_in_a_proper_name: bool) -> bool:
    if not word.isascii():
        return is_in_a_proper_name and len(word) > 1
    if not word.isalpha():
        return is_code(word)
    return not is_common_word(word) or (is_in_a_proper_name and is_known_name(word))
