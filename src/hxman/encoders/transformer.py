"""A transformer's layers as ONNX nodes. Between them the states are a matrix, one token a row."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from hxman.encoders.checkpoint import TowerConfig, Weights
from hxman.encoders.graph import Graph, LinearWeights, Smoothing
from hxman.messages.errors import HxmanError
from hxman.util.arrays import Floats

Calibration = Mapping[str, tuple[Floats, Floats]]
"""The mean and the deviation of each channel that enters a layer which is to run in int8."""

_ACTIVATIONS = {"gelu_pytorch_tanh": "FastGelu", "gelu": "Gelu", "quick_gelu": "QuickGelu"}


def linear_of(*layers: Weights) -> LinearWeights:
    """Read layers that share an input, as one layer."""
    weight = np.concatenate([layer["weight"] for layer in layers])
    if "bias" not in layers[0]:
        return LinearWeights(weight, np.zeros(len(weight), np.float32))
    return LinearWeights(weight, np.concatenate([layer["bias"] for layer in layers]))


class TransformerGraph(Graph):
    """A graph with a transformer's layers. The linear layers in `calibration` run in int8."""

    def __init__(
        self, path: Path, tower: TowerConfig, calibration: Calibration, **inputs: type[np.generic]
    ) -> None:
        super().__init__(path, **inputs)
        if tower.hidden_act not in _ACTIVATIONS:
            raise HxmanError("backbone.unknown_activation", activation=tower.hidden_act)
        self._tower = tower
        self._calibration = calibration
        self._width = tower.hidden_size
        self._heads = tower.num_attention_heads
        self.layer_inputs: list[str] = []
        """Each layer's input."""
        self.linear_inputs: dict[str, str] = {}
        """The input of each linear layer that could run in int8, by its name in a calibration."""

    def norm(self, x: str, layer: LinearWeights) -> str:
        """Add a layer norm."""
        epsilon = self._tower.layer_norm_eps
        return self.op("LayerNormalization", x, layer.weight, layer.bias, epsilon=epsilon)

    def layers(self, x: str, layers: Weights, tokens: int, causal: bool = False) -> str:
        """Add a stack of encoder layers, over items of so many tokens."""
        x = self.reshape(x, -1, self._width)
        for layer in layers:
            self.layer_inputs.append(x)
            x = self.op("Add", x, self._attend(x, layer, tokens, causal))
            x = self.op("Add", x, self._mlp(x, layer / "layer_norm2", layer / "mlp"))
        return self.reshape(x, -1, tokens, self._width)

    def attention_pool(self, states: str, head: Weights) -> str:
        """Add SigLIP's read-out, in which one learned probe attends over the patches.

        The probe is a constant, so it folds into the key weights, and the patches are averaged
        before the value weights meet them. That skips two products over every patch.
        """
        to_query, to_key, to_value = np.split(head["attention.in_proj_weight"], 3)
        query_bias, _, value_bias = np.split(head["attention.in_proj_bias"], 3)
        head_width = self._width // self._heads
        by_head = self._heads, head_width, self._width
        probe = (to_query @ head["probe"].ravel() + query_bias).reshape(self._heads, head_width)
        to_score = np.einsum("hd,hdw->wh", probe, to_key.reshape(by_head)) / head_width**0.5
        weights = self.op("Softmax", self.op("MatMul", states, to_score), axis=1)
        means = self.op("MatMul", self.op("Transpose", weights, perm=[0, 2, 1]), states)
        means = self.reshape(means, 0, 0, 1, -1)
        values = self.op("MatMul", means, to_value.reshape(by_head).transpose(0, 2, 1))
        x = self.op("Add", self.reshape(values, -1, self._width), value_bias)
        x = self.linear(x, linear_of(head / "attention.out_proj"))
        normed = self.norm(x, linear_of(head / "layernorm"))
        hidden = self.linear(normed, linear_of(head / "mlp.fc1"))
        return self.op("Add", x, self.linear(self._activated(hidden), linear_of(head / "mlp.fc2")))

    def _attend(self, x: str, layer: Weights, tokens: int, causal: bool) -> str:
        attention = layer / "self_attn"
        into = linear_of(*(attention / f"{part}_proj" for part in "qkv"))
        last = attention / "out_proj"
        out = linear_of(last)
        # Attention only averages the values, so the values' layer can smooth its output.
        if smoothing := self._smoothing(last, out):
            into = smoothing.after(into)
            out = smoothing.before(out)
        packed = self._normed_linear(x, layer / "layer_norm1", attention, into)
        packed = self.reshape(packed, -1, tokens, 3, self._width)
        parts = [self.op("Gather", packed, np.array(part), axis=2) for part in range(3)]
        x = self.runtime_op(
            "MultiHeadAttention", *parts, num_heads=self._heads, unidirectional=int(causal)
        )
        return self._linear(self.reshape(x, -1, self._width), last, out)

    def _mlp(self, x: str, norm: Weights, mlp: Weights) -> str:
        x = self._activated(self._normed_linear(x, norm, mlp, linear_of(mlp / "fc1")))
        last = mlp / "fc2"
        out = linear_of(last)
        if smoothing := self._smoothing(last, out):
            x = self.op("Mul", self.op("Sub", x, smoothing.centre), smoothing.scale)
            x, out = self.rotated(x, smoothing.before(out))
        return self._linear(x, last, out)

    def _activated(self, x: str) -> str:
        return self.runtime_op(_ACTIVATIONS[self._tower.hidden_act], x)

    def _normed_linear(self, x: str, norm: Weights, name: Weights, layer: LinearWeights) -> str:
        scaling = linear_of(norm)
        if smoothing := self._smoothing(name, layer):
            scaling = smoothing.after(scaling)
            layer = smoothing.before(layer)
        return self._linear(self.norm(x, scaling), name, layer)

    def _linear(self, x: str, name: Weights, layer: LinearWeights) -> str:
        self.linear_inputs[name.prefix] = x
        if name.prefix in self._calibration:
            return self.int8_linear(x, layer)
        return self.linear(x, layer)

    def _smoothing(self, name: Weights, layer: LinearWeights) -> Smoothing | None:
        if name.prefix not in self._calibration:
            return None
        mean, deviation = self._calibration[name.prefix]
        return Smoothing.of(layer, mean, deviation)
