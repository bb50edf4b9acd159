"""Encoding many files or texts: read ahead, skip the unreadable, and reuse what is cached."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain, count
from pathlib import Path
from typing import Any, Generic, TypeAlias, TypeVar

import numpy as np
from PIL import Image

from hxman.core.features import Encoded, Features, Modality
from hxman.encoders.backbone import Backbone
from hxman.encoders.bridge import BridgeError, bridged, is_chinese
from hxman.encoders.cache import FeatureCache
from hxman.encoders.encoder import Encoder
from hxman.encoders.opened_image import OpenedImage
from hxman.encoders.words import Vocabulary
from hxman.media.image.files import ImageFile, UnreadableImageError
from hxman.messages.errors import HxmanError
from hxman.messages.notices import warn
from hxman.util import environment
from hxman.util.arrays import Floats, Pixels, spans
from hxman.util.files import real_place
from hxman.util.progress import track
from hxman.util.text import digest

# A folder of broken files should not bury every other message.
_MAX_SKIPS_NAMED = 20
_MIN_BATCH_SIZE = 32
_BATCH_ITEMS_PER_CORE = 8
# Each reading thread may hold a decoded photo.
_MAX_READING_THREADS = 8
_TIMING_ITEMS_PER_CORE = 4
_NO_TOKENS = np.zeros((0, 0), np.float16)

Source = TypeVar("Source")
Prepared = TypeVar("Prepared")
Details = TypeVar("Details")

Readable: TypeAlias = Path | ImageFile | Callable[[], ImageFile]
"""An image file: its path, its bytes, or a function that reads it."""
Known: TypeAlias = Callable[[str], bool]
"""Says of a content digest that the caller has it already. It is called from reading threads."""


@dataclass
class EncodedInput(Generic[Details]):
    """What became of one file or text."""

    digest: str | None = None
    """The digest of its content, or None if the file could not even be read."""
    failure: str = ""
    """Why it cannot be encoded, in English."""
    is_transient: bool = False
    """Whether the failure may pass by itself."""
    details: Details | None = None
    """What the caller's `inspect` made of the file."""
    encoded: Encoded | None = None
    """Its features, or None if it failed or was known."""
    cache_key: str = ""
    pending: Pixels | str | None = None
    """The backbone's input, where the cache had no answer."""


def nothing_known(_digest: str) -> bool:
    """Stand for a caller that has no content yet."""
    return False


