"""Earlier formats to the present one: a new index, to which one write of the head switches."""

import json
import zlib
from base64 import b64decode
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import cast

import numpy as np

from hxman.core import records
from hxman.core.items import Entry, Item, Listing, Rules, Skip, Source, link_follower
from hxman.core.metadata import Metadata
from hxman.messages.errors import ChangedError, DamageError
from hxman.messages.notices import log
from hxman.schema.terms import terms_of
from hxman.store.opensearch.address import Address
from hxman.store.opensearch.client import Client, Json
from hxman.store.opensearch.control_index import FORMAT_VERSION, ClusterState, ControlIndex
from hxman.store.opensearch.generation import Generation, IndexManifest
from hxman.store.opensearch.lease import Lease
from hxman.store.opensearch.queries import all_of
from hxman.store.opensearch.reindex import Reindexer
from hxman.store.opensearch.write_lock import WriteLock
from hxman.store.protocol import MAIN, NEXT, UPGRADED, Change, Rows, StoredModel
from hxman.util.arrays import batches
from hxman.util.progress import track


def bring_up_to_date(catalogue: ControlIndex, lease: Lease, head: ClusterState) -> None:
    """The cells are fitted again afterwards, as for any collection that has outgrown them."""
    if not (current := head["current"]):
        lease.change_head(lambda head: head.update({"format": FORMAT_VERSION}))
        return
    copy = _set_aside(catalogue, lease)
    if head["format"] == 1:
        _take_over(catalogue, lease, current, dict(head).get("staged"))
    else:
        _describe_again(catalogue, lease, Generation(catalogue, IndexManifest(**current)))
    log.warning(UPGRADED, catalogue.client.address, head["format"], FORMAT_VERSION, copy)


def _set_aside(catalogue: ControlIndex, lease: Lease) -> Address:
    """Copy the collection as it is to another name. The engine shares the files of a clone."""
    client = catalogue.client
    with WriteLock(catalogue).take() as (_, head):  # So that no earlier release writes by key.
        name = f"{client.address.name[:170]}-before-upgrade-format-{head['format']}"
        address = replace(client.address, name=name)
        copy = ControlIndex(client.for_collection(address))
        lease.change_head(lambda head: head.update({"earlier_copies": [name]}))
        drop_copy(client, name)  # Of an upgrade that was stopped, so it may be stale.
        for generation in head["current"], dict(head).get("staged"):
            if isinstance(generation, dict):
                suffix = generation["name"]
                _clone(client, f"{client.address.name}.{suffix}", f"{name}.{suffix}")
        unheld = cast(ClusterState, {**head, "writers": {}, "turn": {}, "earlier_copies": []})
        catalogue.copy_to(copy, unheld)
    return address


def drop_copy(client: Client, name: str) -> None:
    own = (client.call("GET", f"/{name}.*/_alias") or {}).keys()
    for index in name, *own:
        client.call("DELETE", f"/{index}", expected=["index_not_found_exception"])


def _clone(client: Client, index: str, clone: str) -> None:
    client.call("PUT", f"/{index}/_settings", {"index.blocks.write": True})
    try:
        body = {"settings": {"index.blocks.write": None}}
        client.call("POST", f"/{index}/_clone/{clone}", body, wait_for_active_shards=1)
    finally:
        client.call("PUT", f"/{index}/_settings", {"index.blocks.write": None})


