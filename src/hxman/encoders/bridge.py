"""The bridge: a multilingual adapter for Chinese, which the default backbone reads less well.

A sentence model knows what a text means in any language, and a linear map says what the backbone
would have made of that in English. scripts/fit_bridge.py makes the map. Stored vectors rest on it.
"""

import threading
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
import regex

from hxman.core.features import Encoded
from hxman.encoders import sentences
from hxman.encoders.backbone import DEFAULT_BACKBONE, Backbone
from hxman.messages.errors import HxmanError
from hxman.util import environment
from hxman.util.arrays import Floats, unit

MAP = Path(__file__).with_suffix(".npy")

_HAN = regex.compile(r"\p{Han}")
_LETTER = regex.compile(r"\p{L}")
_JAPANESE_OR_KOREAN = regex.compile(r"[\p{Hiragana}\p{Katakana}\p{Hangul}]")
# The share of a text's letters. It is low, because a character says as much as several letters.
_MIN_HAN_SHARE = 1 / 3
_loading = threading.Lock()


class BridgeError(HxmanError):
    """The sentence model cannot be had just now."""


def is_chinese(text: str) -> bool:
    """Say whether a text is mostly Chinese. Japanese and Korean texts are not."""
    if text.isascii() or _JAPANESE_OR_KOREAN.search(text):
        return False
    return len(_HAN.findall(text)) > _MIN_HAN_SHARE * len(_LETTER.findall(text))


def bridged(backbone: Backbone, texts: Sequence[str], encoded: Sequence[Encoded]) -> list[Encoded]:
    """Give the backbone's features of these texts, with better pooled vectors for Chinese ones."""
    result = list(encoded)
    rows = [row for row, text in enumerate(texts) if is_chinese(text)]
    if rows and backbone.bridged and backbone.name == DEFAULT_BACKBONE and environment.bridges():
        with _loading:
            model, matrix = _loaded()
        weights = matrix[:-1]
        bias = matrix[-1]
        corrections = model.embed([texts[row] for row in rows]) @ weights + bias
        for row, correction in zip(rows, corrections, strict=True):
            result[row] = result[row]._replace(pooled=unit(result[row].pooled + correction))
    return result


def sentence_model() -> sentences.SentenceModel:
    """Load the multilingual sentence model, downloading it on first use."""
    return sentences.SentenceModel.fetched(sentences.MULTILINGUAL)


@cache
def _loaded() -> tuple[sentences.SentenceModel, Floats]:
    try:
        return sentence_model(), np.load(MAP).astype(np.float32)
    except HxmanError as error:
        raise BridgeError("encoder.bridge_missing", cause=error.notice) from error
