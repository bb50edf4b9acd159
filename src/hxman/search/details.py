"""Stored items as a user sees them: with their captions, their metadata and their picture."""

from collections.abc import Sequence

from hxman.core.items import Item
from hxman.index.view import IndexView
from hxman.search.response import ItemDetails, Preview

# Enough of a picture's digest to tell its versions apart, in hexadecimal digits.
_VERSION_LENGTH = 12


def item_details(view: IndexView, items: Sequence[Item]) -> list[ItemDetails]:
    """Describe items. Their partners are fetched in one request to the store."""
    return [
        _details(item, partners, view.is_offline(item))
        for item, partners in zip(items, view.partners(items), strict=True)
    ]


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
        fields=item.fields,
        labels=sorted(item.labels),
        captions=list(dict.fromkeys(captions)),
        taken=metadata.taken or None,
        places=list(metadata.places),
        keywords=[*metadata.keywords, *metadata.people],
        camera=metadata.camera or None,
        seconds=metadata.seconds or None,
        preview=preview,
        waiting=item.is_waiting,
        offline=is_offline,
    )


def _preview(item: Item) -> Preview | None:
    if item.modality != "image":
        return None
    return Preview(item.id, item.digest[:_VERSION_LENGTH])
