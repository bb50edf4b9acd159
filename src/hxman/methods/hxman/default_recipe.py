"""Preset `default`: how the network starts, what it minimises, and at what rate."""

from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn import functional

from hxman.arrays import Ints
from hxman.methods import losses, optimisers
from hxman.methods.examples import Examples
from hxman.methods.hxman.network import Network
from hxman.methods.hxman.settings import DefaultSettings
from hxman.methods.itq import Itq

_LIKELIHOOD_SCALE, _LIKELIHOOD_WEIGHT = 5.0, 0.5
# Captions alone are easily memorised, and their start is already good: they take smaller steps.
_RATE_SHARE_WITHOUT_LABELS = 0.05


class DefaultRecipe(nn.Module):
    """The network, with the label read-out that only training uses."""

    def __init__(self, network: Network, examples: Examples, settings: DefaultSettings, seed: int):
        super().__init__()
        self.network, self._examples, self._settings = network, examples, settings
        _start_from_untrained_codes(network, examples, seed)
        if examples.labels is not None:
            self.classify = nn.Linear(network.image.hash.out_features, examples.labels.shape[1])

    def groups(self) -> list[optimisers.Group]:
        share = _RATE_SHARE_WITHOUT_LABELS if self._examples.labels is None else 1
        rate = share * self._settings.learning_rate
        return optimisers.one_cycle(self, replace(self._settings, learning_rate=rate))

    def loss(self, rows: Ints, images: Tensor, texts: Tensor) -> Tensor:
        partners = images.new_tensor(self._examples.partners(rows))
        if self._examples.labels is None:
            return losses.contrastive_loss(images, texts, partners)
        labels = images.new_tensor(self._examples.labels[rows])
        cross_entropy = functional.binary_cross_entropy_with_logits
        relevant = (labels @ labels.T + partners).clamp(max=1)
        agreement = images @ texts.T / images.shape[1]
        return (
            losses.average_precision_loss(agreement, relevant)
            + losses.average_precision_loss(agreement.T, relevant)
            + _LIKELIHOOD_WEIGHT * cross_entropy(_LIKELIHOOD_SCALE * agreement, relevant)
            + cross_entropy(self.classify(images), labels)
            + cross_entropy(self.classify(texts), labels)
        )


@torch.no_grad()
def _start_from_untrained_codes(network: Network, examples: Examples, seed: int) -> None:
    untrained = Itq(network.image.hash.out_features, seed, {})
    untrained.learn(examples)
    projection = torch.tensor(untrained.state["projection"])
    # Labels call for quite other codes, so there the signs start faint, and are easily outvoted.
    strength = 1.0 if examples.labels is None else 0.2
    for branch, features in (network.image, examples.images), (network.text, examples.texts):
        pooled = torch.tensor(features.pooled)
        branch.mean.copy_(pooled.mean(dim=0))
        branch.spread.fill_((pooled - branch.mean).std() + 1e-6)
        values = (pooled - branch.mean) / branch.spread @ projection
        branch.shortcut.weight.copy_(strength * projection.T / (values.std() + 1e-6))
        branch.hash.weight.zero_()
        branch.hash.bias.zero_()
