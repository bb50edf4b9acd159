"""What every recipe does alike: feed the network pairs, and teach the gate's stand-in."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional

from hxman.core.features import Features
from hxman.messages.errors import HxmanError
from hxman.methods.examples import Examples, Validation
from hxman.methods.hxman.blocks import LastBlocks
from hxman.methods.hxman.heads import Attended, Widths
from hxman.methods.hxman.network import Branch, Network, Reading
from hxman.methods.hxman.settings import NetworkSettings
from hxman.methods.loop import Trainer
from hxman.methods.optimisers import Group, adam
from hxman.util import environment
from hxman.util.arrays import Ints

_STAND_IN_WEIGHT = 0.1


@dataclass(frozen=True)
class Job:
    """One training of one network."""

    examples: Examples
    validation: Validation
    bits: int
    seed: int
    checkpoint: Path | None

    def new_network(self, settings: NetworkSettings, labels: int = 0) -> Network:
        images, blocks = self.examples.images, _last_blocks(self.examples.images, settings)
        image, text = _widths(images, blocks), _widths(self.examples.texts)
        network = Network(image, text, labels, self.bits, settings)
        network.image.blocks = blocks
        for branch, features in self.sides(network):
            pooled = torch.tensor(features.pooled)
            branch.mean.copy_(pooled.mean(dim=0))
            branch.deviation.fill_((pooled - branch.mean).std() + 1e-6)
        return network.to(environment.device())

    def sides(
        self, network: Network, examples: Examples | None = None
    ) -> list[tuple[Branch, Features]]:
        examples = examples or self.examples
        return [(network.image, examples.images), (network.text, examples.texts)]

    def train(
        self,
        network: Network,
        settings: NetworkSettings,
        groups: list[Group],
        pair_loss: Callable[[Ints, Attended, Attended], Tensor],
        validate: Callable[[], float] | None = None,
    ) -> None:
        """By default, epochs are judged by their codes."""

        def loss(rows: Ints, _progress: float) -> Tensor:
            image = network.image.read(self.examples.images.take(self.examples.image_of[rows]))
            text = network.text.read(self.examples.texts.take(rows))
            images, image_miss = attend(network.image, image, text)
            texts, text_miss = attend(network.text, text, image)
            return pair_loss(rows, images, texts) + _STAND_IN_WEIGHT * (image_miss + text_miss)

        def attend(branch: Branch, own: Reading, partner: Reading) -> tuple[Attended, Tensor]:
            """A few items' gates see the true partner. Also gives the stand-in's error."""
            stand_in = branch.stand_in(own.context)
            sees_partner = torch.rand_like(stand_in[:, :1]) < settings.partner_share
            given = partner.context.where(sees_partner, stand_in)
            miss = functional.mse_loss(stand_in, partner.context.detach())
            return network.attend(branch, own, given), miss

        def score_codes() -> float:
            searched = self.sides(network, self.validation.database)
            return self.validation.score(*(network.project(*side) for side in searched))

        if blocks := network.image.blocks:
            groups = [*groups, Group(adam(blocks.parameters()), lambda _: settings.tuning_rate)]
        rows, judge = len(self.examples), validate or score_codes
        Trainer(network, groups, loss, judge, rows, settings, self.seed, self.checkpoint).run()


def _last_blocks(images: Features, settings: NetworkSettings) -> LastBlocks | None:
    if settings.tuned_blocks and not images.read_blocks:
        raise HxmanError("Fine-tuning needs the backbone; give image files to train or to bench.")
    return LastBlocks(images.read_blocks()) if images.read_blocks else None


def _widths(features: Features, blocks: LastBlocks | None = None) -> Widths:
    tokens = torch.tensor(features.take(slice(1)).tokens()[0])
    return Widths((blocks(tokens) if blocks else tokens).shape[2], features.pooled.shape[1])
