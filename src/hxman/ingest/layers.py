"""The two layers of an item with a key: what its table's row says, and what the user wrote.

The last change wins, part by part. So a written price lies over the row until the row's price
changes, and from then on under it, where it shows only if the row has no price. The settings may
give a field to one side for good.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace

from hxman.core import records
from hxman.core.items import WRITTEN, Entry, Fields, Item, Layers, Listing, OwnPicture, Written
from hxman.core.metadata import Metadata
from hxman.core.settings import FieldChoice, Settings, owned_by
from hxman.messages.errors import HxmanError
from hxman.sources.pairs import as_classes
from hxman.sources.parquet import UNPACKED
from hxman.util.text import caseless, digest, distinct

_FIELD = "field "
"""Before a field's name, this makes the name of a part."""
_PART_DIGITS = 12


def row_digest(row: Entry) -> str:
    """What tells whether a row has changed, in whatever order its table has its columns."""
    rows = tuple(dict(sorted(fields.items())) for fields in row.rows)
    return _digest_in_its_order(replace(row, rows=rows))


def is_digest_of(row: Entry, stored_digest: str) -> bool:
    """A digest from format 4 has the columns in its table's order. No migration can redo it."""
    return stored_digest == row_digest(row) or stored_digest == _digest_in_its_order(row)


def _digest_in_its_order(row: Entry) -> str:
    """It leaves out whatever depends on the machine."""
    path = row.path.rpartition(UNPACKED)[2]
    labels = as_classes(row.labels)
    plain = replace(row, path=path, labels=labels, linked_to="", row_captions=(), row_labels=())
    return digest(records.spelled(plain))


def digest_of_its_row(item: Item) -> str:
    """The digest of the row that a table last gave for this item."""
    return item.layers.row_digest if item.layers else row_digest(item.listings[0].entry)


def with_row(item: Item | None, row: Entry, settings: Settings) -> tuple[Entry, Layers | None]:
    """The entry and the layers that a row makes together with the item of its key, if any."""
    layers = _layers_of(item, settings) if item else None
    if item is None or layers is None:
        return row, None
    has_lost_a_field = bool(_fields_within(layers.recent, owned_by(settings, "feed")))
    is_same_row = is_digest_of(row, layers.row_digest) and not has_lost_a_field
    if is_same_row:
        # The labels that the user added are known only beside the row that they were added to.
        added = _without(layers.recent.labels or (), row.labels)
        layers = replace(layers, own=_with_labels(layers.own, added))
    else:
        layers = replace(layers, recent=_still_on_top(layers, row, settings))
    covered = {part: _digest_of_part(part, row) for part in _parts_of(layers.recent)}
    layers = replace(layers, row_digest=row_digest(row), covered=covered)
    if is_same_row and item.listings:
        return item.listings[0].entry, layers
    return _over(layers.recent, _under(layers.own, row)), layers


def listed(item: Item, listing: Listing, settings: Settings) -> Item:
    """The item as a source now lists it. If its digest changes, it needs new vectors."""
    entry, layers = with_row(item, listing.entry, settings)
    item = replace(item.listed(listing._replace(entry=entry)), layers=layers)
    if item.is_kept and item.own_picture:
        return _showing(item, item.own_picture)
    return item


def without_row(item: Item) -> Item:
    """An item after its last listing: what its user wrote, or a retired one."""
    if not (item.key and item.layers and item.layers.stands_alone):
        return item.retired()
    own = item.layers.own
    return alone(item, item.key) if own.picture or own.text else item.retired()


def alone(item: Item, key: str) -> Item:
    """The item as if no table had listed it. If its digest changes, it needs new vectors."""
    own = item.layers.own if item.layers else Written()
    entry = _over(own, Entry("text", key=key))
    item = replace(
        item, listings=(Listing(WRITTEN, entry),), layers=None, absent_key="", signature=""
    )
    if own.picture:
        return _showing(item, own.picture)
    return _saying(replace(item, metadata=Metadata()), entry.text)


