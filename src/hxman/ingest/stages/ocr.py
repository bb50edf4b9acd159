"""The stage that reads the writing in pictures."""

import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

from hxman.core.items import Item
from hxman.index.feature_flags import ANY_OCR_MARK, OCR_MARK
from hxman.index.reader import THUMBNAIL
from hxman.ingest.changes import Update, with_findings
from hxman.ingest.stages.base import RecognitionStage, attempted, without_marks
from hxman.ingest.writer import IndexWriter
from hxman.media.image.files import ImageFile
from hxman.messages.notices import inform
from hxman.models import recognition
from hxman.schema.conditions import beginning
from hxman.schema.terms import of_examined
from hxman.store.protocol import MAIN, Rows
from hxman.util import environment
from hxman.util.arrays import batches, restore
from hxman.util.progress import track

_ACCENTED_LETTER = re.compile("[À-ư]")
_JUDGED_AT_ONCE = 1000
_GLANCED_AT_ONCE = 100
_NOTHING = (False,), ()
"""What a glance gives for a photo with no lettering, and for one that cannot be read."""


class OcrStage(RecognitionStage):
    """OCR takes seconds a picture, so it reads only those that seem to have writing."""

    feature = "writing"

    def run(self, ids: Sequence[int]) -> None:
        likely, others = self._sort_out(ids)
        likely += self._with_lettering(self.within_reach(others))
        if likely := self.within_reach(likely):
            self._read(likely)

    def _sort_out(self, ids: Sequence[int]) -> tuple[list[int], list[int]]:
        """Return the pictures whose vector suggests a document or a screen, and the others."""
        store = self.index.store
        model = self.pipeline.model
        gate = recognition.WritingGate(model)
        likely: list[int] = []
        others: list[int] = []
        for batch in batches(ids, _JUDGED_AT_ONCE):
            rows = store.rows((store.spaces[MAIN], "image"), batch)
            if not rows:
                continue
            vectors = restore(Rows.joined(list(rows.values())).vectors)
            passes = dict(zip(rows, gate.passes(model.embeddings(vectors)), strict=True))
            items = list(self.index.get(rows))
            read_well = [item for item in items if item.writing and _needs_no_second_look(item)]
            self.index.apply(_saving(item, item.writing) for item in read_well)
            for item_id in sorted(rows.keys() - {item.id for item in read_well}, reverse=True):
                (likely if passes[item_id] else others).append(item_id)
        return likely, others

    def _with_lettering(self, ids: Sequence[int]) -> list[int]:
        """Return the photos that have large lettering, and mark the others as seen."""
        if not ids:
            return []
        detector = recognition.LetteringDetector()
        cores = environment.cores()

        def has_lettering(item: Item, thumbnail: bytes | None) -> Iterator[bool]:
            file = ImageFile(Path(), thumbnail) if thumbnail else self.index.picture(item)
            yield detector.has_lettering(file.decode(recognition.GLANCE_SIDE // 2))

        def glance(item: Item, thumbnail: bytes | None) -> tuple[bool, ...] | None:
            return attempted(item, partial(has_lettering, item, thumbnail))

        lettered = []
        with track("step.lettering", len(ids)) as advance, ThreadPoolExecutor(cores) as threads:
            for batch in batches(ids, _GLANCED_AT_ONCE):
                items = list(self.index.get(batch))
                names = [THUMBNAIL + item.digest for item in items]
                thumbnails = map(self.index.stored_pictures(names).get, names)
                seen = list(zip(items, threads.map(glance, items, thumbnails), strict=True))
                lettered += [item.id for item, found in seen if found == (True,)]
                self.index.apply(_saving(item, ()) for item, found in seen if found in _NOTHING)
                advance(len(batch))
        return lettered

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
        return replace(without_marks(item, ANY_OCR_MARK), writing=())

    ids = index.store.ids(beginning(of_examined(ANY_OCR_MARK)))
    index.apply(Update(item_id, forget) for item_id in ids)


def _needs_no_second_look(item: Item) -> bool:
    """Earlier releases dropped Vietnamese letters, so a text with any accent is read again."""
    return not _ACCENTED_LETTER.search("".join(item.writing))


def _saving(seen: Item, lines: tuple[str, ...]) -> Update:
    def with_lines(item: Item) -> Item:
        item = without_marks(item, ANY_OCR_MARK)
        return replace(item, writing=lines, examined=(*item.examined, OCR_MARK))

    return with_findings(seen, with_lines)
