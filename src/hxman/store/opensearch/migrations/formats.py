"""What can be done with a collection of each format, without upgrading it."""

from hxman.messages.errors import StoreError
from hxman.messages.notices import warn
from hxman.schema.conditions import Condition, term
from hxman.schema.terms import of_facet, of_label
from hxman.store.migrations.old_snapshot import OldFormatSnapshot
from hxman.store.opensearch.control_index import FORMAT_VERSION, ClusterState
from hxman.store.protocol import Snapshot

_OLDEST_READABLE_FORMAT = 3


class _WithOldTerms(OldFormatSnapshot):
    """Before format 5 the engine could not count by users' fields, and would answer with zeros."""

    def tally(self, prefix: str, only: Condition) -> dict[str, int]:
        if prefix.startswith((of_facet("column", ""), of_label(""), term("is", ""))):
            raise StoreError("opensearch.upgrade_to_count")
        return super().tally(prefix, only)

    def tally_in_order(
        self, prefix: str, only: Condition, most: int, *, descending: bool = False
    ) -> dict[str, int]:
        raise StoreError("opensearch.upgrade_to_count")


def is_current(state: ClusterState) -> bool:
    """Return whether the collection can be written to as it is."""
    return state["format"] == FORMAT_VERSION and not state.get("upgrading")


def is_readable_in_place(state: ClusterState) -> bool:
    """Return whether the collection can be searched as it is."""
    return state["format"] >= _OLDEST_READABLE_FORMAT


def adapted(snapshot: Snapshot, state: ClusterState) -> Snapshot:
    """Make the snapshot of a readable collection give current records and pictures."""
    if is_current(state):
        return snapshot
    has_current_terms = state["format"] == FORMAT_VERSION
    return OldFormatSnapshot(snapshot) if has_current_terms else _WithOldTerms(snapshot)


def warn_if_outdated(state: ClusterState, location: str) -> None:
    """Tell the user if a readable collection still has the terms of an earlier format."""
    if state["format"] < FORMAT_VERSION:
        warn("store.earlier_format", location=location)
