"""The one score: an item's cosine, lifted by a weighted sum of what its texts say.

That sum is the item's *evidence*. It is counted in standard deviations of the cosines, so the
weights suit any backbone. `python -m benchmarks.quality.relevance.fit` writes them.
"""

import json
import math
from pathlib import Path
from typing import NamedTuple

from hxman.core.items import Kind
from hxman.search.identifiers import Grade

WEIGHTS_FILE = Path(__file__).with_name("weights.json")
STORED_WEIGHTS: dict[str, dict[str, float]] = json.loads(WEIGHTS_FILE.read_bytes())

_HIGHEST_COSINE = 1 - 1e-6
"""It keeps the nearness of identical vectors finite."""
_UNRELATED_MEANING = 0.2
"""The sentence model gives up to this cosine to texts that have nothing to do with each other."""
_SHARPNESS = 4
"""With this power, a share of 0.9 becomes two thirds, and a half next to nothing."""
_LEAD_OF_A_GRADE = 8.0
"""In standard deviations: more than lies between the best scene and the worst."""


class Signals(NamedTuple):
    """What an item's texts say about a query, each from 0 to 1. Their weights have this form too.

    A *share* is a part of the query's words, weighted by their IDF.
    """

    coverage: float = 0
    """The share that is in the texts that name or describe the item."""
    whole: float = 0
    """A high power of that share, which only an item with nearly every word gets."""
    focus: float = 0
    """The share in its best text, times how much of that text it is. This favours short texts."""
    order: float = 0
    """The coverage, times the part of the query's neighbouring words that are neighbours there."""
    names: float = 0
    """The part of the query's names and codes that the item has."""
    mention: float = 0
    """The further share that is written or said in the item."""
    quote: float = 0
    """The same as `order`, for what is written or said in it."""
    meaning: float = 0
    """How close its best caption or title is to the query, by the sentence model."""
    spoken_meaning: float = 0
    """The same for its best passage."""

    def weighted(self, weights: "Signals") -> float:
        """Return the evidence that these signals give."""
        return sum(weight * signal for weight, signal in zip(weights, self, strict=True))


# A text has no picture to be scored by, so its words and their meaning count otherwise.
OF_FILES = Signals(**STORED_WEIGHTS["signals_of_files"])
OF_TEXTS = Signals(**STORED_WEIGHTS["signals_of_texts"])


def weights_for(kind: Kind) -> Signals:
    """Return the weights for items of a kind."""
    return OF_TEXTS if kind == "text" else OF_FILES


def sharpened(share: float) -> float:
    """Return the signal `whole` for a share."""
    return share**_SHARPNESS


def closeness(cosine: float) -> float:
    """Turn the sentence model's cosine into a signal, which rises slowly at first."""
    return (max(cosine - _UNRELATED_MEANING, 0) / (1 - _UNRELATED_MEANING)) ** 2


def evidence_of(grade: Grade) -> float:
    """Return what an identifier adds. A near number beats any scene, and a true one any words."""
    if grade <= Grade.NEAR:
        return grade * _LEAD_OF_A_GRADE
    return max(sum(OF_FILES), sum(OF_TEXTS)) + (grade - Grade.NEAR) * _LEAD_OF_A_GRADE


def nearness(score: float) -> float:
    """Stretch the scores near 1 and -1, so that any amount can be added. It is Fisher's z."""
    within = min(max(score, -_HIGHEST_COSINE), _HIGHEST_COSINE)
    return math.atanh(within) + (score - within)


def lifted(score: float, amount: float) -> float:
    """Add an amount to a score's nearness, and return the score that this gives."""
    return math.tanh(nearness(score) + amount)
