"""What the collection remembers of each source between jobs, and changes that touch that."""

from collections.abc import Iterable, Mapping, Sequence

from hxman.core import records
from hxman.core.items import Item, Skip, Source
from hxman.core.records import sealed
from hxman.index.notes import (
    FINGERPRINTS,
    PASSED_OVER,
    SUPERSEDED_ROWS,
    TABLE_ENDS,
    UNFINISHED_JOBS,
)
from hxman.ingest import changes
from hxman.ingest.writer import IndexWriter
from hxman.sources.inventory import Fingerprints, FolderFingerprint

UNSETTLED = FolderFingerprint("")
"""It matches no folder, so the next listing goes through the one that has it."""


def replace_skips(
    index: IndexWriter, source: Source, new: Iterable[Skip], old: Iterable[Skip] = ()
) -> None:
    before = records.skip_notes(source, old)
    after = records.skip_notes(source, new)
    if before != after:
        index.store.note(dict.fromkeys(before) | after)


def put_fingerprints(
    index: IndexWriter,
    source: Source,
    fingerprints: Fingerprints | None,
    passed_over: Mapping[str, int],
) -> None:
    index.store.note(
        {
            FINGERPRINTS + source.key: sealed(fingerprints) if fingerprints else None,
            PASSED_OVER + source.key: sealed(passed_over) if passed_over else None,
        }
    )


def unsettle(index: IndexWriter, source: Source, folders: Iterable[str]) -> None:
    """Make the source's next listing go through these folders."""
    before = dict(index.notes.fingerprints(source))
    after = before | dict.fromkeys(folders, UNSETTLED)
    if after != before:
        index.store.note({FINGERPRINTS + source.key: sealed(after)})


def drop_fingerprints(index: IndexWriter, sources: Iterable[Source]) -> None:
    """Make the next listing of these sources go through every folder."""
    if names := [FINGERPRINTS + source.key for source in sources]:
        index.store.note(dict.fromkeys(names))


def retire(index: IndexWriter, items: Sequence[Item]) -> int:
    """Take items out of every source that lists them. Returns how many went."""
    shared = [item for item in items if len(item.listings) > 1]
    drop_fingerprints(index, {source for item in shared for source, _ in item.listings})
    return index.apply(map(changes.retiring, items))


def forget(index: IndexWriter, source: Source) -> int:
    """Take a source out of the collection. Returns how many items went with it."""
    drop_fingerprints(index, [source])
    removed = index.apply(map(changes.unlisting, index.listed_by(source)))
    replace_skips(index, source, [], index.notes.skips(source))
    with index.store.transaction():
        superseded = index.store.notes(f"{SUPERSEDED_ROWS}{source.key}/")
        names = [prefix + source.key for prefix in (PASSED_OVER, TABLE_ENDS, UNFINISHED_JOBS)]
        index.store.note(dict.fromkeys([*names, *superseded]))
        index.strike_off(source)
    return removed
