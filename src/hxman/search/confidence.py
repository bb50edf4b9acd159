"""Where a search's hits turn weak. The best of a collection may still be no answer."""

import math
from typing import NamedTuple

import numpy as np

from hxman.index.view import IndexView
from hxman.schema.words import is_code
from hxman.search.fusion import STORED_WEIGHTS
from hxman.search.identifiers import Grade
from hxman.search.query_words import QueryWords
from hxman.search.ranking import Found
from hxman.search.request import SearchRequest
from hxman.search.searcher import Answer


class Clues(NamedTuple):
    """What tells whether a hit answers a text. Their weighted sum is positive if it does."""

    one: float
    """It is always 1, so its weight sets the threshold."""
    cosine: float
    """That of the query with the item's picture, by the backbone."""
    coverage: float
    """The share of the query's words that the item has."""
    meaning: float
    """How close its best text or passage is to the query."""
    missing_names: float
    """The part of the query's names that the item lacks. A name is near to any portrait."""
    unknown_words: float
    """The share of the query's words that no item has."""
    length: float
    """The logarithm of the number of words. A long text has a higher cosine with its best match."""


_OF_PICTURES = Clues(**STORED_WEIGHTS["clues_of_pictures"])
_OF_TEXTS = Clues(**STORED_WEIGHTS["clues_of_texts"])


def strong_count(view: IndexView, request: SearchRequest, answer: Answer) -> int | None:
    """Count the hits that come before the weak ones. None where the scores' scale is not known."""
    if not request.has_scene:
        return len(answer.found)
    query, *others = request.clauses
    threshold = view.model.least_match(query.modality, answer.dense.main.among)
    if threshold is None or query.weight <= 0 or any(clause.weight > 0 for clause in others):
        return None

    if not answer.dense.clauses or query.modality != "text":
        return _best_cut([cosine >= threshold for cosine in _cosines(answer)])
    words = answer.dense.clauses[0].lexical.query
    is_strong = [
        _is_strong(found, clues, words)
        for found, clues in zip(answer.found, clues_of(answer), strict=True)
    ]
    return _best_cut(is_strong)


def clues_of(answer: Answer) -> list[Clues]:
    """Return the clues of each hit, for a query that is a text."""
    words = answer.dense.clauses[0].lexical.query.words
    has_names = any(word.is_name for word in words)
    unknown_words = sum(word.weight for word in words if not word.items)
    length = math.log(max(len(words), 1))
    clues = []
    for found, cosine in zip(answer.found, _cosines(answer), strict=True):
        signals = found.signals
        clues.append(
            Clues(
                one=1,
                cosine=cosine if is_scored_by_its_picture(found) else 0,
                coverage=signals.coverage + signals.mention,
                meaning=math.sqrt(signals.meaning + signals.spoken_meaning),
                missing_names=1 - signals.names if has_names else 0,
                unknown_words=unknown_words,
                length=length,
            )
        )
    return clues


def is_scored_by_its_picture(found: Found) -> bool:
    """Tell a picture or a scene from a text or a passage."""
    return found.dense.nearest.modality == "image"


def _is_strong(found: Found, clues: Clues, query: QueryWords) -> bool:
    if found.grade is not Grade.NONE:
        return found.grade > Grade.NEAR
    if all(map(is_code, query.text.split())):  # No scene looks like IMG_0785.
        return False
    weights = _OF_PICTURES if is_scored_by_its_picture(found) else _OF_TEXTS
    return bool(np.dot(weights, clues) > 0)


def _cosines(answer: Answer) -> list[float]:
    ids = [hit.id for hit in answer.hits]
    return list(answer.dense.main.backbone_cosines(ids).tolist())


def _best_cut(is_strong: list[bool]) -> int:
    """The ranking need not follow the clues, so take the cut that misplaces the fewest."""
    return int(np.cumsum([0, *np.where(is_strong, 1, -1)]).argmax())
