"""Preset `default` without labels: start from the backbone's alignment, and refine it gently."""

from typing import cast

import torch
from torch import Tensor

from hxman.methods.hxman.heads import Attended, PairHead
from hxman.methods.hxman.network import Network
from hxman.methods.hxman.settings import DefaultSettings
from hxman.methods.hxman.spectra import correlated_projections
from hxman.methods.hxman.training import Job
from hxman.methods.losses import contrastive_loss
from hxman.methods.optimisers import one_cycle
from hxman.util.arrays import Ints

# Captions are easily memorised, and the start is already good: they take small steps.
_RATE_SHARE = 0.05
# The values stay where tanh is nearly straight, to serve for re-ranking. The loss sees them
# sharpened, nearer to the bits that they become.
_STARTING_DEVIATION = 0.4
_SHARPNESS = 4.0
# The backbone's cosines are scaled to this deviation, to serve as the logits of soft targets.
_TEACHER_SHARPNESS = 2.0


def train(job: Job, settings: DefaultSettings) -> Network:
    """Train a network with pair heads."""
    examples = job.examples
    lengths = settings.lengths(job.bits)
    network = job.new_network(settings)
    _start_aligned(job, network, lengths)

    def loss(rows: Ints, image: Attended, text: Attended) -> Tensor:
        images = torch.tanh(_SHARPNESS * network.image.head(image))
        texts = torch.tanh(_SHARPNESS * network.text.head(text))
        partners = images.new_tensor(examples.partners(rows)).log()
        # The backbone's cosines say how near each wrong answer is, which the pairs cannot.
        cosines = examples.images.pooled[examples.image_of[rows]] @ examples.texts.pooled[rows].T
        teacher = images.new_tensor(_TEACHER_SHARPNESS * cosines / (cosines.std() + 1e-6))
        terms = [
            contrastive_loss(images[:, :length], texts[:, :length], affinity)
            for length in lengths
            for affinity in (partners, teacher)
        ]
        return torch.stack(terms).mean()

    gentle = settings.but(learning_rate=_RATE_SHARE * settings.learning_rate)
    job.train(network, settings, one_cycle(network.new_weights().values(), gentle), loss)
    return network


@torch.no_grad()
def _start_aligned(job: Job, network: Network, lengths: list[int]) -> None:
    images, texts = (branch.standardised(x).cpu().numpy() for branch, x in job.sides(network))
    projections = correlated_projections(images, texts, job.examples.image_of, lengths, job.seed)
    for branch, projection in zip((network.image, network.text), projections, strict=True):
        head = cast(PairHead, branch.head)
        head.shortcut.weight.copy_(torch.tensor(_STARTING_DEVIATION * projection.T))
        head.hash.weight.zero_()
        head.hash.bias.zero_()
