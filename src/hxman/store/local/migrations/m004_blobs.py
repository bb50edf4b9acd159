"""Format 4 has a table for blobs, and a journal of what the latest transactions changed."""

from hxman.store.local.database import Database

_NEW_TABLES = """
CREATE TABLE pictures (name TEXT PRIMARY KEY, content BLOB);
CREATE TABLE journal (number INTEGER PRIMARY KEY, earlier INT, changed TEXT)
"""


def apply(db: Database) -> None:
    """Turn format 3 into format 4."""
    db.run_script(_NEW_TABLES)
