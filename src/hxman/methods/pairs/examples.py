"""Labelled pairs as a fitted method sees them: what a pair coder learns from, and is judged on."""

from dataclasses import dataclass, replace

import numpy as np

from hxman.methods.base import Method
from hxman.methods.examples import Examples
from hxman.methods.pairs.coder import SingleSide
from hxman.research.metrics.relevance import Relevance
from hxman.util.arrays import Bools, Codes, Floats, Ints, pack_signs


@dataclass(frozen=True)
class ProjectedPairs:
    """Each array has a row for each pair."""

    image_values: Floats
    text_values: Floats
    image_pooled: Floats
    text_pooled: Floats
    labels: Bools
    image_of: Ints

    @staticmethod
    def of(method: Method, examples: Examples) -> "ProjectedPairs":
        """Run the method on both sides of labelled examples."""
        image_of = examples.image_of
        return ProjectedPairs(
            method.project_images(examples.images)[image_of],
            method.project_texts(examples.texts),
            examples.images.pooled[image_of],
            examples.texts.pooled,
            examples.image_labels()[image_of],
            image_of,
        )

    @property
    def bits(self) -> int:
        """The length of a code."""
        return int(self.image_values.shape[1])

    @property
    def images(self) -> SingleSide:
        """The pictures, with their own codes."""
        return SingleSide(pack_signs(self.image_values), self.image_pooled)

    @property
    def texts(self) -> SingleSide:
        """The texts, with their own codes."""
        return SingleSide(pack_signs(self.text_values), self.text_pooled)

    def shortened(self, bits: int) -> "ProjectedPairs":
        """Keep the first bits of nested codes."""
        images = self.image_values[:, :bits]
        return replace(self, image_values=images, text_values=self.text_values[:, :bits])

    def with_answers(self, queries: Ints) -> Ints:
        """Keep those of these rows that share a label with another picture's pair."""
        shares_a_label = Relevance(self.labels[queries], self.labels).matrix()
        is_own = Relevance(self.image_of[queries], self.image_of).matrix()
        return np.asarray(queries[(shares_a_label & ~is_own).any(axis=1)])

    def maps(self, queries: Ints, database: Codes) -> tuple[float, float]:
        """Measure the mAP of these rows' pictures, and of their texts, among a code for each pair.

        A query's own pairs are left out: a code that was made from the query is too easy to find.
        """
        from hxman.research.metrics.evaluator import score_codes

        relevance = Relevance(self.labels[queries], self.labels)
        own = Relevance(self.image_of[queries], self.image_of)
        by_image = score_codes(self.images.codes[queries], database, relevance, without=own)
        by_text = score_codes(self.texts.codes[queries], database, relevance, without=own)
        return by_image.map, by_text.map

    def centres(self) -> dict[str, Floats]:
        """Give the mean pooled vectors, as a pair coder keeps them."""
        return {
            "image_centre": np.asarray(self.image_pooled.mean(axis=0)),
            "text_centre": np.asarray(self.text_pooled.mean(axis=0)),
        }
