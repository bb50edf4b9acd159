"""Format 5 keeps what the user wrote apart from what a table says, and guards it against damage.

A record with a key has layers and a spare copy, and a picture has a checksum.
"""

from contextlib import suppress

from hxman.core import records
from hxman.messages.errors import DamageError
from hxman.schema.conditions import beginning
from hxman.schema.terms import of_key_digest
from hxman.store.local.database import Database
from hxman.store.local.writer import LocalWriter
from hxman.store.migrations.old_pictures import PICTURE_PREFIXES, PICTURES_AT_ONCE, sealed_pictures
from hxman.store.migrations.old_records import upgraded_record
from hxman.util.arrays import batches
from hxman.util.progress import track


def apply(db: Database) -> None:
    """Turn the records of format 4 into those of format 5."""
    writer = LocalWriter(db)
    sources = records.sources_in(writer.notes(records.SOURCES))
    for batch in batches(writer.ids(beginning(of_key_digest("")))):
        spares: dict[str, bytes] = {}
        for old in writer.records(batch):
            record = upgraded_record(old)
            if record != old:
                db.run("UPDATE records SET body = ? WHERE id = ?", record.body, record.id)
            with suppress(DamageError):
                spares |= records.spare_of(records.item_of(record, sources))
        writer.put_blobs(spares)


def seal_pictures(db: Database) -> None:
    """Give a checksum to each intact picture that has none."""
    writer = LocalWriter(db)
    names = [name for prefix in PICTURE_PREFIXES for name in writer.blob_names(prefix)]
    with track("store_progress.upgrading", len(names)) as advance:
        for batch in batches(names, PICTURES_AT_ONCE):
            writer.put_blobs(sealed_pictures(writer.blobs(batch)))
            advance(len(batch))
