"""What the held-out pairs say of a fitted method: its blend, its scores, and what it lost."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hxman.arrays import Floats, pack_signs, spans
from hxman.methods.base import Method
from hxman.methods.examples import Validation
from hxman.model.model import blended

# The backbone's cosines span about a tenth of the values' range, so small shares already count.
_BLENDS = (0.0, 0.01, 0.02, 0.05, 0.1, 0.2, 0.4, 0.8)
_NEGLIGIBLE_MAP = 0.002
_QUERIES_A_BATCH = 1024


@dataclass
class Trial:
    method: Method
    validation: Validation

    def best_blend(self) -> float:
        """The least that scores about as well as any.

        The backbone also knows what the pairs do not cover, so it keeps every share that it can.
        """
        negligible = _NEGLIGIBLE_MAP
        if self.validation.database.labels is None:  # One lucky image must not decide.
            negligible = max(negligible, 1 / len(self.validation.query_images))
        scores = {blend: np.mean(self._map(blend)) for blend in _BLENDS}
        return min(blend for blend in _BLENDS if scores[blend] >= max(scores.values()) - negligible)

    def scores(self, blend: float) -> dict[str, tuple[float, float]]:
        """The mAP of each search mode."""
        hamming = self.validation.map_of_codes(*map(pack_signs, self._values))
        return {"hamming": hamming, "best": self._map(blend)}

    def chance(self) -> tuple[float, float]:
        """The mAP of a random ranking, which is that of codes that are all the same."""
        return self.validation.map_of_codes(*(pack_signs(0 * side) for side in self._values))

    def free_text_recalls(self, blend: float) -> tuple[float, float]:
        """How often a held-out text finds its own image first: by the backbone, and blended."""
        database, queries = self.validation.database, self.validation.query_texts

        def recall(images: Floats, texts: Floats) -> float:
            batches = (queries[span] for span in spans(len(queries), _QUERIES_A_BATCH))
            first = np.concatenate([(texts[rows] @ images.T).argmax(axis=1) for rows in batches])
            return float(np.mean(first == database.image_of[queries]))

        return recall(*self._vectors(0)), recall(*self._vectors(blend))

    def _map(self, blend: float) -> tuple[float, float]:
        return self.validation.map_of_vectors(*self._vectors(blend))

    def _vectors(self, blend: float) -> tuple[Floats, Floats]:
        database, (images, texts) = self.validation.database, self._values
        return (
            blended(database.images.pooled, images, blend),
            blended(database.texts.pooled, texts, blend),
        )

    @cached_property
    def _values(self) -> tuple[Floats, Floats]:
        database = self.validation.database
        return self.method.project_images(database.images), self.method.project_texts(
            database.texts
        )
