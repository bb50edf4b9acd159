"""All that vectors say of an item, which is known before its record is read."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import NamedTuple, TypeAlias

from hxman.core.items import TIMED, modality_of
from hxman.index.view import IndexView
from hxman.schema.conditions import Condition
from hxman.search.clicks import ClickScorer
from hxman.search.fusion import (
    Signals,
    lifted,
    nearness,
    signals_of_a_description,
    signals_of_a_passage,
    weights_for,
)
from hxman.search.lexical import LexicalScorer
from hxman.search.matching import TextClause
from hxman.search.meaning import Meaning, MeaningScorer
from hxman.search.request import SearchRequest
from hxman.search.sought import SoughtItems
from hxman.search.vector import VectorScore, VectorScorer

Propose: TypeAlias = Callable[[Condition, int], list[int]]
"""Asks a store for so many of the items that meet a condition."""

_DISTRUST_BETWEEN_TEXTS = 3
"""The backbone is poor between two texts, so there the same evidence counts this much more."""


class DenseScore(NamedTuple):
    """How near an item is to the query, by the backbone and by the sentence model."""

    nearest: VectorScore
    signals: Signals
    """Those of the sentence model, for the first text of the query."""
    said_at: float | None
    """The second at which the passage begins that gave these, if one did."""
    score: float
    """That of its nearest segment, lifted by its meaning and by clicks."""
    merit: float
    """What the mode ranks by: the score's nearness, or the Hamming distance with a minus."""


class DenseScorer:
    """Encodes one query, proposes the items near it, and scores them."""

    def __init__(self, view: IndexView, request: SearchRequest, sought: SoughtItems) -> None:
        self._view = view
        self._request = request
        self._sought = sought
        self._vector_scorers = _vector_scorers(view, request, sought)
        self.main = self._vector_scorers[0]
        """The scorer of the pictures, or of the texts if only those are sought."""
        self.clauses = self._text_clauses()
        """The texts of the query that are compared with the items' texts."""
        scenes = [clause.lexical.query.text for clause in self.clauses[:1]]
        self.clicks = ClickScorer(view, [request.typed, *scenes] if request.typed else [])
        self._scores: dict[int, DenseScore] = {}

    def proposers(self) -> list[Propose]:
        """Return each way to ask for the nearest items."""
        return self._by_backbone() + self._by_meaning() + self._by_clicks()

    def proposers_within_a_tier(self) -> list[Propose]:
        """Return the ways that suffice to order the items that have some of the query's words."""
        if "text" in self._sought.all_kinds:
            return self.proposers()
        return self._by_backbone() + self._by_clicks()

    def measure(self, ids: Sequence[int]) -> dict[int, DenseScore]:
        """Score each item by its nearest segment, in whichever vector field that lies."""
        if new := [item_id for item_id in ids if item_id not in self._scores]:
            by_field = [scorer.measure(new, self._request.mode) for scorer in self._vector_scorers]
            by_clause = [clause.meaning.measure(new) for clause in self.clauses]
            by_clicks = self.clicks.measure(new)
            for item_id in new:
                segments = [in_field[item_id] for in_field in by_field if item_id in in_field]
                meanings = [of_clause.get(item_id) for of_clause in by_clause]
                self._scores[item_id] = self._scored(segments, meanings, by_clicks[item_id])
        return {item_id: self._scores[item_id] for item_id in ids}

    def lifted(self, score: float, evidence: float) -> float:
        """Lift a score by so many standard deviations."""
        return lifted(score, evidence * self.deviation) if evidence else score

    def merit_with(self, merit: float, evidence: float) -> float:
        """Do the same for a merit. Scores near 1 may round to the same number, and merits don't."""
        return merit + evidence * self.deviation if evidence else merit

    @cached_property
    def deviation(self) -> float:
        """The unit of evidence for this query."""
        deviation = self.main.deviation()
        return _DISTRUST_BETWEEN_TEXTS * deviation if self.main.compares_texts else deviation

    def _scored(
        self, segments: list[VectorScore], meanings: list[Meaning | None], by_clicks: float
    ) -> DenseScore:
        nearest = max(segments, key=self._merit, default=self.main.unknown)
        has_picture = any(segment.modality == "image" for segment in segments)
        said_at = meanings[0].start if meanings and meanings[0] else None
        # The item's kind is not known yet. A title without a picture counts as a text's does.
        weights = weights_for("image" if has_picture or said_at is not None else "text")

        by_clause = list(map(_signals, self.clauses, meanings))
        evidence = by_clicks + sum(
            clause.weight * signals.weighted(weights)
            for clause, signals in zip(self.clauses, by_clause, strict=True)
        )
        score = self.lifted(nearest.score, evidence)
        merit = self.merit_with(self._merit(nearest), evidence)
        return DenseScore(nearest, by_clause[0] if by_clause else Signals(), said_at, score, merit)

    def _merit(self, scored: VectorScore) -> float:
        return nearness(scored.score) if self._request.mode == "best" else -scored.distance

    def _by_backbone(self) -> list[Propose]:
        mode = self._request.mode
        exact = self._request.exact
        return [partial(scorer.propose, mode=mode, exact=exact) for scorer in self._vector_scorers]

    def _by_meaning(self) -> list[Propose]:
        return [
            partial(clause.meaning.propose, exact=self._request.exact)
            for clause in self.clauses
            if clause.weight > 0 and clause.meaning.is_available
        ]

    def _by_clicks(self) -> list[Propose]:
        return [self.clicks.propose] if self.clicks else []

    def _text_clauses(self) -> list[TextClause]:
        if not self._request.words:
            return []
        shares = self.main.shares
        of_the_wanted = sum(share for share in shares if share > 0) or 1
        clauses = []
        for clause, share in zip(self._request.clauses, shares, strict=True):
            if share and clause.has_words and isinstance(clause.content, str):
                lexical = LexicalScorer(clause.content, self._sought.kinds[0], self._view)
                meaning = MeaningScorer(self._view, lexical.query.text)
                clauses.append(TextClause(lexical, meaning, share / of_the_wanted))
        return clauses


def _vector_scorers(
    view: IndexView, request: SearchRequest, sought: SoughtItems
) -> list[VectorScorer]:
    """Return a scorer for each vector field to ask: of pictures and scenes, and of texts."""
    clauses = request.clauses
    are_texts = [clause.modality == "text" for clause in clauses]
    if sought.kinds == ["recording"]:
        return [VectorScorer(view, clauses, "text", beside_pictures=all(are_texts))]

    first = VectorScorer(view, clauses, modality_of(sought.kinds[0]))
    may_be_said = sought.any_speech and any(kind in TIMED for kind in sought.kinds)
    seeks_speech = may_be_said and all(are_texts) and request.mode == "best"
    seeks_keyed_texts = sought.with_keyed_texts and first.among == "image"
    if seeks_speech or seeks_keyed_texts:
        return [first, VectorScorer(view, clauses, "text", beside_pictures=any(are_texts))]
    return [first]


def _signals(clause: TextClause, meaning: Meaning | None) -> Signals:
    if meaning is None:
        return Signals()
    if meaning.start is None:
        return signals_of_a_description(meaning.cosine)
    return signals_of_a_passage(meaning.cosine, len(clause.lexical.query.words))
