"""What earlier formats of the model file need. No other module in this package knows them.

| Format | What it brought                                                                      |
|--------|--------------------------------------------------------------------------------------|
| 1      | One code length. A score blends the backbone's cosine with the method's              |
| 2      | A vocabulary, nested code lengths, and a head for each recipe of HX_MAN              |
| 3      | A scorer in the blend's place, fine-tuning, and the mark of the multilingual adapter |
| 4      | The scorer keeps summaries of groups, in place of single training examples           |
| 5      | Pair coders, and the label head of preset `paper`                                    |
"""

import re
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from hxman.core.features import Modality
from hxman.encoders.backbone import Backbone
from hxman.methods.base import Method
from hxman.methods.scorer.scorer import Scorer, ScorerWeights
from hxman.methods.settings import OPTIONAL_SETTINGS
from hxman.models.model import Model, ScorerModel, blended
from hxman.util.arrays import Floats, restore, unit

Description: TypeAlias = dict[str, Any]
"""The JSON in a model file's metadata."""
Tensors: TypeAlias = dict[str, Floats]

_FORMAT_1_HEAD_LAYER = re.compile(r"\.(expand|hash|shortcut)\.")


@dataclass(frozen=True)
class BlendedModel(Model):
    """A trained model of format 1 or 2, whose score is a weighted mean of two cosines."""

    values_share: float
    """The weight of the cosine of the method's values. The rest is the backbone's."""

    @property
    def blend(self) -> float:
        return self.values_share

    @property
    def vector_width(self) -> int:
        return len(self.method.state["image.mean"]) + self.bits

    def rerank_vectors(self, modality: Modality, embeddings: Floats, values: Floats) -> Floats:
        return blended(embeddings, values, self.values_share)

    def embeddings(self, vectors: Floats) -> Floats:
        return unit(vectors[:, : -self.bits])


class ExampleBankScorer(Scorer):
    """The scorer of format 3, which compares items with single training examples."""

    appeal_neighbours = 16

    def bank_rows(self, modality: Modality) -> Floats:
        embeddings = restore(self.state[f"{modality}.bank"])
        return np.hstack([embeddings, self.canonical(modality, embeddings)])


def upgraded(description: Description, tensors: Tensors) -> tuple[Description, Tensors]:
    """Give a file's contents the names and the members that they have in today's format."""
    if description["format"] != 1:
        return description, tensors
    settings = description["settings"]
    if description["method"] == "hxman":
        # It had one length, and what is now the head for pairs.
        settings = settings | {"pooled_width": 3 * settings["width"], "nested": "off"}
        tensors = {
            _FORMAT_1_HEAD_LAYER.sub(r".head.\1.", name): array for name, array in tensors.items()
        }
    return description | {"settings": settings, "vocabulary": None}, tensors


def retired_model(
    description: Description, backbone: Backbone, method: Method, scorer_state: Tensors
) -> Model | None:
    """Build the model if it is of a kind that training no longer makes."""
    if "image.bank" in scorer_state:
        scorer = ExampleBankScorer(ScorerWeights(**description["scorer"]), scorer_state)
        return ScorerModel(backbone, method, scorer)
    if 0 < description["blend"] < 1:
        return BlendedModel(backbone, method, description["blend"])
    return None


def oldest_format(description: Description, tensors: Tensors) -> int:
    """Give the lowest format number that can hold these contents.

    A collection names a space by its model's bytes, of which this number is part. So a model that
    needs nothing new must keep the number that it had.
    """
    if "head" in description["settings"] or any(name.startswith("pair_coder.") for name in tensors):
        return 5
    if "scorer.image.summaries" in tensors:
        return 4
    has_class_head = "text.head.usual" in tensors and "text.head.coder.0.bias" not in tensors
    needs_format_3 = (
        "scorer" in description
        or has_class_head
        or "bridged" in description["backbone"]
        or not OPTIONAL_SETTINGS.isdisjoint(description["settings"])
    )
    return 3 if needs_format_3 else 2
