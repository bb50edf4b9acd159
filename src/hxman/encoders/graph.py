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
_MIXED_CHANNELS = 32
_PAGE = 4096

Value = str | NDArray[Any]
"""The name of a node's output, or a constant."""


@dataclass(frozen=True)
class Linear:
    weight: Floats
    """A row for each output."""
    bias: Floats


@dataclass(frozen=True)
class Evening:
    """Evens out a linear layer's input: `(x - centre) * scale`.

    A transformer's activations have a few huge channels, which in 8 bits would leave no resolution
    for the rest. So half of each channel's size moves into the weights (SmoothQuant, Xiao et al.
    2023). Whatever makes the input can take this in, at no cost.
    """

    centre: Floats
    scale: Floats

    @staticmethod
    def of(layer: Linear, mean: Floats, deviation: Floats) -> "Evening":
        size = deviation + 0.1 * deviation.mean() + 1e-6
        return Evening(mean, np.sqrt((np.linalg.norm(layer.weight, axis=0) + 1e-6) / size))

    def after(self, maker: Linear) -> Linear:
        """A layer whose last outputs are evened out. Its weight may be a norm's, a number a row."""
        weight, bias, own = maker.weight.copy(), maker.bias.copy(), slice(-len(self.scale), None)
        weight[own] = (weight[own].T * self.scale).T
        bias[own] = (bias[own] - self.centre) * self.scale
        return Linear(weight, bias)

    def before(self, layer: Linear) -> Linear:
        """A layer that gives for evened inputs what it gave for plain ones."""
        return Linear(layer.weight / self.scale, layer.bias + layer.weight @ self.centre)


class Graph:
    """Collects nodes. Each operation returns the name of its output.

    Large constants go to a file beside `path` as they come, so they are never all in memory.
    """

    def __init__(self, path: Path, **inputs: type[np.generic]) -> None:
        self._path, self._weights = path, path.with_suffix(".weights")
        self._inputs = [_declare(name, dtype) for name, dtype in inputs.items()]
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []
        self._weights.write_bytes(b"")

    def op(self, kind: str, *inputs: Value, **attributes: Any) -> str:
        output = f"{kind}{len(self._nodes)}"
        names = [self._name(value) for value in inputs]
        self._nodes.append(helper.make_node(kind, names, [output], **attributes))
        return output

    def runtime_op(self, kind: str, *inputs: Value, **attributes: Any) -> str:
        """One of ONNX Runtime's own fused operations."""
        return self.op(kind, *inputs, domain=_RUNTIME_OPS, **attributes)

    def reshape(self, x: str, *shape: int) -> str:
        return self.op("Reshape", x, np.array(shape, np.int64))

    def linear(self, x: Value, layer: Linear) -> str:
        return self.op("Add", self.op("MatMul", x, layer.weight.T), layer.bias)

    def mixed(self, x: str, layer: Linear) -> tuple[str, Linear]:
        """Spreads outliers that change from token to token, by a Hadamard rotation."""
        width = layer.weight.shape[1]
        block = math.gcd(_MIXED_CHANNELS, width)
        shared_bits = np.bitwise_count(np.arange(block)[:, None] & np.arange(block))
        rotation = ((-1.0) ** shared_bits / math.sqrt(block)).astype(np.float32)
        x = self.reshape(self.op("MatMul", self.reshape(x, -1, block), rotation), -1, width)
        return x, Linear(
            (layer.weight.reshape(-1, block) @ rotation).reshape(-1, width), layer.bias
        )

    def int8_linear(self, x: str, layer: Linear) -> str:
        """Over a matrix with one token a row. Each has its own scale, so that an item's result
        is independent of its batch.
        """
        weight_steps = np.abs(layer.weight).max(axis=1) / _LARGEST_WEIGHT + 1e-12
        integers = np.round(layer.weight.T / weight_steps).astype(np.int8)
        highest, lowest = self.op("ReduceMax", x, axes=[1]), self.op("ReduceMin", x, axes=[1])
        extreme = self.op("Max", highest, self.op("Neg", lowest), np.array(1e-6, np.float32))
        token_steps = self.op("Div", extreme, np.array(127, np.float32))
        flat_steps, zero = self.reshape(token_steps, -1), np.array(128, np.uint8)
        zeros = self.op("Expand", zero, self.op("Shape", flat_steps))
        quantised = self.op("QuantizeLinear", x, flat_steps, zeros, axis=0)
        product = self.runtime_op(
            "MatMulIntegerToFloat", quantised, integers, np.array(1, np.float32), weight_steps, zero
        )
        return self.op("Add", self.op("Mul", product, token_steps), layer.bias)

    def save(self, *outputs: str) -> None:
        declared = [_declare(name, np.float32) for name in outputs]
        name = self._path.stem
        graph = helper.make_graph(self._nodes, name, self._inputs, declared, self._constants)
        opsets = [helper.make_opsetid("", 17), helper.make_opsetid(_RUNTIME_OPS, 1)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=9)
        self._path.write_bytes(model.SerializeToString())

    def _name(self, value: Value) -> str:
        if isinstance(value, str):
            return value
        name = f"constant{len(self._constants)}"
        if value.nbytes < _PAGE:
            self._constants.append(numpy_helper.from_array(value, name))
            return name
        element = helper.np_dtype_to_tensor_dtype(value.dtype)
        tensor = onnx.TensorProto(name=name, data_type=element, dims=value.shape, raw_data=b"")
        with self._weights.open("ab") as file:
            set_external_data(tensor, self._weights.name, file.tell(), value.nbytes)
            file.writelines([value.tobytes(), bytes(-value.nbytes % _PAGE)])
        tensor.ClearField("raw_data")
        self._constants.append(tensor)
        return name


def _declare(name: str, dtype: type[np.generic]) -> onnx.ValueInfoProto:
    element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return helper.make_tensor_value_info(name, element, None)
