"""Encode many files or texts: read ahead, skip the unreadable, and reuse what the cache holds."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import chain, count
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from PIL import Image

from hxman.core.features import Encoded, Features, Modality
from hxman.core.metadata import Metadata
from hxman.encoders.backbone import Backbone
from hxman.encoders.bridge import BridgeError, bridged, is_chinese
from hxman.encoders.cache import FeatureCache
from hxman.encoders.encoder import Encoder
from hxman.encoders.words import Vocabulary
from hxman.media.image import copies
from hxman.media.image.files import ImageFile, UnreadableImageError
from hxman.media.metadata.reading import read_metadata
from hxman.messages.errors import HxmanError
from hxman.messages.notices import log
from hxman.util import environment
from hxman.util.arrays import Floats, Pixels, spans
from hxman.util.files import real_place
from hxman.util.progress import track
from hxman.util.text import digest

_SKIPS_NAMED = 20
_NO_TOKENS = np.zeros((0, 0), np.float16)

Input = TypeVar("Input")
Readable = Path | ImageFile | Callable[[], ImageFile]
Known = Callable[[str], bool]
"""Says of a content digest that the caller has it already. It is called from reading threads."""
Sidecars = Mapping[Path, Sequence[Path]]
"""The files of metadata beside each image that has any."""


@dataclass
class EncodedInput:
    """What became of one file or text."""

    digest: str | None = None
    """None if the file could not even be read."""
    failure: str = ""
    """Why it cannot be encoded."""
    is_transient: bool = False
    """The failure may pass by itself."""
    metadata: Metadata = field(default_factory=Metadata)
    thumbnail: bytes = b""
    encoded: Encoded | None = None
    """None if it failed, or was known."""
    key: str = ""
    """Its name in the cache."""
    pending: Pixels | str | None = None
    """The backbone's input, where the cache had no answer."""


def nothing_known(_digest: str) -> bool:
    return False


