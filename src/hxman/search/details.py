"""Stored items as a user sees them. All that is kept from a visitor is taken out here."""

from collections.abc import Sequence
from dataclasses import replace

from hxman.core.dictionaries import KeyedItem
from hxman.core.items import Fields, Hit, Item
from hxman.core.settings import FieldChoice
from hxman.index.view import IndexView
from hxman.search.matching import LONGEST_SHOWN
from hxman.search.response import ItemDetails, Preview
from hxman.util.text import caseless

# Enough of a picture's digest to tell its versions apart, in hexadecimal digits.
_VERSION_LENGTH = 12
_PUBLIC_ORIGINS = {"text", "caption", "label", "key", "writing", "speech", "subtitles"}


def item_details(view: IndexView, items: Sequence[Item]) -> list[ItemDetails]:
    """Describe items. Their partners are fetched in one request to the store."""
    described = []
    are_offline = view.are_offline(items)
    for item, partners, is_offline in zip(items, view.partners(items), are_offline, strict=True):
        shown = list(filter(view.may_show, partners))
        details = _details(view.visible_part(item), shown, is_offline)
        described.append(_for_a_visitor(view, item, details) if view.grant else details)
    return described


def keyed_details(view: IndexView, key: str) -> KeyedItem | None:
    """Describe the item with a key in the form in which it is written, if there is one."""
    items = list(filter(view.may_show, view.with_keys([key])))
    if not items:
        return None
    item = view.visible_part(items[-1])
    entry = item.listings[0].entry
    has_a_path = item.kind == "image" and item.file and not view.grant
    return {
        "key": item.key,
        "id": item.id,
        "kind": item.kind,
        "image": str(item.file) if has_a_path else None,
        "text": item.text or next(iter(entry.captions), None),
        "fields": _public_fields(view, item) if view.grant else item.fields,
        "labels": sorted(entry.labels, key=caseless),
    }


def as_shown(view: IndexView, item: Item, hit: Hit, is_offline: bool) -> Hit:
    """Give a hit only the fields that are returned, and mark it if its drive is away."""
    fields = FieldChoice.of(view.settings.returned).pick(hit.fields)
    hit = replace(hit, fields=fields, offline=is_offline)
    if view.grant is None:
        return hit
    item = view.visible_part(item)
    hit = replace(hit, title=item.title or None, labels=list(item.labels))
    visible = view.fields.visible
    # A column may be called like one of our fields, so the text itself must be a public one.
    public = {
        (text.origin, text.text[:LONGEST_SHOWN])
        for text in view.texts_of(item)
        if (visible.covers(text.origin) if text.is_column else text.origin in _PUBLIC_ORIGINS)
    }
    matched = {
        origin: shown
        for origin, texts in hit.matched.items()
        if (shown := [text for text in texts if (origin, text) in public])
    }
    return replace(hit, path=None, image=None, fields=visible.pick(fields), matched=matched)


def _for_a_visitor(view: IndexView, item: Item, details: ItemDetails) -> ItemDetails:
    fields = _public_fields(view, item)
    details = replace(details, path=None, fields=fields, places=[], keywords=[], camera=None)
    return replace(details, rating=None, favourite=False)


def _public_fields(view: IndexView, item: Item) -> Fields:
    """Of several rows, they are those of the first that the visitor may see."""
    return view.fields.visible.pick(next(iter(view.allowed.rows(item)), {}))


def _details(item: Item, partners: list[Item], is_offline: bool) -> ItemDetails:
    """The partners are a file's captions, or a caption's file."""
    metadata = item.metadata
    is_text = item.kind == "text"
    if is_text:
        captions = []
        preview = _preview(partners[0]) if partners else None
    else:
        captions = [*(partner.text for partner in partners), *item.captions, *metadata.captions]
        preview = _preview(item)
    return ItemDetails(
        id=item.id,
        kind=item.kind,
        key=item.key or None,
        path=str(item.file) if item.file and not is_text else None,
        text=item.text if is_text else None,
        title=item.title or None,
        fields=item.fields,
        labels=sorted(item.labels, key=caseless),
        captions=list(dict.fromkeys(captions)),
        taken=item.taken or None,
        places=list(metadata.places),
        keywords=[*item.keywords, *item.people],
        camera=metadata.camera or None,
        seconds=metadata.seconds or None,
        preview=preview,
        waiting=item.is_waiting,
        offline=is_offline,
        rating=metadata.rating or None,
        favourite=item.is_favourite,
        hidden=item.is_hidden,
    )


def _preview(item: Item) -> Preview | None:
    if item.modality != "image":
        return None
    return Preview(item.id, item.digest[:_VERSION_LENGTH])
