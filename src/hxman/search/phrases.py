"""Where a query's words stand in order: in a text, or in the passages of a video or a recording."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from hxman.schema.texts import Text
from hxman.schema.word_forms import forms_of, simplified
from hxman.schema.words import spaced

_MOST_SECONDS_APART = 15
"""A sentence may run on into the next passage if that starts within this time."""
_SHORTEST_MISHEARD = 4
"""In letters. A shorter word with one wrong letter is just another word."""
_LEAST_LIKENESS = 75
"""By rapidfuzz's ratio: about one wrong letter in four."""


def words_in_order(texts: Iterable[Text]) -> list[str]:
    """Return the words and characters of several texts, as if they were one."""
    return _run_together(texts).split()


def contains_phrases(texts: Sequence[Text], phrases: Sequence[str]) -> bool:
    """Tell whether each phrase is in some text. It may run on into the next line or passage."""
    searched = [_run_together([text]) for text in texts if not text.field.is_incidental]
    searched.append(_run_together(text for text in texts if text.field.is_incidental))
    return all(any(phrase in text for text in searched) for phrase in phrases)


def moments(passages: Sequence[Text]) -> Iterator[tuple[Text, ...]]:
    """Yield each passage by itself, and then each two that follow each other."""
    for passage in passages:
        yield (passage,)
    for earlier, later in pairwise(passages):
        seconds_apart = (later.start or 0) - (earlier.start or 0)
        if 0 <= seconds_apart <= _MOST_SECONDS_APART:
            yield earlier, later


class WordOrder:
    """Compares the order of a query's words with that of a text's."""

    def __init__(self, asked: Sequence[str]) -> None:
        self._asked = asked
        self._pairs = set(pairwise(asked))
        self._as_asked = {form: word for word in asked for form in forms_of(word)}
        self._as_asked |= {word: word for word in asked}

    def share(self, words: Sequence[str]) -> float:
        """Return the part of the query's neighbouring words that are neighbours in these too."""
        if not self._pairs:
            return 0
        return len(self._pairs.intersection(pairwise(self._in_its_forms(words)))) / len(self._pairs)

    def misheard(self, words: Sequence[str]) -> dict[str, str]:
        """Find the words that resemble one of the query's, and stand beside its neighbour.

        Return each with the query's word that a recogniser seems to have turned into it.
        """
        from rapidfuzz import fuzz  # Only what is written or said in an item needs it.

        present = self._in_its_forms(words)
        missing = set(self._asked).difference(present)
        suspects = []
        for left, right in pairwise(self._asked):
            if right in missing:
                suspects += [(after, right) for word, after in pairwise(present) if word == left]
            if left in missing:
                suspects += [(before, left) for before, word in pairwise(present) if word == right]
        return {
            heard: asked
            for heard, asked in suspects
            if asked.isalpha()
            and len(asked) >= _SHORTEST_MISHEARD
            and fuzz.ratio(heard, asked) >= _LEAST_LIKENESS
        }

    def _in_its_forms(self, words: Sequence[str]) -> list[str]:
        return [self._as_asked.get(word, word) for word in words]


def _run_together(texts: Iterable[Text]) -> str:
    return spaced(simplified(" ".join(text.text for text in texts)))
