"""How SQLite keeps a file whole, on whatever drive it lies."""

import sqlite3
from contextlib import suppress
from pathlib import Path

from hxman.util.environment import is_on_network
from hxman.util.files import PRIVATE_FILE


def create_private_database(file: Path) -> None:
    """Unless it exists. SQLite gives its journals the same mode."""
    # To open and close an existing one would cancel the locks that SQLite holds on it.
    with suppress(FileExistsError):
        file.touch(PRIVATE_FILE, exist_ok=False)


def choose_journal(connection: sqlite3.Connection, file: Path) -> None:
    """Before any other use. A write-ahead log lets readers work beside a writer, but it needs
    shared memory, which a network drive cannot give.
    """
    if not is_on_network(file):
        connection.execute("PRAGMA journal_mode = WAL")
        return
    # Held alone, a file that came here with such a log opens without that memory.
    connection.executescript(
        "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = DELETE;"
        "PRAGMA locking_mode = NORMAL; SELECT count(*) FROM sqlite_master"
    )
