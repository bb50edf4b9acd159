"""An item's searchable texts, which both the index and the lexical scorer read."""

import re
from typing import NamedTuple

from hxman.core.items import Fields, Item, Listing, TableRow
from hxman.core.settings import FieldChoice
from hxman.schema.columns import cells_in
from hxman.schema.fields import COLUMN, FIELDS, Field

_MOST_TEXTS = 2000
"""This bounds the terms of a photo that thousands of rows name. Passages are not counted."""
_HAS_NO_WORDS = re.compile(r"-?\d*[.,]\d{1,2}|true|false|https?://\S+", re.IGNORECASE)
"""Nobody searches for a cell that is a price, a truth value or a web address."""


class Text(NamedTuple):
    """One searchable value of an item."""

    origin: str
    """The name of its field or column. That is only for showing: `field` says how it counts."""
    text: str
    start: float | None = None
    """The second at which it is said, if it is a passage of a video or a recording."""
    is_column: bool = False
    """Whether it comes from a user's column, which may have the name of one of our fields."""

    @property
    def field(self) -> Field:
        """The row of the table of fields that says how this text is indexed and scored."""
        return COLUMN if self.is_column else FIELDS.by_name[self.origin]


def texts_of(item: Item, searched: FieldChoice) -> list[Text]:
    """Return an item's texts, with its passages last. Of its columns, only the `searched` count."""
    texts: list[Text] = []
    for listing in item.listings:
        texts += _texts_of_listing(listing, searched)
    for field, read in FIELDS.texts_in_item:
        for value in read(item):
            if value:
                texts.append(Text(field.name, value))

    texts = list(dict.fromkeys(texts))[:_MOST_TEXTS]
    for field, read_passages in FIELDS.texts_in_time:
        for start, passage in read_passages(item):
            texts.append(Text(field.name, passage, start))
    return texts


def texts_of_row(row: TableRow, searched: FieldChoice) -> set[Text]:
    """Return those of an item's texts that come from one of its table's rows."""
    texts = set(texts_of_columns(row.fields, searched))
    for name, values in ("caption", row.captions), ("label", row.labels):
        texts.update(Text(name, value) for value in values)
    return texts


def _texts_of_listing(listing: Listing, searched: FieldChoice) -> list[Text]:
    texts = []
    for field, read in FIELDS.texts_in_listing:
        for value in read(listing):
            if value:
                texts.append(Text(field.name, value))
    for row in listing.entry.rows:
        texts += texts_of_columns(row, searched)
    return texts


def texts_of_columns(row: Fields, searched: FieldChoice) -> list[Text]:
    """Return the texts in a row's cells."""
    texts = []
    for name, cell in cells_in(row).items():
        if not searched.covers(name):
            continue
        members = cell if isinstance(cell, list) else [cell]
        for member in members:
            if not isinstance(member, str | int):
                continue
            text = str(member)
            if text and not _HAS_NO_WORDS.fullmatch(text):
                texts.append(Text(name, text, is_column=True))
    return texts
