"""The stages that give items their vectors in a space that lacks them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain, islice
from pathlib import Path

from hxman.core.features import Coded, Modality
from hxman.core.items import TIMED, Item
from hxman.index.progress import WAITING_TEXTS
from hxman.index.reader import IndexReader
from hxman.index.stored_models import model_in, stored_form
from hxman.ingest import spaces
from hxman.ingest.changes import with_findings
from hxman.ingest.pipeline import Pipeline
from hxman.ingest.stages.base import Stage
from hxman.ingest.writer import IndexWriter
from hxman.media.image.files import UnreadableImageError
from hxman.messages.errors import HxmanError
from hxman.messages.notices import warn
from hxman.models.coding import BulkCoder, CodedInput
from hxman.models.model import Model
from hxman.schema.conditions import InSpace, Not, all_of, has
from hxman.schema.terms import of_rows
from hxman.store.protocol import BACKBONE, MAIN, Rows, Space, VectorField
from hxman.util.arrays import batches
from hxman.util.progress import track

_ENCODED = has(*of_rows("image"), *of_rows("text"))
_DERIVED_AT_ONCE = 1000


def lacking(index: IndexReader, role: str) -> list[int]:
    """The items that should have rows in the space of this role, and have none."""
    return index.store.ids(all_of(_ENCODED, Not(InSpace(index.store.spaces[role].name))))


def unembedded(index: IndexReader) -> list[int]:
    """The items that lack rows in the main space, apart from files that wait to be read."""
    return [*lacking(index, MAIN), *index.store.ids(WAITING_TEXTS)]


class EmbedStage(Stage):
    """Encodes what the main space lacks.

    Such an item has waited for the model for Chinese, has gone back to what its user wrote, or
    was changed during a move to another model that was given up.
    """

    def pending(self) -> list[int]:
        return unembedded(self.index)

    def run(self, ids: Sequence[int]) -> None:
        embedder = Embedder(self.index, MAIN, self.pipeline.coder)
        left = list(embedder.embed(list(self.index.get(ids))))
        if texts := sum(item.kind == "text" for item in left):
            warn("stage.texts_wait", count=texts)
        self.pipeline.unreadable += [item for item in left if item.kind != "text"]


class Embedder:
    """Encodes items into the space of one role, from their files as those are now."""

    def __init__(self, index: IndexWriter, role: str, coder: BulkCoder) -> None:
        self._index = index
        self._space = index.store.spaces[role]
        self._coder = coder

    def embed(self, items: Sequence[Item]) -> Iterator[Item]:
        """Yields the items that cannot be encoded, as it comes to them."""
        images = [item for item in items if item.kind == "image"]
        pictures = [partial(self._index.picture, item) for item in images]
        yield from self._save(images, self._coder.images(pictures))
        texts = [item for item in items if item.kind == "text"]
        yield from self._save(texts, self._coder.texts([item.text for item in texts]))
        yield from self._embed_timed([item for item in items if item.kind in TIMED])

    def _save(self, items: Sequence[Item], coded: Iterator[list[CodedInput]]) -> Iterator[Item]:
        remaining = iter(items)
        for results in coded:
            changes = []
            failed: dict[int, str] = {}
            for item, result in zip(islice(remaining, len(results)), results, strict=True):
                if result.coded:
                    rows = {(self._space, item.modality): Rows.of(result.coded)}
                    edit = partial(_with_digest, result.digest or "")
                    changes.append(with_findings(item, edit, rows))
                else:
                    failed[item.id] = item.digest
            self._index.apply(changes)
            # An item that was deleted or replaced by key meanwhile needs no rows.
            yield from [item for item in self._index.get(failed) if item.digest == failed[item.id]]

    def _embed_timed(self, items: Sequence[Item]) -> Iterator[Item]:
        with track("step.videos_and_recordings", len(items)) as advance:
            for item in items:
                try:
                    rows = {
                        (self._space, modality): Rows.of(self._coded_segments(item, modality))
                        for modality in item.modalities
                    }
                except UnreadableImageError:
                    yield item
                else:
                    self._index.apply([with_findings(item, rows=rows)])
                advance(1)

    def _coded_segments(self, item: Item, modality: Modality) -> Coded:
        segments = item.segments_in(modality)
        if modality == "image":
            starts = [segment.start or 0 for segment in segments]
            return self._coder.frames(item.file or Path(), starts)
        texts = [segment.text for segment in segments]
        results = list(chain.from_iterable(self._coder.texts(texts)))
        if any(result.failure for result in results):
            raise HxmanError("stage.no_chinese_model")
        return Coded.joined([result.coded for result in results if result.coded])


def _with_digest(digest: str, item: Item) -> Item:
    """A file that has changed loses its rows in other spaces, and its next listing reads it."""
    if digest == item.digest or item.is_kept:  # A kept copy may be smaller than the upload was.
        return item
    return replace(item.with_new_content(digest), signature="")


class DeriveStage(Stage):
    """Fills a space from the embeddings that the main one holds, without reading a file."""

    def __init__(self, pipeline: Pipeline, role: str) -> None:
        super().__init__(pipeline)
        self._role = role

    @cached_property
    def _model(self) -> Model:
        return model_in(self.index.store, self._role)

    @property
    def _space(self) -> Space:
        return self.index.store.spaces[self._role]

    def pending(self) -> list[int]:
        main = self.index.store.spaces[MAIN]
        condition = all_of(_ENCODED, InSpace(main.name), Not(InSpace(self._space.name)))
        return self.index.store.ids(condition)

    def run(self, ids: Sequence[int]) -> None:
        space = self._space
        for batch in batches(ids, _DERIVED_AT_ONCE):
            items = list(self.index.get(batch))
            rows: dict[int, dict[VectorField, Rows]] = {item_id: {} for item_id in batch}
            for modality in {modality for item in items for modality in item.modalities}:
                for item_id, made in self._derived(batch, modality).items():
                    rows[item_id][space, modality] = made
            whole = [item for item in items if len(rows[item.id]) == len(item.modalities)]
            self.index.apply(with_findings(item, rows=rows[item.id]) for item in whole)

    def _derived(self, ids: Sequence[int], modality: Modality) -> dict[int, Rows]:
        store = self.index.store
        stored = store.rows((store.spaces[MAIN], modality), ids)
        sound = {item_id: rows for item_id, rows in stored.items() if not rows.damage}
        made = spaces.derived(self._model, self.pipeline.model, modality, list(sound.values()))
        return dict(zip(sound, made, strict=True))


class BackboneStage(DeriveStage):
    """Keeps the backbone's own untrained codes beside those of a trained model."""

    def __init__(self, pipeline: Pipeline) -> None:
        super().__init__(pipeline, BACKBONE)

    def run_pending(self) -> None:
        store = self.index.store
        trained = self.pipeline.model
        if not trained.wants_backbone_space:
            return
        if BACKBONE not in store.spaces:
            store.add_space(BACKBONE, stored_form(Model.untrained(trained.backbone)))
        super().run_pending()
        spaces.refitted_if_due(store, self._model, BACKBONE)