def _take_over(catalogue: ControlIndex, lease: Lease, current: Json, staged: object) -> None:
    client, old = catalogue.client, {MAIN: current, NEXT: staged}
    outline, indices = IndexManifest("", current["layout"], {}, {}), {}
    for role, metadata in old.items():
        if isinstance(metadata, dict):
            content = catalogue.read_file(
                metadata["name"], "model", metadata["file_sizes"]["model"]
            )
            model = StoredModel(content, metadata["code_bytes"], metadata["vector_width"])
            outline = outline.with_model(catalogue, role, model)
            indices[role] = f"{client.address.name}.{metadata['name']}"
            client.refresh(indices[role])
    new, sources = Generation.create(catalogue, outline, None, {}), _sources(catalogue)
    with track("Upgrading", count := client.count(indices[MAIN], all_of())) as advance:
        for batch in batches(_items(new, indices[MAIN], MAIN, all_of(), sources), 1000):
            ids = {"ids": {"values": [str(item.id) for item, _ in batch]}}
            staged = _items(new, indices[NEXT], NEXT, ids, sources) if NEXT in indices else []
            later = {(item.id, item.digest): rows for item, rows in staged}
            changes = []
            for item, rows in batch:
                each = {MAIN: rows, NEXT: later.get((item.id, item.digest))}
                own = {(new.spaces[role], item.modality): r for role, r in each.items() if r}
                changes.append(Change(records.record_of(item), terms_of(item), own))
            new.put(changes, refresh=False)
            lease.check()
            advance(len(batch))
    new.refresh()
    if new.count_of(all_of()) != count:
        raise ChangedError(client.address)
    Reindexer(catalogue, lease).publish(new)


def _describe_again(catalogue: ControlIndex, lease: Lease, old: Generation) -> None:
    sources = records.sources_in(catalogue.values("note", records.SOURCES))

    def described(page: list[Change]) -> list[Change]:
        changes, spares = [], dict[str, bytes]()
        for change in page:
            try:
                item = records.item_of(change.record, sources)
            except DamageError:
                changes.append(change)
                continue
            changes.append(change._replace(terms=terms_of(item)))
            spares |= records.spare_of(item)
        catalogue.put_blobs(spares)
        return changes

    old.refresh()
    roles = {role: role for role in old.spaces}
    Reindexer(catalogue, lease).rewrite(old, old.outline, roles, described)


def _sources(catalogue: ControlIndex) -> dict[str, Source]:
    catalogue.drop(catalogue.values("note", ""))  # Of an upgrade that was stopped.
    sources: dict[str, Source] = {}
    listed = sorted(
        (json.loads(value), key) for key, value in catalogue.values("source", "").items()
    )
    for (_, path, root, rules), key in listed:
        source = Source(Path(path), Path(root), Rules(tuple(rules["exclude"]), rules["columns"]))
        sources[path] = source = records.enrolled(source, sources.values())
        found = catalogue.values("skip", "", {"term": {"owner": key}}).values()
        skips = [Skip(*json.loads(value)[:2]) for value in found]
        catalogue.put_notes(records.source_note(source) | records.skip_notes(source, skips))
    return sources


def _items(
    new: Generation, index: str, role: str, query: Json, sources: dict[str, Source]
) -> Iterator[tuple[Item, Rows]]:
    code_bytes = new.spaces[role].code_bytes
    words = [f"code{word}" for word in range(-(-code_bytes // 8))]
    body = {"query": query, "sort": ["order"], "docvalue_fields": ["vector", *words]}
    followed = {path: link_follower(source) for path, source in sources.items()}
    for hit in (hit for page in new.client.pages(index, body) for hit in page):
        order, kind, taken, crc, digest, signature, _, listed = json.loads(hit["_source"]["record"])
        code = np.array([hit["fields"][word][0] for word in words], "<i8").view(np.uint8)[
            :code_bytes
        ]
        vector = np.frombuffer(b64decode(hit["fields"]["vector"][0] + "=="), np.int8)
        is_sound = crc == zlib.crc32(code.tobytes()) ^ zlib.crc32(vector.tobytes())
        listings = []
        for source, _, path, text, repeat, labels, fields in listed:
            if source in sources:
                entry = followed[source](Entry(kind, path, text, repeat, tuple(labels)))
                entry = records.with_old_fields(entry, json.dumps(fields))
                listings.append(Listing(sources[source], entry))
        item = Item(kind, digest, tuple(listings), signature, Metadata(taken), id=int(hit["_id"]))
        yield replace(item, order=order), Rows.checked(code[None], vector[None], True, is_sound)
