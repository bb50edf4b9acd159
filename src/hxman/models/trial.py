"""Scoring a model on held-out pairs, beside the untrained model."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np

from hxman.core.features import Coded, Mode
from hxman.methods.examples import Validation
from hxman.models.model import Model
from hxman.util.arrays import Floats

SearchMetric: TypeAlias = Literal["recall@1", "map"]

# Two standard errors make an interval of about 95%.
_NOISE_STANDARD_ERRORS = 2


@dataclass(frozen=True)
class Gain:
    """One metric of default search on held-out pairs, without a trained model and with it.

    Attributes:
        before: The score without the model, as (image to text, text to image).
        after: The score with the model, in the same order.
        noise: How far `mean` might move with other held-out images: two standard errors.
    """

    before: tuple[float, float]
    after: tuple[float, float]
    noise: float

    @property
    def mean(self) -> float:
        """What the model adds to the score, averaged over the two directions."""
        return (sum(self.after) - sum(self.before)) / 2


@dataclass
class Trial:
    """One model's searches of the held-out pairs. Scores are (image to text, text to image)."""

    model: Model
    validation: Validation

    def scores(self) -> dict[Mode, tuple[float, float]]:
        """Measure the mAP of each search mode."""
        images, texts = self._coded
        return {
            "hamming": self.validation.map_of_codes(images.codes, texts.codes),
            "best": self.validation.map_of_scores(*self._searches),
        }

    def chance(self) -> tuple[float, float]:
        """Measure the mAP of a random ranking, which is that of codes that are all the same."""
        images, texts = self._coded
        return self.validation.map_of_codes(np.zeros_like(images.codes), np.zeros_like(texts.codes))

    def gains_over(self, untrained: "Trial") -> dict[SearchMetric, Gain]:
        """Compare `recall@1` of a query's own partner and, given labels, `map`."""
        gains: dict[SearchMetric, Gain] = {
            "recall@1": self._gain(untrained._first_is_partner(), self._first_is_partner())
        }
        if self.validation.database.labels is not None:
            before = self.validation.average_precisions(*untrained._searches)
            after = self.validation.average_precisions(*self._searches)
            gains["map"] = self._gain(before, after)
        return gains

    def _first_is_partner(self) -> list[Floats]:
        """For each direction, 1 for each query whose first hit is its partner, and else 0."""
        directions = zip(self._searches, self.validation.by_partner().relevance(), strict=True)
        successes = []
        for scores, relevance in directions:
            first_hits = relevance.database[scores.argmax(axis=1)]
            successes.append((first_hits == relevance.queries).astype(float))
        return successes

    def _gain(self, before: list[Floats], after: list[Floats]) -> Gain:
        image_gains = np.nan_to_num(after[0] - before[0])
        text_gains = np.nan_to_num(after[1] - before[1])
        # An image and its texts succeed and fail together, so they count as one observation.
        image_of = self.validation.held_out().image_of
        text_gains_by_image = np.bincount(image_of, text_gains) / np.bincount(image_of)
        observations = (image_gains + text_gains_by_image) / 2
        noise = _NOISE_STANDARD_ERRORS * float(observations.std(ddof=1)) / len(observations) ** 0.5
        return Gain(_means(before), _means(after), noise)

    @cached_property
    def _searches(self) -> tuple[Floats, Floats]:
        """The query images' scores of the texts, and the query texts' scores of the images."""
        images, texts = self._coded
        return (
            self.model.scores(images.vectors[self.validation.query_images], texts.vectors),
            self.model.scores(texts.vectors[self.validation.query_texts], images.vectors),
        )

    @cached_property
    def _coded(self) -> tuple[Coded, Coded]:
        database = self.validation.database
        return self.model.code("image", database.images), self.model.code("text", database.texts)


def _means(directions: list[Floats]) -> tuple[float, float]:
    image_to_text, text_to_image = directions
    return float(np.nanmean(image_to_text)), float(np.nanmean(text_to_image))
