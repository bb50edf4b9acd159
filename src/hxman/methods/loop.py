"""The training loop of the neural methods: it keeps the best epoch, and survives interruption."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor, nn

from hxman.messages.errors import HxmanError
from hxman.messages.notices import inform, notice, warn
from hxman.methods.optimisers import ParameterGroup
from hxman.methods.settings import LoopSettings
from hxman.util.arrays import Ints
from hxman.util.files import replace_file
from hxman.util.progress import track

# A few hundred pairs would otherwise get too few steps to learn anything.
_MIN_STEPS_PER_EPOCH = 8


def stage_file(checkpoint: Path | None, stage: str) -> Path | None:
    """Name the checkpoint of one stage. A stage that depends on the code's length names that."""
    if checkpoint is None:
        return None
    return checkpoint.with_name(f"{checkpoint.name}-{stage}.safetensors")


@dataclass
class Trainer:
    """Trains a network by epochs, with early stopping and a checkpoint after each epoch."""

    network: nn.Module
    groups: list[ParameterGroup]
    loss: Callable[[Ints, float], Tensor]
    """The loss of some rows of the training pairs, given the share of the epochs that is done."""
    validate: Callable[[], float]
    """A score on held-out pairs; higher is better."""
    rows: int
    """The number of training pairs."""
    settings: LoopSettings
    seed: int
    checkpoint: Path | None
    stop_after: int | None = None
    """The epoch to stop at and to keep, if that has been chosen already. The rates are the same."""

    def __post_init__(self) -> None:
        self._scores: list[float] = []  # The untouched network's, then each epoch's.
        self._best: dict[str, Tensor] = {}

    def run(self) -> int:
        """Train, leave the network with the weights that validated best, and give their epoch."""
        epochs = self.settings.epochs if self.stop_after is None else self.stop_after
        if self._resume():
            inform("epoch.resuming", done=len(self._scores) - 1, epochs=epochs)
        else:
            self._close_epoch()
        for epoch in range(len(self._scores), epochs + 1):
            if epoch - self._best_epoch > self.settings.patience:
                inform("epoch.stopping_early", patience=self.settings.patience)
                break
            started = time.monotonic()
            self._train(epoch)
            self._close_epoch()
            seconds = time.monotonic() - started
            if self.stop_after is None:
                score = self._scores[-1]
                inform("epoch.done", epoch=epoch, epochs=epochs, map=score, seconds=seconds)
            else:
                inform("epoch.repeated", epoch=epoch, epochs=epochs, seconds=seconds)
        if self._best_epoch > 0:
            inform("epoch.keeping", epoch=self._best_epoch)
        elif self.stop_after is None:
            warn("epoch.none_better")
        self.network.load_state_dict(self._best)
        return self._best_epoch

    @property
    def _best_epoch(self) -> int:
        return int(np.argmax(self._scores))

    def _train(self, epoch: int) -> None:
        # Randomness comes from the seed and the epoch alone, so a resumed run ends the same.
        random = np.random.default_rng([self.seed, epoch])
        torch.manual_seed(int(random.integers(2**31)))
        batches: list[Ints] = []
        while len(batches) < _MIN_STEPS_PER_EPOCH:
            count = math.ceil(self.rows / self.settings.batch_size)
            batches += np.array_split(random.permutation(self.rows), count)

        self.network.train()
        with track(notice("epoch.steps", epoch=epoch), len(batches)) as advance:
            for step, batch in enumerate(batches):
                done = epoch - 1 + (step + 0.5) / len(batches)
                loss = self.loss(batch, done / self.settings.epochs)
                if not loss.isfinite():
                    raise HxmanError("epoch.diverged")
                self.network.zero_grad()
                torch.autograd.backward(loss)
                for optimiser, rate in self.groups:
                    optimiser.param_groups[0]["lr"] = rate(done)
                    optimiser.step()
                advance(1)

    def _close_epoch(self) -> None:
        self.network.eval()
        # Where the epoch has been chosen, each one counts as better than the one before.
        score = self.validate() if self.stop_after is None else len(self._scores)
        if score > max(self._scores, default=-math.inf):
            self._best = {name: w.clone() for name, w in self.network.state_dict().items()}
        self._scores.append(score)
        if self.checkpoint:
            self._save(self.checkpoint)

    def _save(self, checkpoint: Path) -> None:
        """Write tensors named `PART/NAME`. An optimiser has a part for each of its weights."""
        parts = {"now": self.network.state_dict(), "best": self._best}
        for number, group in enumerate(self.groups):
            for weight, moments in group.optimiser.state_dict()["state"].items():
                parts[f"{number}.{weight}"] = moments
        parts["run"] = {"scores": torch.tensor(self._scores, dtype=torch.float64)}
        tensors = {}
        for part, members in parts.items():
            for name, tensor in members.items():
                tensors[f"{part}/{name}"] = tensor.cpu().clone()
        replace_file(checkpoint, save(tensors))

    def _resume(self) -> bool:
        """Take up the checkpoint's progress, and say whether there was any."""
        if self.checkpoint is None or not self.checkpoint.exists():
            return False
        try:
            tensors = load(self.checkpoint.read_bytes())
        except SafetensorError:
            warn("epoch.damaged_checkpoint")
            return False
        parts: dict[str, dict[str, Tensor]] = {}
        for key, tensor in tensors.items():
            part, _, name = key.partition("/")
            parts.setdefault(part, {})[name] = tensor
        self._scores = parts["run"]["scores"].tolist()
        self._best = parts["best"]
        self.network.load_state_dict(parts["now"])
        for number, (optimiser, _) in enumerate(self.groups):
            moments = {}
            for weight in range(len(optimiser.param_groups[0]["params"])):
                if f"{number}.{weight}" in parts:
                    moments[weight] = parts[f"{number}.{weight}"]
            optimiser.load_state_dict(optimiser.state_dict() | {"state": moments})
        return True
