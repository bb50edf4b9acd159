"""What the ranking saw of each hit of a judged query, for fitting its weights."""

from typing import NamedTuple

import numpy as np

from benchmarks.quality.relevance.task import Query
from hxman.models.queries import QueryClause
from hxman.search.confidence import (
    confidence_features,
    is_a_passage,
    is_only_codes,
    is_scored_by_its_picture,
)
from hxman.search.fusion import OF_FILES, OF_TEXTS, TEXT_SCALE, Signals, TextScale
from hxman.search.identifiers import Grade
from hxman.search.parsing.parser import parsed
from hxman.search.request import SearchRequest
from hxman.search.searcher import find_hits

# Other weights may lift a hit from this far down into the first ten.
_DEPTH = 25
PRESENT_WEIGHTS = np.array([*OF_FILES, *OF_TEXTS, *TEXT_SCALE], float)


class Example(NamedTuple):
    """One query's hits, in the order that the present weights give.

    Attributes:
        features: A row for each hit, with a column for each of `PRESENT_WEIGHTS`.
        rest: What else went into each hit's score, in standard deviations. It is mostly the cosine.
        first_features: The first hit's `ConfidenceFeatures`, or None if a rule judges it.
        first_is_a_picture: Whether the first hit is scored by its picture.
    """

    query: Query
    identities: list
    features: np.ndarray
    rest: np.ndarray
    first_features: np.ndarray | None
    first_is_a_picture: bool

    @property
    def gains(self):
        """What each hit is worth."""
        return np.array([self.query.gains.get(identity, 0) for identity in self.identities])


def examples_of(task):
    """Search for each of a task's queries, and keep those that have hits."""
    service = task.collection._service
    examples = []
    for query in task.queries:
        typed = SearchRequest.of(
            [QueryClause(query.text)], has_text=True, k=_DEPTH, **query.options
        )
        with service.view() as view:
            request = parsed(view, typed, service.today()).request
            answer = find_hits(view, request)
            if answer.found and request.has_scene:
                examples.append(_example(task, query, request, answer))
    return examples


def _example(task, query, request, answer):
    features = np.array([_features(found, answer.dense) for found in answer.found])
    scores = np.array([found.merit for found in answer.found]) / answer.dense.deviation
    first = answer.found[0]
    is_identified = first.grade is not Grade.NONE or is_only_codes(request.clauses[0].content)
    is_by_rule = is_identified or is_a_passage(first) or request.unmet_names
    return Example(
        query=query,
        identities=[task.identity_of(hit) for hit in answer.hits],
        features=features,
        rest=scores - features @ PRESENT_WEIGHTS,
        first_features=None if is_by_rule else np.array(confidence_features(answer)[0]),
        first_is_a_picture=is_scored_by_its_picture(first),
    )


def _features(found, dense):
    """Return what each of `PRESENT_WEIGHTS` is multiplied by."""
    as_a_text = TextScale(0, 0)
    nearest = found.dense.nearest
    if nearest.modality == "text" and not dense.main.compares_texts:
        cosine = (nearest.score - TEXT_SCALE.offset) / TEXT_SCALE.slope
        as_a_text = TextScale(cosine / dense.deviation, 1 / dense.deviation)
    if found.item.kind == "text":
        return [*Signals(), *found.signals, *as_a_text]
    return [*found.signals, *Signals(), *as_a_text]
