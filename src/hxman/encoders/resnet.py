"""A ResNet, written as an ONNX graph from its weights."""

import math
from pathlib import Path

import numpy as np

from hxman.core.features import region_weights
from hxman.encoders.backbone import Backbone
from hxman.encoders.checkpoint import Checkpoint, Weights
from hxman.encoders.graph import Graph
from hxman.messages.errors import HxmanError

_STAGES = 4
# A cell of the last feature map stands for so many pixels a side.
_PIXELS_PER_CELL = 32


def write_resnet(checkpoint: Checkpoint, backbone: Backbone, side: int, path: Path) -> None:
    """Save the graph from normalised `pixels` to the last map's mean and its 7 x 7 regions.

    With `tuned_blocks`, the map that enters those blocks takes the regions' place.
    """
    config = checkpoint.config
    stages = list(checkpoint.weights / "encoder.stages")
    uses_relu = config.get("hidden_act", "relu") == "relu"
    if not uses_relu or config.get("downsample_in_first_stage") or len(stages) != _STAGES:
        raise HxmanError("backbone.unusual_resnet")
    strides_first = config.get("layer_type") == "basic" or config.get("downsample_in_bottleneck")
    striding_layer = 0 if strides_first else 1

    graph = Graph(path, pixels=np.float32)
    x = graph.op("Relu", _convolved(graph, "pixels", checkpoint.weights / "embedder.embedder", 2))
    x = graph.op("MaxPool", x, kernel_shape=[3, 3], pads=[1] * 4, strides=[2, 2])
    block_inputs = []
    for stage_number, stage in enumerate(stages):
        for block_number, block in enumerate(stage / "layers"):
            block_inputs.append(x)
            stride = 2 if stage_number > 0 and block_number == 0 else 1
            x = _block(graph, x, block, stride, striding_layer)

    cells = _cells(graph, x)
    if backbone.tuned_blocks:
        tokens = _cells(graph, backbone.entering_tuned_blocks(block_inputs))
    else:
        map_side = math.ceil(side / _PIXELS_PER_CELL)
        tokens = graph.op("MatMul", region_weights(map_side**2), cells)
    graph.save(graph.op("ReduceMean", cells, axes=[1], keepdims=0), tokens)


def _block(graph: Graph, x: str, block: Weights, stride: int, striding_layer: int) -> str:
    shortcut = x
    if block / "shortcut":
        shortcut = _convolved(graph, x, block / "shortcut", stride)
    for number, layer in enumerate(block / "layer"):
        if number > 0:
            x = graph.op("Relu", x)
        x = _convolved(graph, x, layer, stride if number == striding_layer else 1)
    return graph.op("Relu", graph.op("Add", x, shortcut))


def _convolved(graph: Graph, x: str, layer: Weights, stride: int) -> str:
    weight = layer["convolution.weight"]
    x = graph.op("Conv", x, weight, pads=[weight.shape[-1] // 2] * 4, strides=[stride] * 2)
    norm = layer / "normalization"
    return graph.op(
        "BatchNormalization",
        x,
        norm["weight"],
        norm["bias"],
        norm["running_mean"],
        norm["running_var"],
    )


def _cells(graph: Graph, x: str) -> str:
    return graph.op("Transpose", graph.reshape(x, 0, 0, -1), perm=[0, 2, 1])
