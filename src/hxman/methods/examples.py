"""Paired features to learn from, or to be scored on."""

from dataclasses import dataclass, replace

import numpy as np

from hxman.core.features import Features, Modality
from hxman.messages.errors import HxmanError
from hxman.research.metrics.relevance import Relevance
from hxman.util.arrays import Bools, Codes, Floats, Ints, pack_signs

MIN_IMAGES = 12
_VALIDATION_SHARE, _FEWEST_HELD_OUT, _MOST_HELD_OUT = 0.1, 4, 1000
_NAMES_SHARE, _FEWEST_NAMINGS = 0.1, 5


@dataclass(frozen=True)
class Examples:
    """Distinct images, and a text for each pair."""

    images: Features
    texts: Features
    image_of: Ints
    """Each text's image."""
    labels: Bools | None = None
    """Multi-hot, a row for each text. Without labels, only a text's own image is relevant."""

    def __len__(self) -> int:
        return len(self.texts)

    def of(self, modality: Modality) -> Features:
        return self.images if modality == "image" else self.texts

    def paired(self) -> tuple[Floats, Floats]:
        """Each pair's pooled image and text, in float64 for the solvers."""
        return self.images.pooled[self.image_of].astype(float), self.texts.pooled.astype(float)

    def partners(self, rows: Ints) -> Bools:
        """Which of these pairs have the same image."""
        return np.asarray(self.image_of[rows, None] == self.image_of[rows])

    def label_matrix(self) -> Floats:
        assert self.labels is not None
        return self.labels.astype(float)

    def image_labels(self) -> Bools:
        """An image has the labels of all its texts."""
        assert self.labels is not None
        united = np.zeros((len(self.images), self.labels.shape[1]), bool)
        np.logical_or.at(united, self.image_of, self.labels)
        return united

    def relevance(self) -> Relevance:
        """For images as queries and texts as the database."""
        if self.labels is None:
            return Relevance(np.arange(len(self.images)), self.image_of)
        return Relevance(self.image_labels(), self.labels)

    def sharing_a_label_with(self, database: "Examples") -> tuple[Relevance, Relevance]:
        """For these images among the database's texts, and these texts among its images."""
        asked, among = self.relevance(), database.relevance()
        return Relevance(asked.queries, among.database), Relevance(asked.database, among.queries)

    def take(self, rows: Ints) -> "Examples":
        """Some of the pairs, with just their images."""
        images, image_of = np.unique(self.image_of[rows], return_inverse=True)
        labels = None if self.labels is None else self.labels[rows]
        return Examples(self.images.take(images), self.texts.take(rows), image_of, labels)

    def with_names(self, names: Features) -> "Examples":
        """Add each label's own name as a text that has it, for a few of the label's images.

        A bare name is unlike any caption, yet it is the first thing that people search for.
        """
        assert self.labels is not None
        copies = max(_FEWEST_NAMINGS, round(_NAMES_SHARE * len(self) / len(names)))
        images = [np.flatnonzero(has_it)[:copies] for has_it in self.image_labels().T]
        named = np.arange(len(names)).repeat([len(some) for some in images])
        return Examples(
            self.images,
            self.texts.joined(names.take(named)),
            np.concatenate([self.image_of, *images]),
            np.vstack([self.labels, named[:, None] == np.arange(len(names))]),
        )

    def split(self, seed: int) -> tuple["Examples", "Validation"]:
        """Hold out some images, each with all its texts."""
        check_enough(len(self.images))
        order = np.random.default_rng(seed).permutation(len(self.images))
        scorable = order if self.labels is None else order[self.image_labels()[order].any(axis=1)]
        check_enough(len(scorable), "labelled images")
        count = np.clip(round(len(scorable) * _VALIDATION_SHARE), _FEWEST_HELD_OUT, _MOST_HELD_OUT)
        held_out = np.isin(self.image_of, scorable[:count])
        searched = np.flatnonzero(np.isin(self.image_of, scorable[: 2 * count]))
        training = self.take(np.flatnonzero(~held_out))
        return training, Validation(self.take(searched), np.flatnonzero(held_out[searched]))


@dataclass(frozen=True)
class Validation:
    """Held-out queries, and what they search: their own pairs and as many training pairs.

    People search a collection that holds the pairs they trained on, and so do the published
    protocols. The queries themselves are never learned from.
    """

    database: Examples
    query_texts: Ints

    @property
    def query_images(self) -> Ints:
        return np.unique(self.database.image_of[self.query_texts])

    def held_out(self) -> Examples:
        return self.database.take(self.query_texts)

    def by_partner(self) -> "Validation":
        """The same searches, in which a label makes nothing relevant."""
        return replace(self, database=replace(self.database, labels=None))

    def score(self, image_values: Floats, text_values: Floats) -> float:
        """What epochs and settings are chosen by: the mean mAP of these values' signs."""
        return float(np.mean(self.map_of_codes(pack_signs(image_values), pack_signs(text_values))))

    def map_of_codes(self, images: Codes, texts: Codes) -> tuple[float, float]:
        """mAP by Hamming distance, image to text and text to image, from the database's codes."""
        from hxman.research.metrics.evaluator import (
            score_codes,
        )  # It loads Numba; a search need not.

        to_text, to_image = self.relevance()
        return (
            score_codes(images[self.query_images], texts, to_text).map,
            score_codes(texts[self.query_texts], images, to_image).map,
        )

    def map_of_vectors(self, images: Floats, texts: Floats) -> tuple[float, float]:
        """The same, ranked by dot product."""
        return self.map_of_scores(
            images[self.query_images] @ texts.T, texts[self.query_texts] @ images.T
        )

    def map_of_scores(self, *scores: Floats) -> tuple[float, float]:
        """The same, from each query image's scores of the texts, and the reverse."""
        to_text, to_image = (float(np.nanmean(each)) for each in self.average_precisions(*scores))
        return to_text, to_image

    def average_precisions(self, *scores: Floats) -> list[Floats]:
        from hxman.research.metrics.evaluator import score_similarities

        both = zip(scores, self.relevance(), strict=True)
        return [score_similarities(x.__getitem__, right).average_precisions for x, right in both]

    def relevance(self) -> tuple[Relevance, Relevance]:
        whole = self.database.relevance()
        images, texts = whole.queries, whole.database
        return Relevance(images[self.query_images], texts), Relevance(
            texts[self.query_texts], images
        )


def check_enough(images: int, what: str = "different images") -> None:
    if images < MIN_IMAGES:
        raise HxmanError(
            f"Training needs at least {MIN_IMAGES} {what} and there are {images}; "
            "add pairs, or index without training."
        )
