"""Queries, files and texts, all the way to codes."""

import os
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple, TypeAlias

from PIL.Image import Image

from hxman.data.images import ImageFile, as_seen
from hxman.data.pairs import MAX_TEXT_LENGTH
from hxman.encoders.backbone import Backbone
from hxman.encoders.batches import BatchEncoder, Known, Outcome, nothing_known
from hxman.encoders.encoder import Encoder
from hxman.errors import HxmanError
from hxman.features import Coded, Features, Modality
from hxman.model.model import Model
from hxman.progress import log

Picture: TypeAlias = str | os.PathLike[str] | bytes | Image


def code_text_query(model: Model, text: str, among: Modality) -> Coded:
    if len(text) > MAX_TEXT_LENGTH:
        raise HxmanError(f"The query is over {MAX_TEXT_LENGTH:,} characters; shorten it.")
    text = text.strip().encode(errors="replace").decode()  # A shell can pass any bytes.
    if model.vocabulary:
        if not model.vocabulary.numbers(text):
            log.warning("The model knows none of these words, so the results mean nothing.")
        return model.code("text", model.vocabulary.features([text]), among)
    encoded = _query_encoder(model.backbone).encode_texts([text])
    return model.code("text", Features.stack(encoded), among)


def code_image_query(model: Model, image: Picture, among: Modality) -> Coded:
    encoder = _query_encoder(model.backbone)
    if isinstance(image, str | os.PathLike):
        picture = ImageFile.read(Path(image).expanduser()).decode(encoder.inputs.side)
    elif isinstance(image, bytes):
        picture = ImageFile(Path("the query image"), image).decode(encoder.inputs.side)
    elif isinstance(image, Image):
        picture = as_seen(image)
    else:
        raise HxmanError("Give the image as a path, as bytes or as a Pillow image.")
    return model.code("image", Features.stack([encoder.encode_picture(picture)]), among)


@lru_cache(maxsize=2)
def _query_encoder(backbone: Backbone) -> Encoder:
    """Collections that share a backbone share its loaded graphs."""
    return Encoder(backbone)


class Result(NamedTuple):
    """What became of one file or text."""

    digest: str | None
    """None if the file could not even be read."""
    failed: bool
    coded: Coded | None
    """One row; None if it failed, or was known."""


class BulkCoder:
    """Codes a batch at a time. It reads the feature cache, and adds nothing to it."""

    def __init__(self, model: Model) -> None:
        self.model = model
        """May be replaced, between batches, by one with the same inputs."""
        self._batches = BatchEncoder(model.backbone, model.vocabulary, keep=False)

    def images(self, paths: Sequence[Path], known: Known = nothing_known) -> Iterator[list[Result]]:
        return (self._results("image", batch) for batch in self._batches.images(paths, known))

    def texts(self, texts: Sequence[str], known: Known = nothing_known) -> Iterator[list[Result]]:
        return (self._results("text", batch) for batch in self._batches.texts(texts, known))

    def seconds_for(self, images: int, texts: int) -> float:
        return self._batches.seconds_for(images, texts)

    def _results(self, modality: Modality, batch: list[Outcome]) -> list[Result]:
        encoded = {row: outcome.encoded for row, outcome in enumerate(batch) if outcome.encoded}
        coded: dict[int, Coded] = {}
        if encoded:
            together = self.model.code(modality, Features.stack(list(encoded.values())))
            coded = {row: together.take(slice(i, i + 1)) for i, row in enumerate(encoded)}
        return [Result(o.digest, o.failed, coded.get(row)) for row, o in enumerate(batch)]
