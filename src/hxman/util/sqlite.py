"""How SQLite keeps a file private and whole, on whatever drive it lies."""

import sqlite3
from contextlib import suppress
from pathlib import Path

from hxman.util.environment import is_on_network
from hxman.util.files import PRIVATE_FILE


def create_private_database(file: Path) -> None:
    """Create an empty file that only its owner can read, unless the file exists.

    SQLite gives its journals the same mode.
    """
    # To open and close an existing file would cancel the locks that SQLite holds on it.
    with suppress(FileExistsError):
        file.touch(PRIVATE_FILE, exist_ok=False)


def choose_journal(connection: sqlite3.Connection, file: Path) -> None:
    """Choose the kind of journal that suits the file's drive. Call it before any other use.

    A write-ahead log lets readers work beside a writer, but it needs shared memory, which a
    network drive cannot give.
    """
    if not is_on_network(file):
        connection.execute("PRAGMA journal_mode = WAL")
        return
    # Under an exclusive lock, a file that came here with such a log opens without that memory.
    # The lock is given up at the next read.
    connection.executescript(
        """
        PRAGMA locking_mode = EXCLUSIVE;
        PRAGMA journal_mode = DELETE;
        PRAGMA locking_mode = NORMAL;
        SELECT count(*) FROM sqlite_master
        """
    )
