"""What the held-out pairs say of a model, beside what they say of none."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hxman.core.features import Coded
from hxman.methods.examples import Validation
from hxman.models.model import Model
from hxman.util.arrays import Floats

_STANDARD_ERRORS = 2


@dataclass(frozen=True)
class Gain:
    """A score of default search, without the model and with it: (image to text, text to image)."""

    before: tuple[float, float]
    after: tuple[float, float]
    noise: float
    """How far the mean of the two gains might move with other held-out images."""

    @property
    def mean(self) -> float:
        return (sum(self.after) - sum(self.before)) / 2


@dataclass
class Trial:
    model: Model
    validation: Validation

    def scores(self) -> dict[str, tuple[float, float]]:
        """The mAP of each search mode."""
        hamming = self.validation.map_of_codes(*(side.codes for side in self._coded))
        return {"hamming": hamming, "best": self.validation.map_of_scores(*self._searches)}

    def chance(self) -> tuple[float, float]:
        """The mAP of a random ranking, which is that of codes that are all the same."""
        return self.validation.map_of_codes(*(0 * side.codes for side in self._coded))

    def gains_over(self, untrained: "Trial") -> dict[str, Gain]:
        """In `recall@1` of a query's own partner and, given labels, in `map`."""
        gains = {"recall@1": self._gain(untrained._first_is_partner(), self._first_is_partner())}
        if self.validation.database.labels is not None:
            precisions = self.validation.average_precisions
            gains["map"] = self._gain(precisions(*untrained._searches), precisions(*self._searches))
        return gains

    def _first_is_partner(self) -> list[Floats]:
        both = zip(self._searches, self.validation.by_partner().relevance(), strict=True)
        return [1.0 * (right.database[x.argmax(axis=1)] == right.queries) for x, right in both]

    def _gain(self, before: list[Floats], after: list[Floats]) -> Gain:
        # An image and its texts succeed and fail together, so they count as one observation.
        image_of = self.validation.held_out().image_of
        of_images, of_texts = (np.nan_to_num(b - a) for a, b in zip(before, after, strict=True))
        each = (of_images + np.bincount(image_of, of_texts) / np.bincount(image_of)) / 2
        noise = _STANDARD_ERRORS * float(each.std(ddof=1)) / len(each) ** 0.5
        means = [(float(np.nanmean(a)), float(np.nanmean(b))) for a, b in (before, after)]
        return Gain(means[0], means[1], noise)

    @cached_property
    def _searches(self) -> tuple[Floats, Floats]:
        images, texts = (side.vectors for side in self._coded)
        return (
            self.model.scores(images[self.validation.query_images], texts),
            self.model.scores(texts[self.validation.query_texts], images),
        )

    @cached_property
    def _coded(self) -> tuple[Coded, Coded]:
        database = self.validation.database
        return self.model.code("image", database.images), self.model.code("text", database.texts)
