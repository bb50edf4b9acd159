"""Regions and words for a data set that has only a vector for each image or text."""

import numpy as np

from hxman.core.features import Features, Tokens
from hxman.encoders.words import MAX_WORDS_PER_TEXT
from hxman.util.arrays import Floats

# A text has few of a vocabulary's words, whereas topic shares and embeddings fill their vectors.
_MAX_FILLED_SHARE_OF_BAGS = 0.25


def are_bags(texts: Floats) -> bool:
    """Tell whether these are bags of words: never negative, and mostly zero."""
    is_sparse = np.count_nonzero(texts) <= _MAX_FILLED_SHARE_OF_BAGS * texts.size
    return bool(is_sparse and texts.min() >= 0)


def with_one_token(vectors: Floats) -> Features:
    """Take each vector as its item's only region or word."""
    return Features(vectors, lambda rows: [vectors[row, None].astype(np.float32) for row in rows])


def with_words(bags: Floats) -> Features:
    """Take each bag's nonzero columns as its words, numbered as a `Vocabulary` numbers them."""
    return Features(bags, lambda rows: [_words(bags[row]) for row in rows])


def _words(bag: Floats) -> Tokens:
    columns = np.flatnonzero(bag)
    if not len(columns):
        return np.zeros((1, 1), np.int64)
    heaviest = columns[np.argsort(-bag[columns], kind="stable")[:MAX_WORDS_PER_TEXT]]
    return np.sort(heaviest)[:, None] + 1
