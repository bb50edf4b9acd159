"""Uploaded pictures: their limits, and the latest ones in memory."""

import threading
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hxman.media.image.copies import THUMBNAIL_SIDE, as_jpeg
from hxman.media.image.files import ImageFile, UnreadableImageError
from hxman.messages.errors import HxmanError
from hxman.server import limits
from hxman.server.refusals import RefusalError

# The oldest uploads are forgotten when all of them together are larger than this.
_KEPT_BYTES = 100_000_000
# The decoder keeps twice this on the shorter side, which is enough for a 3:2 photo's thumbnail.
_DECODED_SIDE = THUMBNAIL_SIDE // 3


def checked_upload(content: bytes) -> ImageFile:
    """Return an upload as a file, if its header shows a picture that is not too large."""
    file = ImageFile(Path("the uploaded image"), content)
    with _named_as_an_upload():
        width, height = file.size()
    if width * height > limits.UPLOAD_PIXELS:
        raise RefusalError("upload.too_many_pixels", 413, megapixels=limits.UPLOAD_PIXELS // 10**6)
    return file


class Uploads:
    """The latest uploads by their ids, so that a search with a picture can have a URL."""

    def __init__(self) -> None:
        self._files: OrderedDict[str, ImageFile] = OrderedDict()
        self._lock = threading.Lock()

    def add(self, content: bytes) -> str:
        """Keep a picture, if it can be decoded, and return its id."""
        file = checked_upload(content)
        with _named_as_an_upload():
            file.decode(_DECODED_SIDE)
        with self._lock:
            self._files[file.digest] = file
            self._files.move_to_end(file.digest)
            while sum(len(kept.content) for kept in self._files.values()) > _KEPT_BYTES:
                self._files.popitem(last=False)
        return file.digest

    def __getitem__(self, upload_id: str) -> ImageFile:
        with self._lock:
            if upload_id not in self._files:
                raise RefusalError("upload.forgotten", 404)
            self._files.move_to_end(upload_id)
            return self._files[upload_id]

    def thumbnail(self, upload_id: str) -> bytes:
        """Return a small JPEG of an upload."""
        return as_jpeg(self[upload_id].decode(_DECODED_SIDE), THUMBNAIL_SIDE)


@contextmanager
def _named_as_an_upload() -> Iterator[None]:
    """An upload has no path, and the name that stands in for one cannot be translated."""
    try:
        yield
    except UnreadableImageError as error:
        raise HxmanError("upload.unreadable", reason=error.reason_notice) from error