class BatchEncoder:
    """With `keep`, what is encoded goes to the cache. Without it the cache is only read.

    A `vocabulary` reads the texts in the backbone's place, and is too quick to need the cache.
    """

    def __init__(
        self, backbone: Backbone | Encoder, vocabulary: Vocabulary | None = None, *, keep: bool
    ) -> None:
        self._vocabulary = vocabulary
        self._encoder = backbone if isinstance(backbone, Encoder) else Encoder(backbone, bulk=True)
        self._cache = FeatureCache(is_needed=keep)
        self._keep = keep
        self.given: Mapping[Path, Floats] = {}
        """Pooled vectors to use in place of these files' own. They come with no tokens."""

    def images(
        self,
        paths: Sequence[Readable],
        known: Known = nothing_known,
        sidecars: Sidecars | None = None,
        *,
        done: int = 0,
        thumbnails: bool = False,
    ) -> Iterator[list[EncodedInput]]:
        """Yield batches of outcomes, one for each path, in order.

        Facts are read only if `sidecars` is given. Progress counts on from `done`.
        """

        failures = count(1)

        def prepare(path: Readable) -> EncodedInput:
            outcome = EncodedInput()
            try:
                given = path() if callable(path) else path
                file = ImageFile.read(given) if isinstance(given, Path) else given
                outcome.digest = file.digest
                if sidecars is not None:
                    outcome.metadata = read_metadata(file, sidecars.get(file.path, ()))
                self._look_at(file, outcome, is_known=known(file.digest), thumbnail=thumbnails)
            except UnreadableImageError as error:
                outcome.failure = error.reason
                outcome.is_transient = error.is_transient
                if (number := next(failures)) <= _SKIPS_NAMED:
                    log.warning("Skipped %s: %s.", error.path, error.reason)
                elif number == _SKIPS_NAMED + 1:
                    log.warning("More images are skipped, and are not named here.")
            return outcome

        return self._run("Images", paths, prepare, self._encoder.encode_images, done)

    def frames(self, pictures: Sequence[Image.Image]) -> list[Encoded]:
        return self._encoder.encode_images([*map(self._encoder.inputs.resize, pictures)])

    @property
    def side(self) -> int:
        return self._encoder.inputs.side

    def texts(
        self, texts: Sequence[str], known: Known = nothing_known, *, done: int = 0
    ) -> Iterator[list[EncodedInput]]:
        """Yield batches of outcomes, one for each text, in order."""

        def prepare(text: str) -> EncodedInput:
            outcome = EncodedInput(text_digest := digest(text))
            if known(text_digest):
                return outcome
            if self._vocabulary:
                outcome.encoded = self._vocabulary.encode(text)
            elif not self._recall("text", text_digest, outcome):
                outcome.pending = text
            return outcome

        if self._vocabulary:
            self._vocabulary.warn_if_foreign(texts)
        batches = self._run("Texts", texts, prepare, self._encoder.encode_texts, done)
        return batches if self._vocabulary else self._bridged(texts, batches)

    def image_features(self, paths: Sequence[Path]) -> tuple[Features, list[str | None]]:
        """The readable images' features; and each path's digest, or None if it was unreadable."""
        features, digests = self._kept(self.images(paths))
        if self._encoder.backbone.tuned_blocks:
            features = replace(features, read_blocks=cache(self._encoder.tuned_blocks))
        return features, digests

    def text_features(self, texts: Sequence[str]) -> Features:
        if self._vocabulary:
            self._vocabulary.warn_if_foreign(texts)
            return self._vocabulary.features(texts)
        return self._kept(map(_all_encoded, self.texts(texts)))[0]

    def _look_at(
        self, file: ImageFile, outcome: EncodedInput, *, is_known: bool, thumbnail: bool
    ) -> None:
        picture = None
        if is_known:
            pass
        elif self.given and (pooled := self.given.get(real_place(file.path))) is not None:
            file.size()  # It must at least begin as an image.
            outcome.encoded = Encoded(pooled, _NO_TOKENS)
        elif not self._recall("image", file.digest, outcome):
            outcome.pending = self._encoder.inputs.resize(picture := file.decode(self.side))
        if thumbnail:
            with suppress(UnreadableImageError):
                outcome.thumbnail = copies.thumbnail(picture or file.decode(self.side))

    def _kept(self, batches: Iterable[list[EncodedInput]]) -> tuple[Features, list[str | None]]:
        """Tokens stay in the cache until they are asked for."""
        pooled, keys, digests = [], [], []
        for outcome in chain.from_iterable(batches):
            digests.append(outcome.digest if outcome.encoded else None)
            if outcome.encoded:
                pooled.append(outcome.encoded.pooled)
                keys.append(outcome.key)
        read = self._cache.tokens
        return Features(np.array(pooled), lambda rows: [read(keys[row]) for row in rows]), digests

    def seconds_for(self, images: int, texts: int) -> float:
        """How long the backbone would take over so many, judged by a short trial."""
        trial = 4 * environment.cores()

        def estimate(encode: Callable[[list[Any]], object], sample: object, items: int) -> float:
            if not items:
                return 0
            encode([sample])  # Loads the model.
            started = time.monotonic()
            encode([sample] * min(items, trial))
            return (time.monotonic() - started) * items / min(items, trial)

        blank = self._encoder.inputs.resize(Image.new("RGB", (1, 1)))
        for_images = estimate(self._encoder.encode_images, blank, images)
        for_texts = 0 if self._vocabulary else estimate(self._encoder.encode_texts, "a", texts)
        return for_images + for_texts

    def _bridge(self, own: list[tuple[EncodedInput, str, Encoded]]) -> str:
        """Returns why it could not be done, if so."""
        try:
            better = bridged(self._encoder.backbone, [t for _, t, _ in own], [e for *_, e in own])
        except BridgeError as error:
            return str(error)
        for (outcome, _, _), encoded in zip(own, better, strict=True):
            outcome.encoded = encoded
        return ""

    def _bridged(
        self, texts: Iterable[str], batches: Iterable[list[EncodedInput]]
    ) -> Iterator[list[EncodedInput]]:
        """After the cache, which holds the backbone's own features."""
        texts, failure = iter(texts), ""
        for batch in batches:
            own = [
                (outcome, text, outcome.encoded)
                for outcome, text in zip(batch, texts, strict=False)
                if outcome.encoded and is_chinese(text)
            ]
            if not failure:  # One try at the download is enough for a run.
                failure = self._bridge(own)
            for outcome, _, _ in own if failure else ():
                outcome.digest, outcome.encoded = None, None
                outcome.failure, outcome.is_transient = failure, True
            yield batch

    def _recall(self, modality: Modality, content_digest: str, outcome: EncodedInput) -> bool:
        backbone = self._encoder.backbone
        identity = backbone.image_identity if modality == "image" else backbone.identity
        outcome.key = f"{identity}/{modality}/{content_digest}"
        outcome.encoded = self._cache.get(outcome.key)
        return outcome.encoded is not None

    def _run(
        self,
        what: str,
        sources: Sequence[Input],
        prepare: Callable[[Input], EncodedInput],
        encode: Callable[[list[Any]], list[Encoded]],
        done: int,
    ) -> Iterator[list[EncodedInput]]:
        if sources:
            self._encoder.prepare()  # Now, and not in a reading thread or under the bar.
        with track(what, len(sources), done) as advance:
            for batch in _read_ahead(sources, prepare):
                pending = {item.key: item.pending for item in batch if item.pending is not None}
                fresh: list[Any] = list(pending.values())
                new = dict(zip(pending, encode(fresh) if fresh else [], strict=True))
                if self._keep:
                    self._cache.keep(new, reused=[item.key for item in batch if item.encoded])
                for item in batch:
                    item.encoded = item.encoded or new.get(item.key)
                yield batch
                advance(len(batch))


def _read_ahead(
    sources: Sequence[Input], prepare: Callable[[Input], EncodedInput]
) -> Iterator[list[EncodedInput]]:
    """Prepare the next batch in threads while the caller encodes this one."""
    cores = environment.cores()
    threads, ready = ThreadPoolExecutor(min(cores, 8)), None
    try:
        for span in spans(len(sources), max(32, 8 * cores)):
            started = threads.map(prepare, sources[span])
            if ready:
                yield list(ready)
            ready = started
        if ready:
            yield list(ready)
    finally:
        threads.shutdown(cancel_futures=True)  # After a fault, the next batch is not wanted.


def _all_encoded(batch: list[EncodedInput]) -> list[EncodedInput]:
    for outcome in batch:
        if outcome.failure:
            raise HxmanError(outcome.failure)
    return batch
