"""What the labels teach: each label's chance from an embedding, and what a shared one is worth."""

from dataclasses import replace
from functools import cache

import numpy as np
from scipy.optimize import minimize

from hxman.methods.examples import Validation
from hxman.methods.scorer.scorer import Evidence, Scorer, ScorerWeights
from hxman.util.arrays import Bools, Floats, sigmoid

# The L2 penalties that are tried for a label head, the strongest first.
_PENALTIES = (1.0, 0.3, 0.1, 0.03, 0.01, 0.003)
_MAX_SOLVER_STEPS = 60
# The shares that are tried for the hashing method's values.
_VALUE_SHARES = (0.0, 0.5, 0.9)
# A certain label scores at most as the very best wrong answers do, so a right one still beats it.
# Where those are items of the same kind, nearly as good as the right one, it must score less.
_QUANTILES = (0.999, 0.9995)
_DEVIATIONS_OF_THE_BEST = 4
# Few queries cannot show what a high score costs among many items, so it must be clearly better,
# unless it even helps to find partners.
_DOUBT_OF_ONE_QUERY = 0.15
# Weights whose mAP differs by less than this count as equally good.
_NEGLIGIBLE_MAP = 0.002
# The soft maximum's range, in standard deviations of the wrong answers' scores.
_SOFTNESS = 0.25
# What the mAP of a query's own partner counts for, beside the mAP by label.
_PARTNERS_WORTH = 0.5


def choose_penalty(known: tuple[Floats, Bools], new: tuple[Floats, Bools]) -> float:
    """Relax a label head's penalty for as long as new items gain. Each is (embeddings, labels)."""
    new_points, new_labels = new
    least_loss = np.inf
    chosen = _PENALTIES[0]
    for penalty in _PENALTIES:
        head = label_head(*known, penalty)
        loss = _log_loss(new_points @ head[:-1] + head[-1], new_labels)
        if loss >= least_loss:
            break
        least_loss = loss
        chosen = penalty
    return chosen


def label_head(points: Floats, labels: Bools, penalty: float) -> Floats:
    """Fit a logistic regression for each label. The result's last row is the biases."""
    centre = points.mean(axis=0)
    length = np.linalg.norm(points - centre) / len(points) ** 0.5 + 1e-9
    inputs = np.hstack([(points - centre) / length, np.ones_like(points[:, :1])])
    priors = (labels.sum(axis=0) + 0.5) / (len(labels) + 1)
    start = np.vstack([np.zeros((len(centre), len(priors))), np.log(priors / (1 - priors))])

    def loss_and_slope(flat: Floats) -> tuple[float, Floats]:
        head = flat.reshape(start.shape)
        logits = inputs @ head.astype(np.float32)
        away = head - start
        loss = _log_loss(logits, labels) + penalty / 2 * np.square(away).sum()
        return loss, (inputs.T @ (sigmoid(logits) - labels) + penalty * away).ravel()

    options = {"maxiter": _MAX_SOLVER_STEPS}
    found = minimize(loss_and_slope, start.ravel(), jac=True, method="L-BFGS-B", options=options)
    head = found.x.reshape(start.shape)
    slopes = head[:-1] / length
    return np.vstack([slopes, head[-1] - centre @ slopes], dtype=np.float32)


def choose_weights(
    start: Scorer, validation: Validation, images: Evidence, texts: Evidence, for_partners: bool
) -> ScorerWeights:
    """Choose the lowest score for a shared label that does about as well as any.

    It is the lowest, because the backbone knows what the labels do not.
    """
    # Labels that half of the items share can order them only if they score high.
    narrowness = float(1 - validation.relevance()[1].matrix().mean()) ** 2

    def searches(weights: ScorerWeights) -> tuple[Floats, Floats]:
        scorer = Scorer(weights, start.state)
        return (
            scorer.scores(images.take(validation.query_images), texts),
            scorer.scores(texts.take(validation.query_texts), images),
        )

    @cache
    def maps(weights: ScorerWeights) -> tuple[float, float]:
        """Measure the mAP by label, and that of a query's own partner."""
        scores = searches(weights)
        by_label = float(np.mean(validation.map_of_scores(*scores)))
        return by_label, float(np.mean(validation.by_partner().map_of_scores(*scores)))

    def worth(weights: ScorerWeights) -> float:
        by_label, of_partners = maps(weights)
        if not for_partners:
            return by_label
        return by_label + narrowness * _PARTNERS_WORTH * of_partners

    _, text_to_image = searches(start.weights)
    is_partner = validation.by_partner().relevance()[1].matrix()
    wrong = text_to_image[~is_partner]
    soft = replace(start.weights, softness=_SOFTNESS * float(wrong.std()) + 1e-6)
    high, highest = np.quantile(wrong, _QUANTILES).tolist()
    low = float(min(high, wrong.mean() + _DEVIATIONS_OF_THE_BEST * wrong.std()) - wrong.std())
    share = max(_VALUE_SHARES, key=lambda x: worth(replace(soft, label_score=high, values=x)))
    levels = [replace(soft, label_score=level, values=share) for level in (low, high, highest)]
    worths = {weights: worth(weights) for weights in (start.weights, *levels)}

    _, partners_at_low = maps(levels[0])
    _, partners_at_high = maps(levels[1])
    if partners_at_high <= partners_at_low:
        doubt = narrowness * _DOUBT_OF_ONE_QUERY / len(validation.query_images) ** 0.5
        for weights in levels[1:]:
            worths[weights] -= doubt
    good_enough = max(worths.values()) - _NEGLIGIBLE_MAP
    return next(weights for weights in worths if worths[weights] >= good_enough)


def _log_loss(logits: Floats, labels: Bools) -> float:
    return float(np.logaddexp(0, np.where(labels, -logits, logits)).sum(dtype=float))
