"""Many files and texts, all the way to codes."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hxman.arrays import Floats
from hxman.encoders.batches import BatchEncoder, Known, Outcome, Sidecars, nothing_known
from hxman.errors import HxmanError
from hxman.facts import Facts
from hxman.features import Coded, Features, Modality
from hxman.model.model import Model

_SPOT_CHECKS, _LEAST_AGREEMENT = 5, 0.9


class Result(NamedTuple):
    """What became of one file or text."""

    digest: str | None
    """None if the file could not even be read."""
    failure: str
    is_passing: bool
    """The failure may pass by itself: the file is to be tried again, and its item kept."""
    facts: Facts
    coded: Coded | None
    """One row; None if it failed, or was known."""


class BulkCoder:
    """Codes a batch at a time. It reads the feature cache, and adds nothing to it."""

    def __init__(self, model: Model) -> None:
        self.model = model
        """May be replaced, between batches, by one with the same inputs."""
        self._batches = BatchEncoder(model.backbone, model.vocabulary, keep=False)

    def adopt(self, embeddings: Mapping[Path, Floats]) -> None:
        """Take these images' embeddings as given, if a few agree with the backbone's own."""
        if self.model.method.needs_tokens or self.model.vocabulary:
            raise HxmanError("This model needs more of an image than its embedding; import none.")
        # From first to last: an exporter that drops one bad image shifts all the later rows.
        files = [file for file in embeddings if file.is_file()]
        places = np.linspace(0, len(files) - 1, min(len(files), _SPOT_CHECKS), dtype=int)
        sample = [files[place] for place in places]
        outcomes = zip(sample, chain.from_iterable(self._batches.images(sample)), strict=True)
        pairs = [(embeddings[path], own.encoded.pooled) for path, own in outcomes if own.encoded]
        if not pairs:
            raise HxmanError(
                "The embeddings name no readable image; paths must be absolute or relative to them."
            )
        if any(len(given) != len(own) or given @ own < _LEAST_AGREEMENT for given, own in pairs):
            raise HxmanError(
                f"The embeddings are not those of {self.model.backbone.name}, or not in the order "
                "of their paths; name their model with --backbone."
            )
        self._batches.given = embeddings

    def images(
        self,
        paths: Sequence[Path],
        known: Known = nothing_known,
        sidecars: Sidecars | None = None,
        done: int = 0,
    ) -> Iterator[list[Result]]:
        """Facts are read only if `sidecars` is given. Progress counts on from `done`."""
        batches = self._batches.images(paths, known, sidecars, done=done)
        return (self._results("image", batch) for batch in batches)

    def texts(
        self, texts: Sequence[str], known: Known = nothing_known, done: int = 0
    ) -> Iterator[list[Result]]:
        batches = self._batches.texts(texts, known, done=done)
        return (self._results("text", batch) for batch in batches)

    def seconds_for(self, images: int, texts: int) -> float:
        return self._batches.seconds_for(images, texts)

    def _results(self, modality: Modality, batch: list[Outcome]) -> list[Result]:
        encoded = {row: outcome.encoded for row, outcome in enumerate(batch) if outcome.encoded}
        coded: dict[int, Coded] = {}
        if encoded:
            together = self.model.code(modality, Features.stack(list(encoded.values())))
            coded = {row: together.take(slice(i, i + 1)) for i, row in enumerate(encoded)}
        return [
            Result(o.digest, o.failure, o.is_passing, o.facts, coded.get(row))
            for row, o in enumerate(batch)
        ]
