"""The vector half of hybrid search: which items lie near a query, and how near each is."""

import math
from collections.abc import Sequence
from functools import partial
from heapq import nlargest, nsmallest
from statistics import quantiles
from typing import NamedTuple

import numpy as np

from hxman.core.features import Coded, Features, Modality, Mode
from hxman.core.items import Item
from hxman.hamming.search import cosines
from hxman.index.pair_space import without_pair_row
from hxman.index.view import IndexView
from hxman.models.queries import QueryClause, features_of, mixed, query_encoder
from hxman.schema.conditions import Condition, all_of
from hxman.search.fusion import TEXT_SCALE, nearness
from hxman.store.protocol import BACKBONE, Rows, VectorField
from hxman.util.arrays import Floats, Vectors, restore, unit, unpack_signs

_SPARE_CANDIDATES = 100
"""A store ranks by a cosine, which is not quite a trained model's score. So it proposes more."""
_FEWEST_TO_MEASURE = 2
_DEVIATIONS_BETWEEN_QUARTILES = 1.349
"""In a normal distribution."""


class VectorScore(NamedTuple):
    """How near an item's best segment is to the query."""

    score: float
    distance: int
    """The Hamming distance between the codes."""
    part: int
    """Which of the item's segments of this modality it is."""
    modality: Modality


