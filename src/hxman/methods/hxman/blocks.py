"""The network's own copy of the backbone's last image blocks, which it fine-tunes.

Their input is cached, so an epoch costs these blocks alone.
"""

import math
from itertools import count, takewhile

import torch
from torch import Tensor, nn
from torch.nn import functional

from hxman.core.features import REGION_GRID, Blocks
from hxman.methods.hxman.settings import NORM_EPSILON, QUICK_GELU_SLOPE


class LastBlocks(nn.Module):
    """Turns the tokens that enter those blocks into regions."""

    def __init__(self, blocks: Blocks) -> None:
        super().__init__()
        self._names = set(blocks)
        self._count = len({name.partition("-")[0] for name in blocks})
        self._numbers = {name: x.item() for name, x in blocks.items() if x.dtype.kind == "i"}
        for name, array in sorted(blocks.items()):
            if name in self._numbers:
                self.register_buffer(name, torch.tensor(array))
            else:
                self.register_parameter(name, nn.Parameter(torch.tensor(array)))

    def forward(self, tokens: Tensor) -> Tensor:
        x = tokens.float()
        is_resnet = "0-conv0-weight" in self._names
        if is_resnet:
            x = _as_map(x)
            for block in range(self._count):
                x = self._residual(block, x)
        else:
            for block in range(self._count):
                x = self._attending(block, x)
            x = _as_map(self._norm(f"{self._count - 1}-last", x))
        return functional.adaptive_avg_pool2d(x, REGION_GRID).flatten(2).mT

    def _residual(self, block: int, x: Tensor) -> Tensor:
        layers = (f"{block}-conv{number}" for number in count())
        *first, last = takewhile(lambda layer: f"{layer}-weight" in self._names, layers)
        shortcut = x
        if f"{block}-shortcut-weight" in self._names:
            shortcut = self._convolution(f"{block}-shortcut", x)
        for layer in first:
            x = self._convolution(layer, x).relu()
        return (self._convolution(last, x) + shortcut).relu()

    def _attending(self, block: int, x: Tensor) -> Tensor:
        heads = self._numbers[f"{block}-query-heads"]
        normed = self._norm(f"{block}-before", x)
        query, key, value = (
            self._linear(f"{block}-{layer}", normed).view(*x.shape[:2], heads, -1).transpose(1, 2)
            for layer in ("query", "key", "value")
        )
        attended = functional.scaled_dot_product_attention(query, key, value)
        x = x + self._linear(f"{block}-out", attended.transpose(1, 2).flatten(2))
        hidden = self._linear(f"{block}-expand", self._norm(f"{block}-between", x))
        if self._numbers[f"{block}-expand-quick"]:
            hidden = hidden * torch.sigmoid(QUICK_GELU_SLOPE * hidden)
        else:
            hidden = functional.gelu(hidden, approximate="tanh")
        return x + self._linear(f"{block}-shrink", hidden)

    def _convolution(self, layer: str, x: Tensor) -> Tensor:
        weight, bias = self._weights(layer)
        weight = weight * self.get_parameter(f"{layer}-scale")[:, None, None, None]
        stride = self._numbers[f"{layer}-stride"]
        padding = weight.shape[-1] // 2
        return functional.conv2d(x, weight, bias, stride, padding)

    def _linear(self, layer: str, x: Tensor) -> Tensor:
        return functional.linear(x, *self._weights(layer))

    def _norm(self, layer: str, x: Tensor) -> Tensor:
        return functional.layer_norm(x, x.shape[-1:], *self._weights(layer), eps=NORM_EPSILON)

    def _weights(self, layer: str) -> tuple[Tensor, Tensor]:
        return self.get_parameter(f"{layer}-weight"), self.get_parameter(f"{layer}-bias")


def _as_map(tokens: Tensor) -> Tensor:
    """Lay tokens out as a square, channels first. What does not fit is CLIP's class token."""
    side = math.isqrt(tokens.shape[1])
    square = tokens[:, -(side**2) :].reshape(len(tokens), side, side, -1)
    return square.permute(0, 3, 1, 2)
