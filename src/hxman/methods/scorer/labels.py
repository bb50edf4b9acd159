"""What the labels teach: each label's chance from an embedding, and what a shared one is worth."""

from dataclasses import replace
from functools import cache

import numpy as np
from scipy.optimize import minimize

from hxman.methods.examples import Validation
from hxman.methods.scorer.scorer import Evidence, Scorer, ScorerWeights
from hxman.util.arrays import Bools, Floats, sigmoid

_PENALTIES, _MOST_STEPS = (1.0, 0.3, 0.1, 0.03, 0.01, 0.003), 60
_VALUE_SHARES = (0.0, 0.5, 0.9)
# A certain label scores at most as the very best wrong answers do, so a right one still beats it.
# Where those are items of the same kind, nearly as good as the right one, it must score less.
_QUANTILES, _DEVIATIONS_OF_THE_BEST = (0.999, 0.9995), 4
# Few queries cannot show what a high score costs among many items, so it must be clearly better,
# unless it even helps to find partners.
_DOUBT_OF_ONE_QUERY = 0.15
_NEGLIGIBLE_MAP, _SOFTNESS, _PARTNERS_WORTH = 0.002, 0.25, 0.5


def choose_penalty(known: tuple[Floats, Bools], new: tuple[Floats, Bools]) -> float:
    """It is relaxed for as long as the new items gain."""
    least, chosen = np.inf, _PENALTIES[0]
    for penalty in _PENALTIES:
        head = label_head(*known, penalty)
        if (loss := _log_loss(new[0] @ head[:-1] + head[-1], new[1])) >= least:
            break
        least, chosen = loss, penalty
    return chosen


def label_head(points: Floats, labels: Bools, penalty: float) -> Floats:
    """Logistic regression for each label. The last row is the biases."""
    centre = points.mean(axis=0)
    length = np.linalg.norm(points - centre) / len(points) ** 0.5 + 1e-9
    inputs = np.hstack([(points - centre) / length, np.ones_like(points[:, :1])])
    usual = (labels.sum(axis=0) + 0.5) / (len(labels) + 1)
    start = np.vstack([np.zeros((len(centre), len(usual))), np.log(usual / (1 - usual))])

    def loss_and_slope(flat: Floats) -> tuple[float, Floats]:
        head = flat.reshape(start.shape)
        logits, away = inputs @ head.astype(np.float32), head - start
        loss = _log_loss(logits, labels) + penalty / 2 * np.square(away).sum()
        return loss, (inputs.T @ (sigmoid(logits) - labels) + penalty * away).ravel()

    options = {"maxiter": _MOST_STEPS}
    found = minimize(loss_and_slope, start.ravel(), jac=True, method="L-BFGS-B", options=options)
    head = found.x.reshape(start.shape)
    slopes = head[:-1] / length
    return np.vstack([slopes, head[-1] - centre @ slopes], dtype=np.float32)


def choose_weights(
    start: Scorer, validation: Validation, images: Evidence, texts: Evidence, for_partners: bool
) -> ScorerWeights:
    """The least that scores about as well as any: the backbone knows what the labels do not."""
    # Labels that half of the items share can order them only if they score high.
    narrowness = float(1 - validation.relevance()[1].matrix().mean()) ** 2

    def searches(weights: ScorerWeights) -> tuple[Floats, Floats]:
        scores = Scorer(weights, start.state).scores
        asking = images.take(validation.query_images), texts.take(validation.query_texts)
        return scores(asking[0], texts), scores(asking[1], images)

    @cache
    def maps(weights: ScorerWeights) -> tuple[float, float]:
        """By label, and of a query's own partner."""
        scores = searches(weights)
        by_label = float(np.mean(validation.map_of_scores(*scores)))
        return by_label, float(np.mean(validation.by_partner().map_of_scores(*scores)))

    def worth(weights: ScorerWeights) -> float:
        by_label, of_partners = maps(weights)
        return by_label + (narrowness * _PARTNERS_WORTH * of_partners if for_partners else 0)

    wrong = searches(start.weights)[1][~validation.by_partner().relevance()[1].matrix()]
    soft = replace(start.weights, softness=_SOFTNESS * float(wrong.std()) + 1e-6)
    high, highest = np.quantile(wrong, _QUANTILES).tolist()
    low = float(min(high, wrong.mean() + _DEVIATIONS_OF_THE_BEST * wrong.std()) - wrong.std())
    share = max(_VALUE_SHARES, key=lambda x: worth(replace(soft, label_score=high, values=x)))
    levels = [replace(soft, label_score=level, values=share) for level in (low, high, highest)]
    worths = {weights: worth(weights) for weights in (start.weights, *levels)}
    if maps(levels[1])[1] <= maps(levels[0])[1]:
        doubt = narrowness * _DOUBT_OF_ONE_QUERY / len(validation.query_images) ** 0.5
        for weights in levels[1:]:
            worths[weights] -= doubt
    return next(w for w in worths if worths[w] >= max(worths.values()) - _NEGLIGIBLE_MAP)


def _log_loss(logits: Floats, labels: Bools) -> float:
    return float(np.logaddexp(0, np.where(labels, -logits, logits)).sum(dtype=float))
