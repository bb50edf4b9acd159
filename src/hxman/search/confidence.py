"""Where a search's hits turn weak. The best of a collection may still be no answer."""

import math
import re
from typing import NamedTuple

import numpy as np

from hxman.core.items import TIMED
from hxman.index.view import IndexView
from hxman.schema.dictionary import is_known_name
from hxman.schema.words import folded, is_code
from hxman.search.fusion import STORED_WEIGHTS
from hxman.search.identifiers import Grade
from hxman.search.query_words import QueryWords
from hxman.search.ranking import Found
from hxman.search.request import SearchRequest
from hxman.search.searcher import Answer


class ConfidenceFeatures(NamedTuple):
    """The features of a logistic regression. Their weighted sum is positive for a strong hit."""

    bias: float
    """It is always 1, so its weight sets the threshold."""
    cosine: float
    """That of the query with the item's picture, by the backbone."""
    coverage: float
    """The share of the query's words that the item has."""
    meaning: float
    """How close its best caption or title is to the query."""
    missing_names: float
    """The share in names and codes that the item lacks. To the backbone, any name fits any face."""
    unknown_words: float
    """The share of the words that no item has, times the share of items that have a title."""
    crowd: float
    """The logarithm of the number of items. Among more, one fits better by chance.

    It ignores the filter, which must not make a weak hit strong.
    """


_STRONG_COVERAGE = 0.8
"""An item with this coverage is strong whatever it shows. A corrected typo counts 0.85."""
_STRONG_MEANING = 0.4
"""So is a text this close in meaning, even with none of the words. It is a cosine of 0.52."""
_STRONG_SPOKEN_MEANING = 0.14
"""So is a passage this close. For a query of four words it is a cosine of 0.43."""
_STRONG_QUOTE = 0.25
"""And one that has most of the query as a phrase."""
_LARGEST_CROWD = 1000
"""The weights were fitted on collections of up to about this size."""
_USUAL_MEANING = 0.5
"""Of a text with all of a query's words. It stands in where the sentence model cannot be asked."""
_OF_PICTURES = ConfidenceFeatures(**STORED_WEIGHTS["confidence_in_pictures"])
_OF_TEXTS = ConfidenceFeatures(**STORED_WEIGHTS["confidence_in_texts"])


def strong_count(view: IndexView, request: SearchRequest, answer: Answer) -> int | None:
    """Count the hits that come before the weak ones. None where the scores' scale is not known."""
    are_strong = strong_matches(view, request, answer)
    return None if are_strong is None else _best_cut(are_strong)


def strong_matches(view: IndexView, request: SearchRequest, answer: Answer) -> list[bool] | None:
    """Tell of each hit whether it is strong. None where the scores' scale is not known."""
    if request.unmet_names or not request.has_scene:
        return [not request.unmet_names] * len(answer.found)
    query, *others = request.clauses
    threshold = view.model.least_match(query.modality, answer.dense.main.among)
    if threshold is None or query.weight <= 0 or any(clause.weight > 0 for clause in others):
        return None

    if not answer.dense.clauses or query.modality != "text":
        return [cosine >= threshold for cosine in _cosines(answer)]
    clause = answer.dense.clauses[0]
    if is_only_codes(clause.lexical.query.text):
        return [found.grade > Grade.NEAR for found in answer.found]
    if answer.dense.main.compares_texts and not clause.meaning.is_available:
        return None
    are_strong = []
    has_passed_a_near_one = False
    for found, features in zip(answer.found, confidence_features(answer), strict=True):
        has_passed_a_near_one |= found.grade is Grade.NEAR
        is_chosen = found.item.id in answer.dense.clicks.chosen_ids
        are_strong.append(not has_passed_a_near_one and (is_chosen or _is_strong(found, features)))
    return are_strong


def is_only_codes(query: str) -> bool:
    """No scene looks like IMG_0785, so only an item that has such a code answers it."""
    return all(map(is_code, query.split()))


def confidence_features(answer: Answer) -> list[ConfidenceFeatures]:
    """Return the features of each hit, for a query that is a text."""
    clause = answer.dense.clauses[0]
    words = clause.lexical.query.words
    names = sum(word.weight for word in words if word.is_name)
    is_foreign = _may_be_foreign(clause.lexical.query)
    unknown_words = sum(word.weight for word in words if not word.items)
    titled = answer.described / max(answer.unfiltered, 1)
    features = []
    for found, cosine in zip(answer.found, _cosines(answer), strict=True):
        signals = found.signals
        coverage = signals.coverage + signals.mention
        meaning = signals.meaning
        features.append(
            ConfidenceFeatures(
                bias=1,
                cosine=cosine if is_scored_by_its_picture(found) else 0,
                coverage=coverage,
                meaning=meaning if clause.meaning.is_available else _USUAL_MEANING * coverage,
                missing_names=0 if is_foreign else names - signals.names,
                unknown_words=unknown_words * titled if is_scored_by_its_picture(found) else 0,
                crowd=math.log10(min(answer.unfiltered, _LARGEST_CROWD)),
            )
        )
    return features


def is_scored_by_its_picture(found: Found) -> bool:
    """Tell a picture or a scene from a text or a passage."""
    return found.dense.nearest.modality == "image"


def is_a_passage(found: Found) -> bool:
    """Tell whether a hit is found by what is said in it. Too few are judged to fit weights."""
    return found.item.kind in TIMED and not is_scored_by_its_picture(found)


def _may_be_foreign(query: QueryWords) -> bool:
    """Tell whether the words that are not English may be another language, and not names.

    The sign is such a word in lower case, as in "eine Rakete".
    """
    as_typed = re.findall(r"[^\W\d]+", query.text)
    in_lower_case = {folded(word) for word in as_typed if word.islower()}
    return any(
        word.is_name and not word.items and not is_known_name(word.text)
        for word in query.words
        if word.text in in_lower_case
    )


def _is_strong(found: Found, features: ConfidenceFeatures) -> bool:
    if found.grade > Grade.NEAR or features.coverage >= _STRONG_COVERAGE:
        return True
    signals = found.signals
    if signals.spoken_meaning >= _STRONG_SPOKEN_MEANING or signals.quote >= _STRONG_QUOTE:
        return True
    if is_a_passage(found):
        return False
    if is_scored_by_its_picture(found):
        return bool(np.dot(_OF_PICTURES, features) > 0)
    return signals.meaning >= _STRONG_MEANING or bool(np.dot(_OF_TEXTS, features) > 0)


def _cosines(answer: Answer) -> list[float]:
    ids = [hit.id for hit in answer.hits]
    return list(answer.dense.main.backbone_cosines(ids).tolist())


def _best_cut(is_strong: list[bool]) -> int:
    """The ranking need not follow the features, so take the cut that misplaces the fewest."""
    return int(np.cumsum([0, *np.where(is_strong, 1, -1)]).argmax())
