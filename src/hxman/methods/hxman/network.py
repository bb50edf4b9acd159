"""The network, in torch. Equations 1 to 9 are here, and the last two in `heads.py`."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from hxman.core.features import Features
from hxman.methods.hxman.blocks import LastBlocks
from hxman.methods.hxman.heads import Attended, LabelHead, PairHead, PlainHead, Widths
from hxman.methods.hxman.settings import (
    WORD_VECTOR_WIDTH,
    DefaultSettings,
    NetworkSettings,
    PaperSettings,
)
from hxman.util.arrays import Floats, spans

_BATCH_SIZE, _OF_BLOCKS = 64, "image.blocks."


class Reading(NamedTuple):
    """A batch of images or of texts, each read on its own."""

    parts: Tensor
    """The regions I_m, or the words T_l."""
    mask: Tensor
    context: Tensor
    """I0 or T0."""
    pooled: Tensor
    tokens: Tensor


Head = Callable[[Attended], Tensor]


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
        return (self.weights(parts, mask, gate) * parts).sum(dim=1)

    def weights(self, parts: Tensor, mask: Tensor, gate: Tensor) -> Tensor:
        hidden = torch.tanh(self.part(parts)) * torch.tanh(self.query(gate))[:, None]
        return torch.softmax(self.score(hidden).masked_fill(~mask[..., None], -torch.inf), dim=1)


class Branch(nn.Module):
    """What the two modalities do alike. Each has its own weights."""

    mean: Tensor
    deviation: Tensor
    embed: nn.Module
    head: nn.Module

    def __init__(self, widths: Widths, settings: NetworkSettings) -> None:
        super().__init__()
        width = settings.width
        self.register_buffer("mean", torch.zeros(widths.pooled))
        self.register_buffer("deviation", torch.ones(1))
        self.stand_in = nn.Sequential(nn.Linear(width, width), nn.Tanh(), nn.Linear(width, width))
        self.gate = nn.Linear(width, width, bias=False)
        self.attention = Attention(width)

    def inputs(self, features: Features) -> tuple[Tensor, Tensor, Tensor]:
        """Tokens, their mask, and standardised pooled vectors."""
        tokens, mask = (torch.as_tensor(x, device=self.mean.device) for x in features.tokens())
        return tokens, mask, self.standardised(features)

    def standardised(self, features: Features) -> Tensor:
        return (self.mean.new_tensor(features.pooled) - self.mean) / self.deviation

    def read(self, features: Features) -> Reading:
        raise NotImplementedError

    def summarise(self, attended: Tensor) -> Tensor:
        return attended


class ImageBranch(Branch):
    def __init__(self, widths: Widths, settings: NetworkSettings) -> None:
        super().__init__(widths, settings)
        width = settings.width
        self.blocks: LastBlocks | None = None
        self.embed = NormalisedLinear(widths.token, width)
        self.context, self.summary = nn.Linear(width, width), nn.Linear(width, width)
        self.gru = nn.GRU(width, width, batch_first=True) if settings.gru == "on" else None

    def inputs(self, features: Features) -> tuple[Tensor, Tensor, Tensor]:
        tokens, mask, pooled = super().inputs(features)
        if self.blocks:
            tokens = self.blocks(tokens)
            mask = mask.new_ones(tokens.shape[:2])
        return tokens, mask, pooled

    def read(self, features: Features) -> Reading:
        tokens, mask, pooled = self.inputs(features)
        regions = self.embed(tokens)
        overall = torch.tanh(self.context(regions.mean(dim=1)))  # Equation 1
        spatial = self.gru(regions)[0].mean(dim=1) if self.gru else 0  # Equation 2
        return Reading(regions, mask, overall + spatial, pooled, tokens)  # Equation 3

    def summarise(self, attended: Tensor) -> Tensor:
        return torch.tanh(self.summary(attended))  # Equation 8


class TextBranch(Branch):
    def __init__(self, widths: Widths, settings: NetworkSettings) -> None:
        super().__init__(widths, settings)
        if isinstance(settings, PaperSettings):  # A row for each word of the bag, and one for none.
            self.embed = WordTable(widths.pooled + 1, embedded := WORD_VECTOR_WIDTH)
        else:
            self.embed = NormalisedLinear(widths.token, embedded := settings.width)
        self.lstm = nn.LSTM(embedded, settings.width, batch_first=True, bidirectional=True)

    def read(self, features: Features) -> Reading:
        tokens, mask, pooled = self.inputs(features)
        lengths = mask.sum(dim=1)
        packed = pack_padded_sequence(tokens, lengths.cpu(), True, enforce_sorted=False)
        packed = packed._replace(data=self.embed(packed.data))  # Most of a batch is padding.
        forwards, backwards = pad_packed_sequence(self.lstm(packed)[0], True)[0].chunk(2, dim=2)
        words = (forwards + backwards) / 2  # Equation 4
        context = words.sum(dim=1) / lengths[:, None]  # Equation 5
        return Reading(words, mask, context, pooled, tokens)


class Network(nn.Module):
    """`labels` is how many of them preset default learns from; 0 where it learns from pairs."""

    def __init__(
        self, image: Widths, text: Widths, labels: int, bits: int, settings: NetworkSettings
    ) -> None:
        super().__init__()
        self.image, self.text = ImageBranch(image, settings), TextBranch(text, settings)
        self.bits, self._settings = bits, settings
        for branch, widths in (self.image, image), (self.text, text):
            if not isinstance(settings, DefaultSettings):
                branch.head = PlainHead(settings.width, bits)
                continue
            dropout = settings.image_dropout if branch is self.image else settings.text_dropout
            branch.head = (
                LabelHead(widths, labels, bits, settings, dropout)
                if labels
                else PairHead(widths.pooled, bits, settings, dropout)
            )

    def new_weights(self) -> dict[str, nn.Parameter]:
        """All but those that came from the backbone."""
        return {name: w for name, w in self.named_parameters() if not name.startswith(_OF_BLOCKS)}

    @torch.no_grad()
    def project(self, branch: Branch, features: Features, head: Head | None = None) -> Floats:
        """The values of any number of items, a batch at a time; or what another `head` gives."""
        readings = (branch.read(features.take(span)) for span in spans(len(features), _BATCH_SIZE))
        batches = [(head or branch.head)(self.attend(branch, reading)) for reading in readings]
        return torch.cat(batches or [torch.empty(0, self.bits)]).cpu().numpy()

    def attend(self, branch: Branch, reading: Reading, partner: Tensor | None = None) -> Attended:
        """The gate wants the other modality's context, which a query does not have. So outside
        training it always gets a stand-in, predicted from the item's own context.
        """
        if partner is None:
            partner = branch.stand_in(reading.context)
        gate = self._gate(branch, reading.context, partner)
        summary = branch.summarise(branch.attention(reading.parts, reading.mask, gate))
        return Attended(summary, reading.pooled, reading.tokens, reading.mask)

    def _gate(self, branch: Branch, own: Tensor, partner: Tensor) -> Tensor:
        """Equation 6, or what an ablation puts in its place."""
        if self._settings.gate != "on":
            return own + partner if self._settings.gate == "add" else own
        opposite, a = self.text if branch is self.image else self.image, self._settings.gate_balance
        return torch.sigmoid(a * branch.gate(own) + (1 - a) * opposite.gate(partner))
