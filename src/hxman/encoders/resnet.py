"""A ResNet, written as an ONNX graph from a transformers model."""

from pathlib import Path
from typing import Any

import numpy as np
from torch import nn

from hxman.encoders.graph import Graph, constant
from hxman.encoders.inputs import region_weights
from hxman.encoders.last_blocks import image_blocks
from hxman.errors import HxmanError

_STRIDE = 32


def write_resnet(model: Any, side: int, path: Path, tuned_blocks: int) -> None:
    """Normalised `pixels` in; the last map's mean, and that map as 7 x 7 regions, out.

    With `tuned_blocks`, the map that enters those takes the regions' place.
    """
    config = model.config
    if config.hidden_act != "relu" or len(config.depths) != 4 or config.downsample_in_first_stage:
        raise HxmanError("This ResNet has an unusual layout; try microsoft/resnet-50.")
    graph = Graph(pixels=np.float32)
    maps = [_layers(graph, "pixels", model.embedder)]
    for block in image_blocks(model):
        paths = _layers(graph, maps[-1], block.layer), _layers(graph, maps[-1], block.shortcut)
        maps.append(graph.op("Relu", graph.op("Add", *paths)))
    cells = _cells(graph, maps[-1])
    pooled = graph.op("ReduceMean", cells, axes=[1], keepdims=0)
    if tuned_blocks:
        tokens = _cells(graph, maps[-1 - tuned_blocks])
    else:
        tokens = graph.op("MatMul", region_weights((-(-side // _STRIDE)) ** 2), cells)
    graph.save(path, pooled, tokens)


def _cells(graph: Graph, x: str) -> str:
    return graph.op("Transpose", graph.reshape(x, 0, 0, -1), perm=[0, 2, 1])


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
