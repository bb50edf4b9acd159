"""Gathering a table's pairs into entries: one for each file, each text and each key."""

from collections.abc import Collection, Iterable
from dataclasses import replace

from hxman.core.items import Entry, Fields, Kind
from hxman.media.file_kinds import kind_of
from hxman.messages.errors import HxmanError
from hxman.sources.cells import EXCERPT_LENGTH
from hxman.sources.pairs import Pair
from hxman.util.text import distinct


def entries_of(rows: Iterable[Pair], timed: Collection[Kind] = ()) -> list[Entry]:
    """Return each file once, with what all its rows say of it; then each key; then each text."""
    by_image: dict[str, list[Pair]] = {}
    by_key: dict[str, list[Pair]] = {}
    texts = []
    repeats: dict[tuple[str, str], int] = {}
    for row in rows:
        if row.key:
            by_key.setdefault(row.key, []).append(row)
            continue
        if row.image:
            by_image.setdefault(row.image, []).append(row)
        if row.text:
            repeat = repeats.get((row.image, row.text), 0)
            repeats[row.image, row.text] = repeat + 1
            fields = _distinct_fields([row])
            texts.append(Entry("text", row.image, row.text, repeat, row.labels, fields))
    groups = [*by_image.values(), *by_key.values()]
    return [_entry(group, timed) for group in groups] + texts


def _entry(rows: list[Pair], timed: Collection[Kind]) -> Entry:
    """Make one entry of the rows that name one file or have one key."""
    labels = distinct(label for row in rows for label in row.labels)
    captions = tuple(dict.fromkeys(row.text for row in rows if row.text))
    paths = tuple(dict.fromkeys(row.image for row in rows if row.image))
    named = paths or captions
    if len(named) > 1:
        raise HxmanError(
            "item_key.names_two",
            key=rows[0].key,
            first=named[0][:EXCERPT_LENGTH],
            second=named[1][:EXCERPT_LENGTH],
        )
    entry = Entry("text", labels=labels, rows=_distinct_fields(rows), key=rows[0].key)
    if len(entry.rows) > 1:
        entry = _with_words_by_row(entry, rows)
    if not paths:
        return replace(entry, text=captions[0])
    return replace(entry, kind=kind_of(paths[0], timed), path=paths[0], captions=captions)


def _with_words_by_row(entry: Entry, rows: list[Pair]) -> Entry:
    """Note which captions and labels came with each of the entry's sets of fields."""
    captions: dict[str, dict[str, None]] = {repr(fields): {} for fields in entry.rows}
    labels: dict[str, set[str]] = {repr(fields): set() for fields in entry.rows}
    for row in rows:
        if not row.fields:
            continue
        labels[repr(row.fields)].update(row.labels)
        if row.text:
            captions[repr(row.fields)][row.text] = None
    row_captions = tuple(tuple(of_row) for of_row in captions.values())
    row_labels = tuple(tuple(sorted(of_row)) for of_row in labels.values())
    # What all rows have in common is the item's, and needs no second mention.
    return replace(
        entry,
        row_captions=row_captions if len(set(row_captions)) > 1 else (),
        row_labels=row_labels if len(set(row_labels)) > 1 else (),
    )


def _distinct_fields(rows: list[Pair]) -> tuple[Fields, ...]:
    if len(rows) == 1:  # This is the usual case, and needs no repr.
        return (rows[0].fields,) if rows[0].fields else ()
    return tuple({repr(row.fields): row.fields for row in rows if row.fields}.values())
