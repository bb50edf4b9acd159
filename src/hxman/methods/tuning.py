"""Choosing among a method's candidate settings, on validation pairs."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from hxman import methods
from hxman.methods.base import Method, Session
from hxman.methods.examples import Examples, Validation
from hxman.util.arrays import unit


def tuned(
    start: Method,
    fixed: Mapping[str, object],
    training: Examples,
    validation: Validation,
    checkpoints: Path | None = None,
    candidates: Sequence[Mapping[str, object]] = (),
) -> Method:
    """Fit each candidate, and give the one that validates best. `fixed` settings are left alone."""
    tried = [
        methods.create(start.name, start.bits, start.seed, **{**candidate, **fixed})
        for candidate in candidates or start.candidates
    ]
    distinct = list({method.settings: method for method in tried}.values())
    for number, method in enumerate(distinct):
        checkpoint = checkpoints / f"candidate-{number}" if checkpoints else None
        method.learn(training, Session(validation, checkpoint))
    if len(distinct) == 1:
        return distinct[0]
    return max(distinct, key=lambda method: _score(method, validation))


def _score(method: Method, validation: Validation) -> float:
    images = method.project_images(validation.database.images)
    texts = method.project_texts(validation.database.texts)
    if method.is_binary:
        return validation.score(images, texts)
    return float(np.mean(validation.map_of_vectors(unit(images), unit(texts))))
