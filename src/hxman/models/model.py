"""The kinds of model. Each turns a backbone's features into binary codes and re-ranking vectors.

| Class            | Where it comes from                 | Its re-ranking vectors hold      |
|------------------|-------------------------------------|----------------------------------|
| `UntrainedModel` | a collection that has no model file | the backbone's embedding         |
| `EmbeddingModel` | training, if a scorer adds nothing  | the backbone's embedding         |
| `ScorerModel`    | training with preset `default`      | the scorer's evidence            |
| `PaperModel`     | training with preset `paper`        | the hashing method's real values |
"""

import hashlib
import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self, TypeAlias

import numpy as np

from hxman.core.features import Coded, Features, Modality, opposite
from hxman.encoders.backbone import DEFAULT_BACKBONE, Backbone
from hxman.encoders.encoder import Encoder
from hxman.encoders.words import Vocabulary
from hxman.messages.errors import HxmanError
from hxman.methods.base import Method
from hxman.methods.itq import Itq
from hxman.methods.pairs.coder import PairCoder, SingleSide
from hxman.methods.scorer.scorer import Scorer
from hxman.util.arrays import Codes, Floats, Vectors, pack_signs, quantise, restore, unit

UNTRAINED_BITS = 256
_ID_HEX_DIGITS = 16
# Fewer items than this say less about a collection's mean than the backbone's own guess does.
_MIN_ITEMS_TO_FIT = 16
# A refit samples about this many items, so that its cost does not grow with the collection.
_MAX_ITEMS_TO_FIT = 32_768
# Cosines of the default backbone, below which a hit is seldom about the query.
_MIN_COSINE_ACROSS_MODALITIES = 0.08
_MIN_COSINE_WITHIN_MODALITY = {"image": 0.75, "text": 0.7}

ReadEmbeddings: TypeAlias = Callable[[Modality, slice], Floats]
"""Reads some of a collection's stored embeddings, by their positions."""


