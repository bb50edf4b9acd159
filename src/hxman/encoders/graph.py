"""A small vocabulary for writing ONNX graphs, with a float and an int8 linear layer."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper
from scipy.linalg import hadamard

from hxman.arrays import Floats

_RUNTIME_OPS = "com.microsoft"
# Without VNNI, x86 adds two 8-bit products in 16 bits. Weights of 7 bits cannot overflow that.
_LARGEST_WEIGHT = 63
_MIXED_CHANNELS = 32

Value = str | NDArray[Any]
"""The name of a node's output, or a constant."""


@dataclass(frozen=True)
class ChannelStatistics:
    """What a linear layer's input looked like in calibration."""

    mean: Floats
    spread: Floats


class Graph:
    """Collects nodes. Each operation returns the name of its output."""

    def __init__(self, **inputs: type[np.generic]) -> None:
        self._inputs = [_declare(name, dtype) for name, dtype in inputs.items()]
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []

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

    def linear(self, x: Value, weight: Floats, bias: Floats | None) -> str:
        product = self.op("MatMul", x, weight.T)
        return product if bias is None else self.op("Add", product, bias)

    def int8_linear(
        self, x: str, weight: Floats, bias: Floats, seen: ChannelStatistics, *, mix: bool
    ) -> str:
        """A linear layer in 8 bits, over a matrix with one token a row.

        A transformer's activations have a few huge channels, which would leave no resolution
        for the rest. So they are centred, and half of each channel's size moves into the
        weights (SmoothQuant, Xiao et al. 2023). Where the outliers change from token to token,
        `mix` also spreads them with a Hadamard rotation. Each token then gets its own scale,
        which keeps an item's result independent of its batch.
        """
        width = weight.shape[1]
        size = seen.spread + 0.1 * seen.spread.mean() + 1e-6
        smoothing = np.sqrt(size / (np.linalg.norm(weight, axis=0) + 1e-6))
        x = self.op("Mul", self.op("Sub", x, seen.mean), 1 / smoothing)
        weight, bias = weight * smoothing, bias + weight @ seen.mean
        if mix:
            block = math.gcd(_MIXED_CHANNELS, width)
            rotation = (hadamard(block) / math.sqrt(block)).astype(np.float32)
            x = self.reshape(self.op("MatMul", self.reshape(x, -1, block), rotation), -1, width)
            weight = (weight.reshape(-1, block) @ rotation).reshape(-1, width)

        weight_steps = np.abs(weight).max(axis=1) / _LARGEST_WEIGHT + 1e-12
        integers = np.round(weight.T / weight_steps).astype(np.int8)
        highest, lowest = self.op("ReduceMax", x, axes=[1]), self.op("ReduceMin", x, axes=[1])
        extreme = self.op("Max", highest, self.op("Neg", lowest), np.array(1e-6, np.float32))
        token_steps = self.op("Div", extreme, np.array(127, np.float32))
        flat_steps, zero = self.reshape(token_steps, -1), np.array(128, np.uint8)
        zeros = self.op("Expand", zero, self.op("Shape", flat_steps))
        quantised = self.op("QuantizeLinear", x, flat_steps, zeros, axis=0)
        product = self.runtime_op(
            "MatMulIntegerToFloat", quantised, integers, np.array(1, np.float32), weight_steps, zero
        )
        return self.op("Add", self.op("Mul", product, token_steps), bias)

    def save(self, path: Path, *outputs: str) -> None:
        declared = [_declare(name, np.float32) for name in outputs]
        graph = helper.make_graph(self._nodes, path.stem, self._inputs, declared, self._constants)
        opsets = [helper.make_opsetid("", 17), helper.make_opsetid(_RUNTIME_OPS, 1)]
        weights = path.with_suffix(".weights")
        weights.unlink(missing_ok=True)  # onnx appends to it.
        model = helper.make_model(graph, opset_imports=opsets, ir_version=9)
        onnx.save_model(model, path, save_as_external_data=True, location=weights.name)

    def _name(self, value: Value) -> str:
        if isinstance(value, str):
            return value
        name = f"constant{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(value, name))
        return name


def constant(parameter: Any) -> Floats:
    """A torch parameter's numbers."""
    return np.asarray(parameter.detach().numpy(), np.float32)


def _declare(name: str, dtype: type[np.generic]) -> onnx.ValueInfoProto:
    element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return helper.make_tensor_value_info(name, element, None)
