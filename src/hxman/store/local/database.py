"""The SQLite file, and its tables."""

import json
import sqlite3
import time
import zlib
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from hxman.messages.errors import StoreError
from hxman.util.sqlite import choose_journal, create_private_database

FILE_NAME = "catalogue.sqlite"
FORMAT_VERSION = 5
CHUNK_BITS = 14
"""Long lists of slots are cut into chunks, so that a change rewrites little."""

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
INSERT INTO counters VALUES (0, 1)
"""
SINCE_FORMAT_4 = """
-- The blobs: thumbnails, kept pictures and spare records.
CREATE TABLE pictures (name TEXT PRIMARY KEY, content BLOB);
-- What the latest transactions changed, so that a reader need drop no more than that.
-- It holds marks in place of terms, or it would keep the words of deleted items.
CREATE TABLE journal (number INTEGER PRIMARY KEY, earlier INT, changed TEXT)
"""
EVERYTHING_CHANGED = "\t"
_PATIENCE = 60
_MILLISECONDS_FOR_READERS = 50
_JOURNAL_LENGTH, _MOST_CHANGES_NAMED = 1000, 1000
_OWN_TABLES = {"generations", "entries", "retired"}, {"records", "postings", "placements"}


def is_busy(error: Exception) -> bool:
    return getattr(error, "sqlite_errorname", "").startswith("SQLITE_BUSY")


def mark_of(name: str) -> int:
    """What stands for a term in the journal. Two with one mark only cost a reader some work."""
    return zlib.crc32(name.encode())


def checksum(blob: bytes, *key: object) -> int:
    """It also covers what the blob is filed under."""
    return zlib.crc32(blob, zlib.crc32("\t".join(map(str, key)).encode()))


def checked(blob: bytes, *key: object) -> tuple[bytes, int]:
    return blob, checksum(blob, *key)


class Database:
    def __init__(self, folder: Path, uri: str | None = None) -> None:
        """`uri` names another way to the catalogue. The rows' files are always in `folder`."""
        self.folder = folder
        self._connection = sqlite3.connect(
            uri or folder / FILE_NAME,
            timeout=_PATIENCE,
            isolation_level=None,
            check_same_thread=False,
            uri=bool(uri),
        )
        self.run_many = self._connection.executemany
        self.close = self._connection.close
        self.changed: set[str] | None = None
        """Within a transaction: the terms whose lists it has changed, and the placements."""

    def run(self, statement: str, *parameters: object) -> sqlite3.Cursor:
        return self._connection.execute(statement, parameters)

    def run_script(self, script: str) -> None:
        for statement in script.split(";"):  # executescript would end the transaction.
            self.run(statement)

    def value(self, query: str, *parameters: object) -> Any:
        """The first column of the first row, or None."""
        row = self.run(query, *parameters).fetchone()
        return row and row[0]

    def each(self, values: Iterable[object], columns: str, table: str, key: str) -> sqlite3.Cursor:
        """The rows whose `key` is one of the values, in turn."""
        query = f"SELECT {columns} FROM json_each(?) AS asked CROSS JOIN {table} AS found"
        return self.run(f"{query} ON found.{key} = asked.value", json.dumps(list(values)))

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """One within another is a part of it."""
        if self.changed is not None:
            yield
            return
        self.run("PRAGMA cache_size = -100000")  # In kB. A batch touches pages all over the index.
        self.run("PRAGMA secure_delete = ON")
        self._begin_writing()
        self.changed, before = set(), self._connection.total_changes
        try:
            with self._connection:
                yield
                if self.changed or self._connection.total_changes > before:
                    self._draw_revision(self.changed)
        finally:
            self.changed = None

    @contextmanager
    def reading(self) -> Iterator[None]:
        """One state, for several statements."""
        if self._connection.in_transaction:
            yield
            return
        self.run("BEGIN")
        with self._connection:
            yield

    def note_changed(self, names: Iterable[str]) -> None:
        if self.changed is not None:
            self.changed.update(names)

    def changed_since(self, revision: int) -> set[int] | None:
        """The marks of what has changed; or None, if that is not known."""
        first = "SELECT number FROM journal WHERE earlier = ?"
        query = f"SELECT changed FROM journal WHERE number >= ({first})"
        each = [json.loads(changed) for (changed,) in self.run(query, revision)]
        changed = set[int]().union(*each)
        return None if not each or mark_of(EVERYTHING_CHANGED) in changed else changed

    def _begin_writing(self) -> None:
        """SQLite's own pauses grow to a tenth of a second, and miss a run's short gaps."""
        deadline = time.monotonic() + _PATIENCE
        self.run("PRAGMA busy_timeout = 0")
        try:
            while True:
                try:
                    self.run("BEGIN IMMEDIATE")
                    return
                except sqlite3.OperationalError as error:
                    if not is_busy(error) or time.monotonic() > deadline:
                        raise
                time.sleep(0.002)
        finally:
            self.run(f"PRAGMA busy_timeout = {1000 * _PATIENCE}")

    def _draw_revision(self, changed: set[str]) -> None:
        names = changed if len(changed) <= _MOST_CHANGES_NAMED else [EVERYTHING_CHANGED]
        named = json.dumps([mark_of(name) for name in names])
        last = self.run(
            "INSERT INTO journal SELECT NULL, revision, ? FROM counters", named
        ).lastrowid
        self.run("DELETE FROM journal WHERE number <= ? - ?", last, _JOURNAL_LENGTH)
        self.run("UPDATE counters SET revision = random()")

    def empty_log(self) -> None:
        """The write-ahead log holds old pages. While someone reads, it is left for next time."""
        self.run(f"PRAGMA busy_timeout = {_MILLISECONDS_FOR_READERS}")
        try:
            with suppress(sqlite3.OperationalError):
                self.run("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
        finally:
            self.run(f"PRAGMA busy_timeout = {1000 * _PATIENCE}")

    def copy_to(self, file: Path) -> None:
        """One state of the whole catalogue, with what is still in its log."""
        create_private_database(file)
        with closing(sqlite3.connect(file)) as copy:
            self._connection.backup(copy)

    def choose_journal(self) -> None:
        choose_journal(self._connection, self.folder)

    def create_tables(self) -> None:
        self.run_script(_TABLES)

    def version(self) -> int:
        """0 where nothing was stored yet."""
        query = "SELECT name, user_version FROM sqlite_master, pragma_user_version"
        tables: dict[str, int] = dict(self.run(query))
        version = max(tables.values(), default=0)
        if tables and not (version and any(own <= tables.keys() for own in _OWN_TABLES)):
            raise StoreError(
                f"{self.folder / FILE_NAME} is another program's; "
                "give the collection a folder of its own."
            )
        if version > FORMAT_VERSION:
            raise StoreError(
                f"{self.folder} has collection format {version}, and this hxman reads up to "
                f"{FORMAT_VERSION}; upgrade hxman."
            )
        return version
