"""Encoding many files and texts, all the way to codes."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from functools import partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hxman.core.features import Coded, Features, Modality
from hxman.core.items import Kind, Segment
from hxman.core.metadata import Metadata
from hxman.encoders.backbone import Backbone
from hxman.encoders.batches import BatchEncoder, EncodedInput, Known, Readable, nothing_known
from hxman.encoders.encoder import Encoder
from hxman.media.digests import marked
from hxman.media.image import copies
from hxman.media.image.files import UnreadableImageError
from hxman.media.video.containers import sampled_digest
from hxman.media.video.scenes import Scene, is_mirrored, scenes, scenes_at
from hxman.media.video.subtitles import timed_metadata
from hxman.messages.errors import HxmanError
from hxman.messages.notices import warn
from hxman.models.model import Model
from hxman.models.photo_details import PhotoDetails, Sidecars, read_details
from hxman.util import environment
from hxman.util.arrays import Floats, batches
from hxman.util.progress import pause_point

# So many imported embeddings are compared with the backbone's own, and must reach this cosine.
_SPOT_CHECKS = 5
_MIN_SPOT_CHECK_COSINE = 0.9
# In pixels. A video's first frame is also its thumbnail, however small the backbone's input is.
_MIN_FRAME_SIDE = 240
_FRAMES_PER_CORE = 8


class CodedInput(NamedTuple):
    """What became of one file or text."""

    digest: str | None
    """The digest of its content, or None if the file could not even be read."""
    failure: str
    """Why it could not be encoded, in English. It is empty if it could."""
    is_transient: bool
    """Whether the failure may pass by itself, so that the item is kept and tried again."""
    metadata: Metadata
    coded: Coded | None
    """A row for each segment, or None if the input failed or was known."""
    thumbnail: bytes = b""
    parts: tuple[Segment, ...] = ()
    """A video's scenes."""


class _CodedScenes(NamedTuple):
    coded: Coded
    starts: list[float]
    thumbnail: bytes


