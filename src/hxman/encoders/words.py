"""Texts as the paper reads them: segmented into words, with stop words and rare words dropped."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hxman.core.features import Encoded, Features
from hxman.messages.errors import HxmanError
from hxman.messages.notices import warn
from hxman.util.arrays import unit
from hxman.util.text import STOP_WORDS

# A word that only one text has says nothing about any other.
_MIN_TEXTS_PER_WORD = 2
# This is the width of a bag of words.
_MAX_VOCABULARY_SIZE = 4096
# This bounds the steps of the network's LSTM.
MAX_WORDS_PER_TEXT = 64

_HAN = re.compile(r"([\u3400-\u9fff]+)")


def segment(text: str) -> list[str]:
    """Split a text into words, folding case and width. Chinese is cut by jieba's dictionary."""
    folded = unicodedata.normalize("NFKC", text).casefold()
    # A regular expression's \w would break Hindi and Thai words at their vowel marks.
    spaced = "".join(c if unicodedata.category(c)[0] in "LMN" else " " for c in folded)
    words = []
    for run in _HAN.sub(r" \1 ", spaced).split():
        if _HAN.match(run):
            import rjieba

            words += rjieba.cut(run)
        else:
            words.append(run)
    return words


@dataclass(frozen=True)
class Vocabulary:
    """Gives a text's bag of words as its pooled vector, and its words' numbers as its tokens.

    Words are numbered from 1. A text with no known word has the single token 0.
    """

    words: tuple[str, ...]

    @staticmethod
    def of(texts: Iterable[str]) -> "Vocabulary":
        """Collect the words that most texts have, the commonest first."""
        counts = Counter(word for text in texts for word in set(segment(text)) - STOP_WORDS)
        common = [word for word, count in counts.items() if count >= _MIN_TEXTS_PER_WORD]
        if not common:
            raise HxmanError("vocabulary.empty")
        common.sort(key=lambda word: (-counts[word], word))
        return Vocabulary(tuple(common[:_MAX_VOCABULARY_SIZE]))

    def numbers(self, text: str) -> list[int]:
        """Give the numbers of the text's known words, in their order."""
        known = [self._numbers[word] for word in segment(text) if word in self._numbers]
        return known[:MAX_WORDS_PER_TEXT]

    def warn_if_foreign(self, texts: Sequence[str]) -> None:
        """Warn if most of the texts have no known word."""
        unknown = sum(not self.numbers(text) for text in texts)
        if unknown > len(texts) / 2:
            warn("vocabulary.foreign_texts", unknown=unknown, texts=len(texts))

    def encode(self, text: str) -> Encoded:
        """Give one text's bag of words and its tokens."""
        features = self.features([text])
        return Encoded(features.pooled[0], features.each_items_tokens()[0])

    def features(self, texts: Sequence[str]) -> Features:
        """Give many texts' bags of words, at unit length, and their tokens."""
        numbers = [np.array(self.numbers(text) or [0]) for text in texts]
        bags = np.zeros((len(texts), len(self.words)), np.float32)
        for bag, tokens in zip(bags, numbers, strict=True):
            known = tokens[tokens > 0]
            bag[known - 1] = 1
            bag[:] = unit(bag)
        return Features(bags, lambda rows: [numbers[row][:, None] for row in rows])

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {word: number for number, word in enumerate(self.words, 1)}