class BatchEncoder:
    """Runs a backbone over many inputs, through the feature cache.

    With `keep`, what is encoded goes to the cache. Without it the cache is only read.
    A `vocabulary` reads the texts in the backbone's place, and is too quick to need the cache.
    """

    def __init__(
        self, backbone: Backbone | Encoder, vocabulary: Vocabulary | None = None, *, keep: bool
    ) -> None:
        self._vocabulary = vocabulary
        self._encoder = backbone if isinstance(backbone, Encoder) else Encoder(backbone, bulk=True)
        self._cache = FeatureCache(is_needed=keep)
        self._keep = keep
        self.imported: Mapping[Path, Floats] = {}
        """Pooled vectors to use in place of these files' own. They come with no tokens."""

    @property
    def side(self) -> int:
        """The side of the backbone's input, in pixels."""
        return self._encoder.inputs.side

    def images(
        self,
        paths: Sequence[Readable],
        known: Known = nothing_known,
        *,
        inspect: Callable[[OpenedImage], Details] | None = None,
        done: int = 0,
    ) -> Iterator[list[EncodedInput[Details]]]:
        """Yield batches of results, one for each path, in order.

        `inspect` is given each file, in a reading thread, and shares its decoded picture with the
        backbone. Progress counts on from `done`.
        """
        failures = count(1)

        def prepare(source: Readable) -> EncodedInput[Details]:
            result: EncodedInput[Details] = EncodedInput()
            try:
                with closing(OpenedImage(_read(source), self.side)) as image:
                    result.digest = image.file.digest
                    if inspect:
                        result.details = inspect(image)
                    if not known(image.file.digest):
                        self._prepare_image(image, result)
            except UnreadableImageError as error:
                result.failure = error.reason
                result.is_transient = error.is_transient
                _warn_of_skip(error, next(failures))
            return result

        return self._run("step.images", paths, prepare, self._encoder.encode_images, done)

    def frames(self, pictures: Sequence[Image.Image]) -> list[Encoded]:
        """Encode pictures that are decoded already, without the cache."""
        resized = [self._encoder.inputs.resize(picture) for picture in pictures]
        return self._encoder.encode_images(resized)

    def texts(
        self, texts: Sequence[str], known: Known = nothing_known, *, done: int = 0
    ) -> Iterator[list[EncodedInput[None]]]:
        """Yield batches of results, one for each text, in order."""

        def prepare(text: str) -> EncodedInput[None]:
            text_digest = digest(text)
            result: EncodedInput[None] = EncodedInput(text_digest)
            if known(text_digest):
                return result
            if self._vocabulary:
                result.encoded = self._vocabulary.encode(text)
                return result
            self._look_up("text", text_digest, result)
            if result.encoded is None:
                result.pending = text
            return result

        batches = self._run("step.texts", texts, prepare, self._encoder.encode_texts, done)
        if self._vocabulary:
            self._vocabulary.warn_if_foreign(texts)
            return batches
        return self._with_bridge(texts, batches)

    def image_features(self, paths: Sequence[Path]) -> tuple[Features, list[str | None]]:
        """Give the readable images' features, and each path's digest or, if unreadable, None."""
        features, digests = self._collect(self.images(paths))
        if self._encoder.backbone.tuned_blocks:
            features = replace(features, read_blocks=cache(self._encoder.tuned_blocks))
        return features, digests

    def text_features(self, texts: Sequence[str]) -> Features:
        """Give the features of all the texts, or raise an error if one cannot be encoded."""
        if self._vocabulary:
            self._vocabulary.warn_if_foreign(texts)
            return self._vocabulary.features(texts)
        features, _ = self._collect(map(_without_failures, self.texts(texts)))
        return features

    def seconds_for(self, images: int, texts: int) -> float:
        """Estimate how long the backbone would take over so many inputs, by a short trial."""
        blank = self._encoder.inputs.resize(Image.new("RGB", (1, 1)))
        seconds = _estimate_seconds(self._encoder.encode_images, blank, images)
        if not self._vocabulary:
            seconds += _estimate_seconds(self._encoder.encode_texts, "a", texts)
        return seconds

    def _prepare_image(self, image: OpenedImage, result: EncodedInput[Details]) -> None:
        """Find the image's features, or else leave its pixels for the backbone."""
        pooled = self.imported.get(real_place(image.file.path)) if self.imported else None
        if pooled is not None:
            image.file.size()  # It must at least begin as an image.
            result.encoded = Encoded(pooled, _NO_TOKENS)
            return
        self._look_up("image", image.file.digest, result)
        if result.encoded is None:
            result.pending = self._encoder.inputs.resize(image.picture())

    def _look_up(self, modality: Modality, content_digest: str, result: EncodedInput[Any]) -> None:
        backbone = self._encoder.backbone
        identity = backbone.image_identity if modality == "image" else backbone.identity
        result.cache_key = f"{identity}/{modality}/{content_digest}"
        result.encoded = self._cache.get(result.cache_key)

    def _collect(
        self, batches: Iterable[list[EncodedInput[None]]]
    ) -> tuple[Features, list[str | None]]:
        """Gather the pooled vectors. The tokens stay in the cache until they are asked for."""
        pooled = []
        keys = []
        digests = []
        for result in chain.from_iterable(batches):
            digests.append(result.digest if result.encoded else None)
            if result.encoded:
                pooled.append(result.encoded.pooled)
                keys.append(result.cache_key)
        read = self._cache.tokens
        return Features(np.array(pooled), lambda rows: [read(keys[row]) for row in rows]), digests

    def _with_bridge(
        self, texts: Iterable[str], batches: Iterable[list[EncodedInput[None]]]
    ) -> Iterator[list[EncodedInput[None]]]:
        """Improve the Chinese texts. It comes after the cache, which holds the backbone's own."""
        remaining_texts = iter(texts)
        failure = ""
        for batch in batches:
            chinese = [
                (result, text)
                for result, text in zip(batch, remaining_texts, strict=False)
                if result.encoded and is_chinese(text)
            ]
            if not failure:  # One try at the download is enough for a run.
                try:
                    self._apply_bridge(chinese)
                except BridgeError as error:
                    failure = str(error)
            if failure:
                for result, _ in chinese:
                    result.digest = None
                    result.encoded = None
                    result.failure = failure
                    result.is_transient = True
            yield batch

    def _apply_bridge(self, chinese: list[tuple[EncodedInput[None], str]]) -> None:
        texts = [text for _, text in chinese]
        plain = [result.encoded for result, _ in chinese if result.encoded]
        improved = bridged(self._encoder.backbone, texts, plain)
        for (result, _), encoded in zip(chinese, improved, strict=True):
            result.encoded = encoded

    def _run(
        self,
        step: str,
        sources: Sequence[Source],
        prepare: Callable[[Source], EncodedInput[Details]],
        encode: Callable[[list[Any]], list[Encoded]],
        done: int,
    ) -> Iterator[list[EncodedInput[Details]]]:
        if sources:
            self._encoder.prepare()  # Now, and not in a reading thread or under the bar.
        with track(step, len(sources), done) as advance:
            for batch in _read_ahead(sources, prepare):
                self._encode_pending(batch, encode)
                yield batch
                advance(len(batch))

    def _encode_pending(
        self, batch: list[EncodedInput[Details]], encode: Callable[[list[Any]], list[Encoded]]
    ) -> None:
        # Copies have one key, and so are encoded once.
        pending = {item.cache_key: item.pending for item in batch if item.pending is not None}
        new: dict[str, Encoded] = {}
        if pending:
            new = dict(zip(pending, encode(list(pending.values())), strict=True))
        if self._keep:
            self._cache.keep(new, reused=[item.cache_key for item in batch if item.encoded])
        for item in batch:
            if item.encoded is None:
                item.encoded = new.get(item.cache_key)


