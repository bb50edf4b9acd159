"""A ResNet, written as an ONNX graph from a transformers model."""

from pathlib import Path
from typing import Any

import numpy as np
from torch import nn

from hxman.encoders.graph import Graph, constant
from hxman.encoders.inputs import region_weights
from hxman.errors import HxmanError

_STRIDE = 32


def write_resnet(model: Any, side: int, path: Path) -> None:
    """Normalised `pixels` in; the last map's mean, and that map as 7 x 7 regions, out."""
    config = model.config
    if config.hidden_act != "relu" or len(config.depths) != 4 or config.downsample_in_first_stage:
        raise HxmanError("This ResNet has an unusual layout; try microsoft/resnet-50.")
    graph = Graph(pixels=np.float32)
    x = _layers(graph, "pixels", model.embedder)
    for stage in model.encoder.stages:
        for block in stage.layers:
            paths = _layers(graph, x, block.layer), _layers(graph, x, block.shortcut)
            x = graph.op("Relu", graph.op("Add", *paths))
    cells = graph.op("Transpose", graph.reshape(x, 0, 0, -1), perm=[0, 2, 1])
    pooled = graph.op("ReduceMean", cells, axes=[1], keepdims=0)
    graph.save(path, pooled, graph.op("MatMul", region_weights((-(-side // _STRIDE)) ** 2), cells))


def _layers(graph: Graph, x: str, sequence: nn.Module) -> str:
    layer: Any
    for layer in sequence.modules():
        match layer:
            case nn.Conv2d():
                pads, strides = layer.padding * 2, layer.stride
                x = graph.op("Conv", x, constant(layer.weight), pads=pads, strides=strides)
            case nn.BatchNorm2d():
                numbers = layer.weight, layer.bias, layer.running_mean, layer.running_var
                x = graph.op("BatchNormalization", x, *map(constant, numbers), epsilon=layer.eps)
            case nn.ReLU():
                x = graph.op("Relu", x)
            case nn.MaxPool2d():
                x = graph.op("MaxPool", x, kernel_shape=[3, 3], pads=[1] * 4, strides=[2, 2])
    return x
