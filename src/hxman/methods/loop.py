"""The training loop of the neural methods: it keeps the best epoch, and survives interruption."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor, nn

from hxman.arrays import Ints
from hxman.errors import HxmanError
from hxman.files import replace_file
from hxman.progress import log, track

# A few hundred pairs would otherwise get too few steps to learn anything.
_MIN_STEPS_PER_EPOCH = 8
_WARM_UP_SHARE = 0.1


class Schedule(Protocol):
    @property
    def epochs(self) -> int: ...
    @property
    def batch_size(self) -> int: ...
    @property
    def learning_rate(self) -> float: ...
    @property
    def weight_decay(self) -> float: ...


@dataclass
class Trainer:
    network: nn.Module
    loss: Callable[[Ints], Tensor]
    """The loss of some rows of the training pairs."""
    validate: Callable[[], float]
    """A score on held-out pairs; higher is better."""
    rows: int
    settings: Schedule
    seed: int
    checkpoint: Path | None

    def __post_init__(self) -> None:
        self.optimiser = torch.optim.AdamW(
            self.network.parameters(), weight_decay=self.settings.weight_decay, fused=True
        )
        self._scores: list[float] = []  # The untouched network's, then each epoch's.
        self._best: dict[str, Tensor] = {}

    def run(self) -> None:
        """Train, and leave the network with the weights that validated best."""
        if self._resume():
            log.info(
                "Resuming with %d of %d epochs done.", len(self._scores) - 1, self.settings.epochs
            )
        else:
            self._close_epoch()
        for epoch in range(len(self._scores), self.settings.epochs + 1):
            started = time.monotonic()
            self._train(epoch)
            self._close_epoch()
            message = "Epoch %d of %d: validation mAP %.4f, %.0f s."
            log.info(
                message, epoch, self.settings.epochs, self._scores[-1], time.monotonic() - started
            )
        if best_epoch := int(np.argmax(self._scores)):
            log.info("Keeping epoch %d.", best_epoch)
        else:
            log.warning("No epoch validated better than the starting point, so that is kept.")
        self.network.load_state_dict(self._best)

    def _train(self, epoch: int) -> None:
        # Randomness comes from the seed and the epoch alone, so a resumed run ends the same.
        random = np.random.default_rng([self.seed, epoch])
        torch.manual_seed(int(random.integers(2**31)))
        batches: list[Ints] = []
        while len(batches) < _MIN_STEPS_PER_EPOCH:
            count = math.ceil(self.rows / self.settings.batch_size)
            batches += np.array_split(random.permutation(self.rows), count)

        self.network.train()
        with track(f"Epoch {epoch}, steps", len(batches)) as advance:
            for step, batch in enumerate(batches):
                share = _rate_share(
                    (epoch - 1 + (step + 0.5) / len(batches)) / self.settings.epochs
                )
                self.optimiser.param_groups[0]["lr"] = share * self.settings.learning_rate
                loss = self.loss(batch)
                if not loss.isfinite():
                    raise HxmanError("Training diverged; set a lower learning_rate.")
                self.optimiser.zero_grad()
                torch.autograd.backward(loss)
                self.optimiser.step()
                advance(1)

    def _close_epoch(self) -> None:
        self.network.eval()
        score = self.validate()
        if score > max(self._scores, default=-math.inf):
            self._best = {name: w.clone() for name, w in self.network.state_dict().items()}
        self._scores.append(score)
        if self.checkpoint:
            groups = {"now": self.network.state_dict(), "best": self._best}
            groups |= self.optimiser.state_dict()["state"]
            tensors = {f"{g}/{name}": t for g, group in groups.items() for name, t in group.items()}
            tensors["run/scores"] = torch.tensor(self._scores, dtype=torch.float64)
            replace_file(self.checkpoint, save({n: t.cpu().clone() for n, t in tensors.items()}))

    def _resume(self) -> bool:
        if not (self.checkpoint and self.checkpoint.exists()):
            return False
        try:
            tensors = load(self.checkpoint.read_bytes())
        except SafetensorError:
            log.warning("The checkpoint is damaged, so training starts again.")
            return False
        groups: dict[str, dict[str, Tensor]] = {}
        for key, tensor in tensors.items():
            group, _, name = key.partition("/")
            groups.setdefault(group, {})[name] = tensor
        self._scores, self._best = groups.pop("run")["scores"].tolist(), groups.pop("best")
        self.network.load_state_dict(groups.pop("now"))
        moments = {int(index): group for index, group in groups.items()}
        self.optimiser.load_state_dict(self.optimiser.state_dict() | {"state": moments})
        return True


def _rate_share(progress: float) -> float:
    """A linear warm-up, then half a cosine down to zero."""
    if progress < _WARM_UP_SHARE:
        return progress / _WARM_UP_SHARE
    return (1 + math.cos(math.pi * (progress - _WARM_UP_SHARE) / (1 - _WARM_UP_SHARE))) / 2
