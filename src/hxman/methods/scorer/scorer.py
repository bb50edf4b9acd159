"""One score from the backbone's cosine and from what the pairs and their labels taught."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from hxman.core.features import MODALITIES, Modality, opposite
from hxman.util.arrays import Floats, Ints, sigmoid, spans, unit

State: TypeAlias = dict[str, NDArray[Any]]

# A summary's own appeal counts against its scores by this much.
_BANK_DISCOUNT = 0.7
_ITEMS_AT_ONCE = 1024
# The scale of each part of the evidence in a stored vector. A store compares directions, so the
# parts whose length varies are kept short.
_STORED_SCALES = 1, 0.5, 0.2, 0.2, 1, 0.1
# So many terms of the logarithm's series stand for a product over labels.
_SERIES_TERMS = 6
# The agreement of unrelated codes is a half, and should be a small chance.
_AGREEMENT_POWER = 4
# Labels lead a store's proposals when a certain one is worth so many times `softness`.
_LABELS_LEAD = 40
# A query whose likeliest label has less of a chance is about something else, at least in part.
_SURE_OF_A_LABEL = 0.4


class Evidence(NamedTuple):
    """What is known of some images or of some texts, one a row. Unused parts have no columns."""

    embeddings: Floats
    canonical: Floats
    """In the space where the training pairs agree most; of unit length, if it is like them."""
    labels: Floats
    """The root of each label's chance, so that small chances survive being stored in a byte."""
    values: Floats
    """The hashing method's, at unit length."""
    hubness: Floats
    """How much better than is usual the item suits the training queries nearest to it."""
    trust: Floats
    """1 if it is like those of the training, down to 0 if it is far from them."""

    def take(self, rows: Ints | slice) -> "Evidence":
        """Select some of the items."""
        return Evidence(*(part[rows] for part in self))

    def vectors(self) -> Floats:
        """Pack it into re-ranking vectors."""
        parts = [scale * part for scale, part in zip(_STORED_SCALES, self, strict=True)]
        return unit(np.hstack(parts))


@dataclass(frozen=True)
class ScorerWeights:
    """The weights of a score's terms. With the defaults, the score is the backbone's cosine."""

    pairing: float = 0.0
    """The weight of the cosine in the canonical space."""
    hubs: float = 0.0
    """The weight with which an item's hubness counts against it."""
    scale: float = 1.0
    offset: float = 0.0
    """With `scale`, it gives the sum of those terms the mean and deviation of the cosines."""
    label_score: float | None = None
    """What a certain label scores, with nothing else in common."""
    softness: float = 0.0
    """The range of scores over which a close match takes over from the labels."""
    values: float = 0.0
    """The share of the method's values in the chance of sharing a label."""


