"""What the bench asks of anything that takes part."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from hxman.core.features import Modality
from hxman.research.bench.task import BenchTask
from hxman.util.arrays import Codes, Floats, Ints


def tuning_seed(seed: int, chooses_epochs: bool) -> int:
    """Return the seed whose tuning serves a run. Slow methods are tuned once for all seeds."""
    return 0 if chooses_epochs else seed


@dataclass
class FittedEntrant:
    """An entrant after training."""

    encode: Callable[[Modality, Ints], Codes | Floats]
    """Data set rows to codes, or real vectors: for each text, or for each distinct image."""
    settings: dict[str, Any] = field(default_factory=dict)
    pair_codes: dict[str, Codes] = field(default_factory=dict)
    """The database's "fused" and "learned" codes, where the method has them."""
    train_pair_coder: Callable[[Codes, Codes], Codes] | None = None
    """Learns "fused" codes, and makes them of the database's image codes and text codes."""
    is_timed: bool = True
    changed: Sequence[str] = ()
    """How the user had it depart from its defaults."""


class Entrant(Protocol):
    """Anything that the bench can train and score."""

    name: str
    recipe: str
    """Differs whenever runs must not share a row of the table."""
    has_pair_coder: bool
    """Whether its "fused" codes need a training of their own, which is done only on request."""

    def runs(self, bits: Sequence[int], seeds: Sequence[int]) -> list[tuple[int, int]]:
        """Return the code lengths and seeds to run. A length of 0 stands for real vectors."""

    def load_libraries(self) -> None:
        """Import what training needs, before the clock starts."""

    def tune(self, task: BenchTask, bits: int, seed: int, checkpoints: Path) -> float:
        """Choose settings and epochs unless that is done, and return the seconds that it took."""

    def fit(self, task: BenchTask, bits: int, seed: int, checkpoints: Path) -> FittedEntrant:
        """Train as `tune` chose, on all the training pairs, with checkpoints in that folder."""
