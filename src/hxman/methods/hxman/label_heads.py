"""The heads that say how likely each label is, and make the code from those chances alone."""

import torch
from torch import Tensor, nn
from torch.nn.functional import layer_norm, normalize

from hxman.methods.hxman.heads import Attended, Widths
from hxman.methods.hxman.settings import CLASS_TEMPERATURE, DefaultSettings

# The hidden layers between the labels' chances and the hash layer.
_CODER_WIDTH = 128
# The hidden layer of preset `paper`, and the dropout on it and on an image's input to it.
_PLAIN_WIDTH = 1024
_PLAIN_DROPOUT = 0.3
_PLAIN_IMAGE_DROPOUT = 0.1


class LabelCoder(nn.Module):
    """Turns the labels' logits into values, once it has been given a coder or a rotation.

    Until then nothing in it depends on the length of a code.
    """

    usual: Tensor
    """Each label's mean chance, on which the coder's input is centred."""
    deviation: Tensor

    def __init__(self, labels: int) -> None:
        super().__init__()
        self.register_buffer("usual", torch.zeros(labels))
        self.register_buffer("deviation", torch.ones(1))

    def add_coder(self, bits: int) -> None:
        """Add two hidden layers over the chances, and the hash layer."""
        self.coder = nn.Sequential(
            nn.Linear(len(self.usual), _CODER_WIDTH),
            nn.ReLU(),
            nn.Linear(_CODER_WIDTH, _CODER_WIDTH),
            nn.ReLU(),
        )
        self.hash = nn.Linear(_CODER_WIDTH, bits)
        self.to(self.usual.device)

    def add_rotation(self, bits: int) -> None:
        """Add a hash layer that reads the `profile`, for classes that exclude each other."""
        self.hash = nn.Linear(len(self.usual), bits, device=self.usual.device)

    def code(self, chances: Tensor) -> Tensor:
        """Have the coder turn the labels' chances into the values before their tanh."""
        values: Tensor = self.hash(self.coder((chances - self.usual) / self.deviation))
        return values

    @staticmethod
    def profile(logits: Tensor) -> Tensor:
        """Give the classes' chances at unit length, so softened that the runners-up count too."""
        return normalize((logits / CLASS_TEMPERATURE).softmax(dim=1))

    def values(self, logits: Tensor) -> Tensor:
        """Give the real values whose signs are the code."""
        if hasattr(self, "coder"):
            return self.code(logits.sigmoid()).tanh()
        return torch.tanh(self.hash(self.profile(logits)))


class LabelHead(LabelCoder):
    """Has two opinions of the labels: from the attended vector, and from a hidden layer."""

    def __init__(self, attended: int, inputs: int, width: int, labels: int, dropout: float) -> None:
        super().__init__(labels)
        self.dropout = nn.Dropout(dropout)
        self.from_attended = nn.Linear(attended, labels)
        self.expand = nn.Linear(inputs, width)
        self.from_pooled = nn.Linear(width, labels)

    def hidden_inputs(self, items: Attended) -> Tensor:
        """Give what the hidden layer reads."""
        raise NotImplementedError

    def opinions(self, items: Attended) -> Tensor:
        """Give two sets of logits. Each learns alone, so their mean is better than either."""
        hidden = self.expand(self.hidden_inputs(items)).relu()
        beside = self.dropout(torch.cat([items.summary, items.pooled], dim=1))
        return torch.stack([self.from_attended(beside), self.from_pooled(self.dropout(hidden))])

    def logits(self, items: Attended) -> Tensor:
        """Give each label's logit, as the mean of the two opinions."""
        return self.opinions(items).mean(dim=0)

    def forward(self, items: Attended) -> Tensor:
        return self.values(self.logits(items))


class PlainLabelHead(LabelHead):
    """Preset `paper`: the hidden layer reads the ResNet's pooled map, or the bag of words."""

    def __init__(self, widths: Widths, labels: int, width: int) -> None:
        super().__init__(width + widths.pooled, widths.pooled, _PLAIN_WIDTH, labels, _PLAIN_DROPOUT)
        # A bag has only a few words, and without one of them it may be about something else.
        self.noise = nn.Dropout(0 if widths.has_word_numbers else _PLAIN_IMAGE_DROPOUT)

    def hidden_inputs(self, items: Attended) -> Tensor:
        inputs: Tensor = self.noise(items.pooled)
        return inputs


class WhitenedLabelHead(LabelHead):
    """Preset `default`: the hidden layer reads the whitened `overview`."""

    centre: Tensor
    whitener: Tensor

    def __init__(
        self, widths: Widths, labels: int, settings: DefaultSettings, dropout: float
    ) -> None:
        inputs = widths.pooled if widths.has_word_numbers else widths.pooled + widths.token
        attended = settings.width + widths.pooled
        super().__init__(attended, inputs, settings.pooled_width, labels, dropout)
        self.register_buffer("centre", torch.zeros(inputs))
        self.register_buffer("whitener", torch.zeros(inputs, inputs))

    @staticmethod
    def overview(tokens: Tensor, mask: Tensor, pooled: Tensor) -> Tensor:
        """Join the pooled vector, for the gist, and the tokens' mean, for each tag and object."""
        if not tokens.is_floating_point():  # The bag of words says all that their numbers do.
            return pooled
        total = layer_norm(tokens.float(), tokens.shape[-1:]).sum(dim=1)
        return torch.cat([pooled, total / mask.sum(dim=1, keepdim=True)], dim=1)

    def hidden_inputs(self, items: Attended) -> Tensor:
        overview = self.overview(items.tokens, items.mask, items.pooled)
        return (overview - self.centre) @ self.whitener
