"""The weights that tell a strong hit from a weak one, by logistic regression.

It learns from first hits, in the tasks that have both sorts: right ones, and those of queries that
nothing answers.
"""

import numpy as np
from sklearn.linear_model import LogisticRegression

from hxman.search.confidence import Clues

# The threshold is set so that this share of the right first hits is strong, in each task's mean.
_STAYING_STRONG = 0.975
# Clues are divided by this to give each about the same range, since the penalty treats all alike.
_RANGES = np.array(Clues(1, 0.05, 1, 1, 1, 1))
_INVERSE_PENALTY = 3


def fitted_clues(tasks):
    """Fit the clues of pictures and those of texts apart. `tasks` is as for `fitted_signals`."""
    return {
        "clues_of_pictures": _fitted(tasks, of_pictures=True),
        "clues_of_texts": _fitted(tasks, of_pictures=False),
    }


def _fitted(tasks, of_pictures):
    clues, is_right, shares = _first_hits(tasks, of_pictures)
    regression = LogisticRegression(C=_INVERSE_PENALTY, fit_intercept=False, max_iter=1000)
    regression.fit(clues / _RANGES, is_right, sample_weight=shares * len(shares) / shares.sum())
    weights = regression.coef_[0] / _RANGES

    sums = clues[is_right] @ weights
    weights[0] -= np.quantile(
        sums, 1 - _STAYING_STRONG, weights=shares[is_right], method="inverted_cdf"
    )
    return Clues(*weights)


def _first_hits(tasks, of_pictures):
    """Return their clues, whether each is right, and its share of its task's hits of that sort."""
    rows = []
    for _, examples in tasks.values():
        judged = [example for example in examples if example.first_clues is not None]
        right = [example for example in judged if example.gains[0] > 0]
        unanswerable = [example for example in judged if not example.query.gains]
        if not unanswerable:
            continue
        for group in right, unanswerable:
            rows += [
                (example.first_clues, group is right, 1 / len(group))
                for example in group
                if example.first_is_a_picture == of_pictures
            ]
    return map(np.array, zip(*rows, strict=True))
