"""Upgrading a collection on a cluster, in an order that a second run can finish."""

from hxman.store.migrations.announcement import announce_upgrade
from hxman.store.opensearch.control_index import FORMAT_VERSION, ClusterState, ControlIndex
from hxman.store.opensearch.lease import Lease
from hxman.store.opensearch.migrations import m002_records, m004_layers
from hxman.store.opensearch.migrations.copies import set_aside
from hxman.store.opensearch.migrations.formats import is_current
from hxman.store.opensearch.reindex import Reindexer

_STEPS = {
    1: m002_records.apply,
    2: m004_layers.apply,  # Its records can be read as format 3's, and the rest is made again.
    3: m004_layers.apply,
    4: m004_layers.apply,  # Format 5 has only new terms, and that step makes all terms again.
}
"""Each step, under the format that it starts from."""


def upgrade(control: ControlIndex, lease: Lease, state: ClusterState) -> None:
    """Bring a collection to the current format, unless it has it. The caller holds the lease.

    The cells are fitted again afterwards, as for any collection that has outgrown them.
    """
    if is_current(state):
        return
    if not state["current"]:
        lease.set_state(format=FORMAT_VERSION, upgrading=False)
        return
    old_format = state["format"]
    if old_format < FORMAT_VERSION:
        copy = set_aside(control, lease)
        lease.set_state(upgrading=True)
        _STEPS[old_format](control, lease, state)
        announce_upgrade(str(control.client.address), old_format, FORMAT_VERSION, str(copy))
    # These change documents in place. Before the switch they would spoil the collection for an
    # earlier release, and for the next copy if this run were stopped.
    m002_records.drop_old_documents(control)
    m004_layers.seal_pictures(control, lease)
    Reindexer(control, lease).sweep()
    lease.set_state(upgrading=False)
