"""The one score: an item's cosine, lifted by a weighted sum of what its texts say.

- The *signals* are what an item's texts say about the query.
- Its *evidence* is their weighted sum. That is counted in standard deviations of the cosines, so
  the weights suit any backbone. `python -m benchmarks.quality.relevance.fit` writes them.
- Its *nearness* is its cosine on a scale without limits, to which the evidence can be added.
- Its *merit* is that sum, by which it is ranked. Its *score* is the merit as a cosine again.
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
_UNRELATED_PASSAGE = 0.3
"""A recording has many passages, so its best one gets more by chance."""
_POWER_OF_WHOLE = 6
"""With this power, a share of 0.9 becomes a half, and a half next to nothing."""
_POWER_OF_TAGGED = 4
_POWER_OF_PARAPHRASE = 3
_LEAD_OF_A_GRADE = 8.0
"""In standard deviations: more than lies between the best scene and the worst."""


class Signals(NamedTuple):
    """What an item's texts say about a query, each from 0 to 1. Their weights have this form too.

    A *share* is a part of the query's words, weighted by their IDF.
    """

    coverage: float = 0
    """The share that is in the texts that name or describe the item."""
    whole: float = 0
    """A high power of that share, divided by the number of words.

    Only an item with nearly every word gets it. A long query, and above all a sentence, describes
    a scene. The picture is a better witness of that than a caption with the same words.
    """
    tagged: float = 0
    """A high power of the share in its folders, keywords and fields. No picture shows these."""
    order: float = 0
    """The coverage, times the part of the query's neighbouring words that are neighbours there."""
    names: float = 0
    """The share that consists of names and codes that the item has."""
    mention: float = 0
    """The further share that is written or said in the item."""
    quote: float = 0
    """The same as `order`, for what is written or said in it."""
    meaning: float = 0
    """How close its best caption or title is to the query, by the sentence model."""
    paraphrase: float = 0
    """A high power of that, which only a text that says much the same gets."""
    spoken_meaning: float = 0
    """How close its best passage is. A single word has no paraphrase, so short queries get less."""

    def weighted(self, weights: "Signals") -> float:
        """Return the evidence that these signals give."""
        return sum(weight * signal for weight, signal in zip(weights, self, strict=True))

    def joined(self, others: "Signals") -> "Signals":
        """Put the signals of words together with those of the sentence model."""
        return Signals(*map(max, self, others))


# A text has no picture to be scored by, so its words and their meaning count otherwise.
OF_FILES = Signals(**STORED_WEIGHTS["signals_of_files"])
OF_TEXTS = Signals(**STORED_WEIGHTS["signals_of_texts"])


class TextScale(NamedTuple):
    """Makes a score among pictures of the backbone's centred cosine between two texts."""

    slope: float
    offset: float


TEXT_SCALE = TextScale(**STORED_WEIGHTS["texts_beside_pictures"])


def weights_for(kind: Kind) -> Signals:
    """Return the weights for items of a kind."""
    return OF_TEXTS if kind == "text" else OF_FILES


def wholeness(share: float, words_asked: int, stop_words: int = 0) -> float:
    """Return the signal `whole` for a share. More than one stop word is the sign of a sentence."""
    return share**_POWER_OF_WHOLE / max(words_asked, 1) / max(stop_words, 1) ** 2


def taggedness(share: float) -> float:
    """Return the signal `tagged` for a share."""
    return share**_POWER_OF_TAGGED


def signals_of_a_description(cosine: float) -> Signals:
    """Return what the sentence model's cosine with a caption or a title gives."""
    meaning = _above(cosine, _UNRELATED_MEANING)
    return Signals(meaning=meaning, paraphrase=meaning**_POWER_OF_PARAPHRASE)


def signals_of_a_passage(cosine: float, words_asked: int) -> Signals:
    """Return what its cosine with something that is said gives."""
    fullness = 1 - 1 / max(words_asked, 1)
    return Signals(spoken_meaning=fullness * _above(cosine, _UNRELATED_PASSAGE))


def _above(cosine: float, unrelated: float) -> float:
    return max(cosine - unrelated, 0) / (1 - unrelated)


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
