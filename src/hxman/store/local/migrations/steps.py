"""The steps from each format to the next.

For a new format, add a module with an `apply` function to `_STEPS`, raise `FORMAT_VERSION`, and
keep a fixture of the format in tests/stored. A step need not write terms: the inverted index is
rebuilt once after the last step.
"""

from hxman.store.local.database import EVERYTHING_CHANGED, FORMAT_VERSION, Database
from hxman.store.local.integrity import rebuild_postings
from hxman.store.local.migrations import m002_row_checksums, m003_records, m004_blobs, m005_layers
from hxman.store.local.migrations.formats import format_of

_STEPS = {
    2: m002_row_checksums.apply,
    3: m003_records.apply,
    4: m004_blobs.apply,
    5: m005_layers.apply,
}
"""Each step, under the format that it leads to. Format 6 has only new terms, so it needs none."""


def migrate(db: Database) -> None:
    """Bring a catalogue to the current format, in one transaction."""
    with db.transaction():
        _apply_steps(db)
        m005_layers.seal_pictures(db)
        db.run(f"PRAGMA user_version = {FORMAT_VERSION}")


def migrate_for_reading(db: Database) -> None:
    """Give a temporary copy the current tables and terms.

    Its pictures and its format's number stay as they are. There may be very many pictures, so
    `OldFormatSnapshot` upgrades the few that are read.
    """
    with db.transaction():
        _apply_steps(db)


def _apply_steps(db: Database) -> None:
    found = format_of(db)
    for version, step in _STEPS.items():
        if version > found:
            step(db)
    rebuild_postings(db)
    db.run("DELETE FROM journal")
    db.note_changed([EVERYTHING_CHANGED])
