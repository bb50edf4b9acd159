"""Training with label heads: learn each label's chance, then codes that rank as those do.

Learning both at once loses much of what the network knows about the labels.
"""

from typing import cast

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from hxman.core.features import Features
from hxman.messages.notices import inform
from hxman.methods.examples import Examples
from hxman.methods.hxman.heads import Attended
from hxman.methods.hxman.label_codes import LabelSide, learn_codes, rotate_classes
from hxman.methods.hxman.label_heads import LabelHead, WhitenedLabelHead
from hxman.methods.hxman.network import Branch, Network
from hxman.methods.hxman.settings import DefaultSettings, NetworkSettings
from hxman.methods.hxman.spectra import covariance_power
from hxman.methods.hxman.training import Job
from hxman.methods.optimisers import ParameterGroup, one_cycle
from hxman.util.arrays import Floats, Ints, spans

_MIN_RIDGE = 0.03
_ITEMS_AT_ONCE = 256
# From so many classes that exclude each other, the codes are made in closed form.
_MANY_CLASSES = 16
# With more dimensions to an item than this, the ridge leaves whitening almost nothing to do, and
# some rows of the whitener would be little else than one of the items.
_MAX_DIMENSIONS_PER_ITEM = 16


def train(job: Job, settings: DefaultSettings) -> Network:
    """Train preset `default`."""
    network = job.new_network(settings, labels=job.examples.label_matrix().shape[1])
    for branch, features in job.sides(network):
        _fit_whitener(branch, features, len(job.examples.images))
    train_both_stages(job, network, settings, one_cycle(network.new_weights().values(), settings))
    return network


def train_both_stages(
    job: Job, network: Network, settings: NetworkSettings, groups: list[ParameterGroup]
) -> None:
    """Train a network with label heads, under either preset."""
    examples = job.examples
    validation = job.validation
    image_labels = examples.image_labels()[examples.image_of]
    labels = image_labels, examples.label_matrix()
    heads = [cast(LabelHead, branch.head) for branch in (network.image, network.text)]
    _start_at_frequencies(heads, examples)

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

    inform("method.learning_labels")
    job.train(network, settings, groups, loss, validate)
    inform("method.learning_codes")
    network.eval()
    training_images, training_texts = logits(examples)
    held_out_images, held_out_texts = logits(validation.database)
    image_side = LabelSide(heads[0], training_images[examples.image_of], held_out_images)
    text_side = LabelSide(heads[1], training_texts, held_out_texts)
    are_exclusive = image_labels.sum(axis=1).max() == 1
    if are_exclusive and image_labels.shape[1] >= _MANY_CLASSES:
        rotate_classes(job, settings, image_side, text_side)
    else:
        learn_codes(job, settings, image_side, text_side)


@torch.no_grad()
def _start_at_frequencies(heads: list[LabelHead], examples: Examples) -> None:
    frequencies = torch.tensor(examples.label_matrix().mean(axis=0))
    for head in heads:
        for layer in head.from_attended, head.from_pooled:
            layer.bias.copy_(frequencies.logit(1e-4))


@torch.no_grad()
def _fit_whitener(branch: Branch, features: Features, pictures: int) -> None:
    """Whiten the head's input: rare tags lie in faint directions, which are learned too slowly."""
    head = cast(WhitenedLabelHead, branch.head)
    batches = (branch.inputs(features.take(span)) for span in spans(len(features), _ITEMS_AT_ONCE))
    points = torch.cat([head.overview(*inputs) for inputs in batches])
    head.centre.copy_(points.mean(dim=0))
    centred = (points - head.centre).cpu().numpy()
    pooled_width = len(branch.mean)
    scales = np.ones(centred.shape[1], np.float32)
    if centred.shape[1] > pooled_width:
        scales[pooled_width:] /= centred[:, pooled_width:].std() + 1e-6
    # Where items are few, the faint directions are noise.
    ridge = max(_MIN_RIDGE, (centred.shape[1] / len(centred)) ** 2)
    whitener: Floats
    if centred.shape[1] > _MAX_DIMENSIONS_PER_ITEM * pictures:
        whitener = np.diag(scales)
    else:
        whitener = scales[:, None] * covariance_power(centred * scales, -0.5, ridge)
    head.whitener.copy_(torch.tensor(whitener / ((centred @ whitener).std() + 1e-6)))
