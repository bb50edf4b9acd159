"""Runs a trained HX_MAN without torch. `network.py` learns the weights, and names the equations."""

import math
from collections.abc import Mapping
from itertools import count, takewhile

import numpy as np

from hxman.core.features import Features, Modality, Tokens, opposite, region_weights
from hxman.methods.hxman.layers import NetworkLayers
from hxman.methods.hxman.settings import CLASS_TEMPERATURE, QUICK_GELU_SLOPE, NetworkSettings
from hxman.util.arrays import Bools, Floats, gelu, normalised, sigmoid, softmax, unit


class ForwardPass:
    """One batch of images or of texts, run through its branch as far as the attention."""

    def __init__(
        self,
        state: Mapping[str, Floats],
        settings: NetworkSettings,
        modality: Modality,
        features: Features,
    ) -> None:
        self._branch = NetworkLayers(state, f"{modality}.")
        self._other_branch = NetworkLayers(state, f"{opposite(modality)}.")
        self._head = NetworkLayers(state, f"{modality}.head.")
        self._settings = settings
        self._is_image = modality == "image"
        self._pooled = (features.pooled - self._branch["mean"]) / self._branch["deviation"]
        self._tokens, self._mask = features.tokens()
        self._has_word_numbers = np.issubdtype(self._tokens.dtype, np.integer)
        if self._is_image and settings.tuned_blocks:
            self._tokens = finished_regions(state, self._tokens)
            self._mask = np.ones(self._tokens.shape[:2], bool)
        self._parts, context = self._regions() if self._is_image else self._words()
        self.attention = self._attention(self._gate(context))
        """The weight of each item's regions or words."""

    def values(self) -> Floats:
        """Finish the pass, and give the real values whose signs are the codes."""
        summary = (self.attention[..., None] * self._parts).sum(axis=1)
        if self._is_image:
            summary = np.tanh(self._branch.linear("summary", summary))
        # Its weights show which of the classes of head it was trained as.
        if "shortcut.weight" in self._head:
            return np.tanh(self._pair_head(summary))
        if "usual" in self._head:
            return np.tanh(self._label_head(summary))
        return np.tanh(self._head.linear("hash", summary))

    def _regions(self) -> tuple[Floats, Floats]:
        regions = self._branch.linear("embed", normalised(self._tokens))
        context = np.tanh(self._branch.linear("context", regions.mean(axis=1)))
        if self._settings.gru == "on":
            context += self._branch.gru(regions).mean(axis=1)
        return regions, context

    def _words(self) -> tuple[Floats, Floats]:
        if self._has_word_numbers:
            embedded = self._branch["embed.weight"][self._tokens[..., 0]]
        else:
            embedded = self._branch.linear("embed", normalised(self._tokens))
        forwards = self._branch.lstm("l0", embedded, self._mask)
        backwards = self._branch.lstm("l0_reverse", embedded[:, ::-1], self._mask[:, ::-1])
        words = (forwards + backwards[:, ::-1]) / 2
        return words, _mean(words, self._mask)

    def _gate(self, context: Floats) -> Floats:
        if self._settings.gate == "off":
            return context
        hidden = np.tanh(self._branch.linear("stand_in.0", context))
        partner = self._branch.linear("stand_in.2", hidden)
        if self._settings.gate == "add":
            return context + partner
        balance = self._settings.gate_balance
        from_context = self._branch.linear("gate", context)
        from_partner = self._other_branch.linear("gate", partner)
        return sigmoid(balance * from_context + (1 - balance) * from_partner)

    def _attention(self, gate: Floats) -> Floats:
        hidden = np.tanh(self._branch.linear("attention.part", self._parts))
        hidden *= np.tanh(self._branch.linear("attention.query", gate))[:, None]
        scores = self._branch.linear("attention.score", hidden)[..., 0]
        return softmax(np.where(self._mask, scores, -np.inf))

    def _pair_head(self, summary: Floats) -> Floats:
        head = self._head
        x = np.hstack([summary, head.linear("expand", self._pooled).clip(0)])
        return head.linear("hash", x) + head.linear("shortcut", self._pooled)

    def _label_head(self, summary: Floats) -> Floats:
        head = self._head
        inputs = self._whitened_overview() if "whitener" in head else self._pooled
        hidden = head.linear("expand", inputs).clip(0)
        from_attended = head.linear("from_attended", np.hstack([summary, self._pooled]))
        logits = (from_attended + head.linear("from_pooled", hidden)) / 2
        if "coder.0.weight" not in head:
            return head.linear("hash", unit(softmax(logits / CLASS_TEMPERATURE)))
        x = (sigmoid(logits) - head["usual"]) / head["deviation"]
        x = head.linear("coder.0", x).clip(0)
        x = head.linear("coder.2", x).clip(0)
        return head.linear("hash", x)

    def _whitened_overview(self) -> Floats:
        overview = self._pooled
        if not self._has_word_numbers:
            overview = np.hstack([overview, _mean(normalised(self._tokens), self._mask)])
        return np.asarray((overview - self._head["centre"]) @ self._head["whitener"])


def finished_regions(state: Mapping[str, Floats], tokens: Tokens) -> Floats:
    """Run the fine-tuned blocks of `blocks.py` on their input, and give the regions."""
    x = tokens.astype(np.float32)
    for number in count():
        block = NetworkLayers(state, f"image.blocks.{number}-", "-")
        if "conv0-weight" in block:
            x = _residual(block, x)
        elif "before-weight" in block:
            x = _attending(block, x)
        else:
            break
    patches = math.isqrt(x.shape[1]) ** 2  # Without CLIP's class token.
    return region_weights(patches) @ x[:, -patches:]


def _residual(block: NetworkLayers, cells: Floats) -> Floats:
    side = math.isqrt(cells.shape[1])
    x = cells.reshape(len(cells), side, side, -1)
    layers = (f"conv{number}" for number in count())
    *first, last = takewhile(lambda layer: f"{layer}-weight" in block, layers)
    shortcut = block.convolution("shortcut", x) if "shortcut-weight" in block else x
    for layer in first:
        x = block.convolution(layer, x).clip(0)
    x = (block.convolution(last, x) + shortcut).clip(0)
    return x.reshape(len(x), -1, x.shape[-1])


def _attending(block: NetworkLayers, x: Floats) -> Floats:
    heads = int(block["query-heads"].item())
    normed = block.norm("before", x)
    query, key, value = (
        block.linear(layer, normed).reshape(*x.shape[:2], heads, -1).swapaxes(1, 2)
        for layer in ("query", "key", "value")
    )
    attended = softmax(query @ key.mT / math.sqrt(query.shape[-1])) @ value
    x = x + block.linear("out", attended.swapaxes(1, 2).reshape(x.shape))
    hidden = block.linear("expand", block.norm("between", x))
    if block["expand-quick"].item():
        hidden = hidden * sigmoid(QUICK_GELU_SLOPE * hidden)
    else:
        hidden = gelu(hidden)
    x = x + block.linear("shrink", hidden)
    return block.norm("last", x) if "last-weight" in block else x


def _mean(parts: Floats, mask: Bools) -> Floats:
    """Average each item's real parts. The padding must be zero."""
    return np.asarray(parts.sum(axis=1) / mask.sum(axis=1, keepdims=True, dtype=np.float32))
