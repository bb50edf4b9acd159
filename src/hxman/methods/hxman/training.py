"""How HX_MAN starts and what it minimises."""

from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from hxman import environment
from hxman.arrays import Ints
from hxman.features import Features
from hxman.methods import losses
from hxman.methods.examples import Examples, Validation
from hxman.methods.hxman.network import Branch, ImageBranch, Network, Reading, TextBranch
from hxman.methods.hxman.settings import HxManSettings
from hxman.methods.itq import Itq
from hxman.methods.loop import Trainer

_LIKELIHOOD_SCALE, _LIKELIHOOD_WEIGHT = 5.0, 0.5
_CONTRASTIVE_SCALE = 7.0
_STAND_IN_WEIGHT = 0.1
# Captions alone are easily memorised, and their start is already good: they take smaller steps.
_RATE_SHARE_WITHOUT_LABELS = 0.05


class Objective(nn.Module):
    """The network, with the label read-out that only training uses."""

    def __init__(self, network: Network, examples: Examples, partner_share: float) -> None:
        super().__init__()
        self.network, self._examples, self._partner_share = network, examples, partner_share
        if examples.labels is not None:
            self.classify = nn.Linear(network.image.hash.out_features, examples.labels.shape[1])

    def forward(self, rows: Ints) -> Tensor:
        network, examples = self.network, self._examples
        image_of = examples.image_of[rows]
        image = network.image.read(examples.images.take(image_of))
        text = network.text.read(examples.texts.take(rows))
        images, image_miss = self._values(network.image, image, text)
        texts, text_miss = self._values(network.text, text, image)

        partners = images.new_tensor(image_of[:, None] == image_of)
        if examples.labels is None:
            cosines = functional.normalize(images) @ functional.normalize(texts).T
            loss = losses.contrastive_loss(_CONTRASTIVE_SCALE * cosines, partners)
        else:
            labels = images.new_tensor(examples.labels[rows])
            loss = self._label_loss(images, texts, labels, partners)
        return loss + _STAND_IN_WEIGHT * (image_miss + text_miss)

    def _values(self, branch: Branch, own: Reading, partner: Reading) -> tuple[Tensor, Tensor]:
        """Values whose gate saw the true partner for a few items; and the stand-in's error."""
        stand_in = branch.stand_in(own.context)
        sees_partner = torch.rand_like(stand_in[:, :1]) < self._partner_share
        values = self.network.values(branch, own, partner.context.where(sees_partner, stand_in))
        return values, functional.mse_loss(stand_in, partner.context.detach())

    def _label_loss(
        self, images: Tensor, texts: Tensor, labels: Tensor, partners: Tensor
    ) -> Tensor:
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


def train_network(
    examples: Examples,
    validation: Validation,
    bits: int,
    seed: int,
    settings: HxManSettings,
    checkpoint: Path | None,
) -> Network:
    def validate() -> float:
        images = network.project(network.image, validation.database.images)
        texts = network.project(network.text, validation.database.texts)
        return validation.score(images, texts)

    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        network = _starting_network(examples, bits, seed, settings)
        objective = Objective(network, examples, settings.partner_share).to(environment.device())
        if examples.labels is None:
            settings = replace(
                settings, learning_rate=settings.learning_rate * _RATE_SHARE_WITHOUT_LABELS
            )
        Trainer(objective, objective, validate, len(examples), settings, seed, checkpoint).run()
    return network.eval()


def _starting_network(examples: Examples, bits: int, seed: int, settings: HxManSettings) -> Network:
    """A network that gives the untrained codes, so that training starts from what they know."""

    def sizes(features: Features) -> tuple[int, int, int]:
        return features.take(slice(1)).tokens()[0].shape[2], features.pooled.shape[1], bits

    image = ImageBranch(*sizes(examples.images), settings)
    text = TextBranch(*sizes(examples.texts), settings)
    untrained = Itq(bits, seed, {})
    untrained.learn(examples)
    projection = torch.tensor(untrained.state["projection"])
    # Labels call for quite other codes, so there the signs start faint, and are easily outvoted.
    strength = 1.0 if examples.labels is None else 0.2
    with torch.no_grad():
        for branch, features in (image, examples.images), (text, examples.texts):
            pooled = torch.tensor(features.pooled)
            branch.mean.copy_(pooled.mean(dim=0))
            branch.spread.fill_((pooled - branch.mean).std() + 1e-6)
            values = (pooled - branch.mean) / branch.spread @ projection
            branch.shortcut.weight.copy_(strength * projection.T / (values.std() + 1e-6))
            branch.hash.weight.zero_()
            branch.hash.bias.zero_()
    return Network(image, text, settings.gate_balance)
