"""What the deep baselines share: a two-layer head on each modality's frozen, pooled features.

They differ in their loss alone. Encoding is plain NumPy; only training imports torch.
"""

from abc import abstractmethod
from typing import TYPE_CHECKING, ClassVar, Literal

import numpy as np

from hxman.core.features import Features, Modality
from hxman.methods.base import Method, Session
from hxman.methods.examples import Examples
from hxman.methods.settings import LOOP_LIBRARIES, LoopSettings, setting
from hxman.util.arrays import Floats

if TYPE_CHECKING:
    from torch import Tensor

    from hxman.methods.baselines.head_training import HeadBatch


class HeadSettings(LoopSettings):
    """The training loop's settings, with the width and the dropout of a head's hidden layer."""

    width: int = setting(768, 1, 16_384)
    dropout: float = setting(0.2, 0.0, 0.9)
    loss: Literal["own", "ranking"] = "own"
    """With `ranking`, the codes learn from the loss on average precision that HX_MAN can have."""


class HeadMethod(Method):
    """A deep baseline. A subclass gives its `loss`."""

    Settings: ClassVar[type[HeadSettings]] = HeadSettings
    needs_labels = True
    needs_validation = True
    libraries = LOOP_LIBRARIES
    squashes: ClassVar[bool] = True
    """Whether the values pass through tanh."""

    def extra_weights(self, classes: int) -> dict[str, tuple[int, int]]:
        """Give the shapes of any weights that only the loss uses."""
        return {}

    @abstractmethod
    def loss(self, batch: "HeadBatch") -> "Tensor":
        """Compute the method's loss over one batch of pairs."""

    def _learn(self, examples: Examples, session: Session) -> None:
        from hxman.methods.baselines.head_training import train_heads

        shapes = self.extra_weights(examples.label_matrix().shape[1])
        squashes = self.squashes and self.settings.loss == "own"  # The ranking loss has its tanh.
        self.state = train_heads(self, self.loss, shapes, squashes, examples, session)

    def _project(self, modality: Modality, features: Features) -> Floats:
        def weights(name: str) -> Floats:
            return self.state[f"{modality}.{name}"]

        x = (features.pooled - weights("mean")) / weights("deviation")
        hidden = np.maximum(x @ weights("trunk.weight").T + weights("trunk.bias"), 0)
        values = hidden @ weights("hash.weight").T + weights("hash.bias")
        return np.asarray(np.tanh(values) if self.squashes else values)
