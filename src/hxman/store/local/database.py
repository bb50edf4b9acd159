"""The catalogue: a folder's SQLite file, with its tables and its transactions."""

import json
import sqlite3
import time
import zlib
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from hxman.util.sqlite import choose_journal, create_private_database

FILE_NAME = "catalogue.sqlite"
FORMAT_VERSION = 6
CHUNK_BITS = 14
"""Long lists of slots are cut into chunks of 2 ** 14 slots, so that a change rewrites little."""
EVERYTHING_CHANGED = "\t"
"""The name in the journal that tells readers to keep nothing. No term begins with a tab."""

# Every record has a small number, its slot, by which masks go. A deleted record's is used again.
_TABLES = """
CREATE TABLE records (
    slot INTEGER PRIMARY KEY, id INT UNIQUE, sequence INT, body TEXT, postings BLOB, crc INT
);
CREATE INDEX records_in_order ON records (sequence);
CREATE TABLE postings (
    id INTEGER PRIMARY KEY, term TEXT, chunk INT, slots BLOB, crc INT, UNIQUE (term, chunk)
);
CREATE TABLE spaces (
    role TEXT PRIMARY KEY, name TEXT, code_bytes INT, vector_width INT,
    codes_name TEXT, vectors_name TEXT, image_rows INT, text_rows INT
);
CREATE TABLE placements (
    vectors_name TEXT, modality TEXT, chunk INT, pairs BLOB, crc INT,
    UNIQUE (vectors_name, modality, chunk)
);
CREATE TABLE model_files (space TEXT PRIMARY KEY, content BLOB);
CREATE TABLE notes (name TEXT PRIMARY KEY, value TEXT);
-- Every transaction draws a new revision, which tells readers when what they hold is out of date.
CREATE TABLE counters (revision INT, next_number INT);
INSERT INTO counters VALUES (0, 1);
-- The blobs: thumbnails, kept pictures and spare records.
CREATE TABLE pictures (name TEXT PRIMARY KEY, content BLOB);
-- What the latest transactions changed, so that a reader need drop no more than that.
-- It holds marks in place of terms, or it would keep the words of deleted items.
CREATE TABLE journal (number INTEGER PRIMARY KEY, earlier INT, changed TEXT)
"""
_BUSY_SECONDS = 60  # How long a statement waits for another connection's lock.
_SECONDS_BETWEEN_TRIES = 0.002  # Short enough to slip in between two transactions of a job.
_MILLISECONDS_FOR_READERS = 50  # How long emptying the write-ahead log waits for them.
_WRITING_CACHE_KILOBYTES = 100_000  # A batch touches pages all over the index.
_JOURNAL_LENGTH = 1000  # In transactions. A reader that is further behind keeps nothing.
_MAX_CHANGES_NAMED = 1000  # A transaction that changes more lists is noted as changing all.


def is_busy(error: Exception) -> bool:
    """Return whether an error means that another connection holds a lock."""
    return getattr(error, "sqlite_errorname", "").startswith("SQLITE_BUSY")


def mark_of(name: str) -> int:
    """Return what stands for a term in the journal. A collision only costs a reader some work."""
    return zlib.crc32(name.encode())


def checksum(blob: bytes, key: str) -> int:
    """Return the checksum of a blob and of its key: the columns it is filed under, with tabs."""
    return zlib.crc32(blob, zlib.crc32(key.encode()))


