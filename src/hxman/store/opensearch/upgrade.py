"""Earlier formats to the present one: a new index, to which one write of the head switches."""

import json
import zlib
from base64 import b64decode
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from hxman import records
from hxman.arrays import batches
from hxman.errors import ChangedError, DamageError
from hxman.facts import Facts
from hxman.items import Entry, Item, Listing, Rules, Skip, Source, link_follower
from hxman.progress import log, track
from hxman.store.opensearch.catalogue import FORMAT_VERSION, Catalogue, Head
from hxman.store.opensearch.client import Json
from hxman.store.opensearch.generation import Generation, Outline
from hxman.store.opensearch.lease import Lease
from hxman.store.opensearch.queries import all_of
from hxman.store.opensearch.succession import Succession
from hxman.store.protocol import MAIN, NEXT, Change, Rows, StoredModel
from hxman.terms.describing import terms_of


def bring_up_to_date(catalogue: Catalogue, lease: Lease, head: Head) -> None:
    """The cells are fitted again afterwards, as for any collection that has outgrown them."""
    client, old = catalogue.client, {MAIN: head["current"], NEXT: dict(head).get("staged")}
    if not (current := head["current"]):
        lease.change_head(lambda head: head.update({"format": FORMAT_VERSION}))
        return
    log.info(records.UPGRADING, client.address, FORMAT_VERSION)
    if head["format"] == 2:
        _describe_again(catalogue, lease, Generation(catalogue, Outline(**current)))
        return
    outline, indices = Outline("", current["layout"], {}, {}), {}
    for role, facts in old.items():
        if isinstance(facts, dict):
            content = catalogue.read_file(facts["name"], "model", facts["file_sizes"]["model"])
            model = StoredModel(content, facts["code_bytes"], facts["vector_width"])
            outline = outline.with_model(catalogue, role, model)
            indices[role] = f"{client.address.name}.{facts['name']}"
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
    Succession(catalogue, lease).publish(new)


def _describe_again(catalogue: Catalogue, lease: Lease, old: Generation) -> None:
    sources = records.sources_in(catalogue.values("note", records.SOURCES))

    def described(change: Change) -> Change:
        try:
            return change._replace(terms=terms_of(records.item_of(change.record, sources)))
        except DamageError:
            return change

    old.refresh()
    roles = {role: role for role in old.spaces}
    Succession(catalogue, lease).rewrite(old, old.outline, roles, lambda p: [*map(described, p)])


def _sources(catalogue: Catalogue) -> dict[str, Source]:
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
        order, kind, taken, crc, digest, stamp, _, listed = json.loads(hit["_source"]["record"])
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
        item = Item(kind, digest, tuple(listings), stamp, Facts(taken), id=int(hit["_id"]))
        yield replace(item, order=order), Rows.checked(code[None], vector[None], True, is_sound)
