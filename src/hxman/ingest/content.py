"""Reading files and texts into content: a digest, metadata, a thumbnail and vectors.

Mirroring and `upsert` both read through here. Metadata, thumbnail and vector are made in one pass,
so that a photo is decoded once, and content that the collection has seen is not encoded again.
"""

import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path

from hxman.core.features import Modality
from hxman.core.items import Item, Kind, modality_of
from hxman.core.metadata import Metadata
from hxman.index.reader import IndexReader
from hxman.ingest import spaces
from hxman.ingest.changes import RowsByField
from hxman.media.image.files import ImageFile
from hxman.models.coding import BulkCoder, CodedInput, Coders
from hxman.models.model import Model
from hxman.store.protocol import BACKBONE, MAIN, Rows, VectorField
from hxman.util.progress import track

Sidecars = Mapping[Path, Sequence[Path]]
"""The files of metadata beside each file that has any."""


@dataclass(frozen=True)
class Content:
    """What was made of one file or text."""

    digest: str
    """Empty if it could not be read, or must wait for its model."""
    metadata: Metadata
    thumbnail: bytes
    rows: RowsByField
    like: Item
    """It says what was found in the content. It has an id if its vectors were reused."""
    failure: str = ""
    is_transient: bool = False
    """Whether the failure may pass by itself."""


class ContentReader:
    """Reads for the space of one role. Each method yields batches, in the order given."""

    def __init__(self, index: IndexReader, coder: BulkCoder, role: str = MAIN) -> None:
        self._index = index
        self._coder = coder
        self._role = role
        self._known: dict[str, tuple[Item, dict[Modality, Rows]]] = {}
        self.store_lock = threading.Lock()
        """Threads read the next batch ahead, and ask the store. Hold this to use it meanwhile."""

    def texts(self, texts: Sequence[str], done: int = 0) -> Iterator[list[Content]]:
        """`done` is how many the progress bar starts from."""
        for batch in self._coder.texts(texts, partial(self._look_up, "text"), done):
            yield [self._content("text", coded) for coded in batch]

    def images(
        self,
        files: Sequence[Path | ImageFile],
        sidecars: Sidecars | None,
        done: int = 0,
        *,
        thumbnails: bool = False,
    ) -> Iterator[list[Content]]:
        """With None for the sidecars, no metadata is read."""
        is_known = partial(self._look_up, "image")
        for batch in self._coder.images(files, is_known, sidecars, done, thumbnails=thumbnails):
            yield [self._content("image", coded) for coded in batch]

    def timed(
        self, kind: Kind, files: Sequence[Path], sidecars: Sidecars, done: int = 0
    ) -> Iterator[list[Content]]:
        """Videos or recordings. What is said in them is left to the transcribe stage."""
        step = "step.videos" if kind == "video" else "step.recordings"
        is_known = partial(self._look_up, kind)
        with track(step, len(files), done) as advance:
            for file in files:
                coded = self._coder.timed(kind, file, is_known, sidecars.get(file, ()))
                yield [self._content(kind, coded)]
                advance(1)

    def _look_up(self, kind: Kind, digest: str) -> bool:
        """Whether some item has this content already. If so, its vectors are kept for reuse."""
        with self.store_lock:
            found = self._index.with_content(kind, digest, self._field(modality_of(kind)))
            if found is None:
                return False
            item_id, first_rows = found
            item = next(self._index.get([item_id]), None)
            if item is None:
                return False
            rows = {item.modality: first_rows}
            for modality in item.modalities - {item.modality}:
                for others in self._index.store.rows(self._field(modality), [item_id]).values():
                    rows[modality] = others
            self._known[digest] = item, rows
            return True

    def _content(self, kind: Kind, coded: CodedInput) -> Content:
        digest = coded.digest or ""
        like = Item(kind, "", segments=coded.parts)
        rows: dict[Modality, Rows] = {}
        if coded.coded:
            rows = {modality_of(kind): Rows.of(coded.coded)}
        elif digest in self._known:
            like, reused = self._known[digest]
            # Untrained codes may have been refitted since the rows were looked up.
            model = self._coder.model
            rows = {
                modality: spaces.recoded(model, modality, reused[modality]) for modality in reused
            }
        with self.store_lock:
            by_field = {self._field(modality): rows[modality] for modality in rows}
        return Content(
            digest,
            coded.metadata,
            coded.thumbnail,
            by_field,
            like,
            coded.failure,
            coded.is_transient,
        )

    def _field(self, modality: Modality) -> VectorField:
        return self._index.store.spaces[self._role], modality


class EverySpaceReader:
    """Reads a few pictures or texts for all of a collection's spaces at once."""

    def __init__(self, index: IndexReader, models: Mapping[str, Model], coders: Coders) -> None:
        """`models` has the model of each space, by its role."""
        self._index = index
        self._models = models
        self._coders = coders

    def texts(self, texts: Sequence[str]) -> list[Content]:
        if not texts:
            return []
        by_role = [_joined(reader.texts(texts)) for reader in self._readers()]
        return self._merged("text", by_role)

    def images(
        self, files: Sequence[ImageFile], sidecars: Sidecars, *, thumbnails: bool
    ) -> list[Content]:
        if not files:
            return []
        main, *others = self._readers()
        by_role = [_joined(main.images(files, sidecars, thumbnails=thumbnails))]
        by_role += [_joined(reader.images(files, None)) for reader in others]
        return self._merged("image", by_role)

    def _readers(self) -> list[ContentReader]:
        """The main space's comes first. The backbone's space needs no reading."""
        roles = [MAIN, *(role for role in self._models if role not in (MAIN, BACKBONE))]
        return [
            ContentReader(self._index, self._coders(self._models[role]), role) for role in roles
        ]

    def _merged(self, modality: Modality, by_role: list[list[Content]]) -> list[Content]:
        merged = []
        for versions in zip(*by_role, strict=True):
            if failed := [content for content in versions if content.failure]:
                merged.append(failed[0])
                continue
            rows = {field: rows for content in versions for field, rows in content.rows.items()}
            merged.append(replace(versions[0], rows=rows))
        return self._with_backbone_rows(modality, merged) if BACKBONE in self._models else merged

    def _with_backbone_rows(self, modality: Modality, contents: list[Content]) -> list[Content]:
        stored = self._index.store.spaces
        main_field = stored[MAIN], modality
        main_rows = [content.rows[main_field] for content in contents if not content.failure]
        models = self._models
        derived = iter(spaces.derived(models[BACKBONE], models[MAIN], modality, main_rows))
        completed = []
        for content in contents:
            if not content.failure:
                rows = {**content.rows, (stored[BACKBONE], modality): next(derived)}
                content = replace(content, rows=rows)
            completed.append(content)
        return completed


def _joined(batches: Iterator[list[Content]]) -> list[Content]:
    return list(chain.from_iterable(batches))
