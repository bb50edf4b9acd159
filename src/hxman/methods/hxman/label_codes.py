"""From labels' chances to codes whose Hamming distance ranks by the chance of sharing a label.

The target is that expected relevance. It needs no true labels, so there is nothing to overfit.
"""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from hxman.methods.hxman.label_heads import LabelCoder
from hxman.methods.hxman.settings import NetworkSettings
from hxman.methods.hxman.training import Job
from hxman.methods.itq import fitted_rotation
from hxman.methods.loop import Trainer, stage_file
from hxman.methods.losses import average_precision_loss
from hxman.methods.optimisers import one_cycle
from hxman.util.arrays import Ints

# The coders are small and cannot overfit, so they train longer and faster than the network.
_EPOCHS_FACTOR = 2
_LEARNING_RATE = 5e-3
# Average precision needs enough items to rank.
_MIN_BATCH_SIZE = 128
_MAX_HISTOGRAM_STEPS = 32
_ROTATION_ROUNDS = 20
# Soft bits can move; by and by they are made to commit.
_FINAL_SHARPNESS = 3.0
_SOFTNESS_PENALTY = 0.15
# A blurred query's logits go up to so far towards the usual ones, and get so much noise.
_DOUBT = 0.5
_JITTER = 0.7
# Cut at six terms, the logarithm's series keeps the order and makes a certainty 0.91.
_SERIES_TERMS = 6


class LabelSide(NamedTuple):
    """One modality's head, and the logits that it gives."""

    head: LabelCoder
    training: Tensor
    validation: Tensor


def learn_codes(job: Job, settings: NetworkSettings, *sides: LabelSide) -> None:
    """Train the image head's and the text head's coders, while the rest of the network is fixed."""
    lengths = settings.lengths(job.bits)
    torch.manual_seed(job.seed)  # So that a resumed label stage leads to the same coders.
    for side in sides:
        side.head.add_coder(job.bits)
    usual_logits = _start_alike(*sides).logit(1e-6)

    def loss(rows: Ints, progress: float) -> Tensor:
        queries = math.ceil(len(rows) / 2)
        chances = [_with_new_items(side.training[rows], queries, usual_logits) for side in sides]
        relevant = chance_of_sharing(*chances)
        images, texts = (
            torch.tanh(_FINAL_SHARPNESS**progress * side.head.code(x))
            for side, x in zip(sides, chances, strict=True)
        )
        total = _SOFTNESS_PENALTY * progress**2 * (2 - images.square() - texts.square()).mean()
        for length in lengths:
            agreement = images[:, :length] @ texts[:, :length].T / length
            steps = min(length, _MAX_HISTOGRAM_STEPS)
            total += average_precision_loss(agreement[:queries], relevant[:queries], steps)
            total += average_precision_loss(agreement.T[:queries], relevant.T[:queries], steps)
        return total

    @torch.no_grad()
    def validate() -> float:
        images, texts = (side.head.code(side.validation.sigmoid()).cpu().numpy() for side in sides)
        return float(np.mean([job.validation.score(images[:, :n], texts[:, :n]) for n in lengths]))

    coders = nn.ModuleList([part for side in sides for part in (side.head.coder, side.head.hash)])
    loop = settings.but(
        batch_size=max(settings.batch_size, _MIN_BATCH_SIZE),
        patience=_EPOCHS_FACTOR * settings.patience,
        epochs=_EPOCHS_FACTOR * settings.epochs,
        learning_rate=_LEARNING_RATE,
        weight_decay=0,
        optimiser="adamw",
    )
    groups = one_cycle(coders.parameters(), loop)
    rows = len(sides[0].training)
    checkpoint = stage_file(job.checkpoint, f"codes-{job.bits}")
    stop = job.stop_after.get("codes")
    trainer = Trainer(coders, groups, loss, validate, rows, loop, job.seed, checkpoint, stop)
    job.kept_epochs["codes"] = trainer.run()


@torch.no_grad()
def rotate_classes(job: Job, settings: NetworkSettings, *sides: LabelSide) -> None:
    """Set the hash layers in closed form, for many classes of which an item has one.

    Training items are sure of their class, so a learned coder never sees which classes are alike.
    """
    profiles = torch.cat([LabelCoder.profile(side.training) for side in sides]).cpu().numpy()
    centre = profiles.mean(axis=0)
    lengths = settings.lengths(job.bits)
    rotation = np.hstack(
        [
            fitted_rotation(profiles - centre, stop, job.seed, _ROTATION_ROUNDS)[:, start:]
            for start, stop in pairwise([0, *lengths])
        ]
    )
    rotation /= ((profiles - centre) @ rotation).std() + 1e-6
    for head, _, _ in sides:
        head.add_rotation(job.bits)
        head.hash.weight.copy_(torch.tensor(rotation.T))
        head.hash.bias.copy_(torch.tensor(-centre @ rotation))


def chance_of_sharing(images: Tensor, texts: Tensor) -> Tensor:
    """Compute, for each image and text, one minus the product over labels of (1 - pq)."""
    # The logarithm's series turns that product into a few matrix products.
    series = torch.stack([images**n @ texts.T**n / n for n in range(1, _SERIES_TERMS + 1)])
    return 1 - torch.exp(-series.sum(dim=0))


@torch.no_grad()
def _start_alike(image: LabelSide, text: LabelSide) -> Tensor:
    """Give both sides one random code with balanced bits. Returns each label's mean chance."""
    chances = torch.cat([image.training, text.training]).sigmoid()
    head = image.head
    usual = chances.mean(dim=0)
    for side in image, text:
        side.head.usual.copy_(usual)
        side.head.deviation.fill_((chances - usual).std() + 1e-6)
    head.hash.bias.sub_(head.code(chances).mean(dim=0))
    text.head.coder.load_state_dict(head.coder.state_dict())
    text.head.hash.load_state_dict(head.hash.state_dict())
    return usual


def _with_new_items(logits: Tensor, count: int, usual_logits: Tensor) -> Tensor:
    """Give chances, the first `count` blurred: a network is less sure of what it has not seen."""
    first = logits[:count]
    blurred = first.lerp(usual_logits, _DOUBT * torch.rand_like(first[:, :1]))
    return torch.cat([blurred + _JITTER * torch.randn_like(first), logits[count:]]).sigmoid()
