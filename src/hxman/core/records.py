"""Items, sources and skipped files as a store keeps them: JSON behind a checksum."""

import json
import zlib
from collections.abc import Collection, Iterable, Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, NamedTuple

from hxman.core.items import (
    WRITTEN,
    Entry,
    Item,
    Layers,
    Listing,
    OwnPicture,
    Rules,
    Segment,
    Skip,
    Source,
    Written,
)
from hxman.core.metadata import Metadata
from hxman.messages.errors import DamageError
from hxman.util.text import digest

SOURCES, SKIPS = "source/", "skip/"
"""How the names of their notes begin."""
SPARE = "record/"
"""How the names of the blobs begin that hold a second copy of a record."""
_SEAL = b"hxman"
_MOST_BRACKETS = 100
_LATER_MEMBERS = "writing", "examined", "tags", "absent_key"


class Record(NamedTuple):
    id: int
    order: int
    body: str


def sealed(value: object) -> str:
    text = json.dumps(value, separators=(",", ":"))  # In ASCII, which spells any file's name.
    return f"{zlib.crc32(text.encode()):08x}{text}"


def unsealed(body: str) -> Any:
    if body[:8] != f"{zlib.crc32(body[8:].encode(errors='replace')):08x}":
        raise DamageError
    return json.loads(body[8:])


def sealed_picture(content: bytes) -> bytes:
    return _SEAL + zlib.crc32(content).to_bytes(4) + content


def unsealed_picture(blob: bytes) -> bytes | None:
    """None if it is damaged. Formats before 5 kept a picture as it is, with no checksum."""
    if not blob.startswith(_SEAL):
        return blob
    content = blob[len(_SEAL) + 4 :]
    return content if sealed_picture(content) == blob else None


def record_of(item: Item) -> Record:
    listings = [[source.key, _stated(entry)] for source, entry in item.listings]
    body = item.kind, item.digest, listings, item.signature, _stated(item.metadata), item.parts
    later = {name: own for name in _LATER_MEMBERS if (own := getattr(item, name))}
    if item.layers:
        later["layers"] = _stated_layers(item.layers)
    return Record(item.id, item.order, sealed((*body, later) if later else body))


def spare_of(item: Item) -> dict[str, bytes]:
    """A second copy of the record of an item with a key, which no source could bring back whole."""
    if not item.key_digest:
        return {}
    return {SPARE + item.key_digest: record_of(item).body.encode()}


def item_of(record: Record, sources: Mapping[str, Source]) -> Item:
    kind, content, listed, signature, metadata, parts, *later = unsealed(record.body)
    members = _tupled(later[0]) if later else {}
    if "layers" in members:
        members["layers"] = _layers(members["layers"])
    listings = []
    for source_key, stated in listed:
        row_digest = stated.pop("edited_from", "")
        own_fields = stated.pop("own_fields", ())
        listings.append(Listing(sources[source_key], Entry(**_tupled(stated))))
    metadata, parts = Metadata(**_tupled(metadata)), tuple(Segment(*part) for part in parts)
    item = Item(kind, content, tuple(listings), signature, metadata, parts, *record[:2], **members)
    if listed and row_digest:
        return replace(item, layers=_layers_of_format_4(item, row_digest, own_fields))
    return item


def _stated_layers(layers: Layers) -> dict[str, Any]:
    return {
        "own": _stated_written(layers.own),
        "recent": _stated_written(layers.recent),
        "row_digest": layers.row_digest,
        "stands_alone": layers.stands_alone,
    }


def _layers(stated: dict[str, Any]) -> Layers:
    own, recent = _written(stated["own"]), _written(stated["recent"])
    return Layers(own, recent, stated["row_digest"], stated["stands_alone"])


def _stated_written(written: Written) -> dict[str, Any]:
    stated: dict[str, Any] = {
        "text": written.text,
        "fields": written.fields,
        "labels": written.labels,
    }
    if picture := written.picture:
        stated["picture"] = picture.path, picture.digest, _stated(picture.metadata)
    return stated


def _written(stated: dict[str, Any]) -> Written:
    picture = None
    if "picture" in stated:
        path, content_digest, metadata = stated["picture"]
        picture = OwnPicture(path, content_digest, Metadata(**_tupled(metadata)))
    return Written(picture, stated["text"], stated["fields"], _as_tuple(stated["labels"]))


def _layers_of_format_4(item: Item, row_digest: str, own_fields: Iterable[str]) -> Layers:
    """It kept the entry as edited, and named only the fields that the table lacks."""
    entry, fields = item.listings[0].entry, item.fields
    picture = OwnPicture(entry.path, item.digest, item.metadata) if item.kind == "image" else None
    text = entry.text or next(iter(entry.captions), "")
    own = Written(picture if item.is_kept else None, fields={n: fields[n] for n in own_fields})
    return Layers(own, Written(picture, text, fields, entry.labels), row_digest, False)


def sources_in(notes: Mapping[str, str]) -> dict[str, Source]:
    """By their keys."""
    return {source.key: source for source in (WRITTEN, *map(source_of, notes.values()))}


def spelled(entry: Entry) -> str:
    return json.dumps(_stated(entry))


def enrolled(source: Source, others: Collection[Source]) -> Source:
    """Its key comes from its path, so that parts which begin together agree on it."""
    key, taken = digest(str(source.path))[:8], {other.key for other in others}
    while key in taken:
        key = digest(key)[:8]
    return replace(source, key=key, number=1 + max((o.number for o in others), default=0))


def source_note(source: Source) -> dict[str, str]:
    value = str(source.path), str(source.root), asdict(source.rules), source.key, source.number
    return {SOURCES + source.key: sealed(value)}


def source_of(note: str) -> Source:
    path, root, rules, key, number = unsealed(note)
    return Source(Path(path), Path(root), Rules(**_tupled(rules)), key, number)


def skip_notes(source: Source, skips: Iterable[Skip]) -> dict[str, str]:
    return {f"{SKIPS}{source.key}/{digest(skip.path)}": sealed(skip) for skip in skips}


def with_old_fields(entry: Entry, text: str) -> Entry:
    """Earlier formats kept one row's fields, and let in some that no search could return."""
    try:
        row = json.loads(text, parse_constant=lambda _: None)
        if text.count("[") + text.count("{") > _MOST_BRACKETS:
            row = {n: json.dumps(v) if _is_too_deep(v) else v for n, v in row.items()}
    except RecursionError:
        row = {"fields": text}
    return replace(entry, rows=(row,) if row else ())


def _is_too_deep(value: object, depth: int = 0) -> bool:
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return depth > _MOST_BRACKETS or any(_is_too_deep(one, depth + 1) for one in inner)


def _stated(value: Entry | Metadata) -> dict[str, Any]:
    """What is empty is left out, so a later release may add what it likes."""
    return {name: own for name in value.__slots__ if (own := getattr(value, name))}


def _tupled(stated: dict[str, Any]) -> dict[str, Any]:
    return {name: _as_tuple(value) for name, value in stated.items()}


def _as_tuple(value: object) -> Any:
    return tuple(map(_as_tuple, value)) if isinstance(value, list) else value
