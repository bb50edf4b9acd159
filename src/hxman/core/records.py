"""Items, sources and skipped files as a store keeps them: JSON behind a checksum.

An item's record is a list of its kind, digest, listings, signature, metadata and parts. If it has
any of the optional members, a dictionary of those follows.
"""

import json
import zlib
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, NamedTuple

from hxman.core.annotations import Annotations
from hxman.core.items import (
    FINDINGS,
    WRITTEN,
    Entry,
    Item,
    Kind,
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
from hxman.core.settings import Settings
from hxman.messages.errors import DamageError
from hxman.util.text import digest

SOURCES = "source/"
"""How the names of the notes begin that describe sources."""
SKIPS = "skip/"
"""How the names of the notes begin that describe skipped files."""
SETTINGS = "settings/search"
"""The name of the note that holds the `Settings`."""
SPARE = "record/"
"""How the names of the blobs begin that hold a second copy of a record."""
ANNOTATIONS = "annotations/"
"""How the names of the blobs begin that hold a second copy of an item's annotations."""

_CHECKSUM_BYTES = 4  # A CRC-32.
_CHECKSUM_DIGITS = 2 * _CHECKSUM_BYTES
_PICTURE_MAGIC = b"hxman"
_SOURCE_KEY_DIGITS = 8
_JSON = json.JSONEncoder(separators=(",", ":"))  # In ASCII, which spells any file's name.
_OPTIONAL_MEMBERS = (*FINDINGS, "absent_key", "albums", "is_album_copy")


class Record(NamedTuple):
    """An item as a store sees it: two numbers, and a text that the store does not interpret."""

    id: int
    order: int
    body: str


class SavedAnnotations(NamedTuple):
    """An item's annotations, with what it takes to find the item again."""

    annotations: Annotations
    kind: Kind
    place: str
    """The term of its file or its key."""
    has_key: bool


def sealed(value: object) -> str:
    """Write a value as JSON, behind its checksum."""
    text = _JSON.encode(value)
    return _checksum_of(text) + text


def unsealed(body: str) -> Any:
    """Read what `sealed` wrote, or raise `DamageError`."""
    text = body[_CHECKSUM_DIGITS:]
    if body[:_CHECKSUM_DIGITS] != _checksum_of(text):
        raise DamageError
    return json.loads(text)


def sealed_picture(content: bytes) -> bytes:
    """Put a checksum in front of a picture's bytes."""
    return _PICTURE_MAGIC + zlib.crc32(content).to_bytes(_CHECKSUM_BYTES) + content


def unsealed_picture(blob: bytes) -> bytes | None:
    """Read what `sealed_picture` wrote, or return None if it is damaged."""
    content = blob[len(_PICTURE_MAGIC) + _CHECKSUM_BYTES :]
    return content if sealed_picture(content) == blob else None


def record_of(item: Item) -> Record:
    """Turn an item into its record."""
    listings = [[source.key, _members_of(entry)] for source, entry in item.listings]
    metadata = _members_of(item.metadata)
    body: list[object] = [item.kind, item.digest, listings, item.signature, metadata, item.segments]
    optional = _filled_members(item, _OPTIONAL_MEMBERS)
    if item.layers:
        optional["layers"] = _layers_to_json(item.layers)
    if item.annotations:
        optional["annotations"] = asdict(item.annotations)
    if optional:
        body.append(optional)
    return Record(item.id, item.order, sealed(body))


def item_of(record: Record, sources: Mapping[str, Source]) -> Item:
    """Turn a record into its item. `sources` are the collection's, by their keys."""
    kind, content_digest, listings, signature, metadata, segments, *rest = unsealed(record.body)
    optional = _with_tuples(rest[0]) if rest else {}
    if "layers" in optional:
        optional["layers"] = _layers_from_json(optional["layers"])
    if "annotations" in optional:
        optional["annotations"] = Annotations(**_with_tuples(optional["annotations"]))
    return Item(
        kind=kind,
        digest=content_digest,
        listings=tuple(
            Listing(sources[source_key], Entry(**_with_tuples(entry)))
            for source_key, entry in listings
        ),
        signature=signature,
        metadata=Metadata(**_with_tuples(metadata)),
        segments=tuple(Segment(*segment) for segment in segments),
        id=record.id,
        order=record.order,
        **optional,
    )


def spare_of(item: Item, record: Record | None = None) -> dict[str, bytes]:
    """Make the blob with a second copy of an item's record, if the item has a key.

    No source could bring back all that was written to such an item.
    """
    key_digest = item.key_digest
    if not key_digest:
        return {}
    return {SPARE + key_digest: (record or record_of(item)).body.encode()}


def annotations_blob(saved: SavedAnnotations) -> bytes:
    """Write the second copy of an item's annotations."""
    return sealed([asdict(saved.annotations), *saved[1:]]).encode()


def saved_annotations_in(blobs: Mapping[str, bytes]) -> dict[str, SavedAnnotations]:
    """Read such blobs, but for those that are damaged."""
    found = {}
    for name, blob in blobs.items():
        with suppress(DamageError):
            members, *rest = unsealed(blob.decode("latin-1"))
            found[name] = SavedAnnotations(Annotations(**_with_tuples(members)), *rest)
    return found


def spelled(entry: Entry) -> str:
    """Write an entry as JSON, from which the digest of a table's row is made."""
    return json.dumps(_members_of(entry))


def sources_in(notes: Mapping[str, str]) -> dict[str, Source]:
    """Read the sources' notes. Return the sources by their keys, with that of written items."""
    sources = [WRITTEN, *map(source_of, notes.values())]
    return {source.key: source for source in sources}


def settings_in(notes: Mapping[str, str]) -> Settings:
    """Read the settings from some notes. Without their note they are the defaults."""
    return Settings(**unsealed(notes[SETTINGS])) if SETTINGS in notes else Settings()


def enrolled(source: Source, others: Collection[Source]) -> Source:
    """Give a new source its key and its number.

    The key comes from the path, so that partitions which begin together agree on it.
    """
    taken = {other.key for other in others}
    key = digest(str(source.path))[:_SOURCE_KEY_DIGITS]
    while key in taken:
        key = digest(key)[:_SOURCE_KEY_DIGITS]
    last_number = max((other.number for other in others), default=0)
    return replace(source, key=key, number=last_number + 1)


def source_note(source: Source) -> dict[str, str]:
    """Make the note that describes a source."""
    value = str(source.path), str(source.root), asdict(source.rules), source.key, source.number
    return {SOURCES + source.key: sealed(value)}


def source_of(note: str) -> Source:
    """Read what `source_note` wrote."""
    path, root, rules, key, number = unsealed(note)
    return Source(Path(path), Path(root), Rules(**_with_tuples(rules)), key, number)


def skip_notes(source: Source, skips: Iterable[Skip]) -> dict[str, str]:
    """Make a note for each of a source's skipped files."""
    return {f"{SKIPS}{source.key}/{digest(skip.path)}": sealed(skip) for skip in skips}


def _checksum_of(text: str) -> str:
    return f"{zlib.crc32(text.encode(errors='replace')):08x}"


def _layers_to_json(layers: Layers) -> dict[str, Any]:
    return {
        "own": _written_to_json(layers.own),
        "recent": _written_to_json(layers.recent),
        "row_digest": layers.row_digest,
        "stands_alone": layers.stands_alone,
        "covered": layers.covered,
    }


def _layers_from_json(members: dict[str, Any]) -> Layers:
    return Layers(
        own=_written_from_json(members["own"]),
        recent=_written_from_json(members["recent"]),
        row_digest=members["row_digest"],
        stands_alone=members["stands_alone"],
        covered=members.get("covered", {}),
    )


def _written_to_json(written: Written) -> dict[str, Any]:
    members: dict[str, Any] = {
        "text": written.text,
        "fields": written.fields,
        "labels": written.labels,
    }
    if picture := written.picture:
        members["picture"] = picture.path, picture.digest, _members_of(picture.metadata)
    return members


def _written_from_json(members: dict[str, Any]) -> Written:
    picture = None
    if "picture" in members:
        path, content_digest, metadata = members["picture"]
        picture = OwnPicture(path, content_digest, Metadata(**_with_tuples(metadata)))
    return Written(picture, members["text"], members["fields"], _as_tuple(members["labels"]))


def _members_of(value: Entry | Metadata) -> dict[str, Any]:
    return _filled_members(value, value.__slots__)


def _filled_members(value: object, names: Iterable[str]) -> dict[str, Any]:
    """Empty members are left out, so a new member does not change the records that lack it."""
    members = {}
    for name in names:
        if member := getattr(value, name):
            members[name] = member
    return members


def _with_tuples(members: dict[str, Any]) -> dict[str, Any]:
    """JSON gives lists where the frozen classes hold tuples."""
    return {name: _as_tuple(value) for name, value in members.items()}


def _as_tuple(value: object) -> Any:
    return tuple(map(_as_tuple, value)) if isinstance(value, list) else value
