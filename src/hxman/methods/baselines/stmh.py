"""STMH: a text's nearer half of the topics are its set bits; images are factored to match.

Wang, Gao, Wang and He, "Semantic topic multimodal hashing for cross-media retrieval", IJCAI 2015.
"""

import numpy as np

from hxman.core.features import Features, Modality
from hxman.methods.base import Method, Session
from hxman.methods.baselines.linear import ridge_solve
from hxman.methods.examples import Examples
from hxman.methods.settings import MethodSettings, setting
from hxman.util.arrays import Floats, pack_signs


class StmhSettings(MethodSettings):
    """The weights of the terms of STMH's objective, and the rounds of its solver."""

    image_share: float = setting(0.5, 0.01, 0.99)
    coupling: float = setting(1e-6, 1e-9, 1e6)
    ridge: float = setting(1e-6, 1e-9, 1e6)
    rounds: int = setting(5, 1, 1000)


class Stmh(Method):
    """Semantic topic multimodal hashing."""

    name = "stmh"
    Settings = StmhSettings
    libraries = ("scipy.linalg",)
    candidates = ({}, {"coupling": 1e-3, "ridge": 1e-4}, {"coupling": 0.5, "ridge": 1e-4})

    def _learn(self, examples: Examples, session: Session) -> None:
        from scipy.linalg import eigh

        x, y = examples.paired()  # Not centred, as published.
        share = self.settings.image_share
        mu = self.settings.coupling
        gamma = self.settings.ridge
        random = np.random.default_rng(self.seed)
        factors = random.normal(size=(len(x), self.bits))
        weights = np.ones((len(x), 1))
        members = (_about_median(random.random(factors.shape)) >= 0).astype(float)
        for _ in range(self.settings.rounds):
            weighted = weights * factors
            basis = ridge_solve(weighted.T @ factors, weighted.T @ x, gamma / share)
            topics = ridge_solve(members.T @ members, members.T @ y, gamma / share)
            link = ridge_solve(factors.T @ factors, factors.T @ members, gamma / mu)
            # Each item has its own system for its factors. One basis makes them all diagonal.
            scales, axes = eigh(
                share * basis @ basis.T, mu * link @ link.T + gamma * np.eye(self.bits)
            )
            targets = share * weights * (x @ basis.T) + mu * members @ link.T
            factors = (targets @ axes / (weights * scales + 1)) @ axes.T
            affinity = (1 - share) * _nearness(y, topics) + 2 * mu * factors @ link
            members = (_about_median(affinity) >= 0).astype(float)
            errors = np.linalg.norm(x - factors @ basis, axis=1, keepdims=True)
            weights = share / (2 * errors + 1e-8)
        self.state = {
            "image.mean": x.mean(axis=0),
            "text.mean": y.mean(axis=0),
            "image.projection": ridge_solve(basis @ basis.T, basis, gamma / share).T @ link,
            "text.topics": topics,
        }
        self.learned_codes = pack_signs(members - 0.5)

    def _project(self, modality: Modality, features: Features) -> Floats:
        if modality == "image":
            return _about_median(features.pooled @ self.state["image.projection"])
        return _about_median(_nearness(features.pooled, self.state["text.topics"]))


def _nearness(texts: Floats, topics: Floats) -> Floats:
    """Compute minus the squared distance to each topic, up to a constant for each text."""
    return np.asarray(2 * texts @ topics.T - np.square(topics).sum(axis=1))


def _about_median(values: Floats) -> Floats:
    """Shift each row so that its upper half is positive."""
    return np.asarray(values - np.median(values, axis=1, keepdims=True))
