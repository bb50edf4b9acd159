"""Giving a newly trained model pair coders, for the code lengths at which held-out pairs gain."""

from dataclasses import dataclass

import numpy as np

from hxman.messages.notices import inform
from hxman.methods import Method
from hxman.methods.examples import Examples, Validation
from hxman.methods.pairs.coder import PairCoder
from hxman.methods.pairs.examples import ProjectedPairs

# With fewer held-out images that have something to find, a gain cannot be told from luck.
MIN_HELD_OUT_IMAGES = 30


@dataclass(frozen=True)
class PairCodeTrial:
    """How held-out queries fare among items that have both a picture and a text.

    The scores are mAP by Hamming distance, as (image queries, text queries).

    Attributes:
        picture: The scores where an item's code comes from its picture alone.
        pair: The scores where it comes from its picture and its text.
    """

    picture: tuple[float, float]
    pair: tuple[float, float]

    @property
    def is_used(self) -> bool:
        """Whether the model uses pair codes. It does if both kinds of query gain."""
        return all(after > before for before, after in zip(self.picture, self.pair, strict=True))


def learn_pair_coders(
    method: Method, training: Examples, validation: Validation
) -> tuple[dict[int, PairCoder], dict[int, PairCodeTrial]]:
    """Give, by code length, the pair coders that are worth using, and the trials of all."""
    from hxman.methods.pairs.training import best_trial

    coders: dict[int, PairCoder] = {}
    trials: dict[int, PairCodeTrial] = {}
    database = ProjectedPairs.of(method, validation.database)
    queries = database.with_answers(validation.query_texts)
    if len(np.unique(database.image_of[queries])) < MIN_HELD_OUT_IMAGES:
        return coders, trials
    inform("training.learning_pair_codes")
    training_pairs = ProjectedPairs.of(method, training)
    for bits in method.lengths():
        short = database.shortened(bits)
        best = best_trial(training_pairs.shortened(bits), short, queries, method.seed)
        trials[bits] = PairCodeTrial(short.maps(queries, short.images.codes), best.maps)
        if trials[bits].is_used:
            coders[bits] = best.trained.coder()
    return coders, trials
