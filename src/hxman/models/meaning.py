"""The sentence model: it turns a text into a sentence vector, to be compared with other texts'.

The backbone was trained to compare texts with pictures, and is poor between two texts.
"""

import json
import math
import threading
import time
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from hxman.core.features import Coded
from hxman.encoders import sentences
from hxman.encoders.sentences import SentenceModel
from hxman.messages.errors import HxmanError
from hxman.messages.notices import warn
from hxman.util.arrays import Floats, batches, pack_signs, spread

WIDTH = 384
"""The length of a vector, and the bits of a code."""
IDENTITY = json.dumps(sentences.ENGLISH._asdict()).encode()
"""What a collection keeps in place of the model. With other bytes its vectors are made again."""

# Larger batches are no quicker.
_TEXTS_AT_ONCE = 32
# The codes are fitted to nothing, so they need a longer shortlist than the backbone's.
_LEAST_SHORTLIST = 1000
# The next page of results asks for the same query again.
_CACHED_QUERIES = 64
# Without a network, each try may take as long as a connection takes to time out.
_SECONDS_BETWEEN_DOWNLOADS = 3600


class _Loader:
    """Loads the model once for the whole process. It warns of the first failure only."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._model: SentenceModel | None = None
        self._failed_at = -math.inf

    def model(self) -> SentenceModel | None:
        with self._lock:
            if self._model is None and time.monotonic() >= self._next_try:
                self._load()
            return self._model

    @property
    def _next_try(self) -> float:
        return self._failed_at + _SECONDS_BETWEEN_DOWNLOADS

    def _load(self) -> None:
        try:
            self._model = SentenceModel.fetched(sentences.ENGLISH)
        except HxmanError as error:
            if self._failed_at == -math.inf:
                warn("meaning.model_missing", cause=error.notice)
            self._failed_at = time.monotonic()


_loader = _Loader()


def can_load() -> bool:
    """Say whether the model can be had. It is loaded, and downloaded first if need be."""
    return _loader.model() is not None


def coded_texts(texts: Sequence[str]) -> Coded:
    """Give a code and a vector for each text. Ask `can_load` first."""
    model = _loader.model()
    assert model is not None
    return _coded(np.vstack([model.embed(batch) for batch in batches(texts, _TEXTS_AT_ONCE)]))


@lru_cache(maxsize=_CACHED_QUERIES)
def coded_query(text: str) -> Coded:
    """Give the code and the vector of one query. Ask `can_load` first."""
    return coded_texts([text])


def _coded(vectors: Floats) -> Coded:
    """A code is the signs of the rotated vector, as in SimHash. So it never needs a refit."""
    rotated = spread(vectors).astype(np.float32)
    return Coded(pack_signs(rotated), vectors, rotated, _LEAST_SHORTLIST)
