"""SDCH, reconstructed: each modality has a label branch beside its hash branch.

Lin, Cao, He and He, "Semantic deep cross-modal hashing", Neurocomputing 396, 2020. Neither that
paper nor its code was available, so the formulas and weights here are our own reading of it.
"""

from typing import TYPE_CHECKING

from hxman.methods.baselines.heads import HeadMethod, HeadSettings
from hxman.methods.settings import setting

if TYPE_CHECKING:
    from torch import Tensor

    from hxman.methods.baselines.head_training import HeadBatch


class SdchSettings(HeadSettings):
    """A head's settings, with the weights of the label branch's losses and of quantisation."""

    label_weight: float = setting(1.0, 0.0, 100.0)
    label_likelihood: float = setting(1.0, 0.0, 100.0)
    quantisation: float = setting(0.1, 0.0, 100.0)


class Sdch(HeadMethod):
    """Semantic deep cross-modal hashing."""

    name = "sdch"
    Settings = SdchSettings
    candidates = tuple(
        {"learning_rate": rate, "label_likelihood": weight}
        for rate in (1e-3, 3e-4)
        for weight in (1.0, 0.0)
    )

    def extra_weights(self, classes: int) -> dict[str, tuple[int, int]]:
        return dict.fromkeys(["image", "text"], (classes, self.settings.width))

    def loss(self, batch: "HeadBatch") -> "Tensor":
        from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

        from hxman.methods import losses

        image, text, labels, extra = batch
        x = image.hidden @ extra["image"].T
        y = text.hidden @ extra["text"].T
        label_loss = cross_entropy(x, labels) + cross_entropy(y, labels)
        label_loss += self.settings.label_likelihood * losses.likelihood_loss(x, y, labels)
        if self.settings.loss == "ranking":
            ranking: Tensor = losses.ranking_loss(image.values, text.values, labels)
            ranking += self.settings.label_weight * label_loss
            return ranking
        quantisation = losses.quantisation_loss(image.values, text.values)
        total: Tensor = losses.likelihood_loss(image.values, text.values, labels)
        total += self.settings.label_weight * label_loss + self.settings.quantisation * quantisation
        return total
