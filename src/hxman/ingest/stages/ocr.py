"""The stage that reads the writing in pictures."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

from hxman.core.items import Item
from hxman.index.feature_flags import OCR_MARK
from hxman.ingest.changes import Update, with_findings
from hxman.ingest.stages.base import RecognitionStage, attempted, without_marks
from hxman.ingest.writer import IndexWriter
from hxman.messages.notices import inform
from hxman.models import recognition
from hxman.schema.conditions import has
from hxman.schema.terms import of_examined
from hxman.store.protocol import MAIN, Rows
from hxman.util import environment
from hxman.util.arrays import batches, restore
from hxman.util.progress import track

_JUDGED_AT_ONCE = 1000


class OcrStage(RecognitionStage):
    """OCR takes seconds a picture, so it reads only those whose vector suggests writing."""

    feature = "writing"

    def run(self, ids: Sequence[int]) -> None:
        if likely := self.within_reach(self._sort_out(ids)):
            self._read(likely)

    def _sort_out(self, ids: Sequence[int]) -> list[int]:
        """Mark the pictures that are unlikely to hold writing as seen, and return the others."""
        store = self.index.store
        model = self.pipeline.model
        gate = recognition.WritingGate(model)
        likely: list[int] = []
        for batch in batches(ids, _JUDGED_AT_ONCE):
            rows = store.rows((store.spaces[MAIN], "image"), batch)
            if not rows:
                continue
            vectors = restore(Rows.joined(list(rows.values())).vectors)
            passes = dict(zip(rows, gate.passes(model.embeddings(vectors)), strict=True))
            likely += [item_id for item_id in rows if passes[item_id]]
            unlikely = list(self.index.get(item_id for item_id in rows if not passes[item_id]))
            self.index.apply(_saving(item, ()) for item in unlikely)
        return likely

    def _read(self, ids: Sequence[int]) -> None:
        inform("stage.pictures_to_read", count=len(ids))
        reader = recognition.WritingReader()
        cores = environment.cores()

        def lines_of(item: Item) -> Sequence[str]:
            return reader.lines(self.index.picture(item).decode(recognition.SIDE // 3))

        def read(item: Item) -> tuple[str, ...] | None:
            return attempted(item, partial(lines_of, item))

        with track("step.ocr", len(ids)) as advance, ThreadPoolExecutor(cores) as threads:
            for batch in batches(ids, 2 * cores):
                items = list(self.index.get(batch))
                found = zip(items, list(threads.map(read, items)), strict=True)
                self.index.apply(_saving(item, lines) for item, lines in found if lines is not None)
                advance(len(batch))


def forget_writing(index: IndexWriter) -> None:
    """Drop all that this stage has added."""

    def forget(item: Item) -> Item:
        return replace(without_marks(item, OCR_MARK), writing=())

    ids = index.store.ids(has(of_examined(OCR_MARK)))
    index.apply(Update(item_id, forget) for item_id in ids)


def _saving(seen: Item, lines: tuple[str, ...]) -> Update:
    def with_lines(item: Item) -> Item:
        return replace(item, writing=lines, examined=(*item.examined, OCR_MARK))

    return with_findings(seen, with_lines)