@dataclass(frozen=True)
class Model(ABC):
    """A backbone and a fitted hashing method, with a rule for re-ranking what the codes find."""

    backbone: Backbone
    method: Method
    vocabulary: Vocabulary | None = field(default=None, init=False)
    """Reads texts in the backbone's place. Only a `PaperModel` has one."""
    scorer: Scorer | None = field(default=None, init=False)
    """Makes `scores` something other than a cosine. Only a `ScorerModel` has one."""
    pair_coders: Mapping[int, PairCoder] = field(default_factory=dict, kw_only=True, hash=False)
    """By code length, for those lengths at which pair codes did better on held-out pairs."""

    @staticmethod
    def untrained(
        backbone: str | Backbone | None = None, bits: int | None = None, *, fast: bool = False
    ) -> "Model":
        """Make a model whose codes have seen no data at all."""
        method = Itq(UNTRAINED_BITS if bits is None else bits, 0, {})
        pinned = backbone if isinstance(backbone, Backbone) else Backbone.named(backbone)
        pinned.check_reads_text()
        pinned = replace(pinned, fast=fast, tuned_blocks=0, bridged=True)
        method.start(*Encoder(pinned).guessed_means())
        return UntrainedModel(pinned, method, fitted_on=(0, 0))

    @cached_property
    def id(self) -> str:
        """The name of the codes that this model makes. Only codes with one id are comparable.

        It is a digest of all that a single-side code depends on and of nothing else, so it stays
        the same when the file's format changes or the backbone's folder moves. Users keep it beside
        their codes, so a release must never change it.
        """
        has_bridge = self.backbone.bridged and self.backbone.name == DEFAULT_BACKBONE
        recipe = {
            "backbone": self.backbone.image_identity,
            "bridge": has_bridge and not self.vocabulary,
            "vocabulary": self.vocabulary.words if self.vocabulary else None,
            "method": self.method.name,
            "bits": self.method.bits,
            "settings": self.method.settings.as_recorded(),
        }
        digest = hashlib.sha256(json.dumps(recipe, sort_keys=True).encode())
        for name, weights in sorted(self.method.state.items()):
            digest.update(name.encode())
            digest.update(weights.tobytes())
        return digest.hexdigest()[:_ID_HEX_DIGITS]

    @property
    def bits(self) -> int:
        """The length of a code."""
        return self.method.bits

    @property
    def pair_coder(self) -> PairCoder | None:
        """What makes one code of an item's picture and its caption, if the model does that."""
        return self.pair_coders.get(self.bits)

    @property
    @abstractmethod
    def vector_width(self) -> int:
        """The length of a re-ranking vector."""

    @property
    def is_untrained(self) -> bool:
        """Whether the codes follow their collection, and are refitted as it grows."""
        return False

    @property
    def keeps_embeddings(self) -> bool:
        """Whether `embeddings` gives the backbone's own."""
        return True

    @property
    def blend(self) -> float:
        """The share of a score that is the cosine of the hashing method's real values."""
        return 0.0

    @property
    def wants_backbone_space(self) -> bool:
        """Whether untrained codes should propose candidates too: trained ones know one subject."""
        return self.keeps_embeddings and not self.is_untrained

    def code(self, modality: Modality, features: Features, among: Modality | None = None) -> Coded:
        """Encode items. As queries they search `among` a modality, by default the other one."""
        among = among or opposite(modality)
        embeddings = features.pooled
        if not self.method.needs_tokens:
            # Refits recode from stored int8 vectors; a fresh copy must get the very same code.
            features = Features(restore(quantise(embeddings)))
        values = self.method.project(modality, features)
        vectors = self.rerank_vectors(modality, embeddings, values)
        return Coded(
            pack_signs(values),
            self.asking(modality, vectors, among),
            self.method.query_weights(among, features, values),
            self.method.least_shortlist(among),
        )

    def pair_codes(
        self, image_codes: Codes, image_vectors: Vectors, text_codes: Codes, text_vectors: Vectors
    ) -> Codes:
        """Make each pair's code from what a collection stores of its picture and of its text."""
        assert self.pair_coder
        return self.pair_coder.codes(
            SingleSide(image_codes, self.embeddings(restore(image_vectors))),
            SingleSide(text_codes, self.embeddings(restore(text_vectors))),
        )

    @abstractmethod
    def rerank_vectors(self, modality: Modality, embeddings: Floats, values: Floats) -> Floats:
        """Make unit vectors from the backbone's embeddings and the hashing method's values."""

    def asking(self, modality: Modality, vectors: Floats, among: Modality) -> Floats:
        """Turn items' re-ranking vectors into those of queries that search `among` a modality."""
        return vectors

    def scores(self, queries: Floats, items: Floats) -> Floats:
        """Score items by their re-ranking vectors, as mode `best` does: a row for each query."""
        return queries @ items.T

    def probes(self, query: Coded) -> list[Coded]:
        """Say what to ask a store, which ranks by cosine, for the items that may score best."""
        return [query]

    def embeddings(self, vectors: Floats) -> Floats:
        """Take the backbone's embeddings out of re-ranking vectors, if those hold any."""
        return vectors

    def least_match(self, query: Modality, found: Modality) -> float | None:
        """Give the cosine of `embeddings` below which a hit is seldom about the query, if known."""
        if self.backbone.name != DEFAULT_BACKBONE or not self.keeps_embeddings:
            return None
        if query == found:
            return _MIN_COSINE_WITHIN_MODALITY[query]
        return _MIN_COSINE_ACROSS_MODALITIES

    def can_recode(self, earlier: "Model") -> bool:
        """Say whether the vectors of `earlier` are this model's too, and all that it needs."""
        return False

    def is_outgrown(self, images: int, texts: int, *, for_now: bool = False) -> bool:
        """Say whether a collection of this size is due for a refit. Trained codes never are."""
        return False

    def refitted(
        self, images: int, texts: int, read: ReadEmbeddings, *, for_now: bool = False
    ) -> Self:
        """Fit the codes to a collection of this size. Trained codes stay as they are."""
        return self

    def with_backbone_at(self, name: str) -> Self:
        """Give this model, where its backbone's folder has been moved or copied to `name`."""
        copied = Backbone.named(name, self.backbone.image_size)
        if copied.revision != self.backbone.revision:
            raise HxmanError("model.other_backbone", backbone=self.backbone.name)
        return replace(self, backbone=replace(self.backbone, name=copied.name))


