"""The SQLite file, and its tables."""

import json
import sqlite3
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from hxman.errors import StoreError
from hxman.journals import choose_journal

FILE_NAME = "catalogue.sqlite"
FORMAT_VERSION = 3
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
_OWN_TABLES = {"generations", "entries", "retired"}, {"records", "postings", "placements"}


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
            timeout=60,
            isolation_level=None,
            check_same_thread=False,
            uri=bool(uri),
        )
        self.run_many = self._connection.executemany
        self.close = self._connection.close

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
        self.run("PRAGMA cache_size = -100000")  # In kB. A batch touches pages all over the index.
        self.run("BEGIN IMMEDIATE")
        with self._connection:
            yield
            self.run("UPDATE counters SET revision = random()")

    def choose_journal(self) -> None:
        choose_journal(self._connection, self.folder)

    def create_tables(self) -> None:
        self.run_script(f"{_TABLES}; PRAGMA user_version = {FORMAT_VERSION}")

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
