"""SigLIP's and CLIP's two towers, written as ONNX graphs from a transformers model.

Written out, not traced, so that chosen layers can be int8 and the word table can stay outside.
Between layers the states are a matrix with one token a row.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from hxman.encoders.graph import ChannelStatistics, Graph, constant
from hxman.encoders.inputs import region_weights
from hxman.errors import HxmanError

Calibration = Mapping[Any, ChannelStatistics]
"""The input statistics of each linear layer that is to run in int8."""

_ACTIVATIONS = {"gelu_pytorch_tanh": "FastGelu", "gelu": "Gelu", "quick_gelu": "QuickGelu"}


def write_image_tower(model: Any, calibration: Calibration, path: Path, tuned_blocks: int) -> None:
    """Normalised `pixels` in; the pooled vector and the 7 x 7 regions out.

    With `tuned_blocks`, the states that enter those take the regions' place.
    """
    tower, config = model.vision_model, model.config.vision_config
    graph = _Transformer(config, calibration, pixels=np.float32)
    patches = (config.image_size // config.patch_size) ** 2
    embed = tower.embeddings.patch_embedding
    x = graph.op("Conv", "pixels", constant(embed.weight), strides=[config.patch_size] * 2)
    x = graph.op("Transpose", graph.reshape(x, 0, 0, -1), perm=[0, 2, 1])
    positions = constant(tower.embeddings.position_embedding.weight).copy()

    if model.config.model_type == "clip":
        positions[0] += constant(tower.embeddings.class_embedding)
        x = graph.op("Pad", x, np.array([0, 1, 0, 0, 0, 0]))  # Room for the class token.
        x = graph.norm(graph.op("Add", x, positions), tower.pre_layrnorm)
        states = graph.norm(graph.layers(x, tower.encoder, patches + 1), tower.post_layernorm)
        pooled = graph.dense(
            graph.op("Gather", states, np.array(0), axis=1), model.visual_projection
        )
        regions = np.pad(region_weights(patches), [(0, 0), (1, 0)])
    else:
        x = graph.op("Add", x, positions + constant(embed.bias))
        states = graph.norm(graph.layers(x, tower.encoder, patches), tower.post_layernorm)
        pooled = graph.attention_pool(states, tower.head)
        regions = region_weights(patches)
    if tuned_blocks:
        entering = graph.entering[-tuned_blocks]
        tokens = graph.reshape(entering, -1, regions.shape[1], config.hidden_size)
    else:
        tokens = graph.op("MatMul", regions, states)
    graph.save(path, pooled, tokens)


def write_text_tower(model: Any, calibration: Calibration, path: Path) -> None:
    """Looked-up `words` and the `last` real position in; the pooled vector and all states out."""
    tower, config = model.text_model, model.config.text_config
    graph = _Transformer(config, calibration, words=np.float32, last=np.int64)
    window, causal = config.max_position_embeddings, model.config.model_type == "clip"
    x = graph.op("Add", "words", constant(tower.embeddings.position_embedding.weight))
    states = graph.norm(graph.layers(x, tower.encoder, window, causal), tower.final_layer_norm)
    if causal:
        summary = graph.op("GatherND", states, graph.reshape("last", -1, 1), batch_dims=1)
        pooled = graph.dense(summary, model.text_projection)
    else:  # SigLIP reads its summary at the window's end, padding or not.
        pooled = graph.dense(graph.op("Gather", states, np.array(-1), axis=1), tower.head)
    graph.save(path, pooled, states)


class _Transformer(Graph):
    def __init__(self, config: Any, calibration: Calibration, **inputs: type[np.generic]) -> None:
        super().__init__(**inputs)
        if config.hidden_act not in _ACTIVATIONS:
            raise HxmanError(f"Backbones with {config.hidden_act} are not supported; try another.")
        self._activation = _ACTIVATIONS[config.hidden_act]
        self._width, self._heads = config.hidden_size, config.num_attention_heads
        self._calibration = calibration
        self.entering: list[str] = []
        """Each layer's input."""

    def norm(self, x: str, layer: Any) -> str:
        weight, bias = constant(layer.weight), constant(layer.bias)
        return self.op("LayerNormalization", x, weight, bias, epsilon=layer.eps)

    def dense(self, x: str, *layers: Any, mix: bool = False) -> str:
        """Linear layers that share an input, as one product."""
        weight = np.concatenate([constant(layer.weight) for layer in layers])
        if layers[0].bias is None:
            return self.linear(x, weight, None)
        bias = np.concatenate([constant(layer.bias) for layer in layers])
        if seen := self._calibration.get(layers[0]):
            return self.int8_linear(x, weight, bias, seen, mix=mix)
        return self.linear(x, weight, bias)

    def layers(self, x: str, encoder: Any, tokens: int, causal: bool = False) -> str:
        x = self.reshape(x, -1, self._width)
        for layer in encoder.layers:
            self.entering.append(x)
            attended = self._attend(
                self.norm(x, layer.layer_norm1), layer.self_attn, tokens, causal
            )
            x = self.op("Add", x, attended)
            x = self.op("Add", x, self._mlp(self.norm(x, layer.layer_norm2), layer.mlp))
        return self.reshape(x, -1, tokens, self._width)

    def attention_pool(self, states: str, head: Any) -> str:
        """SigLIP's read-out: one learned probe attends over the patches.

        The probe is a constant, so it folds into the key weights, and the patches are averaged
        before the value weights meet them. That skips two products over every patch.
        """
        to_query, to_key, to_value = np.split(constant(head.attention.in_proj_weight), 3)
        query_bias, _, value_bias = np.split(constant(head.attention.in_proj_bias), 3)
        by_head = self._heads, self._width // self._heads, self._width
        probe = (to_query @ constant(head.probe).ravel() + query_bias).reshape(by_head[:2])
        to_score = np.einsum("hd,hdw->hw", probe, to_key.reshape(by_head)) / by_head[1] ** 0.5
        weights = self.op("Softmax", self.linear(states, to_score, None), axis=1)
        means = self.op("MatMul", self.op("Transpose", weights, perm=[0, 2, 1]), states)
        means = self.reshape(means, 0, 0, 1, -1)
        values = self.op("MatMul", means, to_value.reshape(by_head).transpose(0, 2, 1))
        x = self.op("Add", self.reshape(values, -1, self._width), value_bias)
        x = self.dense(x, head.attention.out_proj)
        return self.op("Add", x, self._mlp(self.norm(x, head.layernorm), head.mlp))

    def _attend(self, x: str, attention: Any, tokens: int, causal: bool) -> str:
        packed = self.dense(x, attention.q_proj, attention.k_proj, attention.v_proj)
        packed = self.reshape(packed, -1, tokens, 3, self._width)
        parts = [self.op("Gather", packed, np.array(part), axis=2) for part in range(3)]
        x = self.runtime_op(
            "MultiHeadAttention", *parts, num_heads=self._heads, unidirectional=int(causal)
        )
        return self.dense(self.reshape(x, -1, self._width), attention.out_proj)

    def _mlp(self, x: str, mlp: Any) -> str:
        hidden = self.runtime_op(self._activation, self.dense(x, mlp.fc1))
        return self.dense(hidden, mlp.fc2, mix=True)
