"""The text branch of `network.py` again, in NumPy, so that a text search never imports torch."""

from collections.abc import Mapping
from functools import partial

import numpy as np

from hxman.arrays import Bools, Floats, sigmoid, unit
from hxman.features import Features, Tokens
from hxman.methods.hxman.settings import CLASS_TEMPERATURE, NetworkSettings, PaperSettings


def project_texts(
    state: Mapping[str, Floats], settings: NetworkSettings, texts: Features
) -> Floats:
    linear = partial(_linear, state)
    tokens, mask = texts.tokens()
    if isinstance(settings, PaperSettings):
        embedded = state["text.embed.weight"][tokens[..., 0]]
    else:
        embedded = linear("text.embed", _layer_norm(tokens))
    forwards = _lstm(state, "l0", embedded, mask)
    backwards = _lstm(state, "l0_reverse", embedded[:, ::-1], mask[:, ::-1])[:, ::-1]
    words = (forwards + backwards) / 2
    context = words.sum(axis=1) / mask.sum(axis=1, keepdims=True, dtype=np.float32)

    partner = linear("text.stand_in.2", np.tanh(linear("text.stand_in.0", context)))
    if settings.gate == "on":
        own, other = linear("text.gate", context), linear("image.gate", partner)
        gate = sigmoid(settings.gate_balance * own + (1 - settings.gate_balance) * other)
    else:
        gate = context + partner if settings.gate == "add" else context

    hidden = np.tanh(linear("text.attention.part", words))
    hidden *= np.tanh(linear("text.attention.query", gate))[:, None]
    scores = np.where(mask[..., None], linear("text.attention.score", hidden), -np.inf)
    weights = np.exp(scores - scores.max(axis=1, keepdims=True))
    attended = (weights * words).sum(axis=1) / weights.sum(axis=1)
    pooled = (texts.pooled - state["text.mean"]) / state["text.deviation"]
    return np.tanh(_head(state, attended, pooled, tokens, mask))


def _head(
    state: Mapping[str, Floats], attended: Floats, pooled: Floats, tokens: Tokens, mask: Bools
) -> Floats:
    """Whichever of `heads.py` the weights belong to, before its tanh."""

    def linear(name: str, x: Floats) -> Floats:
        return _linear(state, f"text.head.{name}", x)

    if "text.head.shortcut.weight" in state:
        x = np.hstack([attended, linear("expand", pooled).clip(0)])
        return linear("hash", x) + linear("shortcut", pooled)
    if "text.head.whitener" in state:
        total = _layer_norm(tokens).sum(axis=1)
        overview = np.hstack([pooled, total / mask.sum(axis=1, keepdims=True, dtype=np.float32)])
        whitened = (overview - state["text.head.centre"]) @ state["text.head.whitener"]
        hidden = linear("expand", whitened).clip(0)
        first = linear("from_attended", np.hstack([attended, pooled]))
        logits = (first + linear("from_pooled", hidden)) / 2
        if "text.head.coder.0.weight" not in state:
            softened = (logits - logits.max(axis=1, keepdims=True)) / CLASS_TEMPERATURE
            return linear("hash", unit(np.exp(softened)))
        x = (sigmoid(logits) - state["text.head.usual"]) / state["text.head.deviation"]
        return linear("hash", linear("coder.2", linear("coder.0", x).clip(0)).clip(0))
    return linear("hash", attended)


def _linear(state: Mapping[str, Floats], name: str, x: Floats) -> Floats:
    flat = x.reshape(-1, x.shape[-1]) @ state[f"{name}.weight"].T + state.get(f"{name}.bias", 0)
    return flat.reshape(*x.shape[:-1], -1)


def _lstm(state: Mapping[str, Floats], direction: str, inputs: Floats, mask: Bools) -> Floats:
    """One direction. Over padding the state is zero, on whichever side the padding lies."""
    from_input, from_hidden, *biases = (
        state[f"text.lstm.{name}_{direction}"]
        for name in ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
    )
    outputs = np.zeros((*mask.shape, from_hidden.shape[1]), np.float32)
    hidden = cell = np.zeros_like(outputs[:, 0])
    for step in range(inputs.shape[1]):
        gates = inputs[:, step] @ from_input.T + hidden @ from_hidden.T + sum(biases)
        admit, forget, new, emit = np.split(gates, 4, axis=1)
        cell = (sigmoid(forget) * cell + sigmoid(admit) * np.tanh(new)) * mask[:, step, None]
        hidden = outputs[:, step] = sigmoid(emit) * np.tanh(cell)
    return outputs


def _layer_norm(tokens: Tokens) -> Floats:
    x = tokens.astype(np.float32)
    centred = x - x.mean(axis=-1, keepdims=True)
    return np.asarray(centred / np.sqrt(x.var(axis=-1, keepdims=True) + 1e-5))