@dataclass(frozen=True)
class Scorer:
    """A learned re-ranker, which falls back to the cosine for queries unlike its training."""

    weights: ScorerWeights
    state: State
    """For each modality: `centre`, the maps `canonical` and `labels`, `summaries` with their
    `bank_appeal`, `usual_hubness`, and the range from which a query is `familiar`.

    A summary is the mean of a group of training examples: their embeddings, and then their places
    in the canonical space. A modality's summaries are its bank."""

    appeal_neighbours: ClassVar[int] = 6
    """An item's appeal is its mean score with so many rows of a bank. Stored models rest on it."""

    def widths(self, bits: int) -> list[int]:
        """Give the width of each part of the evidence."""
        embedding, canonical = self.state["image.canonical"].shape
        labels = self.state["image.labels"].shape[1]
        return [embedding, canonical, labels, bits if self.weights.values else 0, 1, 1]

    def evidence(self, modality: Modality, embeddings: Floats, values: Floats) -> Evidence:
        """Work out all that scoring needs of some items."""
        unknown, known = self.state[f"{modality}.familiar"]
        heads = self.state[f"{modality}.labels"]
        hubness = self.appeal(modality, embeddings) - self.state[f"{modality}.usual_hubness"]
        trust = ((self.familiarity(modality, embeddings) - unknown) / (known - unknown)).clip(0, 1)
        return Evidence(
            embeddings,
            trust**2 * self.canonical(modality, embeddings),  # On other subjects it is noise.
            sigmoid(embeddings @ heads[:-1] + heads[-1]) ** 0.5,
            unit(values if self.weights.values else values[:, :0]),
            hubness.clip(0),  # Or items on other subjects would all rise.
            trust,
        )

    def unpacked(self, vectors: Floats, bits: int) -> Evidence:
        """Recover the evidence from re-ranking vectors, or from a weighted sum of some."""
        parts = np.split(vectors, np.cumsum(self.widths(bits))[:-1], axis=1)
        length = np.linalg.norm(parts[0], axis=1, keepdims=True) + 1e-12
        scaled_parts = zip(_STORED_SCALES, parts, strict=True)
        return Evidence(*(part / (scale * length) for scale, part in scaled_parts))

    def scores(self, queries: Evidence, items: Evidence) -> Floats:
        """Score every item for every query, with a row for each query."""
        weights = self.weights
        trust = queries.trust.clip(0, 1)
        cosines = queries.embeddings @ items.embeddings.T
        paired = cosines + weights.pairing * queries.canonical @ items.canonical.T
        learned = weights.scale * (paired - weights.hubs * items.hubness.T) + weights.offset
        scores = cosines + trust * (learned - cosines)
        if weights.label_score is not None:
            # A soft maximum: labels order the bulk, and a close match rises above it.
            soft = weights.softness
            chance = trust * self.chance_of_sharing(queries, items)
            by_label = weights.label_score / soft + np.log(chance + 1e-30)
            sureness = queries.labels.clip(0).max(axis=1, keepdims=True) ** 2 / _SURE_OF_A_LABEL
            lifted = soft * np.logaddexp(scores / soft, by_label)
            scores += sureness.clip(0, 1) * (lifted - scores)
        return np.asarray(scores, np.float32)

    def probes(self, query: Evidence) -> list[Floats]:
        """Make vectors whose cosines find a query's best items: by pairing, and by label."""
        probes = [self._probe(query, label_weight=0.0)]
        if self.weights.label_score is not None:
            probes.append(self._probe(query, label_weight=_LABELS_LEAD * self.weights.softness))
        return probes

    def _probe(self, query: Evidence, label_weight: float) -> Floats:
        weights = self.weights
        trust = query.trust.clip(0, 1)
        probe = Evidence(
            query.embeddings,
            trust * weights.pairing * query.canonical,
            trust * label_weight * (1 - weights.values) * query.labels.clip(0) ** 2,
            trust * label_weight * weights.values * query.values,
            trust * -weights.hubs,
            0 * trust,
        )
        parts = [part / scale for scale, part in zip(_STORED_SCALES, probe, strict=True)]
        return unit(np.hstack(parts))

    def appeal(self, modality: Modality, embeddings: Floats) -> Floats:
        """Measure each item's mean score with the training queries that it suits best."""
        if not self.weights.hubs:
            return np.zeros_like(embeddings[:, :1])
        return self._appeal(modality, embeddings, self.canonical(modality, embeddings))

    def appeal_of_summaries(self, modality: Modality) -> Floats:
        """Measure the appeal of each row of a modality's own bank."""
        width = len(self.state[f"{modality}.centre"])
        bank = self._banks[modality]
        return self._appeal(modality, bank[:, :width], bank[:, width:-1])

    def _appeal(self, modality: Modality, embeddings: Floats, canonical: Floats) -> Floats:
        discount = np.full_like(embeddings[:, :1], -_BANK_DISCOUNT)
        points = np.hstack([embeddings, self.weights.pairing * canonical, discount])
        return _mean_of_best(points, self._banks[opposite(modality)], self.appeal_neighbours)

    def familiarity(self, modality: Modality, embeddings: Floats) -> Floats:
        """Measure each item's cosine with the nearest summary."""
        return _mean_of_best(embeddings, self._bank_directions[modality], 1)

    def canonical(self, modality: Modality, embeddings: Floats) -> Floats:
        """Map embeddings to unit vectors in the space where the training pairs agree most."""
        centred = embeddings - self.state[f"{modality}.centre"]
        return unit(centred @ self.state[f"{modality}.canonical"])

    def chance_of_sharing(self, queries: Evidence, items: Evidence) -> Floats:
        """Estimate the chance that each query and each item share a label."""
        # One minus the product over labels of (1 - pq), by the start of the logarithm's series.
        by_heads = -np.expm1(-_series_factors(queries) @ _series_factors(items).T)
        by_values = ((1 + queries.values @ items.values.T) / 2).clip(0, 1) ** _AGREEMENT_POWER
        return np.asarray(by_heads + self.weights.values * (by_values - by_heads))

    def bank_rows(self, modality: Modality) -> Floats:
        """Give a modality's bank: in each row an embedding and its place in the canonical space."""
        return self.state[f"{modality}.summaries"].astype(np.float32)

    @cached_property
    def _banks(self) -> dict[Modality, Floats]:
        """Each modality's bank, with every row's appeal as a last column."""
        return {
            modality: np.hstack([self.bank_rows(modality), self.state[f"{modality}.bank_appeal"]])
            for modality in MODALITIES
        }

    @cached_property
    def _bank_directions(self) -> dict[Modality, Floats]:
        """A mean is shorter than the embeddings that it sums up."""
        width = len(self.state["image.centre"])
        return {modality: unit(bank[:, :width]) for modality, bank in self._banks.items()}


def _series_factors(evidence: Evidence) -> Floats:
    chances = evidence.labels.clip(0, 1) ** 2
    return np.hstack([chances**n / n**0.5 for n in range(1, _SERIES_TERMS + 1)])


def _mean_of_best(points: Floats, bank: Floats, count: int) -> Floats:
    """Average each point's `count` highest dot products with the bank's rows."""
    count = min(count, len(bank))
    means = np.empty((len(points), 1), np.float32)
    for span in spans(len(points), _ITEMS_AT_ONCE):
        means[span, 0] = np.partition(points[span] @ bank.T, -count)[:, -count:].mean(axis=1)
    return means
