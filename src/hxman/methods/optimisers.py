"""Groups of weights, each with its optimiser and its learning rate over time."""

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

from torch import nn, optim

from hxman.methods.settings import LoopSettings

# The share of the training over which the learning rate rises to its peak.
_WARM_UP_SHARE = 0.1
_SGD_MOMENTUM = 0.9
# SGD's decay is not decoupled, and its rates are far higher: AdamW's decay would wipe it out.
_SGD_WEIGHT_DECAY = 1e-4


class ParameterGroup(NamedTuple):
    """An optimiser of some weights, and the schedule of its learning rate."""

    optimiser: optim.Optimizer
    rate: Callable[[float], float]
    """The learning rate after so many epochs."""


def adam(weights: Iterable[nn.Parameter]) -> optim.Optimizer:
    """Make an Adam optimiser without weight decay."""
    return optim.Adam(weights, fused=True)


def chosen(weights: Iterable[nn.Parameter], settings: LoopSettings) -> optim.Optimizer:
    """Make the optimiser that the settings name."""
    if settings.optimiser == "sgd":
        return optim.SGD(weights, momentum=_SGD_MOMENTUM, weight_decay=_SGD_WEIGHT_DECAY)
    return optim.AdamW(weights, weight_decay=settings.weight_decay, fused=True)


def stepped(rate: float, every: int) -> Callable[[float], float]:
    """Make a schedule that divides the rate by ten every so many epochs."""
    return lambda epochs: rate * math.pow(0.1, epochs // every)


def cosine(peak: float, length: int) -> Callable[[float], float]:
    """Make a schedule of a linear warm-up, then half a cosine down to zero at epoch `length`."""

    def rate(epochs: float) -> float:
        progress = epochs / length
        if progress < _WARM_UP_SHARE:
            return peak * progress / _WARM_UP_SHARE
        angle = math.pi * (progress - _WARM_UP_SHARE) / (1 - _WARM_UP_SHARE)
        return peak * (1 + math.cos(angle)) / 2

    return rate


def one_cycle(weights: Iterable[nn.Parameter], settings: LoopSettings) -> list[ParameterGroup]:
    """Put all the weights in one group, with the settings' optimiser and a cosine schedule."""
    return [
        ParameterGroup(chosen(weights, settings), cosine(settings.learning_rate, settings.epochs))
    ]