def _read(source: Readable) -> ImageFile:
    if isinstance(source, Path):
        return ImageFile.read(source)
    if isinstance(source, ImageFile):
        return source
    return source()


def _warn_of_skip(error: UnreadableImageError, number: int) -> None:
    if number <= _MAX_SKIPS_NAMED:
        warn("encoder.skipped", path=error.path, reason=error.reason_notice)
    elif number == _MAX_SKIPS_NAMED + 1:
        warn("encoder.more_skipped")


def _read_ahead(
    sources: Sequence[Source], prepare: Callable[[Source], Prepared]
) -> Iterator[list[Prepared]]:
    """Prepare the next batch in threads while the caller encodes this one."""
    cores = environment.cores()
    batch_size = max(_MIN_BATCH_SIZE, _BATCH_ITEMS_PER_CORE * cores)
    threads = ThreadPoolExecutor(min(cores, _MAX_READING_THREADS))
    current = None
    try:
        for span in spans(len(sources), batch_size):
            following = threads.map(prepare, sources[span])
            if current is not None:
                yield list(current)
            current = following
        if current is not None:
            yield list(current)
    finally:
        threads.shutdown(cancel_futures=True)  # After a fault, the next batch is not wanted.


def _estimate_seconds(encode: Callable[[list[Any]], object], sample: object, items: int) -> float:
    if items == 0:
        return 0
    encode([sample])  # This loads the model, which must not be timed.
    timed_items = min(items, _TIMING_ITEMS_PER_CORE * environment.cores())
    started = time.monotonic()
    encode([sample] * timed_items)
    return (time.monotonic() - started) * items / timed_items


def _without_failures(batch: list[EncodedInput[None]]) -> list[EncodedInput[None]]:
    for result in batch:
        if result.failure:
            raise HxmanError("encoder.text_failed", reason=result.failure)
    return batch
