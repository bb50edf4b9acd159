"""Losses over one batch of pairs."""

from torch import Tensor
from torch.nn import functional

# The inverse of InfoNCE's temperature.
_CONTRASTIVE_SCALE = 10.0
# In the ranking loss, an item's values have this root mean square before their tanh.
_BIT_SHARPNESS = 2.0
_HISTOGRAM_STEPS = 16
# The likelihood's weight beside average precision, and its logit for codes that agree fully.
_LIKELIHOOD_WEIGHT = 0.3
_LIKELIHOOD_SCALE = 8.0
# The weight of quantisation and of balance, for a method that has no setting for them.
_REGULARITY_WEIGHT = 0.01


def average_precision_loss(similarity: Tensor, relevant: Tensor, steps: int) -> Tensor:
    """Compute one minus the rows' mean AP, from soft histograms of similarities in [-1, 1].

    He, Cakir, Bargal and Sclaroff, "Hashing as tie-aware learning to rank", CVPR 2018.
    """
    position = (1 - similarity) / 2 * steps
    lower = position.detach().floor().clamp(0, steps - 1).long()
    upper_share = position - lower

    def histogram(weight: Tensor | float) -> Tensor:
        empty = similarity.new_zeros(len(similarity), steps + 1)
        counts = empty.scatter_add(1, lower, (1 - upper_share) * weight)
        return counts.scatter_add(1, lower + 1, upper_share * weight)

    def up_to_middle(counts: Tensor) -> Tensor:
        return counts.cumsum(1) - counts / 2 + 1e-3

    hits = histogram(relevant)
    precision = up_to_middle(hits) / up_to_middle(histogram(1.0))
    return 1 - ((hits * precision).sum(1) / relevant.sum(1).clamp(min=1)).mean()


def contrastive_loss(images: Tensor, texts: Tensor, affinity: Tensor) -> Tensor:
    """Compute InfoNCE in both directions. A row's target is the softmax of its `affinity`."""
    logits = _CONTRASTIVE_SCALE * functional.normalize(images) @ functional.normalize(texts).T
    to_texts = functional.cross_entropy(logits, affinity.softmax(dim=1))
    return to_texts + functional.cross_entropy(logits.T, affinity.T.softmax(dim=1))


def dcmh_loss(
    images: Tensor, texts: Tensor, labels: Tensor, quantisation: float, balance: float
) -> Tensor:
    """Compute DCMH's loss: the labels' likelihood, with bits that are binary and evenly used."""
    regularity = _regularity(images, texts, quantisation, balance)
    return likelihood_loss(images, texts, labels) + regularity


def ranking_loss(
    images: Tensor,
    texts: Tensor,
    labels: Tensor,
    quantisation: float = _REGULARITY_WEIGHT,
    balance: float = _REGULARITY_WEIGHT,
) -> Tensor:
    """Compute the AP loss both ways, with a little likelihood, from values before their tanh.

    Each item's values get one length first, which changes no bit. Left to grow, they saturate
    within a few epochs, and the wrong bits can no longer move.
    """
    bits = images.shape[1]
    similar = (labels @ labels.T).clamp(max=1)
    length = _BIT_SHARPNESS * bits**0.5
    images = (length * functional.normalize(images)).tanh()
    texts = (length * functional.normalize(texts)).tanh()
    agreement = images @ texts.T / bits
    likelihood = functional.binary_cross_entropy_with_logits(_LIKELIHOOD_SCALE * agreement, similar)
    total = _LIKELIHOOD_WEIGHT * likelihood + _regularity(images, texts, quantisation, balance)
    for scores in agreement, agreement.T:
        total = total + average_precision_loss(scores, similar, _HISTOGRAM_STEPS)
    return total


def _regularity(images: Tensor, texts: Tensor, quantisation: float, balance: float) -> Tensor:
    imbalance = images.mean(dim=0).square().mean() + texts.mean(dim=0).square().mean()
    return quantisation * quantisation_loss(images, texts) + balance * imbalance


def likelihood_loss(images: Tensor, texts: Tensor, labels: Tensor) -> Tensor:
    """Compute DCMH's likelihood, in which half a product is the logit of sharing a label."""
    similar = (labels @ labels.T).clamp(max=1)
    return functional.binary_cross_entropy_with_logits(images @ texts.T / 2, similar)


def quantisation_loss(images: Tensor, texts: Tensor) -> Tensor:
    """Measure how far both sides of each pair are from one binary code."""
    code = (images + texts).detach().sign()
    return functional.mse_loss(images, code) + functional.mse_loss(texts, code)
