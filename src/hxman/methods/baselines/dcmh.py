"""DCMH: the likelihood that an image and a text share a label, with quantisation and balance.

Jiang and Li, "Deep cross-modal hashing", CVPR 2017. Here the backbone is frozen, and the sums over
all training pairs are means over a batch.
"""

from typing import TYPE_CHECKING

from hxman.methods.baselines.heads import HeadMethod, HeadSettings
from hxman.methods.settings import setting

if TYPE_CHECKING:
    from torch import Tensor

    from hxman.methods.baselines.head_training import Batch


class DcmhSettings(HeadSettings):
    quantisation: float = setting(0.01, 0.0, 100.0)
    balance: float = setting(0.01, 0.0, 100.0)


class Dcmh(HeadMethod):
    name, Settings, squashes = "dcmh", DcmhSettings, False
    candidates = tuple(
        {"learning_rate": r, "quantisation": q} for r in (1e-3, 3e-4) for q in (0.01, 0.1)
    )

    def loss(self, batch: "Batch") -> "Tensor":
        from hxman.methods import losses

        weights = self.settings.quantisation, self.settings.balance
        return losses.dcmh_loss(batch.image.values, batch.text.values, batch.labels, *weights)
