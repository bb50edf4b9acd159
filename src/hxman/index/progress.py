"""How far indexing has come, as any process can tell from the store."""

import time
from collections.abc import Iterable

from hxman.core.items import MEDIA, Source
from hxman.core.records import unsealed
from hxman.index.reader import IndexReader
from hxman.messages.notices import log
from hxman.schema.conditions import has
from hxman.schema.terms import of_waiting
from hxman.store.protocol import Snapshot

WAITING = has(*map(of_waiting, MEDIA))
WAITING_TEXTS = has(of_waiting("text"))
PACE = "pace"
PARTS = "part/"
_SECONDS_UNTIL_STALE = 180


def progress(catalogue: IndexReader) -> dict[str, int | None]:
    """The seconds are known only while a run is at work."""
    waiting, seconds = sum(catalogue.store.count([WAITING, WAITING_TEXTS])), None
    for note in catalogue.store.notes(PACE).values() if waiting else ():
        rate, noted = unsealed(note)
        seconds = round(waiting / rate) if time.time() - noted < _SECONDS_UNTIL_STALE else None
    return {"waiting": waiting, "seconds_left": seconds}


def warn_of_waiting(catalogue: IndexReader) -> None:
    counts = catalogue.store.count([WAITING, WAITING_TEXTS])
    for kind, count in zip(("images", "texts"), counts, strict=True):
        if count:
            message = "%s %s are still waiting to be indexed, and are left out."
            log.warning(message, f"{count:,}", kind)


def missing_parts(store: Snapshot, sources: Iterable[Source]) -> list[str]:
    """Those that have not finished every source which any part has begun."""
    notes = {name.removeprefix(PARTS): unsealed(note) for name, note in store.notes(PARTS).items()}
    begun = {key for own, _ in notes.values() for key in own} & {source.key for source in sources}
    return [
        f"{number}/{among}"
        for among in {int(name.partition("/")[0]) for name in notes}
        for number in range(1, among + 1)
        if not begun <= {*notes.get(f"{among}/{number}", ([], []))[1]}
    ]
