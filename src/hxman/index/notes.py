"""What a collection keeps in its store's key-value notes, apart from its sources.

Every name here is stored, so it cannot change. Every value is JSON behind a checksum.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

from hxman.core import records
from hxman.core.items import Skip, Source
from hxman.sources.inventory import Fingerprints, FolderFingerprint
from hxman.store.protocol import Snapshot

# These three are followed by a source's key.
FINGERPRINTS = "survey/"
TABLE_ENDS = "ending/"
PASSED_OVER = "passed over/"

# These two are followed by a source's key, a slash and the digest of a row's key.
DELETED_ROWS = "deleted/"
SUPERSEDED_ROWS = "superseded/"

AMONG_THE_SETTINGS = "settings/"
"""Every search needs these notes, so one request reads them all."""
STALE_WORDS = f"{AMONG_THE_SETTINGS}stale words"
"""It is there while the index has the words of other fields than the settings say."""
TOKEN_SECRET = f"{AMONG_THE_SETTINGS}secret"
CLICK_MODEL = f"{AMONG_THE_SETTINGS}clicks"
"""It names the blob that holds what was learned from clicks."""

SHARES = "share/"
"""It is followed by the id of a shared link."""
UNFINISHED_JOBS = "unfinished job/"
"""It is followed by a source's key, and says whether a server should go on with that source."""
HAS_ANNOTATIONS = "has annotations"

LINEAGE = "lineage"
"""A random text that a collection gets when it is made, and shares with its copies."""
LAST_COPY = "last copy"
PARTITIONS = "part/"
UNFINISHED_COPY = "unfinished copy"
PACE = "pace"
FEATURE_FLAGS = "extras"
LAST_PURGE = f"{FINGERPRINTS}purged"
LAST_ALBUMS = f"{FINGERPRINTS}albums"
"""These two lie among the fingerprints because, like those, they may be dropped at any time."""


class UnfinishedCopy(NamedTuple):
    """A copy into this collection that was begun and has not ended."""

    original: str | None
    is_merge: bool


class TableEnd(NamedTuple):
    """How a table ended when it was last applied."""

    size: int
    has_line_end: bool


class PartitionState(NamedTuple):
    """The keys of the sources that one partition of a job has begun, and has finished."""

    begun: list[str]
    finished: list[str]


class HeldRow(NamedTuple):
    """A row of a table that makes no item for as long as it stays as it is."""

    note_name: str
    source_key: str
    key_digest: str
    row_digest: str


def held_row_name(prefix: str, source_key: str, key_digest: str) -> str:
    return f"{prefix}{source_key}/{key_digest}"


class Notes:
    """Typed access to a store's notes."""

    def __init__(self, store: Snapshot) -> None:
        self._store = store

    def values(self, prefix: str) -> dict[str, Any]:
        """The values of the notes whose names begin with the prefix."""
        found = self._store.notes(prefix)
        return {name: records.unsealed(note) for name, note in found.items()}

    def value(self, name: str, default: Any = None) -> Any:
        return self.values(name).get(name, default)

    def skips(self, source: Source) -> list[Skip]:
        """The files of a source that could not be indexed."""
        found = self.values(f"{records.SKIPS}{source.key}/")
        return sorted(Skip(*skip) for skip in found.values())

    def fingerprints(self, source: Source) -> Fingerprints:
        """How each of a source's folders looked when it was last mirrored."""
        found = self.value(FINGERPRINTS + source.key, {})
        return {folder: FolderFingerprint(*stated) for folder, stated in found.items()}

    def table_ends(self, source: Source) -> dict[str, TableEnd]:
        """The ends of a source's tables, by their paths within it."""
        found = self.value(TABLE_ENDS + source.key, {})
        return {path: TableEnd(*stated) for path, stated in found.items()}

    def held_rows(self, prefix: str) -> list[HeldRow]:
        """The rows whose key was deleted, or those whose key another table has taken over."""
        rows = []
        for name, row_digest in self.values(prefix).items():
            _, source_key, key_digest = name.split("/")
            rows.append(HeldRow(name, source_key, key_digest, row_digest))
        return rows

    def passed_over(self) -> list[Mapping[str, int]]:
        """For each source, how many files of each kind it holds that are not indexed."""
        return list(self.values(PASSED_OVER).values())

    def partitions(self) -> dict[str, PartitionState]:
        """The state of each partition, under a name such as `4/2` for the second of four."""
        found = self.values(PARTITIONS)
        return {name.removeprefix(PARTITIONS): PartitionState(*found[name]) for name in found}

    def unfinished_copy(self) -> UnfinishedCopy:
        return UnfinishedCopy(*self.value(UNFINISHED_COPY, (None, False)))
