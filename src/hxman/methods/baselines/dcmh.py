"""DCMH: the likelihood that an image and a text share a label, with quantisation and balance.

Jiang and Li, "Deep cross-modal hashing", CVPR 2017. Here the backbone is frozen, and the sums over
all training pairs are means over a batch.
"""

from typing import TYPE_CHECKING

from hxman.methods.baselines.heads import HeadMethod, HeadSettings
from hxman.methods.settings import setting

if TYPE_CHECKING:
    from torch import Tensor

    from hxman.methods.baselines.head_training import HeadBatch


class DcmhSettings(HeadSettings):
    """A head's settings, with the weights of DCMH's two regularisers."""

    quantisation: float = setting(0.01, 0.0, 100.0)
    balance: float = setting(0.01, 0.0, 100.0)


class Dcmh(HeadMethod):
    """Deep cross-modal hashing."""

    name = "dcmh"
    Settings = DcmhSettings
    squashes = False
    candidates = tuple(
        {"learning_rate": rate, "quantisation": weight}
        for rate in (1e-3, 3e-4)
        for weight in (0.01, 0.1)
    )

    def loss(self, batch: "HeadBatch") -> "Tensor":
        from hxman.methods import losses

        weights = self.settings.quantisation, self.settings.balance
        chosen = losses.ranking_loss if self.settings.loss == "ranking" else losses.dcmh_loss
        return chosen(batch.image.values, batch.text.values, batch.labels, *weights)
