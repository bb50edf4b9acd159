"""DSPH: a learned proxy for each label, which both modalities are drawn to.

Huo et al., "Deep semantic-aware proxy hashing for multi-label cross-modal retrieval", TCSVT 2023.
The paper fine-tunes CLIP under a linear head; here the backbone is frozen under two layers.
"""

from typing import TYPE_CHECKING

from hxman.methods.baselines.heads import HeadMethod, HeadSettings
from hxman.methods.settings import setting

if TYPE_CHECKING:
    from torch import Tensor

    from hxman.methods.baselines.head_training import HeadBatch


class DsphSettings(HeadSettings):
    """A head's settings, with the cosine that unrelated items may have, and their loss's weight."""

    margin: float = setting(0.0, -1.0, 1.0)
    pair_weight: float = setting(0.8, 0.0, 100.0)


class Dsph(HeadMethod):
    """Deep semantic-aware proxy hashing."""

    name = "dsph"
    Settings = DsphSettings
    candidates = tuple(
        {"learning_rate": rate, "margin": margin}
        for rate in (1e-3, 3e-3)
        for margin in (0.0, 0.125)
    )

    def extra_weights(self, classes: int) -> dict[str, tuple[int, int]]:
        return {"proxies": (classes, self.bits)}

    def loss(self, batch: "HeadBatch") -> "Tensor":
        from torch.nn.functional import normalize

        from hxman.methods import losses

        def mean(values: "Tensor", where: "Tensor") -> "Tensor":
            return (values * where).sum() / where.sum().clamp(min=1)

        def too_near(a: "Tensor", b: "Tensor", where: "Tensor") -> "Tensor":
            excess: Tensor = a @ b.T - self.settings.margin
            return mean(excess.relu(), where)

        image, text, labels, extra = batch
        x = normalize(image.values)
        y = normalize(text.values)
        proxies = normalize(extra["proxies"])
        total = labels.new_zeros(())
        for side in x, y:
            total += mean(1 - side @ proxies.T, labels) + too_near(side, proxies, 1 - labels)
        # Proxies cannot keep apart two items that each lie between several labels.
        several = labels.sum(dim=1) > 1
        unrelated = (labels @ labels.T == 0) & several[:, None] & several
        for a, b in (x, x), (y, y), (x, y):
            total += self.settings.pair_weight * too_near(a, b, unrelated)
        if self.settings.loss == "ranking":
            total += losses.ranking_loss(image.values, text.values, labels)
        return total
