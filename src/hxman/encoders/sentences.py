"""Small sentence models. NumPy runs them from their own files, with no conversion."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hxman.encoders import hub
from hxman.messages.errors import HxmanError
from hxman.util.arrays import Floats, Ints, gelu, normalised, softmax, unit


class PinnedModel(NamedTuple):
    """A model on the hub, at one commit."""

    name: str
    revision: str


ENGLISH = PinnedModel(
    "sentence-transformers/all-MiniLM-L6-v2", "1110a243fdf4706b3f48f1d95db1a4f5529b4d41"
)
MULTILINGUAL = PinnedModel(
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
)
FILES = "model.safetensors", "tokenizer.json"
# These are fixed by the revisions.
_HEADS = 12
_NORM_EPSILON = 1e-12
# A safetensors file begins with the length of its JSON header.
_HEADER_LENGTH_BYTES = 8


class SentenceModel:
    """A BERT, whose states are averaged. Between layers all texts' tokens are one matrix."""

    def __init__(self, folder: Path) -> None:
        import tokenizers

        self._tokenizer = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._tokenizer.no_padding()
        self._weights = _mapped_tensors(folder / "model.safetensors")
        self._layers = sum(name.endswith(".query.weight") for name in self._weights)

    @staticmethod
    def fetched(model: PinnedModel) -> "SentenceModel":
        """Load a model, downloading it on first use."""
        folder = hub.fetched(*model, FILES, is_optional=True)
        try:
            return SentenceModel(folder)
        except Exception as error:  # The tokenizer's errors have no narrower base.
            raise HxmanError("hub.damaged", name=model.name, folder=folder.parents[1]) from error

    def embed(self, texts: Sequence[str]) -> Floats:
        """Give a unit vector for each text. Only its first 128 tokens are read."""
        token_ids = [self._tokenizer.encode(text).ids for text in texts]
        positions = self._weights["embeddings.position_embeddings.weight"]
        x = self._weights["embeddings.word_embeddings.weight"][np.concatenate(token_ids)]
        x += np.vstack([positions[: len(ids)] for ids in token_ids])
        x += self._weights["embeddings.token_type_embeddings.weight"][0]
        x = self._norm(x, "embeddings")
        text_starts = np.cumsum([len(ids) for ids in token_ids])[:-1]
        for number in range(self._layers):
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


def _mapped_tensors(path: Path) -> dict[str, Floats]:
    """Map a file's float32 tensors. The safetensors library would copy them, which is slow."""
    content = np.asarray(np.memmap(path, np.uint8, "r"))
    header_end = _HEADER_LENGTH_BYTES + int.from_bytes(content[:_HEADER_LENGTH_BYTES], "little")
    header = json.loads(content[_HEADER_LENGTH_BYTES:header_end].tobytes())
    data = content[header_end:]
    return {
        name: data[slice(*tensor["data_offsets"])].view("<f4").reshape(tensor["shape"])
        for name, tensor in header.items()
        if tensor.get("dtype") == "F32"
    }


def _attend(queries: Floats, keys: Floats, values: Floats) -> Floats:
    """Apply multi-head attention to one text's tokens."""
    head_width = queries.shape[1] // _HEADS
    weights = softmax(_by_head(queries) @ _by_head(keys).mT / head_width**0.5)
    return (weights @ _by_head(values)).swapaxes(0, 1).reshape(queries.shape)


def _by_head(x: Floats) -> Floats:
    return x.reshape(len(x), _HEADS, -1).swapaxes(0, 1)