class Database:
    """One connection to a catalogue."""

    def __init__(self, folder: Path, uri: str | None = None) -> None:
        """`uri` names another way to the catalogue. The rows' files are always in `folder`."""
        self.folder = folder
        self._connection = sqlite3.connect(
            uri or folder / FILE_NAME,
            timeout=_BUSY_SECONDS,
            isolation_level=None,
            check_same_thread=False,
            uri=bool(uri),
        )
        self.has_deleted = False
        """Whether items were deleted or retired since `empty_log`. The log has their words."""
        self._changed: set[str] | None = None
        """Within a transaction: the terms whose lists it has changed, and the placements."""

    def close(self) -> None:
        """Close the connection."""
        self._connection.close()

    def run(self, statement: str, *parameters: object) -> sqlite3.Cursor:
        """Run one statement."""
        return self._connection.execute(statement, parameters)

    def run_many(self, statement: str, rows: Iterable[tuple[object, ...]]) -> None:
        """Run one statement for each row of parameters."""
        self._connection.executemany(statement, rows)

    def run_script(self, script: str) -> None:
        """Run several statements. Unlike `executescript`, it does not end the transaction."""
        for statement in script.split(";"):
            self.run(statement)

    def value(self, query: str, *parameters: object) -> Any:
        """Return the first column of a query's first row, or None."""
        row = self.run(query, *parameters).fetchone()
        return row[0] if row else None

    def look_up(
        self, values: Iterable[object], columns: str, table: str, key: str
    ) -> sqlite3.Cursor:
        """Select the rows whose `key` is one of the values, in the order of the values.

        The table is called `found`, since `json_each` has a column `id` too.
        """
        query = f"SELECT {columns} FROM json_each(?) AS asked CROSS JOIN {table} AS found"
        return self.run(f"{query} ON found.{key} = asked.value", json.dumps(list(values)))

    def revision(self) -> int:
        """Return the random number that the last transaction drew."""
        return int(self.value("SELECT revision FROM counters"))

    def slot_count(self) -> int:
        """Return how many slots there are up to the last that is in use."""
        return int(self.value("SELECT coalesce(max(slot), -1) + 1 FROM records"))

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Write all or nothing. A transaction within another is a part of it."""
        if self._changed is not None:
            yield
            return
        self.run(f"PRAGMA cache_size = -{_WRITING_CACHE_KILOBYTES}")
        self.run("PRAGMA secure_delete = ON")
        self._begin_writing()
        self._changed = set()
        changes_before = self._connection.total_changes
        try:
            with self._connection:
                yield
                if self._changed or self._connection.total_changes > changes_before:
                    self._draw_revision(self._changed)
        finally:
            self._changed = None

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Let several statements see one state."""
        if self._connection.in_transaction:
            yield
            return
        self.run("BEGIN")
        with self._connection:
            yield

    def note_changed(self, names: Iterable[str]) -> None:
        """Tell readers, through the journal, that this transaction changes these lists."""
        if self._changed is not None:
            self._changed.update(names)

    def changed_since(self, revision: int) -> set[int] | None:
        """Return the marks of what has changed since a revision, or None if that is not known."""
        first = "SELECT number FROM journal WHERE earlier = ?"
        query = f"SELECT changed FROM journal WHERE number >= ({first})"
        entries = [json.loads(changed) for (changed,) in self.run(query, revision)]
        marks = set[int]().union(*entries)
        if not entries or mark_of(EVERYTHING_CHANGED) in marks:
            return None
        return marks

    def empty_log(self) -> None:
        """Empty the write-ahead log, which holds old pages. While someone reads, it is left."""
        self.has_deleted = False
        with self._busy_timeout(_MILLISECONDS_FOR_READERS), suppress(sqlite3.OperationalError):
            self.run("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()

    def copy_to(self, file: Path) -> None:
        """Copy one state of the whole catalogue, with what is still in its log."""
        create_private_database(file)
        with closing(sqlite3.connect(file)) as copy:
            self._connection.backup(copy)

    def choose_journal(self) -> None:
        """Choose the kind of journal that suits the folder's drive."""
        choose_journal(self._connection, self.folder)

    def create_tables(self) -> None:
        """Give an empty file the tables of the current format."""
        with self.transaction():
            self.run_script(_TABLES)
            self.run(f"PRAGMA user_version = {FORMAT_VERSION}")
            self.note_changed([EVERYTHING_CHANGED])

    def _begin_writing(self) -> None:
        """SQLite's own pauses grow to a tenth of a second, and miss a job's short gaps."""
        deadline = time.monotonic() + _BUSY_SECONDS
        with self._busy_timeout(0):
            while True:
                try:
                    self.run("BEGIN IMMEDIATE")
                    return
                except sqlite3.OperationalError as error:
                    if not is_busy(error) or time.monotonic() > deadline:
                        raise
                time.sleep(_SECONDS_BETWEEN_TRIES)

    @contextmanager
    def _busy_timeout(self, milliseconds: int) -> Iterator[None]:
        self.run(f"PRAGMA busy_timeout = {milliseconds}")
        try:
            yield
        finally:
            self.run(f"PRAGMA busy_timeout = {1000 * _BUSY_SECONDS}")

    def _draw_revision(self, changed: set[str]) -> None:
        names = changed if len(changed) <= _MAX_CHANGES_NAMED else [EVERYTHING_CHANGED]
        marks = json.dumps([mark_of(name) for name in names])
        inserted = self.run("INSERT INTO journal SELECT NULL, revision, ? FROM counters", marks)
        self.run("DELETE FROM journal WHERE number <= ? - ?", inserted.lastrowid, _JOURNAL_LENGTH)
        self.run("UPDATE counters SET revision = random()")
