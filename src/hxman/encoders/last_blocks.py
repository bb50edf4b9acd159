"""A backbone's last image blocks, handed to a method that trains its own copy of them.

`methods/hxman/blocks.py` runs what this describes. Arrays of whole numbers are not weights.
"""

from typing import Any

import numpy as np

from hxman.core.features import Blocks
from hxman.util.arrays import Floats


def image_blocks(model: Any) -> list[Any]:
    """List the blocks of a transformers model's image tower, in order."""
    if model.config.model_type == "resnet":
        return [block for stage in model.encoder.stages for block in stage.layers]
    return list(model.vision_model.encoder.layers)


def last_blocks(model: Any, count: int) -> list[Any]:
    """List the last `count` of those blocks."""
    return image_blocks(model)[-count:] if count else []


def weights_of(model: Any, count: int) -> Blocks:
    """Give the last blocks' arrays, named `BLOCK-LAYER-PART`, with blocks numbered from 0."""
    is_resnet = model.config.model_type == "resnet"
    arrays = {}
    for number, block in enumerate(last_blocks(model, count)):
        layers = _resnet_layers(block) if is_resnet else _transformer_layers(block, model)
        if number < count - 1:
            layers.pop("last", None)  # The tower's final norm follows its last block alone.
        for layer, parts in layers.items():
            for part, array in parts.items():
                arrays[f"{number}-{layer}-{part}"] = array
    return arrays


def _resnet_layers(block: Any) -> dict[str, Blocks]:
    layers = {f"conv{number}": layer for number, layer in enumerate(block.layer)}
    if hasattr(block.shortcut, "convolution"):
        layers["shortcut"] = block.shortcut
    return {name: _convolution(x.convolution, x.normalization) for name, x in layers.items()}


def _convolution(conv: Any, norm: Any) -> Blocks:
    """The batch norm keeps its statistics, or a code would depend on its neighbours in a batch."""
    scale = norm.weight / (norm.running_var + norm.eps).sqrt()
    return {
        "weight": _numbers(conv.weight),
        "scale": _numbers(scale),
        "bias": _numbers(norm.bias - scale * norm.running_mean),
        "stride": np.array(conv.stride[:1]),
    }


def _transformer_layers(block: Any, model: Any) -> dict[str, Blocks]:
    attention = block.self_attn
    config = model.config.vision_config
    layers = {
        "before": block.layer_norm1,
        "query": attention.q_proj,
        "key": attention.k_proj,
        "value": attention.v_proj,
        "out": attention.out_proj,
        "between": block.layer_norm2,
        "expand": block.mlp.fc1,
        "shrink": block.mlp.fc2,
        "last": model.vision_model.post_layernorm,
    }
    parts: dict[str, Blocks] = {
        name: {"weight": _numbers(layer.weight), "bias": _numbers(layer.bias)}
        for name, layer in layers.items()
    }
    parts["query"]["heads"] = np.array([config.num_attention_heads])
    parts["expand"]["quick"] = np.array([config.hidden_act == "quick_gelu"], int)
    return parts


def _numbers(parameter: Any) -> Floats:
    return np.asarray(parameter.detach().numpy(), np.float32)
