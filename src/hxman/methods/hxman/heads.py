"""From the attended vector to the values: equations 10 and 11, and what is built around them.

In each head `hash` is the paper's hash layer, with a row for each bit.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import layer_norm, normalize

from hxman.methods.hxman.settings import CLASS_TEMPERATURE, DefaultSettings

# The hidden layers between the labels' chances and the hash layer.
_CODER_WIDTH = 128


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


class LabelHead(nn.Module):
    """Says how likely each label is, and makes the code from those chances alone."""

    centre: Tensor
    whitener: Tensor
    usual: Tensor
    deviation: Tensor

    def __init__(
        self, widths: Widths, labels: int, bits: int, settings: DefaultSettings, dropout: float
    ) -> None:
        super().__init__()
        inputs = widths.pooled if widths.has_word_numbers else widths.pooled + widths.token
        self.register_buffer("centre", torch.zeros(inputs))
        self.register_buffer("whitener", torch.zeros(inputs, inputs))
        self.register_buffer("usual", torch.zeros(labels))
        self.register_buffer("deviation", torch.ones(1))
        self.dropout = nn.Dropout(dropout)
        self.from_attended = nn.Linear(settings.width + widths.pooled, labels)
        self.expand = nn.Linear(inputs, settings.pooled_width)
        self.from_pooled = nn.Linear(settings.pooled_width, labels)
        self.coder = nn.Sequential(
            nn.Linear(labels, _CODER_WIDTH),
            nn.ReLU(),
            nn.Linear(_CODER_WIDTH, _CODER_WIDTH),
            nn.ReLU(),
        )
        self.hash = nn.Linear(_CODER_WIDTH, bits)

    @staticmethod
    def overview(tokens: Tensor, mask: Tensor, pooled: Tensor) -> Tensor:
        """Join the pooled vector, for the gist, and the tokens' mean, for each tag and object."""
        if not tokens.is_floating_point():  # The bag of words says all that their numbers do.
            return pooled
        total = layer_norm(tokens.float(), tokens.shape[-1:]).sum(dim=1)
        return torch.cat([pooled, total / mask.sum(dim=1, keepdim=True)], dim=1)

    def opinions(self, items: Attended) -> Tensor:
        """Give two sets of logits. Each learns alone, so their mean is better than either."""
        overview = self.overview(items.tokens, items.mask, items.pooled)
        hidden = self.expand((overview - self.centre) @ self.whitener).relu()
        beside = self.dropout(torch.cat([items.summary, items.pooled], dim=1))
        return torch.stack([self.from_attended(beside), self.from_pooled(self.dropout(hidden))])

    def logits(self, items: Attended) -> Tensor:
        """Give each label's logit, as the mean of the two opinions."""
        return self.opinions(items).mean(dim=0)

    def code(self, chances: Tensor) -> Tensor:
        """Turn the labels' chances into the values before their tanh."""
        values: Tensor = self.hash(self.coder((chances - self.usual) / self.deviation))
        return values

    def drop_coder(self) -> None:
        """Have the hash layer read the `profile` directly, for classes that exclude each other."""
        del self.coder
        self.hash = nn.Linear(len(self.usual), self.hash.out_features, device=self.usual.device)

    @staticmethod
    def profile(logits: Tensor) -> Tensor:
        """Give the classes' chances at unit length, so softened that the runners-up count too."""
        return normalize((logits / CLASS_TEMPERATURE).softmax(dim=1))

    def forward(self, items: Attended) -> Tensor:
        logits = self.logits(items)
        if hasattr(self, "coder"):
            return self.code(logits.sigmoid()).tanh()
        return torch.tanh(self.hash(self.profile(logits)))
