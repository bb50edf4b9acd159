"""Losses over one batch of pairs."""

from torch import Tensor
from torch.nn import functional

_HISTOGRAM_STEPS = 16


def average_precision_loss(similarity: Tensor, relevant: Tensor) -> Tensor:
    """One minus each row's AP, from soft histograms of its similarities, which lie in [-1, 1].

    He, Cakir, Bargal and Sclaroff, "Hashing as tie-aware learning to rank", CVPR 2018.
    """
    position = (1 - similarity) / 2 * _HISTOGRAM_STEPS
    lower = position.detach().floor().clamp(0, _HISTOGRAM_STEPS - 1).long()
    upper_share = position - lower

    def histogram(weight: Tensor | float) -> Tensor:
        empty = similarity.new_zeros(len(similarity), _HISTOGRAM_STEPS + 1)
        counts = empty.scatter_add(1, lower, (1 - upper_share) * weight)
        return counts.scatter_add(1, lower + 1, upper_share * weight)

    def up_to_middle(counts: Tensor) -> Tensor:
        return counts.cumsum(1) - counts / 2 + 1e-3

    hits = histogram(relevant)
    precision = up_to_middle(hits) / up_to_middle(histogram(1.0))
    return 1 - ((hits * precision).sum(1) / relevant.sum(1).clamp(min=1)).mean()


def contrastive_loss(logits: Tensor, relevant: Tensor) -> Tensor:
    """InfoNCE in both directions, where a row may have several partners."""
    targets = relevant / relevant.sum(1, keepdim=True)
    return functional.cross_entropy(logits, targets) + functional.cross_entropy(logits.T, targets)


def likelihood_loss(images: Tensor, texts: Tensor, labels: Tensor) -> Tensor:
    """DCMH's: half a pair's product is the logit that it shares a label."""
    similar = (labels @ labels.T).clamp(max=1)
    return functional.binary_cross_entropy_with_logits(images @ texts.T / 2, similar)


def quantisation_loss(images: Tensor, texts: Tensor) -> Tensor:
    """How far both sides of each pair are from one binary code."""
    code = (images + texts).detach().sign()
    return functional.mse_loss(images, code) + functional.mse_loss(texts, code)
