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
from hxman.messages.notices import log
from hxman.methods.optimisers import Group
from hxman.methods.settings import LoopSettings
from hxman.util.arrays import Ints
from hxman.util.files import replace_file
from hxman.util.progress import track

# A few hundred pairs would otherwise get too few steps to learn anything.
_MIN_STEPS_PER_EPOCH = 8


@dataclass
class Trainer:
    network: nn.Module
    groups: list[Group]
    loss: Callable[[Ints, float], Tensor]
    """The loss of some rows of the training pairs, given the share of the epochs that is done."""
    validate: Callable[[], float]
    """A score on held-out pairs; higher is better."""
    rows: int
    settings: LoopSettings
    seed: int
    checkpoint: Path | None

    def __post_init__(self) -> None:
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
            if epoch - np.argmax(self._scores) > self.settings.patience:
                log.info("Stopping early: %d epochs brought no gain.", self.settings.patience)
                break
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
                done = epoch - 1 + (step + 0.5) / len(batches)
                loss = self.loss(batch, done / self.settings.epochs)
                if not loss.isfinite():
                    raise HxmanError("Training diverged; set a lower learning_rate.")
                self.network.zero_grad()
                torch.autograd.backward(loss)
                for optimiser, rate in self.groups:
                    optimiser.param_groups[0]["lr"] = rate(done)
                    optimiser.step()
                advance(1)

    def _close_epoch(self) -> None:
        self.network.eval()
        score = self.validate()
        if score > max(self._scores, default=-math.inf):
            self._best = {name: w.clone() for name, w in self.network.state_dict().items()}
        self._scores.append(score)
        if self.checkpoint:
            parts = {"now": self.network.state_dict(), "best": self._best}
            for number, (optimiser, _) in enumerate(self.groups):
                parts |= {f"{number}.{i}": m for i, m in optimiser.state_dict()["state"].items()}
            tensors = {f"{p}/{name}": t for p, part in parts.items() for name, t in part.items()}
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
        parts: dict[str, dict[str, Tensor]] = {}
        for key, tensor in tensors.items():
            part, _, name = key.replace(".spread", ".deviation").partition("/")  # Its old name.
            parts.setdefault(part, {})[name] = tensor
        self._scores, self._best = parts["run"]["scores"].tolist(), parts["best"]
        self.network.load_state_dict(parts["now"])
        for number, (optimiser, _) in enumerate(self.groups):
            weights = range(len(optimiser.param_groups[0]["params"]))
            moments = {i: parts[name] for i in weights if (name := f"{number}.{i}") in parts}
            optimiser.load_state_dict(optimiser.state_dict() | {"state": moments})
        return True
