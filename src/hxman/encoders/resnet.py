"""A ResNet, written as an ONNX graph from its weights."""

from pathlib import Path

import numpy as np

from hxman.core.features import region_weights
from hxman.encoders.backbone import Backbone
from hxman.encoders.checkpoint import Checkpoint, Weights
from hxman.encoders.graph import Graph
from hxman.messages.errors import HxmanError

_STAGES, _STRIDE = 4, 32


def write_resnet(checkpoint: Checkpoint, backbone: Backbone, side: int, path: Path) -> None:
    """Normalised `pixels` in; the last map's mean, and that map as 7 x 7 regions, out.

    With `tuned_blocks`, the map that enters those takes the regions' place.
    """
    config, stages = checkpoint.config, list(checkpoint.weights / "encoder.stages")
    is_odd = config.get("hidden_act", "relu") != "relu" or config.get("downsample_in_first_stage")
    if is_odd or len(stages) != _STAGES:
        raise HxmanError("This ResNet has an unusual layout; try microsoft/resnet-50.")
    halves_first = config.get("layer_type") == "basic" or config.get("downsample_in_bottleneck")
    graph, entering = Graph(path, pixels=np.float32), []
    x = graph.op("Relu", _convolved(graph, "pixels", checkpoint.weights / "embedder.embedder", 2))
    x = graph.op("MaxPool", x, kernel_shape=[3, 3], pads=[1] * 4, strides=[2, 2])
    for number, stage in enumerate(stages):
        for place, block in enumerate(stage / "layers"):
            entering.append(x)
            x = _block(graph, x, block, 2 if number and not place else 1, 0 if halves_first else 1)
    cells = _cells(graph, x)
    if backbone.tuned_blocks:
        tokens = _cells(graph, backbone.entering_tuned_blocks(entering))
    else:
        tokens = graph.op("MatMul", region_weights((-(-side // _STRIDE)) ** 2), cells)
    graph.save(graph.op("ReduceMean", cells, axes=[1], keepdims=0), tokens)


def _block(graph: Graph, x: str, block: Weights, stride: int, striding_layer: int) -> str:
    shortcut = _convolved(graph, x, block / "shortcut", stride) if block / "shortcut" else x
    for number, layer in enumerate(block / "layer"):
        x = graph.op("Relu", x) if number else x
        x = _convolved(graph, x, layer, stride if number == striding_layer else 1)
    return graph.op("Relu", graph.op("Add", x, shortcut))


def _convolved(graph: Graph, x: str, layer: Weights, stride: int) -> str:
    weight, norm = layer["convolution.weight"], layer / "normalization"
    x = graph.op("Conv", x, weight, pads=[weight.shape[-1] // 2] * 4, strides=[stride] * 2)
    numbers = (norm[name] for name in ("weight", "bias", "running_mean", "running_var"))
    return graph.op("BatchNormalization", x, *numbers)


def _cells(graph: Graph, x: str) -> str:
    return graph.op("Transpose", graph.reshape(x, 0, 0, -1), perm=[0, 2, 1])
