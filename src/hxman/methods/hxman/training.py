"""What every recipe does alike: feed the network pairs, and teach the gate's stand-in."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from hxman.core.features import Features
from hxman.messages.errors import HxmanError
from hxman.methods.examples import Examples, Validation
from hxman.methods.hxman.blocks import LastBlocks
from hxman.methods.hxman.heads import Attended, Widths
from hxman.methods.hxman.label_heads import LabelHead
from hxman.methods.hxman.network import Branch, Network, Reading
from hxman.methods.hxman.settings import NetworkSettings
from hxman.methods.loop import Trainer, stage_file
from hxman.methods.optimisers import ParameterGroup, adam
from hxman.util import environment
from hxman.util.arrays import Ints

# The weight of the stand-ins' squared error, beside a recipe's own loss.
_STAND_IN_WEIGHT = 0.1


@dataclass(frozen=True)
class Job:
    """One training of one network."""

    examples: Examples
    validation: Validation
    bits: int
    seed: int
    checkpoint: Path | None
    stop_after: Mapping[str, int] = field(default_factory=dict)
    """The epoch to keep in each stage, where an earlier training has chosen it."""
    kept_epochs: dict[str, int] = field(default_factory=dict)
    """The epoch that each stage so far has kept."""

    def new_network(self, settings: NetworkSettings, labels: int = 0) -> Network:
        """Make a network that fits the examples' features, on the best device."""
        blocks = _last_blocks(self.examples.images, settings)
        image = _widths(self.examples.images, blocks)
        text = _widths(self.examples.texts)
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
        """Pair each branch with its features, which are by default the training examples'."""
        if examples is None:
            examples = self.examples
        return [(network.image, examples.images), (network.text, examples.texts)]

    def train(
        self,
        network: Network,
        settings: NetworkSettings,
        groups: list[ParameterGroup],
        pair_loss: Callable[[Ints, Attended, Attended], Tensor],
        validate: Callable[[], float] | None = None,
    ) -> None:
        """Train the network on a recipe's loss. By default, epochs are judged by their codes."""

        def loss(rows: Ints, _progress: float) -> Tensor:
            image = network.image.read(self.examples.images.take(self.examples.image_of[rows]))
            text = network.text.read(self.examples.texts.take(rows))
            images, image_miss = attend(network.image, image, text)
            texts, text_miss = attend(network.text, text, image)
            return pair_loss(rows, images, texts) + _STAND_IN_WEIGHT * (image_miss + text_miss)

        def attend(branch: Branch, reading: Reading, partner: Reading) -> tuple[Attended, Tensor]:
            """Attend, with the true partner for a few items. Also give the stand-in's error."""
            # It is drawn without a gate too, so that an ablation gets the same dropout.
            sees_partner = torch.rand_like(reading.context[:, :1]) < settings.partner_share
            if settings.gate == "off":
                return network.attend(branch, reading), reading.context.new_zeros(())
            stand_in = branch.stand_in(reading.context)
            given = partner.context.where(sees_partner, stand_in)
            miss = functional.mse_loss(stand_in, partner.context.detach())
            return network.attend(branch, reading, given), miss

        def score_codes() -> float:
            searched = self.sides(network, self.validation.database)
            return self.validation.score(*(network.project(*side) for side in searched))

        if blocks := network.image.blocks:
            groups = [
                *groups,
                ParameterGroup(adam(blocks.parameters()), lambda _: settings.tuning_rate),
            ]
        rows = len(self.examples)
        judge = validate or score_codes
        stop = self.stop_after.get("network")
        predicts_labels = isinstance(network.image.head, LabelHead)
        file = stage_file(self.checkpoint, "labels" if predicts_labels else f"network-{self.bits}")
        trainer = Trainer(network, groups, loss, judge, rows, settings, self.seed, file, stop)
        self.kept_epochs["network"] = trainer.run()


def _last_blocks(images: Features, settings: NetworkSettings) -> LastBlocks | None:
    if settings.tuned_blocks and not images.read_blocks:
        raise HxmanError("method.fine_tuning_needs_images")
    return LastBlocks(images.read_blocks()) if images.read_blocks else None


def _widths(features: Features, blocks: LastBlocks | None = None) -> Widths:
    first, _ = features.take(slice(1)).tokens()
    tokens = torch.tensor(first)
    if blocks:
        tokens = blocks(tokens)
    are_numbers = np.issubdtype(first.dtype, np.integer)
    return Widths(tokens.shape[2], features.pooled.shape[1], are_numbers)
