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
from hxman.messages.notices import log
from hxman.util.arrays import unit
from hxman.util.text import STOP_WORDS

FEWEST_TEXTS, MOST_WORDS, MOST_WORDS_A_TEXT = 2, 4096, 64

_HAN = re.compile(r"([\u3400-\u9fff]+)")


def segment(text: str) -> list[str]:
    """Words in any letter case or width are one word. Chinese is cut by jieba's dictionary."""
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
        counts = Counter(word for text in texts for word in set(segment(text)) - STOP_WORDS)
        common = sorted((-count, word) for word, count in counts.items() if count >= FEWEST_TEXTS)
        if not common:
            raise HxmanError(
                "No word occurs in two training texts; add pairs, or use preset default."
            )
        return Vocabulary(tuple(word for _, word in common[:MOST_WORDS]))

    def numbers(self, text: str) -> list[int]:
        known = [self._numbers[word] for word in segment(text) if word in self._numbers]
        return known[:MOST_WORDS_A_TEXT]

    def warn_if_foreign(self, texts: Sequence[str]) -> None:
        if (unknown := sum(not self.numbers(text) for text in texts)) > len(texts) / 2:
            message = "The model knows no word of %d of the %d texts, so those all get one code."
            log.warning(message, unknown, len(texts))

    def encode(self, text: str) -> Encoded:
        features = self.features([text])
        return Encoded(features.pooled[0], features.each_items_tokens()[0])

    def features(self, texts: Sequence[str]) -> Features:
        numbers = [np.array(self.numbers(text) or [0]) for text in texts]
        bags = np.zeros((len(texts), len(self.words)), np.float32)
        for bag, own in zip(bags, numbers, strict=True):
            bag[own[own > 0] - 1] = 1
            bag[:] = unit(bag)
        return Features(bags, lambda rows: [numbers[row][:, None] for row in rows])

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {word: number for number, word in enumerate(self.words, 1)}
