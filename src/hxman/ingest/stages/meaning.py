"""The stage that gives an item a sentence vector for each of its descriptions."""

from collections.abc import Iterable, Sequence

from hxman.core.items import Item
from hxman.index.meaning_space import AWAITING_MEANING, MEANING_FIELD, uses_meaning
from hxman.ingest.changes import RowsByField, Update, with_descriptions
from hxman.ingest.stages.base import Stage
from hxman.models import meaning
from hxman.schema.descriptions import descriptions_of
from hxman.store.protocol import Rows
from hxman.util.arrays import batches
from hxman.util.progress import pause_point, track

_ITEMS_AT_ONCE = 256
"""Some seconds of work, which is all that a stopped job loses."""
_TEXTS_AT_ONCE = 256
"""One film may have thousands of passages, and a job must be able to stop between them."""
_MOST_TEXTS_KEPT = 100_000
"""A caption is a text item and also describes its photo. With this many, they take 100 MB."""


class SentenceRows:
    """The rows of texts that have been encoded, so that a text that comes again is not."""

    def __init__(self) -> None:
        self._rows: dict[str, Rows] = {}
        self.lacks_model = False

    def encode(self, items: Iterable[Item]) -> None:
        """Encode these items' descriptions, if the model can be had. Earlier ones may be lost."""
        if len(self._rows) > _MOST_TEXTS_KEPT:
            self._rows.clear()
        texts = dict.fromkeys(text for item in items for text, _ in descriptions_of(item))
        new = [text for text in texts if text not in self._rows]
        if new and not meaning.can_load():
            self.lacks_model = True
            return
        for batch in batches(new, _TEXTS_AT_ONCE):
            codes, vectors, _ = Rows.of(meaning.coded_texts(batch))
            for row, text in enumerate(batch):
                self._rows[text] = Rows(codes[row : row + 1], vectors[row : row + 1])
            pause_point()

    def of(self, item: Item) -> RowsByField:
        """The item's rows, if it has descriptions and all of them have been encoded."""
        texts = [text for text, _ in descriptions_of(item)] if self._rows else []
        if not (texts and all(text in self._rows for text in texts)):
            return {}
        return {MEANING_FIELD: Rows.joined([self._rows[text] for text in texts])}


class MeaningStage(Stage):
    """It reads no file. Without the sentence model its items stay pending."""

    def pending(self) -> list[int]:
        store = self.index.store
        return store.ids(AWAITING_MEANING, newest=True) if uses_meaning(store) else []

    def run(self, ids: Sequence[int]) -> None:
        if not meaning.can_load():
            return
        sentences = SentenceRows()
        with track("step.meaning", len(ids)) as advance:
            for batch in batches(ids, _ITEMS_AT_ONCE):
                items = list(self.index.get(batch))
                sentences.encode(items)
                changes: list[Update] = []
                for item in items:
                    if rows := sentences.of(item):
                        changes.append(with_descriptions(item, rows))
                self.index.apply(changes)
                advance(len(batch))