class VectorScorer:
    """Scores the items of one modality for one query, which it encodes when first asked."""

    def __init__(
        self,
        view: IndexView,
        terms: Sequence[QueryClause],
        among: Modality,
        *,
        beside_pictures: bool = False,
    ) -> None:
        """`beside_pictures` puts the cosines between texts on the scale of those with pictures."""
        self.among = among
        self._view = view
        self._clauses = terms
        self._beside_pictures = beside_pictures
        self._vector_field = view.vector_field(among)
        self._pair_field = view.pair_field if among == "image" else None
        # Python 3.11's cached_property would make all threads take turns at encoding.
        self._encoded: tuple[Coded, list[float]] | None = None
        self._probes: list[tuple[VectorField, Coded]] = []

    @property
    def query(self) -> Coded:
        """All the clauses as one code and vector."""
        return self._encode()[0]

    @property
    def shares(self) -> list[float]:
        """A number for each clause. The score is the sum of their own scores, times these."""
        return self._encode()[1]

    @property
    def compares_texts(self) -> bool:
        """Whether its scores are plain cosines between texts."""
        are_texts = all(clause.modality == "text" for clause in self._clauses)
        return are_texts and self.among == "text" and not self._beside_pictures

    @property
    def unknown(self) -> VectorScore:
        """The score of an item that has no vector yet, which is taken to be unrelated."""
        return VectorScore(0, self._view.model.bits // 2, 0, self.among)

    def propose(self, only: Condition, k: int, mode: Mode, exact: bool) -> list[int]:
        """Return the ids of the k nearest items that meet a condition, and of any that tie."""
        nearest = partial(self._view.store.nearest, mode=mode, only=only, exact=exact)
        if mode == "hamming" and self._pair_field:
            return self._nearest_with_pair_codes(self._pair_field, only, k, exact)
        if mode == "hamming" or self._ranks_as_the_store_does():
            return nearest(self._vector_field, self.query, k)

        ids: set[int] = set()
        for vector_field, probe in self._all_probes():
            ids.update(nearest(vector_field, probe, k + _SPARE_CANDIDATES))
        measured = self.measure(sorted(ids), mode)
        best_scores = nlargest(k, (scored.score for scored in measured.values()))
        least = min(best_scores, default=0)
        return [item_id for item_id, scored in measured.items() if scored.score >= least]

    def measure(self, ids: Sequence[int], mode: Mode) -> dict[int, VectorScore]:
        """Score the items that have vectors. This is done here, so that both stores agree."""
        rows_by_item = self._view.store.rows(self._vector_field, ids)
        if not rows_by_item:
            return {}
        vectors = np.vstack([rows.vectors for rows in rows_by_item.values()])
        coded_by_item = rows_by_item
        if self._pair_field:
            coded_by_item = rows_by_item | self._view.store.rows(self._pair_field, [*rows_by_item])
        codes = np.vstack([rows.codes for rows in coded_by_item.values()])
        scores = self._scores(vectors)
        distances = np.bitwise_count(codes ^ self.query.codes).sum(axis=1)
        costs = (-scores if mode == "best" else distances).tolist()
        score_list = scores.tolist()
        distance_list = distances.tolist()

        measured = {}
        start = 0
        for item_id, rows in rows_by_item.items():
            stop = start + len(rows.codes)
            best = min(range(start, stop), key=costs.__getitem__)
            segment = best - start
            measured[item_id] = VectorScore(
                score_list[best], distance_list[best], segment, self.among
            )
            start = stop
        return measured

    def deviation(self) -> float:
        """Measure how far the scores of ordinary items lie apart, as `fusion.nearness` counts.

        A sample may be of one scene, so the result is at least that of random directions.
        """
        sample = self._view.sample(self.among)
        width = self._view.model.embeddings(self.query.vectors).shape[1]
        of_random_directions = 1 / math.sqrt(width)
        if len(sample) < _FEWEST_TO_MEASURE:
            return of_random_directions
        # Quartiles, since a right answer in the sample would inflate a standard deviation.
        low, _, high = quantiles(map(nearness, self._scores(sample).tolist()))
        return max((high - low) / _DEVIATIONS_BETWEEN_QUARTILES, of_random_directions)

    def backbone_cosines(self, ids: list[int]) -> Floats:
        """Return the first clause's best cosine with each item, without what training added."""
        model = self._view.model
        asked = model.embeddings(self._coded(self._clauses[0]).vectors)[0]
        rows = self._view.store.rows(self._vector_field, ids)
        if not rows:
            return np.zeros(len(ids), np.float32)
        vectors = [item_rows.vectors for item_rows in rows.values()]
        of_rows = model.embeddings(restore(np.vstack(vectors))) @ asked
        starts = np.cumsum([0, *map(len, vectors[:-1])])
        best = dict(zip(rows, np.maximum.reduceat(of_rows, starts), strict=True))
        return np.array([best.get(item_id, 0) for item_id in ids], np.float32)

    def _nearest_with_pair_codes(
        self, pair_codes: VectorField, only: Condition, k: int, exact: bool
    ) -> list[int]:
        """Videos, and pictures that await their pair codes, are found by their own codes."""
        store = self._view.store
        query = self.query._replace(vectors=np.ones((1, pair_codes[0].vector_width), np.float32))
        unpaired = all_of(only, without_pair_row(store))
        ids = store.nearest(pair_codes, query, k, "hamming", only, exact=exact)
        ids += store.nearest(self._vector_field, self.query, k, "hamming", unpaired, exact=exact)
        measured = self.measure(ids, "hamming")
        farthest = max(nsmallest(k, (scored.distance for scored in measured.values())), default=0)
        return [item_id for item_id, scored in measured.items() if scored.distance <= farthest]

    def _scores(self, vectors: Vectors) -> Floats:
        model = self._view.model
        if self._beside_pictures and model.keeps_embeddings:
            return self._scores_beside_pictures(vectors)
        if not model.scorer:
            return cosines(vectors, np.arange(len(vectors)), self.query)
        # In double precision, so that equal rows round to equal scores wherever they lie.
        asked = self.query.vectors.astype(float)
        return model.scores(asked, restore(vectors).astype(float)).ravel()

    def _scores_beside_pictures(self, vectors: Vectors) -> Floats:
        """Any word is near any sentence, until the mean of all texts is taken from both."""
        model = self._view.model
        _, mean_text = query_encoder(model.backbone).guessed_means()
        asked = unit(model.embeddings(self.query.vectors) - mean_text)
        texts = unit(model.embeddings(restore(vectors)) - mean_text)
        return np.asarray(TEXT_SCALE.slope * (texts.astype(float) @ asked[0]) + TEXT_SCALE.offset)

    def _ranks_as_the_store_does(self) -> bool:
        return not self._view.model.scorer and len(self._all_probes()) == 1

    def _all_probes(self) -> list[tuple[VectorField, Coded]]:
        """Return what to ask the store: the model's probes, and one for any untrained codes."""
        if self._probes:
            return self._probes
        view = self._view
        self._probes = [(self._vector_field, probe) for probe in view.model.probes(self.query)]
        if untrained := view.models.get(BACKBONE):
            embedding = Features(view.model.embeddings(self.query.vectors))
            probe = untrained.code(self.among, embedding, self.among)
            self._probes.append((view.vector_field(self.among, BACKBONE), probe))
        return self._probes

    def _encode(self) -> tuple[Coded, list[float]]:
        if self._encoded is None:
            coded = [self._coded(clause) for clause in self._clauses]
            self._encoded = mixed(self._view.model, self._clauses, coded, self.among)
        return self._encoded

    def _coded(self, clause: QueryClause) -> Coded:
        if stored := self._stored_rows(clause):
            return self._as_query(clause.modality, stored)
        model = self._view.model
        return model.code(clause.modality, features_of(model, clause), self.among)

    def _stored_rows(self, clause: QueryClause) -> Rows | None:
        """If the clause is an encoded item, return its rows from the moment that is asked for."""
        item = clause.content
        if not isinstance(item, Item):
            return None
        vector_field = self._view.vector_field(clause.modality)
        found = self._view.with_content(item.kind, item.digest, vector_field)
        if not found:
            return None
        _, rows = found
        starts = [segment.start or 0 for segment in item.segments_in(clause.modality)]
        begun = sum(start <= clause.second for start in starts)
        current = max(begun - 1, 0)
        return Rows(rows.codes[current:], rows.vectors[current:])

    def _as_query(self, modality: Modality, rows: Rows) -> Coded:
        """Make a query of the first row, without the item's file, whose drive may be away."""
        model = self._view.model
        codes = rows.codes[:1]
        vectors = restore(rows.vectors[:1])
        if model.can_recode(model):
            return model.code(modality, Features(vectors), self.among)
        signs = unpack_signs(codes, model.bits)
        weights = signs * np.abs(vectors[:, -model.bits :]) if model.blend else signs
        vectors = model.asking(modality, vectors, self.among)
        return Coded(codes, vectors, weights, model.method.least_shortlist(self.among))
