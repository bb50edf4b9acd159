"""Runs a trained pair coder without torch. `network.py` has the same layers, to learn them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hxman.core.features import Modality
from hxman.methods.hxman.layers import NetworkLayers
from hxman.util.arrays import Codes, Floats, pack_signs, sigmoid, unit, unpack_signs

# Cosines vary little, so they are scaled to where a few steps of learning can use them.
_CODE_AGREEMENT_SCALE = 12.0
_POOLED_AGREEMENT_SCALE = 30.0


class SingleSide(NamedTuple):
    """The pictures or the texts of some pairs, as a collection stores them."""

    codes: Codes
    pooled: Floats


class PairInputs(NamedTuple):
    """What the layers are given, one pair a row."""

    image_signs: Floats
    text_signs: Floats
    agreement: Floats
    """The scaled cosines between the two codes, and between the two pooled vectors."""

    @staticmethod
    def of(image_signs: Floats, text_signs: Floats, pooled_cosines: Floats) -> "PairInputs":
        """Add to both sides' codes how well they agree."""
        of_codes = _CODE_AGREEMENT_SCALE * (image_signs * text_signs).mean(axis=1)
        of_pooled = _POOLED_AGREEMENT_SCALE * pooled_cosines
        return PairInputs(image_signs, text_signs, np.stack([of_codes, of_pooled], axis=1))


@dataclass(frozen=True)
class PairCoder:
    """Makes a pair's code from its two single-side codes, through a gate."""

    state: Mapping[str, Floats]

    @property
    def bits(self) -> int:
        """The length of the codes that it takes and gives."""
        return len(self.state["join.from_image.weight"])

    def codes(self, images: SingleSide, texts: SingleSide) -> Codes:
        """Make the code of each pair."""
        return pack_signs(self.values(pair_inputs(self.state, self.bits, images, texts)))

    def values(self, inputs: PairInputs) -> Floats:
        """Compute the real values whose signs are the codes."""
        join = NetworkLayers(self.state, "join.")
        gate = sigmoid(
            join.linear("from_image", unit(inputs.image_signs))
            + join.linear("from_text", unit(inputs.text_signs))
            + join.linear("from_agreement", inputs.agreement)
        )
        image = self._adapted("image", inputs.image_signs)
        text = self._adapted("text", inputs.text_signs)
        return np.asarray((1 - gate) * image + gate * text)

    def _adapted(self, modality: Modality, signs: Floats) -> Floats:
        layers = NetworkLayers(self.state, f"{modality}.")
        return signs + layers.linear("2", layers.linear("0", signs).clip(0))


def pair_inputs(
    centres: Mapping[str, Floats], bits: int, images: SingleSide, texts: SingleSide
) -> PairInputs:
    """Prepare pairs for the layers. `centres` has `image_centre` and `text_centre`."""
    image_directions, text_directions = directions(centres, images.pooled, texts.pooled)
    cosines = np.vecdot(image_directions, text_directions)
    return PairInputs.of(unpack_signs(images.codes, bits), unpack_signs(texts.codes, bits), cosines)


def directions(
    centres: Mapping[str, Floats], images: Floats, texts: Floats
) -> tuple[Floats, Floats]:
    """Centre the pooled vectors and scale them to length one.

    A ResNet's vector and a bag of words cannot be compared. They get no columns, so a cosine of 0.
    """
    if images.shape[1] != texts.shape[1]:
        return images[:, :0], texts[:, :0]
    return unit(images - centres["image_centre"]), unit(texts - centres["text_centre"])
