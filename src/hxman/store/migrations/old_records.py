"""Records as earlier formats wrote them, and what they become."""

import json
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from hxman.core.items import Entry, Item, Layers, OwnPicture, Source, Written
from hxman.core.records import Record, item_of, record_of, sealed, unsealed
from hxman.messages.errors import DamageError

_MAX_FIELD_DEPTH = 100  # A value that is nested more deeply could not be returned by a search.


def with_old_fields(entry: Entry, fields_as_json: str) -> Entry:
    """Give an entry the fields of its one row, as the formats without records kept them.

    Those formats let in any JSON, so what is nested too deeply becomes text.
    """
    try:
        row = json.loads(fields_as_json, parse_constant=lambda _: None)
        if fields_as_json.count("[") + fields_as_json.count("{") > _MAX_FIELD_DEPTH:
            row = {name: _flattened_if_too_deep(value) for name, value in row.items()}
    except RecursionError:
        row = {"fields": fields_as_json}
    return replace(entry, rows=(row,) if row else ())


def upgraded_record(record: Record) -> Record:
    """Give layers to a table's row that was edited by key in folder format 4 or cluster format 3.

    Any other record is returned as it is, and so is a damaged one, which `check` deals with.
    """
    if '"edited_from"' not in record.body:  # Most are spared the parsing.
        return record
    try:
        body = unsealed(record.body)
    except DamageError:
        return record
    listings = body[2]
    if not listings or "edited_from" not in listings[0][1]:
        return record
    [(source_key, entry)] = listings  # An item with a key has one listing.
    row_digest = entry.pop("edited_from")
    added_fields = entry.pop("own_fields", ())
    # A record holds nothing of its source but the key.
    sources = {source_key: Source(Path(), Path(), key=source_key)}
    item = item_of(record._replace(body=sealed(body)), sources)
    return record_of(replace(item, layers=_layers_of(item, row_digest, added_fields)))


def _layers_of(item: Item, row_digest: str, added_fields: Iterable[str]) -> Layers:
    """Those formats kept the entry as edited, and named only the fields that the table lacks."""
    entry = item.listings[0].entry
    fields = item.fields
    picture = OwnPicture(entry.path, item.digest, item.metadata) if item.kind == "image" else None
    text = entry.text or next(iter(entry.captions), "")
    lasting = Written(
        picture=picture if item.is_kept else None,
        fields={name: fields[name] for name in added_fields},
    )
    recent = Written(picture, text, fields, entry.labels)
    return Layers(lasting, recent, row_digest, stands_alone=False)


def _flattened_if_too_deep(value: object) -> object:
    return json.dumps(value) if _is_too_deep(value) else value


def _is_too_deep(value: object, depth: int = 0) -> bool:
    if depth > _MAX_FIELD_DEPTH:
        return True
    if isinstance(value, dict):
        value = list(value.values())
    return isinstance(value, list) and any(_is_too_deep(member, depth + 1) for member in value)
