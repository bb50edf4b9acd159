"""What the deep baselines share: a two-layer head on each modality's frozen, pooled features.

They differ in their loss alone. Encoding is plain NumPy; only training imports torch.
"""

from abc import abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, NamedTuple

import numpy as np

from hxman.arrays import Floats
from hxman.features import Features, Modality
from hxman.methods.base import Method, Session
from hxman.methods.examples import Examples
from hxman.methods.settings import LoopSettings, setting

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True)
class HeadSettings(LoopSettings):
    width: int = setting(768, 1, 16_384)
    dropout: float = setting(0.2, 0.0, 0.9)


class Output(NamedTuple):
    """One head's layers, for a batch."""

    hidden: "Tensor"
    values: "Tensor"


class HeadMethod(Method):
    Settings: ClassVar[type] = HeadSettings
    needs_labels = needs_validation = True
    squashes: ClassVar[bool] = True
    """Whether the values pass through tanh."""

    def extra_weights(self, classes: int) -> dict[str, tuple[int, int]]:
        """The shapes of any weights that only the loss uses."""
        return {}

    @abstractmethod
    def loss(
        self, image: Output, text: Output, labels: "Tensor", extra: dict[str, "Tensor"]
    ) -> "Tensor":
        """The loss of one batch of pairs."""

    def _learn(self, examples: Examples, session: Session) -> None:
        from hxman.methods.baselines.head_training import train_heads

        self.state = train_heads(
            self, *session.with_validation(examples, self.seed), session.checkpoint
        )

    def _project(self, modality: Modality, features: Features) -> Floats:
        def weights(name: str) -> Floats:
            return self.state[f"{modality}.{name}"]

        x = (features.pooled - weights("mean")) / weights("spread")
        hidden = np.maximum(x @ weights("trunk.weight").T + weights("trunk.bias"), 0)
        values = hidden @ weights("hash.weight").T + weights("hash.bias")
        return np.asarray(np.tanh(values) if self.squashes else values)
