"""Runs a trained HX_MAN without torch. `network.py` learns the weights, and names the equations."""

import math
from collections.abc import Mapping
from itertools import count, takewhile

import numpy as np

from hxman.core.features import Features, Modality, Tokens, opposite, region_weights
from hxman.methods.hxman.layers import NetworkLayers
from hxman.methods.hxman.settings import CLASS_TEMPERATURE, NetworkSettings, PaperSettings
from hxman.util.arrays import Bools, Floats, gelu, normalised, sigmoid, softmax, unit


class Pass:
    """One batch of images or of texts, through its branch."""

    def __init__(
        self,
        state: Mapping[str, Floats],
        settings: NetworkSettings,
        modality: Modality,
        features: Features,
    ) -> None:
        self._own, self._settings = NetworkLayers(state, f"{modality}."), settings
        self._is_image = modality == "image"
        self._pooled = (features.pooled - self._own["mean"]) / self._own["deviation"]
        self._tokens, self._mask = features.tokens()
        if self._is_image and settings.tuned_blocks:
            self._tokens = finished_regions(state, self._tokens)
            self._mask = np.ones(self._tokens.shape[:2], bool)
        self._parts, context = self._regions() if self._is_image else self._words()
        self.attention = self._attention(
            self._gate(context, NetworkLayers(state, f"{opposite(modality)}."))
        )

    def values(self) -> Floats:
        summary = (self.attention[..., None] * self._parts).sum(axis=1)
        if self._is_image:
            summary = np.tanh(self._own.linear("summary", summary))
        return np.tanh(
            self._head(NetworkLayers(self._own.state, f"{self._own.prefix}head."), summary)
        )

    def _regions(self) -> tuple[Floats, Floats]:
        regions = self._own.linear("embed", normalised(self._tokens))
        context = np.tanh(self._own.linear("context", regions.mean(axis=1)))
        if self._settings.gru == "on":
            context += self._own.gru(regions).mean(axis=1)
        return regions, context

    def _words(self) -> tuple[Floats, Floats]:
        own, mask = self._own, self._mask
        if isinstance(self._settings, PaperSettings):
            embedded = own["embed.weight"][self._tokens[..., 0]]
        else:
            embedded = own.linear("embed", normalised(self._tokens))
        backwards = own.lstm("l0_reverse", embedded[:, ::-1], mask[:, ::-1])[:, ::-1]
        words = (own.lstm("l0", embedded, mask) + backwards) / 2
        return words, _mean(words, mask)

    def _gate(self, context: Floats, other: NetworkLayers) -> Floats:
        own, balance = self._own, self._settings.gate_balance
        partner = own.linear("stand_in.2", np.tanh(own.linear("stand_in.0", context)))
        if self._settings.gate != "on":
            return context + partner if self._settings.gate == "add" else context
        return sigmoid(
            balance * own.linear("gate", context) + (1 - balance) * other.linear("gate", partner)
        )

    def _attention(self, gate: Floats) -> Floats:
        hidden = np.tanh(self._own.linear("attention.part", self._parts))
        hidden *= np.tanh(self._own.linear("attention.query", gate))[:, None]
        scores = self._own.linear("attention.score", hidden)[..., 0]
        return softmax(np.where(self._mask, scores, -np.inf))

    def _head(self, head: NetworkLayers, summary: Floats) -> Floats:
        """Whichever of `heads.py` the weights belong to, before its tanh."""
        pooled, linear = self._pooled, head.linear
        if "shortcut.weight" in head:
            x = np.hstack([summary, linear("expand", pooled).clip(0)])
            return linear("hash", x) + linear("shortcut", pooled)
        if "whitener" not in head:
            return linear("hash", summary)
        overview = np.hstack([pooled, _mean(normalised(self._tokens), self._mask)])
        hidden = linear("expand", (overview - head["centre"]) @ head["whitener"]).clip(0)
        first = linear("from_attended", np.hstack([summary, pooled]))
        logits = (first + linear("from_pooled", hidden)) / 2
        if "coder.0.weight" not in head:
            return linear("hash", unit(softmax(logits / CLASS_TEMPERATURE)))
        x = (sigmoid(logits) - head["usual"]) / head["deviation"]
        return linear("hash", linear("coder.2", linear("coder.0", x).clip(0)).clip(0))


def finished_regions(state: Mapping[str, Floats], tokens: Tokens) -> Floats:
    """What the fine-tuned blocks of `blocks.py` make of their input."""
    x, each = (
        tokens.astype(np.float32),
        (NetworkLayers(state, f"image.blocks.{n}-", "-") for n in count()),
    )
    for block in takewhile(lambda one: "conv0-weight" in one or "before-weight" in one, each):
        x = _residual(block, x) if "conv0-weight" in block else _attending(block, x)
    patches = math.isqrt(x.shape[1]) ** 2  # Without CLIP's class token.
    return region_weights(patches) @ x[:, -patches:]


def _residual(block: NetworkLayers, cells: Floats) -> Floats:
    x = cells.reshape(len(cells), *[math.isqrt(cells.shape[1])] * 2, -1)
    *first, last = takewhile(lambda name: f"{name}-weight" in block, (f"conv{n}" for n in count()))
    shortcut = block.convolution("shortcut", x) if "shortcut-weight" in block else x
    for layer in first:
        x = block.convolution(layer, x).clip(0)
    x = (block.convolution(last, x) + shortcut).clip(0)
    return x.reshape(len(x), -1, x.shape[-1])


def _attending(block: NetworkLayers, x: Floats) -> Floats:
    heads, before = int(block["query-heads"].item()), block.norm("before", x)
    query, key, value = (
        block.linear(layer, before).reshape(*x.shape[:2], heads, -1).swapaxes(1, 2)
        for layer in ("query", "key", "value")
    )
    attended = softmax(query @ key.mT / math.sqrt(query.shape[-1])) @ value
    x = x + block.linear("out", attended.swapaxes(1, 2).reshape(x.shape))
    hidden = block.linear("expand", block.norm("between", x))
    hidden = hidden * sigmoid(1.702 * hidden) if block["expand-quick"].item() else gelu(hidden)
    x = x + block.linear("shrink", hidden)
    return block.norm("last", x) if "last-weight" in block else x


def _mean(parts: Floats, mask: Bools) -> Floats:
    """Their padding is zero."""
    return np.asarray(parts.sum(axis=1) / mask.sum(axis=1, keepdims=True, dtype=np.float32))
