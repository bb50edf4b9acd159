"""Telling which format a catalogue has."""

from hxman.messages.errors import StoreError
from hxman.messages.notices import warn
from hxman.schema.conditions import beginning, term
from hxman.schema.terms import of_key_digest
from hxman.store.local.database import FILE_NAME, FORMAT_VERSION, Database
from hxman.store.local.postings import terms_in

_TABLES_UP_TO_FORMAT_2 = {"generations", "entries", "retired"}
_TABLES_SINCE_FORMAT_3 = {"records", "postings", "placements"}


def format_of(db: Database) -> int:
    """Return the catalogue's format, or 0 if it is empty. Refuse a foreign or a newer one."""
    # One statement, so that a catalogue that is just being created is seen whole or not at all.
    rows = db.run("SELECT name, user_version FROM sqlite_master, pragma_user_version").fetchall()
    if not rows:
        return 0
    tables = {name for name, _ in rows}
    version: int = rows[0][1]
    has_our_tables = tables >= _TABLES_UP_TO_FORMAT_2 or tables >= _TABLES_SINCE_FORMAT_3
    if version <= 0 or not has_our_tables:
        raise StoreError("local_store.foreign", file=db.folder / FILE_NAME)
    if version > FORMAT_VERSION:
        raise StoreError(
            "local_store.newer_format", folder=db.folder, found=version, known=FORMAT_VERSION
        )
    return version


def is_readable_in_place(db: Database) -> bool:
    """Return whether the catalogue has the current tables, and terms that a search can use."""
    version = format_of(db)
    if version not in (4, 5):
        return version in (0, FORMAT_VERSION)
    # Later formats changed the terms of keys and fields. Mere photos only gained some.
    prefixes = of_key_digest(""), term("is", "")
    return not any(terms_in(db, beginning(prefix), 1) for prefix in prefixes)


def warn_if_outdated(db: Database, location: str) -> None:
    """Tell the user if a catalogue is read with the terms of an earlier format."""
    if format_of(db) < FORMAT_VERSION and is_readable_in_place(db):
        warn("store.earlier_format", location=location)
