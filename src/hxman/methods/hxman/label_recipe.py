"""Preset `default` with labels: learn each label's chance, then codes that rank as those do.

Learning both at once loses much of what the network knows about the labels.
"""

from typing import cast

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from hxman.core.features import Features
from hxman.messages.notices import log
from hxman.methods.examples import Examples
from hxman.methods.hxman.heads import Attended, LabelHead
from hxman.methods.hxman.label_codes import LabelSide, learn_codes, rotate_classes
from hxman.methods.hxman.network import Branch, Network
from hxman.methods.hxman.settings import DefaultSettings
from hxman.methods.hxman.spectra import covariance_power
from hxman.methods.hxman.training import Job
from hxman.methods.optimisers import one_cycle
from hxman.util.arrays import Floats, Ints, spans

_LEAST_RIDGE, _ITEMS_A_READ, _MANY_CLASSES = 0.03, 256, 16
# With more dimensions to an item than this, the ridge leaves whitening almost nothing to do, and
# some rows of the whitener would be little else than one of the items.
_MOST_DIMENSIONS_AN_ITEM = 16


def train(job: Job, settings: DefaultSettings) -> Network:
    examples, validation = job.examples, job.validation
    labels = examples.image_labels()[examples.image_of], examples.label_matrix()
    network = _starting_network(job, settings)
    heads = [cast(LabelHead, branch.head) for branch in (network.image, network.text)]

    def loss(rows: Ints, *both: Attended) -> Tensor:
        terms = []
        for head, side, attended in zip(heads, labels, both, strict=True):
            opinions = head.opinions(attended)
            wanted = opinions.new_tensor(side[rows])
            is_labelled = wanted.amax(dim=1, keepdim=True)  # A row with no label says nothing.
            terms.append(cross_entropy(opinions, wanted.expand_as(opinions), is_labelled))
        return torch.stack(terms).sum()

    def logits(pairs: Examples) -> list[Tensor]:
        return [
            branch.mean.new_tensor(network.project(branch, features, head.logits))
            for head, (branch, features) in zip(heads, job.sides(network, pairs), strict=True)
        ]

    def validate() -> float:
        chances = (side.sigmoid().cpu().numpy() for side in logits(validation.database))
        return float(np.mean(validation.map_of_vectors(*chances)))

    log.info("Learning the labels.")
    groups = one_cycle(network.new_weights().values(), settings)
    job.train(network, settings, groups, loss, validate)
    log.info("Learning the codes.")
    network.eval()
    (images, texts), held_out = logits(examples), logits(validation.database)
    are_classes = labels[0].sum(axis=1).max() == 1 and labels[0].shape[1] >= _MANY_CLASSES
    make_codes = rotate_classes if are_classes else learn_codes
    make_codes(job, settings, *map(LabelSide, heads, (images[examples.image_of], texts), held_out))
    return network


@torch.no_grad()
def _starting_network(job: Job, settings: DefaultSettings) -> Network:
    frequencies = torch.tensor(job.examples.label_matrix().mean(axis=0))
    network = job.new_network(settings, labels=len(frequencies))
    for branch, features in job.sides(network):
        head = cast(LabelHead, branch.head)
        _fit_whitener(head, branch, features, len(job.examples.images))
        for layer in head.from_attended, head.from_pooled:
            layer.bias.copy_(frequencies.logit(1e-4))
    return network


def _fit_whitener(head: LabelHead, branch: Branch, features: Features, pictures: int) -> None:
    """Rare tags and objects lie in faint directions, which would be learned too slowly."""
    batches = (branch.inputs(features.take(span)) for span in spans(len(features), _ITEMS_A_READ))
    points = torch.cat([head.overview(*inputs) for inputs in batches])
    head.centre.copy_(points.mean(dim=0))
    centred, pooled_width = (points - head.centre).cpu().numpy(), len(branch.mean)
    scales = np.ones(centred.shape[1], np.float32)
    scales[pooled_width:] /= centred[:, pooled_width:].std() + 1e-6
    # Where items are few, the faint directions are noise.
    ridge = max(_LEAST_RIDGE, (centred.shape[1] / len(centred)) ** 2)
    whitener: Floats
    if centred.shape[1] > _MOST_DIMENSIONS_AN_ITEM * pictures:
        whitener = np.diag(scales)
    else:
        whitener = scales[:, None] * covariance_power(centred * scales, -0.5, ridge)
    head.whitener.copy_(torch.tensor(whitener / ((centred @ whitener).std() + 1e-6)))
