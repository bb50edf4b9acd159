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


def cosine(peak: float, length: int) -> Callable[[float], float]:
    """A linear warm-up, then half a cosine down to zero after `length` epochs."""

    def rate(epochs: float) -> float:
        progress = epochs / length
        if progress < _WARM_UP_SHARE:
            return peak * progress / _WARM_UP_SHARE
        angle = math.pi * (progress - _WARM_UP_SHARE) / (1 - _WARM_UP_SHARE)
        return peak * (1 + math.cos(angle)) / 2

    return rate


def one_cycle(weights: Iterable[nn.Parameter], settings: LoopSettings) -> list[Group]:
    return [Group(chosen(weights, settings), cosine(settings.learning_rate, settings.epochs))]
