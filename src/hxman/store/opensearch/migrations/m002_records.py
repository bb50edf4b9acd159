"""Format 2 keeps each item as one record, with the rows of all spaces in its one document.

Format 1 had an index for each space, and documents of their own for sources and skipped files.
"""

import json
import math
import zlib
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import NamedTuple, cast

import numpy as np

from hxman.core import records
from hxman.core.items import Entry, Item, Listing, Rules, Skip, Source, link_follower
from hxman.core.metadata import Metadata
from hxman.messages.errors import ChangedError
from hxman.schema.terms import terms_of
from hxman.store.migrations.old_records import with_old_fields
from hxman.store.opensearch.client import Client, Json
from hxman.store.opensearch.control_index import ClusterState, ControlIndex
from hxman.store.opensearch.documents import binary_value
from hxman.store.opensearch.generation import Generation, IndexManifest
from hxman.store.opensearch.lease import Lease
from hxman.store.opensearch.queries import all_of
from hxman.store.opensearch.reindex import Reindexer
from hxman.store.protocol import MAIN, NEXT, Change, Rows, Space, StoredModel, VectorField
from hxman.util.arrays import batches
from hxman.util.progress import track

_ITEMS_AT_ONCE = 1000
_STATE_MEMBER_OF_ROLE = {MAIN: "current", NEXT: "staged"}


class _OldIndex(NamedTuple):
    name: str
    space: Space


def apply(control: ControlIndex, lease: Lease, state: ClusterState) -> None:
    """Copy the items of format 1 into a new generation."""
    client = control.client
    manifest, old_indices = _convert_spaces(control, cast(Json, state))
    new = Generation.create(control, manifest, None, {})
    sources = _convert_sources(control)
    main = old_indices[MAIN]
    count = client.count(main.name, all_of())
    with track("store_progress.upgrading", count) as advance:
        for batch in batches(_old_items(client, main, all_of(), sources), _ITEMS_AT_ONCE):
            new.put(_changes(client, old_indices, batch, sources), refresh=False)
            lease.check()
            advance(len(batch))
    new.refresh()
    if new.count_of(all_of()) != count:
        raise ChangedError(client.address)
    Reindexer(control, lease).publish(new)


def drop_old_documents(control: ControlIndex) -> None:
    """Delete format 1's documents for sources and skipped files, if there are any."""
    control.drop([*control.owners("source"), *control.owners("skip")])


def _convert_spaces(
    control: ControlIndex, state: Json
) -> tuple[IndexManifest, dict[str, _OldIndex]]:
    """Store each model under its space's name. Return the new manifest and the old indices."""
    manifest = IndexManifest("", state["current"]["layout"], {}, {})
    old_indices = {}
    for role, member in _STATE_MEMBER_OF_ROLE.items():
        old = state.get(member)
        if not old:
            continue
        content = control.read_file(old["name"], "model", old["file_sizes"]["model"])
        model = StoredModel(content, old["code_bytes"], old["vector_width"])
        manifest = manifest.with_model(control, role, model)
        old_indices[role] = _OldIndex(f"{control.client.address.name}.{old['name']}", model.space)
        control.client.refresh(old_indices[role].name)
    return manifest, old_indices


def _convert_sources(control: ControlIndex) -> dict[str, Source]:
    """Write the notes of the sources and their skipped files. Return the sources by path."""
    control.drop(control.values("note", ""))  # An upgrade that was stopped may have left some.
    stored = [(json.loads(value), key) for key, value in control.values("source", "").items()]
    sources: dict[str, Source] = {}
    for (_number, path, root, rules), key in sorted(stored):
        source = Source(Path(path), Path(root), Rules(tuple(rules["exclude"]), rules["columns"]))
        source = records.enrolled(source, sources.values())
        sources[path] = source
        found = control.values("skip", "", {"term": {"owner": key}}).values()
        skips = [Skip(*json.loads(value)[:2]) for value in found]
        control.put_notes(records.source_note(source) | records.skip_notes(source, skips))
    return sources


def _changes(
    client: Client,
    old_indices: dict[str, _OldIndex],
    batch: list[tuple[Item, Rows]],
    sources: dict[str, Source],
) -> list[Change]:
    """Join items of the main index with their rows in the staged one, where those are fresh."""
    staged_rows = {}
    if NEXT in old_indices:
        same_ids = {"ids": {"values": [str(item.id) for item, _ in batch]}}
        for item, rows in _old_items(client, old_indices[NEXT], same_ids, sources):
            staged_rows[item.id, item.digest] = rows
    changes = []
    for item, rows in batch:
        all_rows: dict[VectorField, Rows] = {(old_indices[MAIN].space, item.modality): rows}
        if (item.id, item.digest) in staged_rows:
            all_rows[old_indices[NEXT].space, item.modality] = staged_rows[item.id, item.digest]
        changes.append(Change(records.record_of(item), terms_of(item), all_rows))
    return changes


def _old_items(
    client: Client, index: _OldIndex, query: Json, sources: dict[str, Source]
) -> Iterator[tuple[Item, Rows]]:
    code_bytes = index.space.code_bytes
    code_fields = [f"code{word}" for word in range(math.ceil(code_bytes / 8))]  # 64 bits in each.
    body = {"query": query, "sort": ["order"], "docvalue_fields": ["vector", *code_fields]}
    follow_links = {path: link_follower(source) for path, source in sources.items()}
    for hit in chain.from_iterable(client.pages(index.name, body)):
        order, kind, taken, crc, digest, signature, _, listed = json.loads(hit["_source"]["record"])
        words = np.array([hit["fields"][field][0] for field in code_fields], "<i8")
        code = words.view(np.uint8)[:code_bytes]
        vector = np.frombuffer(binary_value(hit, "vector"), np.int8)
        # One checksum covered both. The vector is blamed, so that both are made again.
        is_sound = crc == zlib.crc32(code.tobytes()) ^ zlib.crc32(vector.tobytes())
        rows = Rows.checked(code[None], vector[None], codes_agree=True, vectors_agree=is_sound)
        listings = []
        for source_path, _, path, text, repeat, labels, fields in listed:
            if source_path in sources:
                entry = follow_links[source_path](Entry(kind, path, text, repeat, tuple(labels)))
                entry = with_old_fields(entry, json.dumps(fields))
                listings.append(Listing(sources[source_path], entry))
        metadata = Metadata(taken)
        item_id = int(hit["_id"])
        yield (
            Item(kind, digest, tuple(listings), signature, metadata, id=item_id, order=order),
            rows,
        )
