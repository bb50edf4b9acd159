"""A model: features in, codes and finer vectors out."""

import hashlib
import json
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hxman.core.features import Coded, Features, Modality, opposite
from hxman.encoders.backbone import DEFAULT_BACKBONE, Backbone
from hxman.encoders.encoder import Encoder
from hxman.encoders.words import Vocabulary
from hxman.messages.errors import HxmanError
from hxman.methods.base import Method
from hxman.methods.itq import Itq
from hxman.methods.scorer.scorer import Scorer
from hxman.util.arrays import Floats, pack_signs, quantise, restore, unit

UNTRAINED_BITS = 256
_ID_LENGTH = 16  # In hexadecimal digits.
_FIRST_FIT, _MOST_FITTED = 16, 32_768
# For the default backbone; docs/web.md says where they come from.
_LEAST_MATCH_ACROSS, _LEAST_MATCH_WITHIN = 0.08, {"image": 0.75, "text": 0.7}


@dataclass(frozen=True)
class Model:
    backbone: Backbone
    method: Method
    blend: float = 0.0
    """Where there is no scorer: the share of the score that is the cosine of the method's values.
    The rest is the backbone's cosine."""
    fitted_on: tuple[int, int] | None = None
    """For untrained codes, which follow their collection: the images and texts at the last fit."""
    vocabulary: Vocabulary | None = None
    """Reads the texts, where the backbone does not."""
    scorer: Scorer | None = None
    """Adds what training taught to the backbone's cosine."""

    @staticmethod
    def untrained(
        backbone: str | Backbone | None = None, bits: int | None = None, *, fast: bool = False
    ) -> "Model":
        """Codes that have seen no data at all."""
        method = Itq(UNTRAINED_BITS if bits is None else bits, 0, {})
        pinned = backbone if isinstance(backbone, Backbone) else Backbone.named(backbone)
        pinned.check_reads_text()
        pinned = replace(pinned, fast=fast, tuned_blocks=0, bridged=True)
        method.start(*Encoder(pinned).guessed_means())
        return Model(pinned, method, fitted_on=(0, 0))

    @cached_property
    def id(self) -> str:
        """Names the codes that this model makes. Only codes with the same id are comparable.

        It is a digest of all that a code depends on and of nothing else, so it stays the same when
        the file's format changes or the backbone's folder moves. Users keep it beside their codes,
        so a release must never change it.
        """
        backbone, method = self.backbone, self.method
        uses_bridge = backbone.bridged and backbone.name == DEFAULT_BACKBONE and not self.vocabulary
        recipe = {
            "backbone": backbone.image_identity,
            "bridge": uses_bridge,
            "vocabulary": self.vocabulary.words if self.vocabulary else None,
            "method": method.name,
            "bits": method.bits,
            "settings": method.settings.as_recorded(),
        }
        digest = hashlib.sha256(json.dumps(recipe, sort_keys=True).encode())
        for name, weights in sorted(method.state.items()):
            digest.update(name.encode())
            digest.update(weights.tobytes())
        return digest.hexdigest()[:_ID_LENGTH]

    @property
    def is_untrained(self) -> bool:
        return self.fitted_on is not None

    @property
    def keeps_embeddings(self) -> bool:
        """Whether the finer vectors hold the backbone's, as all do but those of preset paper."""
        return self.blend < 1

    @property
    def wants_backbone_space(self) -> bool:
        """Trained codes know only their subject, so untrained ones propose candidates too."""
        return self.keeps_embeddings and not self.is_untrained

    @property
    def bits(self) -> int:
        return self.method.bits

    @property
    def vector_width(self) -> int:
        if self.scorer:
            return sum(self.scorer.widths(self.bits))
        embedding = len(self.method.state["image.mean"]) if self.keeps_embeddings else 0
        return embedding + (self.bits if self.blend else 0)

    def with_backbone_at(self, name: str) -> "Model":
        """This model, where its backbone's folder has been moved or copied to `name`."""
        copied = Backbone.named(name, self.backbone.image_size)
        if copied.revision != self.backbone.revision:
            raise HxmanError(
                f"The model was trained on {self.backbone.name}; leave out --backbone."
            )
        return replace(self, backbone=replace(self.backbone, name=copied.name))

    def code(self, modality: Modality, features: Features, among: Modality | None = None) -> Coded:
        """`among` is what these items search when they are queries; by default the other kind."""
        pooled, among = features.pooled, among or opposite(modality)
        if not self.method.needs_tokens:
            # Refits recode from stored int8 vectors; a fresh copy must get the very same code.
            features = Features(restore(quantise(pooled)))
        values = self.method.project(modality, features)
        vectors = blended(pooled, values, self.blend)
        if self.scorer:
            vectors = self.scorer.evidence(modality, pooled, values).vectors()
        return Coded(
            pack_signs(values),
            self.asking(modality, vectors, among),
            self.method.query_weights(among, features, values),
            self.method.least_shortlist(among),
        )

    def asking(self, modality: Modality, vectors: Floats, among: Modality) -> Floats:
        """Finer vectors as queries. The pairs taught nothing about two images, or two texts."""
        if not self.scorer or among != modality:
            return vectors
        evidence = self.scorer.unpacked(vectors, self.bits)
        return evidence._replace(trust=0 * evidence.trust).vectors()

    def scores(self, queries: Floats, items: Floats) -> Floats:
        """Mode best's, from finer vectors: a row for each query."""
        if not self.scorer:
            return queries @ items.T
        return self.scorer.scores(*(self.scorer.unpacked(x, self.bits) for x in (queries, items)))

    def probes(self, query: Coded) -> list[Coded]:
        """What to ask a store, which ranks by cosine, for the items that may score best."""
        if not self.scorer:
            return [query]
        probes = self.scorer.probes(self.scorer.unpacked(query.vectors, self.bits))
        return [query._replace(vectors=probe) for probe in probes]

    def embeddings(self, vectors: Floats) -> Floats:
        """The backbone's own part of finer vectors, where they have one."""
        if self.scorer:
            return self.scorer.unpacked(vectors, self.bits).embeddings
        return unit(vectors[:, : -self.bits]) if 0 < self.blend < 1 else vectors

    def least_match(self, query: Modality, found: Modality) -> float | None:
        """The cosine of `embeddings` below which a hit is seldom about the query, if known."""
        if self.backbone.name != DEFAULT_BACKBONE or not self.keeps_embeddings:
            return None
        return _LEAST_MATCH_WITHIN[query] if query == found else _LEAST_MATCH_ACROSS

    def can_recode(self, earlier: "Model") -> bool:
        """Whether the finer vectors of `earlier` are this model's too, and all that it needs."""
        plain = not (self.blend or earlier.blend or self.scorer or earlier.scorer)
        is_same = self.backbone.identity == earlier.backbone.identity
        return plain and is_same and not self.method.needs_tokens

    def is_outgrown(self, images: int, texts: int, *, for_now: bool = False) -> bool:
        """Untrained codes are refitted whenever the images or the texts reach a power of two."""
        if self.fitted_on is None:
            return False
        return _stage(images) - for_now > self.fitted_on[0] or _stage(texts) > self.fitted_on[1]

    def refitted(
        self,
        images: int,
        texts: int,
        read: Callable[[Modality, slice], Floats],
        *,
        for_now: bool = False,
    ) -> "Model":
        """These untrained codes, fitted to a collection of that size.

        The sample is a fixed choice of its items, so the result does not depend on where
        earlier runs happened to stop. While images wait it cannot be, so a fit `for_now` counts
        one image short, and is due again when none does.
        """

        def sample(modality: Modality, count: int) -> Floats:
            stage = _stage(count)
            return read(modality, slice(0, stage, max(1, stage // _MOST_FITTED)))

        method = copy(self.method)
        assert isinstance(method, Itq)
        method.adapt(sample("image", images), sample("text", texts))
        return replace(
            self, method=method, fitted_on=(max(_stage(images) - for_now, 0), _stage(texts))
        )


def blended(embeddings: Floats, values: Floats, blend: float) -> Floats:
    """Unit vectors whose cosine is the weighted mean of the two cosines."""
    if not blend:
        return embeddings
    if blend == 1:
        return unit(values)
    return np.hstack([(1 - blend) ** 0.5 * embeddings, blend**0.5 * unit(values)])


def _stage(count: int) -> int:
    return 1 << (count.bit_length() - 1) if count >= _FIRST_FIT else 0
