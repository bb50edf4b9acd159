"""A small multilingual sentence model. NumPy runs it from its own files, with no conversion."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import safe_open

from hxman.util.arrays import Floats, Ints, gelu, normalised, softmax, unit

NAME = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
REVISION = "e8f8c211226b894fcb81acc59f3b34ba3efd5f42"
FILES = "model.safetensors", "tokenizer.json"
# These are fixed by the revision.
_LAYERS = 12
_HEADS = 12
_NORM_EPSILON = 1e-12
_WORDS = "embeddings.word_embeddings.weight"


class SentenceModel:
    """A BERT, whose states are averaged. Between layers all texts' tokens are one matrix."""

    def __init__(self, folder: Path) -> None:
        import tokenizers

        self._tokenizer = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
        file: Any = safe_open(folder / "model.safetensors", "numpy")
        self._words = file.get_slice(_WORDS)  # Most of the file, and a text needs a few rows.
        self._weights = {name: file.get_tensor(name) for name in {*file.keys()} - {_WORDS}}

    def embed(self, texts: Sequence[str]) -> Floats:
        """Give a unit vector for each text."""
        token_ids = [self._tokenizer.encode(text).ids for text in texts]
        positions = self._weights["embeddings.position_embeddings.weight"]
        x = np.vstack([self._words[token] for ids in token_ids for token in ids])
        x += np.vstack([positions[: len(ids)] for ids in token_ids])
        x += self._weights["embeddings.token_type_embeddings.weight"][0]
        x = self._norm(x, "embeddings")
        text_starts = np.cumsum([len(ids) for ids in token_ids])[:-1]
        for number in range(_LAYERS):
            x = self._layer(x, f"encoder.layer.{number}", text_starts)
        return unit(np.array([states.mean(axis=0) for states in np.split(x, text_starts)]))

    def _layer(self, x: Floats, name: str, text_starts: Ints) -> Floats:
        queries = np.split(self._dense(x, f"{name}.attention.self.query"), text_starts)
        keys = np.split(self._dense(x, f"{name}.attention.self.key"), text_starts)
        values = np.split(self._dense(x, f"{name}.attention.self.value"), text_starts)
        attended = np.vstack(list(map(_attend, queries, keys, values)))
        x = self._add_and_norm(x, attended, f"{name}.attention.output")
        hidden = gelu(self._dense(x, f"{name}.intermediate.dense"))
        return self._add_and_norm(x, hidden, f"{name}.output")

    def _add_and_norm(self, x: Floats, branch: Floats, name: str) -> Floats:
        return self._norm(x + self._dense(branch, f"{name}.dense"), name)

    def _dense(self, x: Floats, name: str) -> Floats:
        return np.asarray(x @ self._weights[f"{name}.weight"].T + self._weights[f"{name}.bias"])

    def _norm(self, x: Floats, name: str) -> Floats:
        scale = self._weights[f"{name}.LayerNorm.weight"]
        shift = self._weights[f"{name}.LayerNorm.bias"]
        return np.asarray(normalised(x, _NORM_EPSILON) * scale + shift)


def _attend(queries: Floats, keys: Floats, values: Floats) -> Floats:
    """Apply multi-head attention to one text's tokens."""
    head_width = queries.shape[1] // _HEADS
    weights = softmax(_by_head(queries) @ _by_head(keys).mT / head_width**0.5)
    return (weights @ _by_head(values)).swapaxes(0, 1).reshape(queries.shape)


def _by_head(x: Floats) -> Floats:
    return x.reshape(len(x), _HEADS, -1).swapaxes(0, 1)
