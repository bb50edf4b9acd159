"""A query in a collection's spaces: the items that they propose, and how near each is."""

from collections.abc import Sequence
from functools import cached_property, partial
from heapq import nlargest
from typing import NamedTuple

import numpy as np

from hxman.core.features import Coded, Features, Modality, Mode
from hxman.core.items import Item
from hxman.hamming.search import cosines
from hxman.index.view import IndexView
from hxman.models.queries import QueryClause, features_of, mixed, query_encoder
from hxman.schema.conditions import Condition
from hxman.store.protocol import BACKBONE, Rows, VectorField
from hxman.util.arrays import Floats, Vectors, restore, unit

_SPARE_CANDIDATES = 100
"""A space ranks by a cosine, which is not quite the joined score. So it proposes more."""
_ROOM_ACROSS = 0.4
"""Twice as far as the backbone's cosines between a text and any images lie apart."""
_UNRELATED_SPEECH, _SPEECH_SLOPE = 0.45, 0.4
"""For the default backbone: a paraphrase then scores about as a weak match with a picture does."""


class VectorScore(NamedTuple):
    """Of an item's best part."""

    score: float
    distance: int
    part: int
    modality: Modality


class VectorScorer:
    def __init__(
        self,
        view: IndexView,
        terms: Sequence[QueryClause],
        among: Modality,
        *,
        as_speech: bool = False,
    ) -> None:
        """`as_speech` puts the cosines between texts on the scale of those with pictures."""
        self._view, self._vector_field, self._as_speech = view, view.vector_field(among), as_speech
        self.among = among
        each = [self._coded(term, among) for term in terms]
        self.query, self.shares = mixed(view.model, terms, each, among)
        """The score is the sum of each term's own, times its share."""

    @property
    def unknown(self) -> VectorScore:
        """What is taken for an item that has no rows yet: that it is unrelated."""
        return VectorScore(0, self._view.model.bits // 2, 0, self._vector_field[1])

    def propose(self, only: Condition, k: int, mode: Mode, exact: bool) -> list[int]:
        nearest = partial(self._view.store.nearest, mode=mode, only=only, exact=exact)
        if mode == "hamming" or not (self._view.model.scorer or self._probes[1:]):
            return nearest(self._vector_field, self.query, k)
        ids = {item for probe in self._probes for item in nearest(*probe, k + _SPARE_CANDIDATES)}
        near = self.measure(sorted(ids), mode)
        least = min(nlargest(k, (one.score for one in near.values())), default=0)
        return [item for item, one in near.items() if one.score >= least]

    def measure(self, ids: Sequence[int], mode: Mode) -> dict[int, VectorScore]:
        """Worked out here, so that both stores agree to the last digit."""
        if not (rows := self._view.store.rows(self._vector_field, ids)):
            return {}
        vectors = np.vstack([own.vectors for own in rows.values()])
        scores = iter((self._of_speech if self._as_speech else self._scores)(vectors).tolist())
        codes = np.vstack([own.codes for own in rows.values()])
        distances = iter(np.bitwise_count(codes ^ self.query.codes).sum(axis=1).tolist())
        return {
            item: min(
                (
                    VectorScore(next(scores), next(distances), n, self._vector_field[1])
                    for n in range(len(one.codes))
                ),
                key=lambda near: -near.score if mode == "best" else near.distance,
            )
            for item, one in rows.items()
        }

    def room_above(self, score: float) -> float:
        """What would lift an item with this score for a text above all others."""
        if self._vector_field[1] == "text" and not self._as_speech:
            return 1 - score
        return _ROOM_ACROSS + 2 * self._view.model.blend

    def _scores(self, vectors: Vectors) -> Floats:
        if not (model := self._view.model).scorer:
            return cosines(vectors, np.arange(len(vectors)), self.query)
        # In double precision, so that equal rows round to equal scores wherever they lie.
        asked, found = self.query.vectors.astype(float), restore(vectors).astype(float)
        return model.scores(asked, found).ravel()

    def _of_speech(self, vectors: Vectors) -> Floats:
        """Any word is near any sentence, until the mean of all texts is taken from both."""
        if not (model := self._view.model).keeps_embeddings:
            return self._scores(vectors)
        mean = query_encoder(model.backbone).guessed_means()[1]
        asked, said = (
            unit(model.embeddings(x) - mean) for x in (self.query.vectors, restore(vectors))
        )
        return np.asarray(_SPEECH_SLOPE * (said.astype(float) @ asked[0] - _UNRELATED_SPEECH))

    @cached_property
    def _probes(self) -> list[tuple[VectorField, Coded]]:
        view, among = self._view, self._vector_field[1]
        probes = [(self._vector_field, probe) for probe in view.model.probes(self.query)]
        if untrained := view.models.get(BACKBONE):
            embedding = Features(view.model.embeddings(self.query.vectors))
            probes.append(
                (view.vector_field(among, BACKBONE), untrained.code(among, embedding, among))
            )
        return probes

    def _coded(self, term: QueryClause, among: Modality) -> Coded:
        model, item, vector_field = (
            self._view.model,
            term.content,
            self._view.vector_field(term.modality),
        )
        found = isinstance(item, Item) and self._view.with_content(
            item.kind, item.digest, vector_field
        )
        if found and isinstance(item, Item):
            begun = sum((part.start or 0) <= term.second for part in item.parts_in(term.modality))
            own = slice(max(begun - 1, 0), None)
            return self._as_query(
                term.modality, Rows(found[1].codes[own], found[1].vectors[own]), among
            )
        return model.code(term.modality, features_of(model, term), among)

    def _as_query(self, modality: Modality, rows: Rows, among: Modality) -> Coded:
        """From what is stored alone, so that the item's drive may be away."""
        model, vectors = self._view.model, restore(rows.vectors[:1])
        if model.can_recode(model):
            return model.code(modality, Features(vectors), among)
        signs = 2.0 * np.unpackbits(rows.codes[:1], axis=1, count=model.bits, bitorder="little") - 1
        weights = signs * np.abs(vectors[:, -model.bits :]) if model.blend else signs
        vectors = model.asking(modality, vectors, among)
        return Coded(rows.codes[:1], vectors, weights, model.method.least_shortlist(among))
