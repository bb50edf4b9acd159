"""The weights that tell a strong hit from a weak one, by logistic regression.

It learns from first hits, in the tasks that have both sorts: right ones, and those of queries that
nothing answers.
"""

import numpy as np
from scipy.optimize import minimize

from hxman.search.confidence import ConfidenceFeatures

# The threshold is set so that this share of the right first hits is strong, in each task's mean.
_STAYING_STRONG = 0.975
# Features are divided by this to give each the same range, since the penalty treats all alike.
_RANGES = np.array(ConfidenceFeatures(1, 0.05, 1, 1, 1, 1, 1))
_PENALTY = 0.0005
# With so few queries that nothing answers, a free weight may get a sign that makes no sense.
_FOR = 0, None
_AGAINST = None, 0
_BOUNDS = ConfidenceFeatures((None, None), _FOR, _FOR, _FOR, _AGAINST, _AGAINST, _AGAINST)


def fitted_confidence(tasks):
    """Fit the features of pictures and those of texts apart. `tasks` is as for `fitted_signals`."""
    return {
        "confidence_in_pictures": _fitted(tasks, of_pictures=True),
        "confidence_in_texts": _fitted(tasks, of_pictures=False),
    }


def _fitted(tasks, of_pictures):
    features, is_right, shares = _first_hits(tasks, of_pictures)
    signed = np.where(is_right, 1, -1)[:, None] * features / _RANGES

    def loss(weights):
        losses = np.logaddexp(0, -signed @ weights)
        return np.average(losses, weights=shares) + _PENALTY * weights[1:] @ weights[1:]

    weights = minimize(loss, np.zeros(len(_RANGES)), bounds=_BOUNDS).x / _RANGES
    sums = features[is_right] @ weights
    weights[0] -= np.quantile(
        sums, 1 - _STAYING_STRONG, weights=shares[is_right], method="inverted_cdf"
    )
    return ConfidenceFeatures(*weights)


def _first_hits(tasks, of_pictures):
    """Return their features, whether each is right, and its share of such hits in its task."""
    rows = []
    for _, examples in tasks.values():
        judged = [example for example in examples if example.first_features is not None]
        right = [example for example in judged if example.gains[0] > 0]
        unanswerable = [example for example in judged if not example.query.gains]
        if not unanswerable:
            continue
        for group in right, unanswerable:
            rows += [
                (example.first_features, group is right, 1 / len(group))
                for example in group
                if example.first_is_a_picture == of_pictures
            ]
    return map(np.array, zip(*rows, strict=True))
