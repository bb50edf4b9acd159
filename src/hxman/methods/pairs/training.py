"""Training a pair coder, so that a method's single-side queries rank the pairs by their labels."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from hxman.methods.losses import average_precision_loss
from hxman.methods.optimisers import cosine
from hxman.methods.pairs.coder import PairCoder, PairInputs, SingleSide, directions, pair_inputs
from hxman.methods.pairs.examples import ProjectedPairs
from hxman.methods.pairs.network import Gate, NewJoin, PairNetwork
from hxman.util.arrays import Codes, Floats, Ints, pack_signs

_STEPS = 1000
_LEARNING_RATE = 5e-3
_QUERIES_PER_STEP = 32
_PAIRS_PER_STEP = 192
_MAX_HISTOGRAM_STEPS = 32
_FINAL_SHARPNESS = 3.0
# This share of the pairs gets another pair's text, so that the gate learns when not to trust one.
_SWAPPED_SHARE = 0.25
# One code serves both kinds of query. Most queries are texts, so those count this much more.
_TEXT_QUERY_WEIGHT = 4.0
# On training pairs each side alone predicts the labels, so the gate would learn to ignore the text.
# A blur mixes up to this share of a random item into each side, to imitate unseen items. That helps
# only where the texts say something that the pictures do not, so held-out pairs choose.
_BLURS = (0.0, 0.6)


@dataclass(frozen=True)
class TrainedPairNetwork:
    """A network with any join. Only one with the gate can become a `PairCoder`."""

    network: PairNetwork
    centres: dict[str, Floats]
    bits: int

    @torch.no_grad()
    def codes(self, images: SingleSide, texts: SingleSide) -> Codes:
        """Make the code of each pair."""
        inputs = pair_inputs(self.centres, self.bits, images, texts)
        return pack_signs(self.network(_as_tensors(inputs)).numpy())

    def coder(self) -> PairCoder:
        """Give the same weights, in the form that needs no torch."""
        weights = {name: tensor.numpy() for name, tensor in self.network.state_dict().items()}
        return PairCoder(weights | self.centres)


class BlurTrial(NamedTuple):
    """A network that was trained with one blur, and its held-out mAP for image and text queries."""

    blur: float
    trained: TrainedPairNetwork
    maps: tuple[float, float]


def best_trial(
    training: ProjectedPairs,
    database: ProjectedPairs,
    queries: Ints,
    seed: int,
    new_join: NewJoin = Gate,
) -> BlurTrial:
    """Train with each blur, and choose by `queries`, which are the held-out rows of `database`."""
    trials = []
    for blur in _BLURS:
        trained = train(training, blur, seed, new_join)
        maps = database.maps(queries, trained.codes(database.images, database.texts))
        trials.append(BlurTrial(blur, trained, maps))
    return max(trials, key=lambda trial: sum(trial.maps))


def train(
    pairs: ProjectedPairs, blur: float, seed: int, new_join: NewJoin = Gate
) -> TrainedPairNetwork:
    """Train a network. It is so small that the CPU does that in seconds."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        network = PairNetwork(pairs.bits, new_join)
    batches = _Batches(pairs, blur, seed)
    optimiser = torch.optim.AdamW(network.parameters(), fused=True)
    rate = cosine(_LEARNING_RATE, _STEPS)
    for step in range(_STEPS):
        optimiser.param_groups[0]["lr"] = rate(step + 0.5)
        optimiser.zero_grad()
        sharpness = _FINAL_SHARPNESS ** (step / _STEPS)
        torch.autograd.backward(_loss(network, batches.draw(), sharpness))
        optimiser.step()
    return TrainedPairNetwork(network, batches.centres, pairs.bits)


class _Batch(NamedTuple):
    pairs: list[Tensor]
    image_queries: Tensor
    text_queries: Tensor
    relevant: Tensor


class _Batches:
    """Draws random queries and pairs from those that have a label."""

    def __init__(self, pairs: ProjectedPairs, blur: float, seed: int) -> None:
        self.centres = pairs.centres()
        self._pairs = pairs
        self._image_directions, self._text_directions = directions(
            self.centres, pairs.image_pooled, pairs.text_pooled
        )
        self._blur = blur
        self._random = np.random.default_rng(seed)
        self._labelled = np.flatnonzero(pairs.labels.any(axis=1))

    def draw(self) -> _Batch:
        pairs = self._pairs
        queries = self._rows(_QUERIES_PER_STEP)
        images = self._rows(_PAIRS_PER_STEP)
        is_swapped = self._random.random(len(images)) < _SWAPPED_SHARE
        texts = np.where(is_swapped, self._rows(len(images)), images)
        inputs = PairInputs.of(
            self._signs(pairs.image_values, images),
            self._signs(pairs.text_values, texts),
            np.vecdot(self._image_directions[images], self._text_directions[texts]),
        )
        return _Batch(
            _as_tensors(inputs),
            torch.tensor(self._signs(pairs.image_values, queries)),
            torch.tensor(self._signs(pairs.text_values, queries)),
            torch.tensor(pairs.labels[queries] @ pairs.labels[images].T).float(),
        )

    def _rows(self, count: int) -> Ints:
        return self._random.choice(self._labelled, count)

    def _signs(self, values: Floats, rows: Ints) -> Floats:
        shares = self._blur * self._random.random((len(rows), 1))
        blurred = (1 - shares) * values[rows] + shares * values[self._rows(len(rows))]
        return np.where(blurred >= 0, np.float32(1), np.float32(-1))


def _loss(network: PairNetwork, batch: _Batch, sharpness: float) -> Tensor:
    values = network(batch.pairs)
    bits = values.shape[1]
    # At a fixed magnitude the values cannot saturate the tanh, so wrong bits keep a gradient.
    size = values.abs().mean(dim=1, keepdim=True) + 1e-6
    soft_codes = (sharpness * values / size).tanh()
    steps = min(bits, _MAX_HISTOGRAM_STEPS)
    by_image, by_text = (
        average_precision_loss(queries @ soft_codes.T / bits, batch.relevant, steps)
        for queries in (batch.image_queries, batch.text_queries)
    )
    return by_image + _TEXT_QUERY_WEIGHT * by_text


def _as_tensors(inputs: PairInputs) -> list[Tensor]:
    return [torch.tensor(member).float() for member in inputs]
