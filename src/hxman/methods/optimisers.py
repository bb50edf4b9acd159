"""Groups of weights, each with its optimiser and its learning rate over time."""

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

from torch import nn, optim

from hxman.methods.settings import LoopSettings

_WARM_UP_SHARE = 0.1


class Group(NamedTuple):
    optimiser: optim.Optimizer
    rate: Callable[[float], float]
    """The learning rate after so many epochs."""


def adam(weights: Iterable[nn.Parameter]) -> optim.Optimizer:
    return optim.Adam(weights, fused=True)


def chosen(weights: Iterable[nn.Parameter], settings: LoopSettings) -> optim.Optimizer:
    if settings.optimiser == "sgd":
        # SGD's decay is not decoupled, and its rates are far higher: AdamW's would wipe it out.
        return optim.SGD(weights, momentum=0.9, weight_decay=1e-4)
    return optim.AdamW(weights, weight_decay=settings.weight_decay, fused=True)


def stepped(rate: float, every: int) -> Callable[[float], float]:
    """Divided by ten every so many epochs."""
    return lambda epochs: rate * math.pow(0.1, epochs // every)


def one_cycle(weights: Iterable[nn.Parameter], settings: LoopSettings) -> list[Group]:
    """One group: a linear warm-up, then half a cosine down to zero."""

    def rate(epochs: float) -> float:
        progress = epochs / settings.epochs
        if progress < _WARM_UP_SHARE:
            return settings.learning_rate * progress / _WARM_UP_SHARE
        angle = math.pi * (progress - _WARM_UP_SHARE) / (1 - _WARM_UP_SHARE)
        return settings.learning_rate * (1 + math.cos(angle)) / 2

    return [Group(chosen(weights, settings), rate)]
