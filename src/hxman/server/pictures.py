"""Pictures for the browser, and uploaded ones in memory."""

import threading
from collections import OrderedDict
from contextlib import suppress
from pathlib import Path
from typing import Literal

from fastapi import HTTPException

from hxman.core.items import Item
from hxman.index.reader import THUMBNAIL
from hxman.index.view import IndexView
from hxman.media.image.copies import THUMBNAIL_SIDE, as_jpeg
from hxman.media.image.files import ImageFile, UnreadableImageError
from hxman.server import limits
from hxman.server.indexed_files import indexed_frame, indexed_picture

Size = Literal["small", "large"]

_SIDES = {"small": THUMBNAIL_SIDE, "large": 2000}
_UPLOADED_BYTES = 100_000_000


def picture_of(view: IndexView, item: Item, size: Size, second: float | None) -> bytes:
    """A small one is the collection's own, unless it is to show a video at some second."""
    if item.modality == "text":
        raise HTTPException(404, f"Item {item.id} is a {item.kind}, and has no thumbnail.")
    kept = view.stored_pictures([THUMBNAIL + item.digest]) if size == "small" else {}
    for thumbnail in kept.values():
        with suppress(UnreadableImageError):
            return _made(view, item, size, second) if second else thumbnail
        return thumbnail
    return _made(view, item, size, second)


def _made(view: IndexView, item: Item, size: Size, second: float | None) -> bytes:
    if item.kind == "video":
        return as_jpeg(indexed_frame(item, _SIDES[size], second), _SIDES[size])
    return reduced(indexed_picture(item) if item.file else view.picture(item), size)


def reduced(file: ImageFile, size: Size) -> bytes:
    return as_jpeg(file.decode(_SIDES[size] // 3), _SIDES[size])


def checked_upload(content: bytes) -> ImageFile:
    file = ImageFile(Path("the uploaded image"), content)
    width, height = file.size()
    if width * height > limits.UPLOAD_PIXELS:
        most = limits.UPLOAD_PIXELS // 10**6
        raise HTTPException(413, f"The image is over {most} megapixels; send a smaller copy.")
    return file


class Uploads:
    """The latest ones, so that a search with a picture can have a URL."""

    def __init__(self) -> None:
        self._files: OrderedDict[str, ImageFile] = OrderedDict()
        self._lock = threading.Lock()

    def add(self, content: bytes) -> str:
        file = checked_upload(content)
        file.decode(_SIDES["small"] // 3)
        with self._lock:
            self._files[file.digest] = file
            self._files.move_to_end(file.digest)
            while sum(len(kept.content) for kept in self._files.values()) > _UPLOADED_BYTES:
                self._files.popitem(last=False)
        return file.digest

    def __getitem__(self, upload: str) -> ImageFile:
        with self._lock:
            if upload not in self._files:
                raise HTTPException(404, "The server no longer has that picture; choose it again.")
            self._files.move_to_end(upload)
            return self._files[upload]
