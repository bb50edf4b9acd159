"""The network, in torch. Equations 1 to 9 are here, and the last two in `heads.py`."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from hxman.core.features import Features
from hxman.methods.hxman.blocks import LastBlocks
from hxman.methods.hxman.heads import Attended, PairHead, PlainHead, Widths
from hxman.methods.hxman.label_heads import PlainLabelHead, WhitenedLabelHead
from hxman.methods.hxman.settings import (
    WORD_VECTOR_WIDTH,
    DefaultSettings,
    NetworkSettings,
    PaperSettings,
)
from hxman.util.arrays import Floats, spans

_BATCH_SIZE = 64
_TUNED_BLOCKS_PREFIX = "image.blocks."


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
    """Embeds a backbone's tokens, each standardised first."""

    def forward(self, tokens: Tensor) -> Tensor:
        return super().forward(functional.layer_norm(tokens.float(), tokens.shape[-1:]))


class WordTable(nn.Embedding):
    """Embeds tokens that are the numbers of words in a vocabulary."""

    def forward(self, tokens: Tensor) -> Tensor:
        return super().forward(tokens[..., 0])


class Attention(nn.Module):
    """Equations 7 and 9: the parts' mean, weighted by how well each answers the gate."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.part = nn.Linear(width, width)
        self.query = nn.Linear(width, width)
        self.score = nn.Linear(width, 1)

    def forward(self, parts: Tensor, mask: Tensor, gate: Tensor) -> Tensor:
        return (self.weights(parts, mask, gate) * parts).sum(dim=1)

    def weights(self, parts: Tensor, mask: Tensor, gate: Tensor) -> Tensor:
        """Give each part's weight. An item's weights sum to 1, and padding has none."""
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
        """Give the tokens, their mask, and the standardised pooled vectors."""
        tokens, mask = (torch.as_tensor(x, device=self.mean.device) for x in features.tokens())
        return tokens, mask, self.standardised(features)

    def standardised(self, features: Features) -> Tensor:
        """Standardise the pooled vectors by the training pairs' mean and deviation."""
        return (self.mean.new_tensor(features.pooled) - self.mean) / self.deviation

    def read(self, features: Features) -> Reading:
        """Compute each item's parts and its context."""
        raise NotImplementedError

    def summarise(self, attended: Tensor) -> Tensor:
        """Turn the attended parts into the vector that the head is given."""
        return attended


class ImageBranch(Branch):
    """Reads an image's regions, with a GRU over them for their layout."""

    def __init__(self, widths: Widths, settings: NetworkSettings) -> None:
        super().__init__(widths, settings)
        width = settings.width
        self.blocks: LastBlocks | None = None
        self.embed = NormalisedLinear(widths.token, width)
        self.context = nn.Linear(width, width)
        self.summary = nn.Linear(width, width)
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
    """Reads a text's words with a bidirectional LSTM."""

    def __init__(self, widths: Widths, settings: NetworkSettings) -> None:
        super().__init__(widths, settings)
        embedded = WORD_VECTOR_WIDTH if isinstance(settings, PaperSettings) else settings.width
        if widths.has_word_numbers:
            # The table has a row for each word of the bag, and one for no word.
            self.embed = WordTable(widths.pooled + 1, embedded)
        else:
            self.embed = NormalisedLinear(widths.token, embedded)
        self.lstm = nn.LSTM(embedded, settings.width, batch_first=True, bidirectional=True)

    def read(self, features: Features) -> Reading:
        tokens, mask, pooled = self.inputs(features)
        lengths = mask.sum(dim=1)
        packed = pack_padded_sequence(tokens, lengths.cpu(), True, enforce_sorted=False)
        packed = packed._replace(data=self.embed(packed.data))  # Most of a batch is padding.
        packed_states, _ = self.lstm(packed)
        states, _ = pad_packed_sequence(packed_states, batch_first=True)
        forwards, backwards = states.chunk(2, dim=2)
        words = (forwards + backwards) / 2  # Equation 4
        context = words.sum(dim=1) / lengths[:, None]  # Equation 5
        return Reading(words, mask, context, pooled, tokens)


class Network(nn.Module):
    """HX_MAN: an image branch and a text branch, joined by the gate.

    `labels` is how many labels its heads predict, or 0 if they make the codes directly.
    """

    def __init__(
        self, image: Widths, text: Widths, labels: int, bits: int, settings: NetworkSettings
    ) -> None:
        super().__init__()
        self.image = ImageBranch(image, settings)
        self.text = TextBranch(text, settings)
        self.bits = bits
        self._settings = settings
        for branch, widths in (self.image, image), (self.text, text):
            branch.head = self._new_head(branch, widths, labels)

    def _new_head(self, branch: Branch, widths: Widths, labels: int) -> nn.Module:
        settings = self._settings
        if not isinstance(settings, DefaultSettings):
            if labels:
                return PlainLabelHead(widths, labels, settings.width)
            return PlainHead(settings.width, self.bits)
        dropout = settings.image_dropout if branch is self.image else settings.text_dropout
        if labels:
            return WhitenedLabelHead(widths, labels, settings, dropout)
        return PairHead(widths.pooled, self.bits, settings, dropout)

    def new_weights(self) -> dict[str, nn.Parameter]:
        """Give all the weights but those that came from the backbone."""
        return {
            name: weights
            for name, weights in self.named_parameters()
            if not name.startswith(_TUNED_BLOCKS_PREFIX)
        }

    @torch.no_grad()
    def project(self, branch: Branch, features: Features, head: Head | None = None) -> Floats:
        """Compute the values of any number of items, or else what another `head` gives."""
        if head is None:
            head = branch.head
        batches = []
        for span in spans(len(features), _BATCH_SIZE):
            reading = branch.read(features.take(span))
            batches.append(head(self.attend(branch, reading)))
        if not batches:
            return torch.empty(0, self.bits).numpy()
        return torch.cat(batches).cpu().numpy()

    def attend(self, branch: Branch, reading: Reading, partner: Tensor | None = None) -> Attended:
        """Weigh the items' parts by the gate, and sum them up.

        The gate wants the other modality's context, which a query does not have. So outside
        training it always gets a stand-in, predicted from the item's own context.
        """
        if partner is None:
            partner = branch.stand_in(reading.context)
        gate = self._gate(branch, reading.context, partner)
        summary = branch.summarise(branch.attention(reading.parts, reading.mask, gate))
        return Attended(summary, reading.pooled, reading.tokens, reading.mask)

    def _gate(self, branch: Branch, context: Tensor, partner: Tensor) -> Tensor:
        """Compute equation 6, or what an ablation puts in its place."""
        if self._settings.gate == "off":
            return context
        if self._settings.gate == "add":
            return context + partner
        other = self.text if branch is self.image else self.image
        balance = self._settings.gate_balance
        return torch.sigmoid(balance * branch.gate(context) + (1 - balance) * other.gate(partner))