def written_to(item: Item, written: Written, settings: Settings) -> Item:
    """The item after a write by key. If its digest changes, it needs new vectors."""
    source, old = item.listings[0]
    written = _in_its_spelling(written, item)
    changes = _changed_parts(written, item)
    if source is not WRITTEN:
        _check_the_feed_owns_none(changes, settings)
        # A live field is claimed even by the value that it has, or the feed could still change it.
        claimed = _fields_within(written, owned_by(settings, "live"))
        changes = replace(changes, fields=changes.fields | claimed)
    written = changes
    entry = _over(written, old)
    changed = replace(item, listings=(Listing(source, entry),))
    if source is not WRITTEN and written != Written():
        changed = replace(changed, layers=_layers_after(item, written))
    if written.picture:
        return _showing(changed, written.picture)
    if entry.kind == "text" and written.text is not None:
        return _saying(changed, entry.text)
    return changed


def with_own_paths(item: Item, moved: Callable[[str], str]) -> Item:
    """The item with the path of each picture that was written by key changed by `moved`."""

    def with_path(written: Written) -> Written:
        if written.picture is None:
            return written
        return replace(written, picture=replace(written.picture, path=moved(written.picture.path)))

    own_path = item.own_picture.path if item.own_picture else None
    listings = []
    for source, entry in item.listings:
        if source is WRITTEN or entry.path == own_path:
            entry = replace(entry, path=moved(entry.path))
        listings.append(Listing(source, entry))
    layers = item.layers
    if layers:
        layers = replace(layers, own=with_path(layers.own), recent=with_path(layers.recent))
    return replace(item, listings=tuple(listings), layers=layers)


def _showing(item: Item, picture: OwnPicture) -> Item:
    if item.kind != "image" or item.digest != picture.digest:
        item = replace(item, kind="image").with_new_content(picture.digest)
    return replace(item, metadata=picture.metadata, signature="")


def _saying(item: Item, text: str) -> Item:
    if item.kind == "text" and item.digest == digest(text):
        return item
    return replace(item, kind="text").with_new_content(digest(text))


def _layers_of(item: Item, settings: Settings) -> Layers | None:
    """An item that no table has listed yet is all the user's."""
    if not item.listings or item.listings[0].source is not WRITTEN:
        return item.layers
    entry = item.listings[0].entry
    picture = OwnPicture(entry.path, item.digest, item.metadata) if item.kind == "image" else None
    own = Written(picture, _text_of(entry), item.fields, entry.labels)
    recent = Written(fields=_fields_within(own, owned_by(settings, "live")))
    return Layers(own, recent, row_digest="", stands_alone=True)


def _fields_within(written: Written, choice: FieldChoice) -> Fields:
    return {name: value for name, value in written.fields.items() if choice.covers(name)}


def _check_the_feed_owns_none(changes: Written, settings: Settings) -> None:
    if owned := _fields_within(changes, owned_by(settings, "feed")):
        raise HxmanError("upsert.owned_by_the_feed", name=min(owned))


def _parts_of(written: Written) -> list[str]:
    """The names of the parts on which a write has said something."""
    members = {"picture": written.picture, "text": written.text, "labels": written.labels}
    said = [name for name, member in members.items() if member is not None]
    return said + [_FIELD + name for name in written.fields]


def _digest_of_part(part: str, row: Entry) -> str:
    """The digest of what a row says of one part."""
    said: object
    if part == "picture":
        said = row.path.rpartition(UNPACKED)[2]
    elif part == "text":
        said = _text_of(row)
    elif part == "labels":
        said = as_classes(row.labels)
    else:
        name = part.removeprefix(_FIELD)
        said = sorted({repr(fields.get(name)) for fields in row.rows or [{}]})
    return digest(repr(said))[:_PART_DIGITS]


def _still_on_top(layers: Layers, row: Entry, settings: Settings) -> Written:
    """What stays over a row that has changed: the parts in which it has not, and live fields."""
    recent = layers.recent
    kept = {part for part, said in layers.covered.items() if said == _digest_of_part(part, row)}
    kept |= {_FIELD + name for name in _fields_within(recent, owned_by(settings, "live"))}
    kept -= {_FIELD + name for name in _fields_within(recent, owned_by(settings, "feed"))}
    return Written(
        picture=recent.picture if "picture" in kept else None,
        text=recent.text if "text" in kept else None,
        fields={name: value for name, value in recent.fields.items() if _FIELD + name in kept},
        labels=recent.labels if "labels" in kept else None,
    )


