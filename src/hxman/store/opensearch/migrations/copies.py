"""The copy that an upgrade sets aside under another name, as a way back."""

from dataclasses import replace
from typing import cast

from hxman.store.opensearch.address import Address
from hxman.store.opensearch.client import Client, Json
from hxman.store.opensearch.control_index import ControlIndex
from hxman.store.opensearch.lease import Lease
from hxman.store.opensearch.write_lock import WriteLock

_MAX_STEM_LENGTH = 170  # With its suffix, a copy's name stays within the 200 that a URL allows.


def set_aside(control: ControlIndex, lease: Lease) -> Address:
    """Copy the collection as it is. The engine shares the files of a cloned index."""
    client = control.client
    collection = client.address.name
    with WriteLock(control).take() as (_, state):  # So that no earlier release writes by key.
        name = f"{collection[:_MAX_STEM_LENGTH]}-before-upgrade-format-{state['format']}"
        address = replace(client.address, name=name)
        lease.set_state(earlier_copies=[name])
        drop_copy(client, name)  # An upgrade that was stopped may have left one.
        # Format 1 kept the space that was being filled in an index of its own.
        for generation in (state["current"], cast(Json, state).get("staged")):
            if generation:
                _clone(client, f"{collection}.{generation['name']}", f"{name}.{generation['name']}")
        unheld = state.copy()
        unheld.update({"writers": {}, "turn": {}, "earlier_copies": []})
        control.copy_to(ControlIndex(client.for_collection(address)), unheld)
    return address


def earlier_copies(control: ControlIndex) -> list[Address]:
    """List the copies that still exist."""
    state = control.state()
    names = state.get("earlier_copies", []) if state else []
    client = control.client
    addresses = [replace(client.address, name=name) for name in names]
    return [
        address for address in addresses if ControlIndex(client.for_collection(address)).state()
    ]


def drop_copy(client: Client, name: str) -> None:
    """Delete a copy's indices, if it has any."""
    for index in (name, *client.indices_under(name)):
        client.delete_index(index)


def _clone(client: Client, index: str, clone: str) -> None:
    client.call("PUT", f"/{index}/_settings", {"index.blocks.write": True})
    try:
        body = {"settings": {"index.blocks.write": None}}
        client.call("POST", f"/{index}/_clone/{clone}", body, wait_for_active_shards=1)
    finally:
        client.call("PUT", f"/{index}/_settings", {"index.blocks.write": None})
