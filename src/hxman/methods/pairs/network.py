"""The pair coder's layers, in torch."""

from collections.abc import Callable
from typing import TypeAlias

from torch import Tensor, nn
from torch.nn.functional import normalize

_HIDDEN_WIDTH = 128

NewJoin: TypeAlias = Callable[[int], nn.Module]
"""Makes, for so many bits, a module that is called as `Gate` is."""


def correction(inputs: int, bits: int) -> nn.Sequential:
    """Make two layers whose output starts at zero, to be added to a code."""
    last = nn.Linear(_HIDDEN_WIDTH, bits)
    nn.init.zeros_(last.weight)
    nn.init.zeros_(last.bias)
    return nn.Sequential(nn.Linear(inputs, _HIDDEN_WIDTH), nn.ReLU(), last)


class Gate(nn.Module):
    """Says for each bit how far to follow the text, and follows the picture for the rest."""

    def __init__(self, bits: int) -> None:
        super().__init__()
        self.from_image = nn.Linear(bits, bits, bias=False)
        self.from_text = nn.Linear(bits, bits, bias=False)
        self.from_agreement = nn.Linear(2, 1)
        for weights in self.parameters():  # It starts as the mean of the two sides.
            nn.init.zeros_(weights)

    def forward(self, image: Tensor, text: Tensor, inputs: list[Tensor]) -> Tensor:
        image_signs, text_signs, agreement = inputs
        logits = self.from_image(normalize(image_signs)) + self.from_text(normalize(text_signs))
        return image.lerp(text, (logits + self.from_agreement(agreement)).sigmoid())


class PairNetwork(nn.Module):
    """Adapts each side's code, and joins the two.

    A picture's own code was trained to be found by texts alone, and a text's by pictures alone.
    A pair's code must be found by both.
    """

    def __init__(self, bits: int, new_join: NewJoin) -> None:
        super().__init__()
        self.image = correction(bits, bits)
        self.text = correction(bits, bits)
        self.join = new_join(bits)

    def forward(self, inputs: list[Tensor]) -> Tensor:
        """Give the values of pairs, from the members of their `PairInputs`."""
        image_signs, text_signs, _ = inputs
        image = image_signs + self.image(image_signs)
        text = text_signs + self.text(text_signs)
        values: Tensor = self.join(image, text, inputs)
        return values