def _layers_after(item: Item, written: Written) -> Layers:
    layers = item.layers or Layers(Written(), Written(), digest_of_its_row(item), False)
    own = _followed_by(layers.own, written)
    own = replace(own, fields={n: value for n, value in own.fields.items() if value is not None})
    entry = item.listings[0].entry
    if written.labels is not None:
        of_the_table = _without(entry.labels, layers.own.labels or ())
        own = replace(own, labels=_without(written.labels, of_the_table))
    # Where no write lay over the row yet, the entry still shows what the row says.
    uncovered = set(_parts_of(written)) - set(_parts_of(layers.recent))
    covered = layers.covered | {part: _digest_of_part(part, entry) for part in sorted(uncovered)}
    return replace(layers, own=own, recent=_followed_by(layers.recent, written), covered=covered)


def _in_its_spelling(written: Written, item: Item) -> Written:
    """Filters ignore letter case, so Price must change the item's price and not add one."""
    present = item.fields
    if written.fields.keys() <= present.keys():
        return written
    spellings = {caseless(name): name for name in present}
    fields = {
        name if name in present else spellings.get(caseless(name), name): value
        for name, value in written.fields.items()
    }
    return replace(written, fields=fields)


def _changed_parts(written: Written, item: Item) -> Written:
    """Without what the item has already: writing back what `get` gave claims none of its row."""
    entry, picture = item.listings[0].entry, written.picture
    path = item.file.as_posix() if item.file else ""
    if picture == OwnPicture(path, item.digest, item.metadata):
        picture = None
    fields = {
        name: value
        for name, value in written.fields.items()
        if any(_changes_field(row, name, value) for row in item.variants)
    }
    text = None if written.text == _text_of(entry) else written.text
    has_same_labels = written.labels is not None and {*written.labels} == {*entry.labels}
    return Written(picture, text, fields, None if has_same_labels else written.labels)


def _changes_field(row: dict[str, object], name: str, value: object) -> bool:
    if value is None:
        return name in row
    # True equals 1, and 1 equals 1.0, but a user would see the difference.
    return repr(row.get(name)) != repr(value)


def _followed_by(earlier: Written, later: Written) -> Written:
    return Written(
        later.picture or earlier.picture,
        earlier.text if later.text is None else later.text,
        earlier.fields | later.fields,
        earlier.labels if later.labels is None else later.labels,
    )


def _without(labels: Iterable[str], others: Iterable[str]) -> tuple[str, ...]:
    unwanted = as_classes(others)
    return tuple(label for label in labels if caseless(label) not in unwanted)


def _with_labels(written: Written, labels: tuple[str, ...]) -> Written:
    earlier = written.labels or ()
    if not _without(labels, earlier):
        return written
    return replace(written, labels=distinct([*earlier, *labels]))


def _under(own: Written, row: Entry) -> Entry:
    """The row, with what was written wherever the row says nothing."""
    given = {name for fields in row.rows for name in fields}
    unsaid = Written(
        None if row.path else own.picture,
        None if _text_of(row) else own.text,
        {name: value for name, value in own.fields.items() if name not in given},
        distinct([*row.labels, *own.labels]) if own.labels else None,
    )
    return _over(unsaid, row)


def _over(written: Written, entry: Entry) -> Entry:
    """The entry, with all that was written in the place of its own."""
    if written.picture:
        captions = entry.captions or tuple(filter(None, [entry.text]))
        path = written.picture.path
        entry = replace(entry, kind="image", path=path, linked_to="", text="", captions=captions)
    if written.text is not None and entry.kind == "text":
        entry = replace(entry, text=written.text)
    elif written.text is not None:
        entry = replace(entry, captions=tuple(filter(None, [written.text])), row_captions=())
    if written.labels is not None:
        entry = replace(entry, labels=written.labels, row_labels=())
    if written.fields:
        entry = replace(entry, rows=_with_fields(entry, written))
    return entry


def _with_fields(entry: Entry, written: Written) -> tuple[dict[str, object], ...]:
    taken_away = {name for name, value in written.fields.items() if value is None}
    rows = []
    for row in entry.rows or [{}]:
        joined = row | written.fields
        rows.append({name: value for name, value in joined.items() if name not in taken_away})
    return tuple(rows) if any(rows) else ()


def _text_of(entry: Entry) -> str:
    return entry.text or next(iter(entry.captions), "")
