"""What can be done with a collection of each format, without upgrading it."""

from hxman.messages.notices import warn
from hxman.store.migrations.old_snapshot import OldFormatSnapshot
from hxman.store.opensearch.control_index import FORMAT_VERSION, ClusterState
from hxman.store.protocol import Snapshot

_OLDEST_READABLE_FORMAT = 3


def is_current(state: ClusterState) -> bool:
    """Return whether the collection can be written to as it is."""
    return state["format"] == FORMAT_VERSION and not state.get("upgrading")


def is_readable_in_place(state: ClusterState) -> bool:
    """Return whether the collection can be searched as it is."""
    return state["format"] >= _OLDEST_READABLE_FORMAT


def adapted(snapshot: Snapshot, state: ClusterState) -> Snapshot:
    """Make the snapshot of a readable collection give current records and pictures."""
    return snapshot if is_current(state) else OldFormatSnapshot(snapshot)


def warn_if_outdated(state: ClusterState, location: str) -> None:
    """Tell the user if a readable collection still has the terms of an earlier format."""
    if state["format"] < FORMAT_VERSION:
        warn("store.earlier_format", location=location)
