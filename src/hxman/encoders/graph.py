"""A small vocabulary for writing ONNX graphs, with a float and an int8 linear layer."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper
from onnx.external_data_helper import set_external_data

from hxman.util.arrays import Floats

_RUNTIME_OPS = "com.microsoft"
# Without VNNI, x86 adds two 8-bit products in 16 bits. Weights of 7 bits cannot overflow that.
_LARGEST_WEIGHT = 63
# The size of the Hadamard blocks that rotate a layer's input.
_ROTATED_CHANNELS = 32
# Constants in the weights file begin on a page, so that they can be mapped into memory.
_PAGE_BYTES = 4096
_ONNX_OPSET = 17
_ONNX_IR_VERSION = 9

Value = str | NDArray[Any]
"""The name of a node's output, or a constant."""


@dataclass(frozen=True)
class LinearWeights:
    """The weight and the bias of a linear layer, or of a layer norm."""

    weight: Floats
    """A row for each output."""
    bias: Floats


@dataclass(frozen=True)
class Smoothing:
    """Evens out a linear layer's input: `(x - centre) * scale`.

    A transformer's activations have a few huge channels, which in 8 bits would leave no resolution
    for the rest. So half of each channel's size moves into the weights (SmoothQuant, Xiao et al.
    2023). Whatever makes the input can take this in, at no cost.
    """

    centre: Floats
    scale: Floats

    @staticmethod
    def of(layer: LinearWeights, mean: Floats, deviation: Floats) -> "Smoothing":
        """Fit it to a layer, given the mean and the deviation of each channel of its input."""
        input_sizes = deviation + 0.1 * deviation.mean() + 1e-6
        weight_sizes = np.linalg.norm(layer.weight, axis=0) + 1e-6
        return Smoothing(mean, np.sqrt(weight_sizes / input_sizes))

    def after(self, maker: LinearWeights) -> LinearWeights:
        """Fold it into the last outputs of the layer, or the norm, that makes the input."""
        weight = maker.weight.copy()
        bias = maker.bias.copy()
        outputs = slice(-len(self.scale), None)
        weight[outputs] = (weight[outputs].T * self.scale).T
        bias[outputs] = (bias[outputs] - self.centre) * self.scale
        return LinearWeights(weight, bias)

    def before(self, layer: LinearWeights) -> LinearWeights:
        """Make a layer that gives for smoothed inputs what this one gave for plain ones."""
        return LinearWeights(layer.weight / self.scale, layer.bias + layer.weight @ self.centre)


class Graph:
    """Collects nodes. Each operation returns the name of its output.

    Large constants go to a file beside `path` as they come, so they are never all in memory.
    """

    def __init__(self, path: Path, **inputs: type[np.generic]) -> None:
        self._path = path
        self._weights = path.with_suffix(".weights")
        self._inputs = [_declare(name, dtype) for name, dtype in inputs.items()]
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []
        self._weights.write_bytes(b"")

    def op(self, kind: str, *inputs: Value, **attributes: Any) -> str:
        """Add one of ONNX's standard operations."""
        output = f"{kind}{len(self._nodes)}"
        names = [self._name(value) for value in inputs]
        self._nodes.append(helper.make_node(kind, names, [output], **attributes))
        return output

    def runtime_op(self, kind: str, *inputs: Value, **attributes: Any) -> str:
        """Add one of ONNX Runtime's own fused operations."""
        return self.op(kind, *inputs, domain=_RUNTIME_OPS, **attributes)

    def reshape(self, x: str, *shape: int) -> str:
        """Add a reshape. A size of 0 stays as it is, and one of -1 takes what is left."""
        return self.op("Reshape", x, np.array(shape, np.int64))

    def linear(self, x: Value, layer: LinearWeights) -> str:
        """Add a linear layer in float."""
        return self.op("Add", self.op("MatMul", x, layer.weight.T), layer.bias)

    def rotated(self, x: str, layer: LinearWeights) -> tuple[str, LinearWeights]:
        """Spread outliers that change from token to token, by a Hadamard rotation.

        It gives the rotated input, and the layer that undoes the rotation.
        """
        width = layer.weight.shape[1]
        block = math.gcd(_ROTATED_CHANNELS, width)
        shared_bits = np.bitwise_count(np.arange(block)[:, None] & np.arange(block))
        rotation = ((-1.0) ** shared_bits / math.sqrt(block)).astype(np.float32)
        x = self.reshape(self.op("MatMul", self.reshape(x, -1, block), rotation), -1, width)
        weight = (layer.weight.reshape(-1, block) @ rotation).reshape(-1, width)
        return x, LinearWeights(weight, layer.bias)

    def int8_linear(self, x: str, layer: LinearWeights) -> str:
        """Add a linear layer in int8, over a matrix with one token a row.

        Each token has its own scale, so that an item's result is independent of its batch.
        """
        weight_steps = np.abs(layer.weight).max(axis=1) / _LARGEST_WEIGHT + 1e-12
        integers = np.round(layer.weight.T / weight_steps).astype(np.int8)
        highest = self.op("ReduceMax", x, axes=[1])
        lowest = self.op("ReduceMin", x, axes=[1])
        extreme = self.op("Max", highest, self.op("Neg", lowest), np.array(1e-6, np.float32))
        token_steps = self.op("Div", extreme, np.array(127, np.float32))
        flat_steps = self.reshape(token_steps, -1)
        zero = np.array(128, np.uint8)
        zeros = self.op("Expand", zero, self.op("Shape", flat_steps))
        quantised = self.op("QuantizeLinear", x, flat_steps, zeros, axis=0)
        product = self.runtime_op(
            "MatMulIntegerToFloat", quantised, integers, np.array(1, np.float32), weight_steps, zero
        )
        return self.op("Add", self.op("Mul", product, token_steps), layer.bias)

    def save(self, *outputs: str) -> None:
        """Write the graph, with these values as its outputs."""
        declared = [_declare(name, np.float32) for name in outputs]
        name = self._path.stem
        graph = helper.make_graph(self._nodes, name, self._inputs, declared, self._constants)
        opsets = [helper.make_opsetid("", _ONNX_OPSET), helper.make_opsetid(_RUNTIME_OPS, 1)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=_ONNX_IR_VERSION)
        self._path.write_bytes(model.SerializeToString())

    def _name(self, value: Value) -> str:
        if isinstance(value, str):
            return value
        name = f"constant{len(self._constants)}"
        if value.nbytes < _PAGE_BYTES:
            self._constants.append(numpy_helper.from_array(value, name))
            return name
        element = helper.np_dtype_to_tensor_dtype(value.dtype)
        tensor = onnx.TensorProto(name=name, data_type=element, dims=value.shape, raw_data=b"")
        with self._weights.open("ab") as file:
            set_external_data(tensor, self._weights.name, file.tell(), value.nbytes)
            file.write(value.tobytes())
            file.write(bytes(-value.nbytes % _PAGE_BYTES))
        tensor.ClearField("raw_data")
        self._constants.append(tensor)
        return name


def _declare(name: str, dtype: type[np.generic]) -> onnx.ValueInfoProto:
    element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return helper.make_tensor_value_info(name, element, None)
