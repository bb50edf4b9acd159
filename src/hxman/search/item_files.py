"""An item's thumbnail, and its original file."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal, get_args

from hxman.core.items import Item
from hxman.index.reader import THUMBNAIL
from hxman.index.view import IndexView
from hxman.media.image.copies import THUMBNAIL_SIDE, as_jpeg
from hxman.media.image.files import UnreadableImageError
from hxman.messages.errors import HxmanError, one_of
from hxman.search.indexed_files import IndexedFile, indexed_frame, indexed_picture
from hxman.util.text import normal

ThumbnailSize = Literal["small", "large"]

# The longer side, in pixels. A large one fills a screen.
_SIDES = {"small": THUMBNAIL_SIDE, "large": 2000}


@dataclass(frozen=True)
class Original:
    """An item's own file, which has not been opened yet.

    Attributes:
        name: A name to save it under.
        kept_copy: Its bytes, if it has no file and the collection keeps a copy. Otherwise None.
    """

    name: str
    kept_copy: bytes | None
    _item: Item = field(repr=False)

    def open(self) -> IndexedFile:
        """Open the file, if there is no `kept_copy`. It must be as it was when indexed."""
        if self.kept_copy is not None:
            raise HxmanError("shown_item.has_only_a_copy", id=self._item.id)
        return IndexedFile(self._item)


def original_of(view: IndexView, item: Item) -> Original:
    """Return an item's file, or the copy that the collection keeps."""
    if item.kind == "text":
        raise HxmanError("shown_item.no_file", id=item.id)
    if item.file:
        return Original(normal(item.file.name), None, item)
    copy = view.picture(item)
    suffix = (copy.header().format or "jpeg").lower()
    return Original(f"{item.key.replace('/', '-')}.{suffix}", copy.content, item)


def thumbnail_of(view: IndexView, item: Item, size: ThumbnailSize, second: float | None) -> bytes:
    """Return a JPEG. A small one is the collection's own, unless it shows a video at a second."""
    one_of("size", size, get_args(ThumbnailSize))
    if item.kind == "text":
        raise HxmanError("shown_item.text_has_no_thumbnail", id=item.id)
    if item.kind == "recording":
        raise HxmanError("shown_item.recording_has_no_thumbnail", id=item.id)
    name = THUMBNAIL + item.digest
    stored = view.stored_pictures([name]).get(name) if size == "small" else None
    if stored is None:
        return _new_thumbnail(view, item, _SIDES[size], second)
    if second:
        with suppress(UnreadableImageError):
            return _new_thumbnail(view, item, _SIDES[size], second)
    return stored


def _new_thumbnail(view: IndexView, item: Item, side: int, second: float | None) -> bytes:
    if item.kind == "video":
        return as_jpeg(indexed_frame(item, side, second), side)
    file = indexed_picture(item) if item.file else view.picture(item)
    # The decoder keeps twice this on the shorter side, which is enough for a 3:2 photo.
    return as_jpeg(file.decode(side // 3), side)
