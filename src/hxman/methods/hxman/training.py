"""Training HX_MAN, by either preset's recipe."""

from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional

from hxman import environment
from hxman.arrays import Ints
from hxman.features import Features
from hxman.methods.examples import Examples, Validation
from hxman.methods.hxman.default_recipe import DefaultRecipe
from hxman.methods.hxman.network import Branch, Network, Reading, Widths
from hxman.methods.hxman.paper_recipe import PaperRecipe
from hxman.methods.hxman.settings import DefaultSettings, PaperSettings
from hxman.methods.loop import Trainer

_STAND_IN_WEIGHT = 0.1


def train_network(
    examples: Examples,
    validation: Validation,
    bits: int,
    seed: int,
    settings: DefaultSettings | PaperSettings,
    checkpoint: Path | None,
) -> Network:
    def loss(rows: Ints) -> Tensor:
        image = network.image.read(examples.images.take(examples.image_of[rows]))
        text = network.text.read(examples.texts.take(rows))
        images, image_miss = values(network.image, image, text)
        texts, text_miss = values(network.text, text, image)
        return recipe.loss(rows, images, texts) + _STAND_IN_WEIGHT * (image_miss + text_miss)

    def values(branch: Branch, own: Reading, partner: Reading) -> tuple[Tensor, Tensor]:
        """Values whose gate saw the true partner for a few items; and the stand-in's error."""
        stand_in = branch.stand_in(own.context)
        sees_partner = torch.rand_like(stand_in[:, :1]) < settings.partner_share
        given = partner.context.where(sees_partner, stand_in)
        miss = functional.mse_loss(stand_in, partner.context.detach())
        return network.values(branch, own, given), miss

    def validate() -> float:
        images = network.project(network.image, validation.database.images)
        texts = network.project(network.text, validation.database.texts)
        return validation.score(images, texts)

    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        network = Network(_widths(examples.images), _widths(examples.texts), bits, settings)
        recipe = (
            PaperRecipe(network, examples, settings, seed)
            if isinstance(settings, PaperSettings)
            else DefaultRecipe(network, examples, settings, seed)
        ).to(environment.device())
        groups = recipe.groups()
        Trainer(recipe, groups, loss, validate, len(examples), settings, seed, checkpoint).run()
    return network.eval()


def _widths(features: Features) -> Widths:
    return Widths(features.take(slice(1)).tokens()[0].shape[2], features.pooled.shape[1])
