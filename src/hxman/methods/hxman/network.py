"""The network of equations 1 to 11, in torch."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from hxman.arrays import Floats, spans
from hxman.features import Features
from hxman.methods.hxman.settings import (
    WORD_VECTOR_WIDTH,
    DefaultSettings,
    NetworkSettings,
    PaperSettings,
)

_POOLED_EXPANSION = 3
_BATCH_SIZE = 64


class Widths(NamedTuple):
    """Of one modality's features."""

    token: int
    pooled: int


class Reading(NamedTuple):
    """A batch of images or of texts, each read on its own."""

    parts: Tensor
    """The regions I_m, or the words T_l."""
    mask: Tensor
    context: Tensor
    """I0 or T0."""
    pooled: Tensor


class NormalisedLinear(nn.Linear):
    def forward(self, tokens: Tensor) -> Tensor:
        return super().forward(functional.layer_norm(tokens.float(), tokens.shape[-1:]))


class WordTable(nn.Embedding):
    def forward(self, tokens: Tensor) -> Tensor:
        return super().forward(tokens[..., 0])


class Attention(nn.Module):
    """Equations 7 and 9: the parts' mean, weighted by how well each answers the gate."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.part, self.query = nn.Linear(width, width), nn.Linear(width, width)
        self.score = nn.Linear(width, 1)

    def forward(self, parts: Tensor, mask: Tensor, gate: Tensor) -> Tensor:
        hidden = torch.tanh(self.part(parts)) * torch.tanh(self.query(gate))[:, None]
        weights = torch.softmax(self.score(hidden).masked_fill(~mask[..., None], -torch.inf), dim=1)
        return (weights * parts).sum(dim=1)


class Branch(nn.Module):
    """What the two modalities do alike. Each has its own weights."""

    mean: Tensor
    spread: Tensor
    embed: nn.Module

    def __init__(self, widths: Widths, bits: int, settings: NetworkSettings) -> None:
        super().__init__()
        width, self._joins_pooled = settings.width, isinstance(settings, DefaultSettings)
        self.register_buffer("mean", torch.zeros(widths.pooled))
        self.register_buffer("spread", torch.ones(1))
        self.stand_in = nn.Sequential(nn.Linear(width, width), nn.Tanh(), nn.Linear(width, width))
        self.gate = nn.Linear(width, width, bias=False)
        self.attention = Attention(width)
        self.dropout = nn.Dropout(0)
        if self._joins_pooled:
            self.expand = nn.Linear(widths.pooled, _POOLED_EXPANSION * width)
            self.shortcut = nn.Linear(widths.pooled, bits, bias=False)
            width += self.expand.out_features
        self.hash = nn.Linear(width, bits)

    def inputs(self, features: Features) -> tuple[Tensor, Tensor, Tensor]:
        """Embedded tokens, their mask, and standardised pooled vectors."""
        tokens, mask, pooled = (
            torch.as_tensor(array, device=self.mean.device)
            for array in (*features.tokens(), features.pooled.astype(np.float32))
        )
        return self.embed(tokens), mask, (pooled - self.mean) / self.spread

    def values(self, reading: Reading, gate: Tensor) -> Tensor:
        """Equations 10 and 11. A pooled vector may join, so its alignment need not be relearned."""
        attended = self.summarise(self.attention(reading.parts, reading.mask, gate))
        if not self._joins_pooled:
            return torch.tanh(self.hash(attended))
        x = torch.cat([attended, functional.relu(self.expand(reading.pooled))], dim=1)
        return torch.tanh(self.hash(self.dropout(x)) + self.shortcut(reading.pooled))

    def read(self, features: Features) -> Reading:
        raise NotImplementedError

    def summarise(self, attended: Tensor) -> Tensor:
        return attended


class ImageBranch(Branch):
    def __init__(self, widths: Widths, bits: int, settings: NetworkSettings) -> None:
        super().__init__(widths, bits, settings)
        width = settings.width
        self.embed = NormalisedLinear(widths.token, width)
        self.context, self.summary = nn.Linear(width, width), nn.Linear(width, width)
        self.gru = nn.GRU(width, width, batch_first=True) if settings.gru == "on" else None

    def read(self, features: Features) -> Reading:
        regions, mask, pooled = self.inputs(features)
        overall = torch.tanh(self.context(regions.mean(dim=1)))  # Equation 1
        spatial = self.gru(regions)[0].mean(dim=1) if self.gru else 0  # Equation 2
        return Reading(regions, mask, overall + spatial, pooled)  # Equation 3

    def summarise(self, attended: Tensor) -> Tensor:
        return torch.tanh(self.summary(attended))  # Equation 8


class TextBranch(Branch):
    def __init__(self, widths: Widths, bits: int, settings: NetworkSettings) -> None:
        super().__init__(widths, bits, settings)
        if isinstance(settings, PaperSettings):  # A row for each word of the bag, and one for none.
            self.embed = WordTable(widths.pooled + 1, embedded := WORD_VECTOR_WIDTH)
        else:
            self.embed = NormalisedLinear(widths.token, embedded := settings.width)
        self.lstm = nn.LSTM(embedded, settings.width, batch_first=True, bidirectional=True)

    def read(self, features: Features) -> Reading:
        embedded, mask, pooled = self.inputs(features)
        lengths = mask.sum(dim=1)
        packed = pack_padded_sequence(embedded, lengths.cpu(), True, enforce_sorted=False)
        forwards, backwards = pad_packed_sequence(self.lstm(packed)[0], True)[0].chunk(2, dim=2)
        words = (forwards + backwards) / 2  # Equation 4
        return Reading(words, mask, words.sum(dim=1) / lengths[:, None], pooled)  # Equation 5


class Network(nn.Module):
    def __init__(self, image: Widths, text: Widths, bits: int, settings: NetworkSettings) -> None:
        super().__init__()
        self.image, self.text = ImageBranch(image, bits, settings), TextBranch(text, bits, settings)
        self._settings = settings
        if isinstance(settings, DefaultSettings):
            self.image.dropout.p, self.text.dropout.p = (
                settings.image_dropout,
                settings.text_dropout,
            )

    @staticmethod
    def restore(state: Mapping[str, Floats], bits: int, settings: NetworkSettings) -> "Network":
        image, text = (
            Widths(state[f"{branch}.embed.weight"].shape[1], len(state[f"{branch}.mean"]))
            for branch in ("image", "text")
        )
        with torch.device("meta"):  # No weights are drawn only to be replaced.
            network = Network(image, text, bits, settings)
        network.load_state_dict({name: torch.tensor(w) for name, w in state.items()}, assign=True)
        return network.eval()

    def project(self, branch: Branch, features: Features) -> Floats:
        """The values of any number of items, a batch at a time."""
        values = np.empty((len(features), branch.hash.out_features), np.float32)
        with torch.no_grad():
            for span in spans(len(features), _BATCH_SIZE):
                values[span] = self.values(branch, branch.read(features.take(span))).cpu().numpy()
        return values

    def values(self, branch: Branch, reading: Reading, partner: Tensor | None = None) -> Tensor:
        """The values before the sign.

        The gate wants the other modality's context, which a query does not have. So outside
        training it always gets a stand-in, predicted from the item's own context.
        """
        if partner is None:
            partner = branch.stand_in(reading.context)
        return branch.values(reading, self._gate(branch, reading.context, partner))

    def _gate(self, branch: Branch, own: Tensor, partner: Tensor) -> Tensor:
        """Equation 6, or what an ablation puts in its place."""
        if self._settings.gate != "on":
            return own + partner if self._settings.gate == "add" else own
        opposite, a = self.text if branch is self.image else self.image, self._settings.gate_balance
        return torch.sigmoid(a * branch.gate(own) + (1 - a) * opposite.gate(partner))
