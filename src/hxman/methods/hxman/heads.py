"""From the attended vector to the values: equations 10 and 11, and what is built around them.

In each head `hash` is the paper's hash layer, with a row for each bit. The heads that learn from
labels are in `label_heads.py`.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from hxman.methods.hxman.settings import DefaultSettings


class Widths(NamedTuple):
    """The widths of one modality's features."""

    token: int
    pooled: int
    has_word_numbers: bool = False
    """Whether the tokens are the numbers of a bag's columns, and not vectors."""


class Attended(NamedTuple):
    """What a head is given."""

    summary: Tensor
    """I1 or T1."""
    pooled: Tensor
    tokens: Tensor
    """As the backbone gave them, padded with zeros."""
    mask: Tensor


class PlainHead(nn.Module):
    """The paper's head: one hash layer on the attended vector."""

    def __init__(self, width: int, bits: int) -> None:
        super().__init__()
        self.hash = nn.Linear(width, bits)

    def forward(self, items: Attended) -> Tensor:
        return torch.tanh(self.hash(items.summary))


class PairHead(nn.Module):
    """The head that learns from pairs.

    It also reads the backbone's pooled vector, so that its alignment need not be learned again.
    """

    def __init__(self, inputs: int, bits: int, settings: DefaultSettings, dropout: float) -> None:
        super().__init__()
        self.noise = nn.Dropout(settings.input_dropout)
        self.dropout = nn.Dropout(dropout)
        self.expand = nn.Linear(inputs, settings.pooled_width)
        self.hash = nn.Linear(settings.width + settings.pooled_width, bits)
        self.shortcut = nn.Linear(inputs, bits, bias=False)

    def forward(self, items: Attended) -> Tensor:
        pooled = self.noise(items.pooled)
        x = torch.cat([items.summary, self.expand(pooled).relu()], dim=1)
        return torch.tanh(self.hash(self.dropout(x)) + self.shortcut(pooled))
