"""CMFH: one set of latent factors that explains both modalities, and a map to it from each.

Ding, Guo and Zhou, "Collective matrix factorization hashing for multimodal data", CVPR 2014.
"""

import numpy as np

from hxman.core.features import Features
from hxman.methods.base import Session
from hxman.methods.baselines.linear import LinearMethod, ridge_solve
from hxman.methods.examples import Examples
from hxman.methods.settings import MethodSettings, setting
from hxman.util.arrays import Codes, pack_signs


class CmfhSettings(MethodSettings):
    """The weights of the terms of CMFH's objective, and the rounds of its solver."""

    image_share: float = setting(0.5, 0.01, 0.99)
    map_weight: float = setting(100.0, 1e-3, 1e6)
    ridge: float = setting(0.01, 1e-9, 1e6)
    rounds: int = setting(25, 1, 1000)


class Cmfh(LinearMethod):
    """Collective matrix factorisation hashing."""

    name = "cmfh"
    Settings = CmfhSettings
    candidates = ({}, {"map_weight": 1.0}, {"ridge": 1.0}, {"map_weight": 1.0, "ridge": 1.0})

    def _learn(self, examples: Examples, session: Session) -> None:
        x, y = self._centred(examples)
        share = self.settings.image_share
        mu = self.settings.map_weight
        gamma = self.settings.ridge
        to_map_x = ridge_solve(x.T @ x, x.T, gamma / mu)
        to_map_y = ridge_solve(y.T @ y, y.T, gamma / mu)
        factors = np.random.default_rng(self.seed).random((len(x), self.bits))
        for _ in range(self.settings.rounds):  # Three exact minimisations in turn.
            basis_x = ridge_solve(factors.T @ factors, factors.T @ x, gamma / share)
            basis_y = ridge_solve(factors.T @ factors, factors.T @ y, gamma / (1 - share))
            map_x = to_map_x @ factors
            map_y = to_map_y @ factors
            gram = share * basis_x @ basis_x.T + (1 - share) * basis_y @ basis_y.T
            fuse_x = ridge_solve(gram, share * basis_x + mu * map_x.T, 2 * mu + gamma).T
            fuse_y = ridge_solve(gram, (1 - share) * basis_y + mu * map_y.T, 2 * mu + gamma).T
            factors = x @ fuse_x + y @ fuse_y
        self._keep(map_x, map_y)
        self.state |= {"image.fuse": fuse_x, "text.fuse": fuse_y}
        self.learned_codes = pack_signs(factors)

    def fused_codes(self, images: Features, texts: Features) -> Codes:
        from_images = (images.pooled - self.state["image.mean"]) @ self.state["image.fuse"]
        from_texts = (texts.pooled - self.state["text.mean"]) @ self.state["text.fuse"]
        return pack_signs(from_images + from_texts)