@dataclass(frozen=True)
class EmbeddingModel(Model):
    """A model that re-ranks by the cosine of the backbone's embeddings, and by nothing else."""

    @property
    def vector_width(self) -> int:
        return len(self.method.state["image.mean"])

    def rerank_vectors(self, modality: Modality, embeddings: Floats, values: Floats) -> Floats:
        return embeddings

    def can_recode(self, earlier: Model) -> bool:
        return (
            isinstance(earlier, EmbeddingModel)
            and self.backbone.identity == earlier.backbone.identity
            and not self.method.needs_tokens
        )


@dataclass(frozen=True)
class UntrainedModel(EmbeddingModel):
    """ITQ codes, which are refitted whenever the images or the texts reach a power of two.

    A fit samples a fixed choice of the collection's items, so its result does not depend on where
    earlier runs happened to stop. While images are pending that choice is not complete. So a fit
    `for_now` counts one image short, and is due again when none is pending.
    """

    method: Itq
    fitted_on: tuple[int, int]
    """The numbers of images and of texts at the last fit."""

    @property
    def is_untrained(self) -> bool:
        return True

    def is_outgrown(self, images: int, texts: int, *, for_now: bool = False) -> bool:
        fitted_images, fitted_texts = self.fitted_on
        due_images, due_texts = _recorded_counts(images, texts, for_now)
        return due_images > fitted_images or due_texts > fitted_texts

    def refitted(
        self, images: int, texts: int, read: ReadEmbeddings, *, for_now: bool = False
    ) -> Self:
        method = copy(self.method)
        method.adapt(read("image", _sample(images)), read("text", _sample(texts)))
        return replace(self, method=method, fitted_on=_recorded_counts(images, texts, for_now))


@dataclass(frozen=True)
class ScorerModel(Model):
    """A trained model whose scorer adds what pairs and labels taught to the backbone's cosine."""

    scorer: Scorer = field()

    @property
    def vector_width(self) -> int:
        return sum(self.scorer.widths(self.bits))

    def rerank_vectors(self, modality: Modality, embeddings: Floats, values: Floats) -> Floats:
        return self.scorer.evidence(modality, embeddings, values).vectors()

    def asking(self, modality: Modality, vectors: Floats, among: Modality) -> Floats:
        if among != modality:
            return vectors
        # The pairs taught nothing about two images, or about two texts.
        evidence = self.scorer.unpacked(vectors, self.bits)
        return evidence._replace(trust=0 * evidence.trust).vectors()

    def scores(self, queries: Floats, items: Floats) -> Floats:
        return self.scorer.scores(
            self.scorer.unpacked(queries, self.bits), self.scorer.unpacked(items, self.bits)
        )

    def probes(self, query: Coded) -> list[Coded]:
        evidence = self.scorer.unpacked(query.vectors, self.bits)
        return [query._replace(vectors=probe) for probe in self.scorer.probes(evidence)]

    def embeddings(self, vectors: Floats) -> Floats:
        return self.scorer.unpacked(vectors, self.bits).embeddings


@dataclass(frozen=True)
class PaperModel(Model):
    """The paper's model: a ResNet and bags of words, which only the hashing method can compare."""

    vocabulary: Vocabulary = field()

    @property
    def vector_width(self) -> int:
        return self.bits

    @property
    def keeps_embeddings(self) -> bool:
        return False

    @property
    def blend(self) -> float:
        return 1.0

    def rerank_vectors(self, modality: Modality, embeddings: Floats, values: Floats) -> Floats:
        return unit(values)


def blended(embeddings: Floats, values: Floats, blend: float) -> Floats:
    """Make unit vectors whose cosine is a weighted mean of the embeddings' and the values'."""
    if blend == 0:
        return embeddings
    if blend == 1:
        return unit(values)
    return np.hstack([(1 - blend) ** 0.5 * embeddings, blend**0.5 * unit(values)])


def _fitted_count(count: int) -> int:
    """Round down to a power of two, or to 0 if that is too few to fit to."""
    if count < _MIN_ITEMS_TO_FIT:
        return 0
    return 1 << (count.bit_length() - 1)


def _recorded_counts(images: int, texts: int, for_now: bool) -> tuple[int, int]:
    fitted_images = _fitted_count(images)
    if for_now and fitted_images > 0:
        fitted_images -= 1
    return fitted_images, _fitted_count(texts)


def _sample(count: int) -> slice:
    fitted = _fitted_count(count)
    return slice(0, fitted, max(1, fitted // _MAX_ITEMS_TO_FIT))