class BulkCoder:
    """Encodes inputs a batch at a time. It reads the feature cache, and adds nothing to it."""

    def __init__(self, model: Model, encoder: Encoder | None = None) -> None:
        self.model = model
        """It may be replaced, between batches, by a model with the same inputs."""
        self._batches = BatchEncoder(encoder or model.backbone, model.vocabulary, keep=False)

    def adopt(self, embeddings: Mapping[Path, Floats]) -> None:
        """Take these images' embeddings as given, if a few agree with the backbone's own."""
        if self.model.method.needs_tokens or self.model.vocabulary:
            raise HxmanError("imported_embeddings.not_enough_for_model")
        files = [file for file in embeddings if file.is_file()]
        # From first to last: an exporter that drops one bad image shifts all the later rows.
        positions = np.linspace(0, len(files) - 1, min(len(files), _SPOT_CHECKS), dtype=int)
        sample = [files[position] for position in positions]
        results: Iterator[EncodedInput[None]] = chain.from_iterable(self._batches.images(sample))
        agreements = [
            _agree(embeddings[path], result.encoded.pooled)
            for path, result in zip(sample, results, strict=True)
            if result.encoded
        ]
        if not agreements:
            raise HxmanError("imported_embeddings.no_readable_image")
        if not all(agreements):
            raise HxmanError("imported_embeddings.disagree", backbone=self.model.backbone.name)
        self._batches.imported = embeddings

    def images(
        self,
        paths: Sequence[Readable],
        known: Known = nothing_known,
        sidecars: Sidecars | None = None,
        done: int = 0,
        *,
        thumbnails: bool = False,
    ) -> Iterator[list[CodedInput]]:
        """Yield batches of results, one for each path, in order.

        Metadata is read only if `sidecars` is given. Progress counts on from `done`.
        """
        inspect = partial(read_details, sidecars=sidecars, thumbnail=thumbnails)
        encoded = self._batches.images(paths, known, inspect=inspect, done=done)
        return (self._code_batch("image", batch) for batch in encoded)

    def texts(
        self, texts: Sequence[str], known: Known = nothing_known, done: int = 0
    ) -> Iterator[list[CodedInput]]:
        """Yield batches of results, one for each text, in order."""
        encoded = self._batches.texts(texts, known, done=done)
        return (self._code_batch("text", batch) for batch in encoded)

    def timed(self, kind: Kind, path: Path, known: Known, sidecars: Sequence[Path]) -> CodedInput:
        """Read a video or a recording, and encode a video's scenes. Speech is left for later."""
        try:
            return self._read_timed(kind, path, known, sidecars)
        except UnreadableImageError as error:
            warn("encoder.skipped", path=path, reason=error.reason_notice)
            return CodedInput(None, error.reason, error.is_transient, Metadata(), None)

    def frames(self, path: Path, starts: Sequence[float]) -> Coded:
        """Encode the scenes of a video that begin at these seconds, as chosen earlier."""
        return self._code_scenes(scenes_at(path, self._frame_side, starts)).coded

    def seconds_for(self, images: int, texts: int) -> float:
        """Estimate how long so many inputs would take to encode."""
        return self._batches.seconds_for(images, texts)

    @property
    def _frame_side(self) -> int:
        return max(3 * self._batches.side // 2, _MIN_FRAME_SIDE)

    def _read_timed(
        self, kind: Kind, path: Path, known: Known, sidecars: Sequence[Path]
    ) -> CodedInput:
        digest = sampled_digest(path)
        if kind == "video" and is_mirrored(path):
            digest = marked(digest, "mirrored")
        metadata = timed_metadata(path, sidecars)
        result = CodedInput(digest, "", False, metadata, None)
        is_known = known(digest)
        if kind == "recording":
            return result
        if is_known:
            with closing(scenes(path, self._frame_side)) as video_scenes:
                return result._replace(thumbnail=copies.thumbnail(next(video_scenes).picture))
        coded, starts, thumbnail = self._code_scenes(scenes(path, self._frame_side))
        ends = [*starts[1:], max(metadata.seconds, starts[-1])]
        parts = tuple(Segment("image", start, end) for start, end in zip(starts, ends, strict=True))
        return result._replace(coded=coded, thumbnail=thumbnail, parts=parts)

    def _code_scenes(self, video_scenes: Iterator[Scene]) -> _CodedScenes:
        coded = []
        starts: list[float] = []
        thumbnail = b""
        for batch in batches(video_scenes, _FRAMES_PER_CORE * environment.cores()):
            if not thumbnail:
                thumbnail = copies.thumbnail(batch[0].picture)
            starts += [scene.start for scene in batch]
            features = Features.stack(self._batches.frames([scene.picture for scene in batch]))
            coded.append(self.model.code("image", features))
            pause_point()
        return _CodedScenes(Coded.joined(coded), starts, thumbnail)

    def _code_batch(
        self, modality: Modality, batch: Sequence[EncodedInput[PhotoDetails] | EncodedInput[None]]
    ) -> list[CodedInput]:
        encoded = {row: result.encoded for row, result in enumerate(batch) if result.encoded}
        coded: dict[int, Coded] = {}
        if encoded:
            together = self.model.code(modality, Features.stack(list(encoded.values())))
            for position, row in enumerate(encoded):
                coded[row] = together.take(slice(position, position + 1))
        return [_coded_input(result, coded.get(row)) for row, result in enumerate(batch)]


class Coders:
    """Makes coders that share their loaded backbones, for work that comes a little at a time."""

    def __init__(self) -> None:
        self._encoders: dict[Backbone, Encoder] = {}

    def __call__(self, model: Model) -> BulkCoder:
        # An encoder loads nothing until it is used, so making a spare one costs nothing.
        encoder = self._encoders.setdefault(model.backbone, Encoder(model.backbone, bulk=True))
        return BulkCoder(model, encoder)


def _coded_input(
    result: EncodedInput[PhotoDetails] | EncodedInput[None], coded: Coded | None
) -> CodedInput:
    details = result.details or PhotoDetails()
    return CodedInput(
        digest=result.digest,
        failure=result.failure,
        is_transient=result.is_transient,
        metadata=details.metadata,
        coded=coded,
        thumbnail=details.thumbnail,
    )


def _agree(imported: Floats, computed: Floats) -> bool:
    if len(imported) != len(computed):
        return False
    return bool(imported @ computed >= _MIN_SPOT_CHECK_COSINE)
