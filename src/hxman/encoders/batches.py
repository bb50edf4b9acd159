"""Encode many files or texts: read ahead, skip the unreadable, and reuse what the cache holds."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from hxman import environment
from hxman.arrays import Bools, Pixels, spans
from hxman.data.content import digest
from hxman.data.images import ImageFile, UnreadableImageError
from hxman.encoders.backbone import Backbone
from hxman.encoders.cache import FeatureCache
from hxman.encoders.encoder import Encoder
from hxman.features import Encoded, Features
from hxman.progress import log, track

BATCH_SIZE = 32
Source = TypeVar("Source", Path, str)


@dataclass
class Outcome:
    """What became of one file or text: it is encoded, or there is a problem."""

    digest: str = ""
    key: str = ""
    encoded: Encoded | None = None
    problem: str | None = None
    pending: Pixels | str | None = None
    """The backbone's input, where the cache had no answer."""


class BatchEncoder:
    """With `keep`, what is encoded goes to the cache. Without it the cache is only read."""

    def __init__(self, backbone: Backbone, *, keep: bool) -> None:
        self._encoder = Encoder(backbone, bulk=True)
        self._cache = FeatureCache()
        self._keep = keep

    def images(self, paths: Sequence[Path]) -> Iterator[list[Outcome]]:
        """Yield batches of outcomes, one for each path, in order."""
        return self._run("Images", paths, self._prepare_image, self._encoder.encode_images)

    def texts(self, texts: Sequence[str]) -> Iterator[list[Outcome]]:
        return self._run("Texts", texts, self._prepare_text, self._encoder.encode_texts)

    def features(self, batches: Iterator[list[Outcome]]) -> tuple[Features, Bools]:
        """Features whose tokens stay in the cache, and which of the inputs they cover."""
        pooled, keys, readable = [], [], []
        for batch in batches:
            for outcome in batch:
                readable.append(outcome.encoded is not None)
                if outcome.encoded:
                    pooled.append(outcome.encoded.pooled)
                    keys.append(outcome.key)
        read = self._cache.tokens
        features = Features(np.array(pooled), lambda rows: [read(keys[row]) for row in rows])
        return features, np.array(readable, bool)

    def _run(
        self,
        what: str,
        sources: Sequence[Source],
        prepare: Callable[[Source], Outcome],
        encode: Callable[[list[Any]], list[Encoded]],
    ) -> Iterator[list[Outcome]]:
        if sources:
            _ = self._encoder.inputs  # Convert now, not in a reading thread or under the bar.
        with track(what, len(sources)) as advance:
            for batch in _read_ahead(sources, prepare):
                inputs = {item.key: item.pending for item in batch if item.pending is not None}
                new = dict(zip(inputs, encode([*inputs.values()]), strict=True)) if inputs else {}
                if self._keep:
                    self._cache.keep(new, reused=[item.key for item in batch if item.encoded])
                for item in batch:
                    item.encoded = item.encoded or new.get(item.key)
                yield batch
                advance(len(batch))

    def _look_up(self, kind: str, content_digest: str) -> Outcome:
        key = f"{self._encoder.backbone.revision}/{kind}/{content_digest}"
        return Outcome(content_digest, key, self._cache.get(key))

    def _prepare_text(self, text: str) -> Outcome:
        outcome = self._look_up("text", digest(text))
        if not outcome.encoded:
            outcome.pending = text
        return outcome

    def _prepare_image(self, path: Path) -> Outcome:
        try:
            file = ImageFile.read(path)
            outcome = self._look_up("image", file.digest)
            if not outcome.encoded:
                inputs = self._encoder.inputs
                outcome.pending = inputs.resize(file.decode(inputs.side))
        except UnreadableImageError as error:
            log.warning("Skipped %s: %s.", path, error.reason)
            return Outcome(problem=error.reason)
        return outcome


def _read_ahead(
    sources: Sequence[Source], prepare: Callable[[Source], Outcome]
) -> Iterator[list[Outcome]]:
    """Prepare the next batch in threads while the caller encodes this one."""
    with ThreadPoolExecutor(min(environment.cores(), 8)) as threads:
        ready = None
        for span in spans(len(sources), BATCH_SIZE):
            started = threads.map(prepare, sources[span])
            if ready:
                yield list(ready)
            ready = started
        if ready:
            yield list(ready)
