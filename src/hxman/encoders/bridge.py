"""A second opinion on Chinese texts, which the default backbone reads less well than English ones.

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
from hxman.encoders import hub, sentences
from hxman.encoders.backbone import DEFAULT_BACKBONE, Backbone
from hxman.messages.errors import HxmanError
from hxman.util import environment
from hxman.util.arrays import Floats, unit

MAP = Path(__file__).with_suffix(".npy")

_HAN, _LETTER = regex.compile(r"\p{Han}"), regex.compile(r"\p{L}")
_JAPANESE_OR_KOREAN = regex.compile(r"[\p{Hiragana}\p{Katakana}\p{Hangul}]")
_LEAST_HAN = 1 / 3  # A character says as much as several letters.
_loading = threading.Lock()


class BridgeError(HxmanError):
    """The second model cannot be had just now."""


def is_chinese(text: str) -> bool:
    if text.isascii() or _JAPANESE_OR_KOREAN.search(text):
        return False
    return len(_HAN.findall(text)) > _LEAST_HAN * len(_LETTER.findall(text))


def bridged(backbone: Backbone, texts: Sequence[str], encoded: Sequence[Encoded]) -> list[Encoded]:
    """The backbone's features of these texts, with better pooled vectors for the Chinese ones."""
    result, rows = list(encoded), [row for row, text in enumerate(texts) if is_chinese(text)]
    if rows and backbone.bridged and backbone.name == DEFAULT_BACKBONE and environment.bridges():
        with _loading:
            model, matrix = _loaded()
        added = model.embed([texts[row] for row in rows]) @ matrix[:-1] + matrix[-1]
        for row, more in zip(rows, added, strict=True):
            result[row] = result[row]._replace(pooled=unit(result[row].pooled + more))
    return result


def sentence_model() -> sentences.SentenceModel:
    return sentences.SentenceModel(hub.fetched(sentences.NAME, sentences.REVISION, sentences.FILES))


@cache
def _loaded() -> tuple[sentences.SentenceModel, Floats]:
    try:
        return sentence_model(), np.load(MAP).astype(np.float32)
    except HxmanError as error:
        raise BridgeError(f"The model for Chinese is missing. {error}") from error
