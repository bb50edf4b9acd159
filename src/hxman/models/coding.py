"""Many files and texts, all the way to codes."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hxman.core.features import Coded, Features, Modality
from hxman.core.items import Kind, Segment
from hxman.core.metadata import Metadata
from hxman.encoders.backbone import Backbone
from hxman.encoders.batches import (
    BatchEncoder,
    EncodedInput,
    Known,
    Readable,
    Sidecars,
    nothing_known,
)
from hxman.encoders.encoder import Encoder
from hxman.media.image import copies
from hxman.media.image.files import UnreadableImageError
from hxman.media.video.containers import sampled_digest
from hxman.media.video.scenes import Scene, scenes, scenes_at
from hxman.media.video.subtitles import timed_metadata
from hxman.messages.errors import HxmanError
from hxman.messages.notices import log
from hxman.models.model import Model
from hxman.util import environment
from hxman.util.arrays import Floats, batches
from hxman.util.progress import pause_point

_SPOT_CHECKS, _LEAST_AGREEMENT = 5, 0.9
_LEAST_FRAME_SIDE = 240


class CodedInput(NamedTuple):
    """What became of one file or text."""

    digest: str | None
    """None if the file could not even be read."""
    failure: str
    is_transient: bool
    """The failure may pass by itself: the file is to be tried again, and its item kept."""
    metadata: Metadata
    coded: Coded | None
    """A row for each part; None if it failed, or was known."""
    thumbnail: bytes = b""
    parts: tuple[Segment, ...] = ()


class BulkCoder:
    """Codes a batch at a time. It reads the feature cache, and adds nothing to it."""

    def __init__(self, model: Model, encoder: Encoder | None = None) -> None:
        self.model = model
        """May be replaced, between batches, by one with the same inputs."""
        self._batches = BatchEncoder(encoder or model.backbone, model.vocabulary, keep=False)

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
        paths: Sequence[Readable],
        known: Known = nothing_known,
        sidecars: Sidecars | None = None,
        done: int = 0,
        *,
        thumbnails: bool = False,
    ) -> Iterator[list[CodedInput]]:
        """Facts are read only if `sidecars` is given. Progress counts on from `done`."""
        each = self._batches.images(paths, known, sidecars, done=done, thumbnails=thumbnails)
        return (self._results("image", batch) for batch in each)

    def texts(
        self, texts: Sequence[str], known: Known = nothing_known, done: int = 0
    ) -> Iterator[list[CodedInput]]:
        each = self._batches.texts(texts, known, done=done)
        return (self._results("text", batch) for batch in each)

    def timed(self, kind: Kind, path: Path, known: Known, sidecars: Sequence[Path]) -> CodedInput:
        """A video or a recording. What is said in it is left for later."""
        try:
            found = CodedInput(
                sampled_digest(path), "", False, timed_metadata(path, sidecars), None
            )
            if known(found.digest or "") and kind == "video":
                with closing(each := scenes(path, self._frame_side)):
                    return found._replace(thumbnail=copies.thumbnail(next(each).picture))
            if kind == "recording":
                return found
            coded, starts, thumbnail = self._scenes(scenes(path, self._frame_side))
        except UnreadableImageError as error:
            log.warning("Skipped %s: %s.", path, error.reason)
            return CodedInput(None, error.reason, error.is_transient, Metadata(), None)
        ends = *starts[1:], max(found.metadata.seconds, starts[-1])
        parts = tuple(Segment("image", *span) for span in zip(starts, ends, strict=True))
        return found._replace(coded=coded, thumbnail=thumbnail, parts=parts)

    def frames(self, path: Path, starts: Sequence[float]) -> Coded:
        """Of scenes that were chosen before."""
        return self._scenes(scenes_at(path, self._frame_side, starts))[0]

    @property
    def _frame_side(self) -> int:
        return max(3 * self._batches.side // 2, _LEAST_FRAME_SIDE)

    def _scenes(self, each: Iterator[Scene]) -> tuple[Coded, list[float], bytes]:
        coded, starts, thumbnail = [], list[float](), b""
        for batch in batches(each, 8 * environment.cores()):
            thumbnail = thumbnail or copies.thumbnail(batch[0].picture)
            starts += [scene.start for scene in batch]
            features = Features.stack(self._batches.frames([scene.picture for scene in batch]))
            coded.append(self.model.code("image", features))
            pause_point()
        return Coded.joined(coded), starts, thumbnail

    def seconds_for(self, images: int, texts: int) -> float:
        return self._batches.seconds_for(images, texts)

    def _results(self, modality: Modality, batch: list[EncodedInput]) -> list[CodedInput]:
        encoded = {row: outcome.encoded for row, outcome in enumerate(batch) if outcome.encoded}
        coded: dict[int, Coded] = {}
        if encoded:
            together = self.model.code(modality, Features.stack(list(encoded.values())))
            coded = {row: together.take(slice(i, i + 1)) for i, row in enumerate(encoded)}
        return [
            CodedInput(o.digest, o.failure, o.is_transient, o.metadata, coded.get(row), o.thumbnail)
            for row, o in enumerate(batch)
        ]


class Coders:
    """Makes coders that share their loaded backbones, for work that comes a little at a time."""

    def __init__(self) -> None:
        self._encoders: dict[Backbone, Encoder] = {}

    def __call__(self, model: Model) -> BulkCoder:
        new = Encoder(model.backbone, bulk=True)
        return BulkCoder(model, self._encoders.setdefault(model.backbone, new))
