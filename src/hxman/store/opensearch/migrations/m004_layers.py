"""Format 4 keeps what the user wrote apart from what a table says, and guards it against damage.

A record with a key has layers and a spare copy, a picture has a checksum, and terms have changed.
"""

from hxman.core import records
from hxman.messages.errors import DamageError
from hxman.schema.terms import terms_of
from hxman.store.migrations.old_pictures import PICTURE_PREFIXES, PICTURES_AT_ONCE, sealed_pictures
from hxman.store.migrations.old_records import upgraded_record
from hxman.store.opensearch.control_index import ClusterState, ControlIndex
from hxman.store.opensearch.generation import Generation, IndexManifest
from hxman.store.opensearch.lease import Lease
from hxman.store.opensearch.reindex import Reindexer
from hxman.store.protocol import Change
from hxman.util.arrays import batches
from hxman.util.progress import track


def apply(control: ControlIndex, lease: Lease, state: ClusterState) -> None:
    """Copy the items of format 2, 3 or 4 into a new generation, with current records and terms."""
    assert state["current"] is not None
    old = Generation(control, IndexManifest(**state["current"]))
    sources = records.sources_in(control.values("note", records.SOURCES))

    def upgraded(page: list[Change]) -> list[Change]:
        changes = []
        spares: dict[str, bytes] = {}
        for document in page:
            record = upgraded_record(document.record)
            try:
                item = records.item_of(record, sources)
            except DamageError:
                changes.append(document)
                continue
            changes.append(Change(record, terms_of(item), document.rows))
            spares |= records.spare_of(item)
        control.put_blobs(spares)
        return changes

    old.refresh()
    same_roles = {role: role for role in old.spaces}
    Reindexer(control, lease).rewrite(old, old.manifest, same_roles, upgraded)


def seal_pictures(control: ControlIndex, lease: Lease) -> None:
    """Give a checksum to each intact picture that has none."""
    names = [name for prefix in PICTURE_PREFIXES for name in control.blob_names(prefix)]
    with track("store_progress.upgrading", len(names)) as advance:
        for batch in batches(names, PICTURES_AT_ONCE):
            control.put_blobs(sealed_pictures(control.blobs(batch)))
            lease.check()
            advance(len(batch))
