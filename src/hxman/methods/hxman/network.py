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
from hxman.methods.hxman.settings import HxManSettings

_POOLED_EXPANSION = 3
_BATCH_SIZE = 64


class Reading(NamedTuple):
    """A batch of images or of texts, each read on its own."""

    parts: Tensor
    """The regions I_m, or the words T_l."""
    mask: Tensor
    context: Tensor
    """I0 or T0."""
    pooled: Tensor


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
    dropout: nn.Dropout

    def __init__(self, token_width: int, pooled_width: int, bits: int, settings: HxManSettings):
        super().__init__()
        width, wide = settings.width, _POOLED_EXPANSION * settings.width
        self.register_buffer("mean", torch.zeros(pooled_width))
        self.register_buffer("spread", torch.ones(1))
        self.embed = nn.Linear(token_width, width)
        self.stand_in = nn.Sequential(nn.Linear(width, width), nn.Tanh(), nn.Linear(width, width))
        self.gate = nn.Linear(width, width, bias=False)
        self.attention = Attention(width)
        self.expand = nn.Linear(pooled_width, wide)
        self.hash = nn.Linear(width + wide, bits)
        self.shortcut = nn.Linear(pooled_width, bits, bias=False)

    def inputs(self, features: Features) -> tuple[Tensor, Tensor, Tensor]:
        """Embedded tokens, their mask, and standardised pooled vectors."""
        tokens, mask, pooled = (
            torch.tensor(array, device=self.mean.device)
            for array in (*features.tokens(), features.pooled)
        )
        embedded = self.embed(functional.layer_norm(tokens.float(), tokens.shape[-1:]))
        return embedded, mask, (pooled.float() - self.mean) / self.spread

    def values(self, reading: Reading, gate: Tensor) -> Tensor:
        """Equations 10 and 11. The pooled vector joins, so its alignment need not be relearned."""
        attended = self.summarise(self.attention(reading.parts, reading.mask, gate))
        x = torch.cat([attended, functional.relu(self.expand(reading.pooled))], dim=1)
        return torch.tanh(self.hash(self.dropout(x)) + self.shortcut(reading.pooled))

    def read(self, features: Features) -> Reading:
        raise NotImplementedError

    def summarise(self, attended: Tensor) -> Tensor:
        return attended


class ImageBranch(Branch):
    def __init__(self, token_width: int, pooled_width: int, bits: int, settings: HxManSettings):
        super().__init__(token_width, pooled_width, bits, settings)
        width = settings.width
        self.context, self.summary = nn.Linear(width, width), nn.Linear(width, width)
        self.dropout = nn.Dropout(settings.image_dropout)
        self.gru = nn.GRU(width, width, batch_first=True)

    def read(self, features: Features) -> Reading:
        regions, mask, pooled = self.inputs(features)
        overall = torch.tanh(self.context(regions.mean(dim=1)))  # Equation 1
        spatial = self.gru(regions)[0].mean(dim=1)  # Equation 2
        return Reading(regions, mask, overall + spatial, pooled)  # Equation 3

    def summarise(self, attended: Tensor) -> Tensor:
        return torch.tanh(self.summary(attended))  # Equation 8


class TextBranch(Branch):
    def __init__(self, token_width: int, pooled_width: int, bits: int, settings: HxManSettings):
        super().__init__(token_width, pooled_width, bits, settings)
        self.dropout = nn.Dropout(settings.text_dropout)
        self.lstm = nn.LSTM(settings.width, settings.width, batch_first=True, bidirectional=True)

    def read(self, features: Features) -> Reading:
        embedded, mask, pooled = self.inputs(features)
        lengths = mask.sum(dim=1)
        packed = pack_padded_sequence(embedded, lengths.cpu(), True, enforce_sorted=False)
        forwards, backwards = pad_packed_sequence(self.lstm(packed)[0], True)[0].chunk(2, dim=2)
        words = (forwards + backwards) / 2  # Equation 4
        return Reading(words, mask, words.sum(dim=1) / lengths[:, None], pooled)  # Equation 5


class Network(nn.Module):
    def __init__(self, image: ImageBranch, text: TextBranch, gate_balance: float) -> None:
        super().__init__()
        self.image, self.text, self._balance = image, text, gate_balance

    @staticmethod
    def restore(state: Mapping[str, Floats], settings: HxManSettings) -> "Network":
        def sizes(branch: str) -> tuple[int, int, int]:
            bits, pooled_width = state[f"{branch}.shortcut.weight"].shape
            return state[f"{branch}.embed.weight"].shape[1], pooled_width, bits

        with torch.device("meta"):  # No weights are drawn only to be replaced.
            image, text = (
                ImageBranch(*sizes("image"), settings),
                TextBranch(*sizes("text"), settings),
            )
        network = Network(image, text, settings.gate_balance)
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
        opposite = self.text if branch is self.image else self.image
        own, other = branch.gate(reading.context), opposite.gate(partner)
        gate = torch.sigmoid(self._balance * own + (1 - self._balance) * other)  # Equation 6
        return branch.values(reading, gate)
