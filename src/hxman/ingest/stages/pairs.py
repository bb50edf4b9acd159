"""The stage that gives each picture its pair code, if the collection's model makes those."""

from collections.abc import Sequence
from itertools import chain

import numpy as np

from hxman.core.items import Item
from hxman.index.pair_space import (
    VECTOR_WIDTH,
    awaiting_pair_code,
    pair_field,
    pair_model,
    paired_text,
)
from hxman.index.reader import IndexReader
from hxman.ingest.changes import Update, with_paired_text
from hxman.ingest.content import ContentReader
from hxman.ingest.stages.base import Stage
from hxman.models.coding import BulkCoder
from hxman.store.protocol import MAIN, PAIR, Rows, VectorField
from hxman.util.arrays import batches
from hxman.util.progress import pause_point, track

_ITEMS_AT_ONCE = 256
"""Some seconds of work, which is all that a stopped job loses."""


class PairStage(Stage):
    """It reads no file, since a pair's code needs only the picture's stored code and vector."""

    def pending(self) -> list[int]:
        store = self.index.store
        return store.ids(awaiting_pair_code(store)) if pair_field(store) else []

    def run(self, ids: Sequence[int]) -> None:
        with track("step.pair_codes", len(ids)) as advance:
            for batch in batches(ids, _ITEMS_AT_ONCE):
                self.index.apply(pair_updates(self.index, self.pipeline.coder, batch))
                advance(len(batch))
                pause_point()

    def run_pending(self) -> None:
        store = self.index.store
        if self.pipeline.model.pair_coder:
            if not pair_field(store):
                store.add_space(PAIR, pair_model(store))
        elif PAIR in store.spaces:
            store.assign({role: role for role in store.spaces if role != PAIR})
        super().run_pending()


def pair_updates(index: IndexReader, coder: BulkCoder, ids: Sequence[int]) -> list[Update]:
    """Make these pictures' rows. One whose caption must wait for its model gets none yet."""
    store = index.store
    stored = store.rows((store.spaces[MAIN], "image"), ids)
    items = [item for item in index.get(stored) if not stored[item.id].damage]
    captions = _caption_rows(index, coder, items)
    updates = []
    for item in items:
        image = stored[item.id]
        codes = image.codes
        if caption := paired_text(item):
            if caption not in captions:
                continue
            text = captions[caption]
            codes = coder.model.pair_codes(image.codes, image.vectors, text.codes, text.vectors)
        rows = Rows(codes, np.ones((1, VECTOR_WIDTH), np.int8))
        updates.append(with_paired_text(item, {(store.spaces[PAIR], "image"): rows}))
    return updates


def _caption_rows(index: IndexReader, coder: BulkCoder, items: Sequence[Item]) -> dict[str, Rows]:
    """A caption that is also an item of its own, as in most tables, is not encoded again."""
    texts = list(dict.fromkeys(filter(None, map(paired_text, items))))
    contents = chain.from_iterable(ContentReader(index, coder).texts(texts))
    vector_field: VectorField = index.store.spaces[MAIN], "text"
    return {
        text: content.rows[vector_field]
        for text, content in zip(texts, contents, strict=True)
        if not content.failure
    }
