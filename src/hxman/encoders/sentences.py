"""A small multilingual sentence model. NumPy runs it from its own files, with no conversion."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import safe_open

from hxman.util.arrays import Floats, gelu, normalised, softmax, unit

NAME = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
REVISION = "e8f8c211226b894fcb81acc59f3b34ba3efd5f42"
FILES = "model.safetensors", "tokenizer.json"
_LAYERS, _HEADS, _WORDS = 12, 12, "embeddings.word_embeddings.weight"


class SentenceModel:
    """A BERT, whose states are averaged. Between layers all texts' tokens are one matrix."""

    def __init__(self, folder: Path) -> None:
        import tokenizers

        self._tokenizer = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
        file: Any = safe_open(folder / "model.safetensors", "numpy")
        self._words = file.get_slice(_WORDS)  # Most of the file, and a text needs a few rows.
        self._weights = {name: file.get_tensor(name) for name in {*file.keys()} - {_WORDS}}

    def embed(self, texts: Sequence[str]) -> Floats:
        tokens = [self._tokenizer.encode(text).ids for text in texts]
        positions = self._weights["embeddings.position_embeddings.weight"]
        x = np.vstack([self._words[token] for own in tokens for token in own])
        x += np.vstack([positions[: len(own)] for own in tokens])
        x = self._norm(
            x + self._weights["embeddings.token_type_embeddings.weight"][0], "embeddings"
        )
        cuts = np.cumsum([len(own) for own in tokens])[:-1]
        for layer in (f"encoder.layer.{number}" for number in range(_LAYERS)):
            parts = (
                self._dense(x, f"{layer}.attention.self.{n}") for n in ("query", "key", "value")
            )
            attended = np.vstack(list(map(_attend, *(np.split(part, cuts) for part in parts))))
            x = self._joined(x, attended, f"{layer}.attention.output")
            x = self._joined(
                x, gelu(self._dense(x, f"{layer}.intermediate.dense")), f"{layer}.output"
            )
        return unit(np.array([own.mean(axis=0) for own in np.split(x, cuts)]))

    def _joined(self, x: Floats, branch: Floats, name: str) -> Floats:
        return self._norm(x + self._dense(branch, f"{name}.dense"), name)

    def _dense(self, x: Floats, name: str) -> Floats:
        return np.asarray(x @ self._weights[f"{name}.weight"].T + self._weights[f"{name}.bias"])

    def _norm(self, x: Floats, name: str) -> Floats:
        scale, shift = (self._weights[f"{name}.LayerNorm.{part}"] for part in ("weight", "bias"))
        return np.asarray(normalised(x, 1e-12) * scale + shift)


def _attend(queries: Floats, keys: Floats, values: Floats) -> Floats:
    q, k, v = (x.reshape(len(x), _HEADS, -1).swapaxes(0, 1) for x in (queries, keys, values))
    return (softmax(q @ k.mT / q.shape[2] ** 0.5) @ v).swapaxes(0, 1).reshape(queries.shape)
