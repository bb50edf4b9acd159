"""From the attended vector to the values: equations 10 and 11, and what is built around them.

In each head `hash` is the paper's hash layer, with a row for each bit.
"""

import torch
from torch import Tensor, nn

from hxman.methods.hxman.settings import DefaultSettings

_CODER_WIDTH = 128


class PlainHead(nn.Module):
    """As in the paper."""

    def __init__(self, width: int, bits: int) -> None:
        super().__init__()
        self.hash = nn.Linear(width, bits)

    def forward(self, attended: Tensor, pooled: Tensor) -> Tensor:
        return torch.tanh(self.hash(attended))


class PairHead(nn.Module):
    """The backbone's pooled vector joins, so that its alignment need not be learned again."""

    def __init__(self, inputs: int, bits: int, settings: DefaultSettings, dropout: float) -> None:
        super().__init__()
        self.noise, self.dropout = nn.Dropout(settings.input_dropout), nn.Dropout(dropout)
        self.expand = nn.Linear(inputs, settings.pooled_width)
        self.hash = nn.Linear(settings.width + settings.pooled_width, bits)
        self.shortcut = nn.Linear(inputs, bits, bias=False)

    def forward(self, attended: Tensor, pooled: Tensor) -> Tensor:
        pooled = self.noise(pooled)
        x = torch.cat([attended, self.expand(pooled).relu()], dim=1)
        return torch.tanh(self.hash(self.dropout(x)) + self.shortcut(pooled))


class LabelHead(nn.Module):
    """Says how likely each label is, and makes the code from those chances alone."""

    whitener: Tensor
    usual: Tensor
    spread: Tensor

    def __init__(
        self, inputs: int, labels: int, bits: int, settings: DefaultSettings, dropout: float
    ) -> None:
        super().__init__()
        self.register_buffer("whitener", torch.eye(inputs))
        self.register_buffer("usual", torch.zeros(labels))
        self.register_buffer("spread", torch.ones(1))
        self.noise, self.dropout = nn.Dropout(settings.input_dropout), nn.Dropout(dropout)
        self.from_attended = nn.Linear(settings.width + inputs, labels)
        self.expand = nn.Linear(inputs, settings.pooled_width)
        self.from_pooled = nn.Linear(settings.pooled_width, labels)
        self.coder = nn.Sequential(
            nn.Linear(labels, _CODER_WIDTH),
            nn.ReLU(),
            nn.Linear(_CODER_WIDTH, _CODER_WIDTH),
            nn.ReLU(),
        )
        self.hash = nn.Linear(_CODER_WIDTH, bits)

    def opinions(self, attended: Tensor, pooled: Tensor) -> Tensor:
        """Two sets of logits. Each is trained alone, so they err apart and their mean is better."""
        hidden = self.expand(self.noise(pooled @ self.whitener)).relu()
        beside = self.dropout(torch.cat([attended, pooled], dim=1))
        return torch.stack([self.from_attended(beside), self.from_pooled(self.dropout(hidden))])

    def logits(self, attended: Tensor, pooled: Tensor) -> Tensor:
        return self.opinions(attended, pooled).mean(dim=0)

    def code(self, chances: Tensor) -> Tensor:
        """The values before their tanh."""
        values: Tensor = self.hash(self.coder((chances - self.usual) / self.spread))
        return values

    def forward(self, attended: Tensor, pooled: Tensor) -> Tensor:
        return self.code(self.logits(attended, pooled).sigmoid()).tanh()
