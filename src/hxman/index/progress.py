"""How far indexing has come, as any process can tell from the store."""

import time

from hxman.core.items import MEDIA
from hxman.index.notes import PACE, PartitionState
from hxman.index.reader import IndexReader
from hxman.messages.notices import warn
from hxman.schema.conditions import has
from hxman.schema.terms import of_waiting

WAITING_FILES = has(*map(of_waiting, MEDIA))
WAITING_TEXTS = has(of_waiting("text"))

_SECONDS_UNTIL_STALE = 180
"""A job notes its pace every few seconds, so one that has been silent for this long has died."""


def waiting_count(index: IndexReader) -> int:
    """How many items are not encoded yet."""
    return sum(index.store.count([WAITING_FILES, WAITING_TEXTS]))


def seconds_left(index: IndexReader, waiting: int) -> int | None:
    """How long the waiting items will take. That is known only while a job is at work."""
    pace = index.notes.value(PACE) if waiting else None
    if pace is None:
        return None
    items_a_second, noted_at = pace
    if time.time() - noted_at >= _SECONDS_UNTIL_STALE:
        return None
    return round(waiting / float(items_a_second))


def warn_of_waiting(index: IndexReader) -> None:
    """For work that needs every item's vector."""
    files, texts = index.store.count([WAITING_FILES, WAITING_TEXTS])
    if files:
        warn("pending.images_left_out", count=files)
    if texts:
        warn("pending.texts_left_out", count=texts)


def missing_parts(index: IndexReader) -> list[str]:
    """The partitions, such as `2/4`, that have not finished every source which any has begun."""
    states = index.notes.partitions()
    begun = {key for state in states.values() for key in state.begun}
    begun &= {source.key for source in index.sources}
    missing = []
    for among in {int(name.partition("/")[0]) for name in states}:
        for number in range(1, among + 1):
            state = states.get(f"{among}/{number}", PartitionState([], []))
            if not begun <= set(state.finished):
                missing.append(f"{number}/{among}")
    return missing
