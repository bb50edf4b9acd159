"""The weights of the one score, by coordinate ascent on the tasks' own metrics."""

from statistics import fmean

import numpy as np

from benchmarks.quality.relevance.examples import PRESENT_WEIGHTS
from benchmarks.quality.relevance.task import K
from hxman.search.fusion import Signals, TextScale

# Most queries describe a scene, and words must not harm those. So their tasks count for more, and a
# paraphrase of speech for less.
_IMPORTANCE = {
    "captions": 3,
    "free-text": 4,
    "clips": 2,
    "scenes-among-media": 2,
    "speech-meaning": 0.25,
}
_WEIGHTS_TRIED = 0, 0.25, 0.5, 0.75, 1, 1.5, 2, 3, 4, 6, 8, 11, 15, 20, 26
# With less, fewer than half of the paraphrases of speech come first, which is the aim.
_LEAST_FOR_SPOKEN_MEANING = 8
_SLOPES_TRIED = 0.1, 0.15, 0.2, 0.3, 0.4
_OFFSETS_TRIED = -0.25, -0.2, -0.15, -0.12, -0.09, -0.06, -0.03, 0
# A smaller gain is chance. So a weight on which no query bears stays as it is.
_LEAST_GAIN = 0.004


def fitted_signals(tasks):
    """Change one weight at a time, for as long as that helps.

    Args:
        tasks: Each task's metric and examples, by its name.
    """
    signals = len(Signals._fields)
    tried = [_WEIGHTS_TRIED] * (2 * signals) + [_SLOPES_TRIED, _OFFSETS_TRIED]
    tried[Signals._fields.index("spoken_meaning")] = [
        weight for weight in _WEIGHTS_TRIED if weight >= _LEAST_FOR_SPOKEN_MEANING
    ]
    weights = PRESENT_WEIGHTS.copy()
    has_changed = True
    while has_changed:
        has_changed = False
        for column, values in enumerate(tried):
            gains = {value: _gain(tasks, weights, column, value) for value in values}
            best = max(gains, key=gains.get)
            if gains[best] > _LEAST_GAIN:
                weights[column] = best
                has_changed = True
    return {
        "signals_of_files": Signals(*weights[:signals]),
        "signals_of_texts": Signals(*weights[signals : 2 * signals]),
        "texts_beside_pictures": TextScale(*weights[2 * signals :]),
    }


def score_of(example, metric, weights):
    """Return the metric of an example's hits, in the order that these weights give."""
    order = np.argsort(-(example.rest + example.features @ weights), kind="stable")
    return metric([example.identities[row] for row in order[:K]], example.query.gains)


def _gain(tasks, weights, column, value):
    """Return how much the tasks gain together if one weight is set to a value."""
    changed = weights.copy()
    changed[column] = value
    total = 0
    for name, (metric, examples) in tasks.items():
        total += _IMPORTANCE.get(name, 1) * fmean(
            score_of(example, metric, changed) - score_of(example, metric, weights)
            if example.features[:, column].any()
            else 0
            for example in examples
            if example.query.gains
        )
    return total
