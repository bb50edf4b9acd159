"""Paired features to learn from, or to be scored on."""

from dataclasses import dataclass, replace

import numpy as np

from hxman.core.features import Features, Modality
from hxman.messages.errors import HxmanError
from hxman.research.metrics.relevance import Relevance
from hxman.util.arrays import Bools, Codes, Floats, Ints, pack_signs

MIN_IMAGES = 12
"""With fewer, too few would be left to learn from once some are held out."""
# This share of the images is held out, within these bounds.
_VALIDATION_SHARE = 0.1
_MIN_HELD_OUT_IMAGES = 4
_MAX_HELD_OUT_IMAGES = 1000
# The labels' own names add this share to the pairs, and each name at least so many.
_NAMES_SHARE = 0.1
_MIN_PAIRS_PER_NAME = 5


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
        """Give the images or the texts."""
        return self.images if modality == "image" else self.texts

    def paired(self) -> tuple[Floats, Floats]:
        """Give each pair's pooled image and text, in float64 for the solvers."""
        return self.images.pooled[self.image_of].astype(float), self.texts.pooled.astype(float)

    def partners(self, rows: Ints) -> Bools:
        """Say, for every two of these pairs, whether they have the same image."""
        return np.asarray(self.image_of[rows, None] == self.image_of[rows])

    def label_matrix(self) -> Floats:
        """Give the texts' labels as zeros and ones."""
        assert self.labels is not None
        return self.labels.astype(float)

    def image_labels(self) -> Bools:
        """Give each image the labels of all its texts."""
        assert self.labels is not None
        united = np.zeros((len(self.images), self.labels.shape[1]), bool)
        np.logical_or.at(united, self.image_of, self.labels)
        return united

    def relevance(self) -> Relevance:
        """Say which texts are right answers to which images."""
        if self.labels is None:
            return Relevance(np.arange(len(self.images)), self.image_of)
        return Relevance(self.image_labels(), self.labels)

    def sharing_a_label_with(self, database: "Examples") -> tuple[Relevance, Relevance]:
        """Give the right answers in the database: to these images, and to these texts."""
        asked = self.relevance()
        among = database.relevance()
        return Relevance(asked.queries, among.database), Relevance(asked.database, among.queries)

    def take(self, rows: Ints) -> "Examples":
        """Select some of the pairs, with just their images."""
        images, image_of = np.unique(self.image_of[rows], return_inverse=True)
        labels = None if self.labels is None else self.labels[rows]
        return Examples(self.images.take(images), self.texts.take(rows), image_of, labels)

    def with_names(self, names: Features) -> "Examples":
        """Add each label's own name as a text that has it, for a few of the label's images.

        A bare name is unlike any caption, yet it is the first thing that people search for.
        """
        assert self.labels is not None
        copies = max(_MIN_PAIRS_PER_NAME, round(_NAMES_SHARE * len(self) / len(names)))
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
        scorable = order
        if self.labels is not None:
            is_labelled = self.image_labels()[order].any(axis=1)
            scorable = order[is_labelled]
        if len(scorable) < MIN_IMAGES:
            raise HxmanError("method.too_few_labelled", least=MIN_IMAGES, count=len(scorable))
        count = round(len(scorable) * _VALIDATION_SHARE)
        count = min(max(count, _MIN_HELD_OUT_IMAGES), _MAX_HELD_OUT_IMAGES)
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
    """The rows of the database's texts that are held out."""

    @property
    def query_images(self) -> Ints:
        """The rows of the database's images that are held out."""
        return np.unique(self.database.image_of[self.query_texts])

    def held_out(self) -> Examples:
        """Give the held-out pairs alone."""
        return self.database.take(self.query_texts)

    def by_partner(self) -> "Validation":
        """Give the same searches, in which a label makes nothing relevant."""
        return replace(self, database=replace(self.database, labels=None))

    def score(self, image_values: Floats, text_values: Floats) -> float:
        """Measure the mean mAP of these values' signs, by which epochs and settings are chosen."""
        return float(np.mean(self.map_of_codes(pack_signs(image_values), pack_signs(text_values))))

    def map_of_codes(self, images: Codes, texts: Codes) -> tuple[float, float]:
        """Measure mAP by the database's Hamming distances: (image to text, text to image)."""
        # It loads Numba, which a search need not wait for.
        from hxman.research.metrics.evaluator import score_codes

        to_text, to_image = self.relevance()
        return (
            score_codes(images[self.query_images], texts, to_text).map,
            score_codes(texts[self.query_texts], images, to_image).map,
        )

    def map_of_vectors(self, images: Floats, texts: Floats) -> tuple[float, float]:
        """Measure mAP by the dot products of the database's vectors."""
        return self.map_of_scores(
            images[self.query_images] @ texts.T, texts[self.query_texts] @ images.T
        )

    def map_of_scores(self, *scores: Floats) -> tuple[float, float]:
        """Measure mAP from each query image's scores of the texts, and from the reverse."""
        to_text, to_image = self.average_precisions(*scores)
        return float(np.nanmean(to_text)), float(np.nanmean(to_image))

    def average_precisions(self, *scores: Floats) -> list[Floats]:
        """Measure each query's average precision, from the scores of both directions."""
        from hxman.research.metrics.evaluator import score_similarities

        return [
            score_similarities(direction.__getitem__, relevance).average_precisions
            for direction, relevance in zip(scores, self.relevance(), strict=True)
        ]

    def relevance(self) -> tuple[Relevance, Relevance]:
        """Give the right answers to the query images, and to the query texts."""
        whole = self.database.relevance()
        images = whole.queries
        texts = whole.database
        to_text = Relevance(images[self.query_images], texts)
        to_image = Relevance(texts[self.query_texts], images)
        return to_text, to_image


def check_enough(images: int) -> None:
    """Refuse to train on too few different images."""
    if images < MIN_IMAGES:
        raise HxmanError("method.too_few_images", least=MIN_IMAGES, count=images)
