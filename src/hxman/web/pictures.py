"""Thumbnails on disk, and uploaded pictures in memory."""

import io
import threading
from collections import OrderedDict
from contextlib import suppress
from pathlib import Path
from typing import Literal

from fastapi import HTTPException

from hxman import environment
from hxman.data.images import ImageFile
from hxman.files import replace_file
from hxman.web import limits

Size = Literal["small", "large"]

_SIDES = {"small": 480, "large": 2000}
_THUMBNAIL_BYTES, _UPLOADED_BYTES = 1_000_000_000, 100_000_000


def as_jpeg(file: ImageFile, size: Size) -> bytes:
    """Always made anew, so that a browser gets a picture and nothing else that a file may hold."""
    side, out = _SIDES[size], io.BytesIO()
    picture = file.decode(side // 3)
    picture.thumbnail((side, side))
    picture.info.clear()
    picture.save(out, "JPEG", quality=85)
    return out.getvalue()


class Thumbnails:
    """Kept by content. Large ones are not kept: each is looked at once."""

    def __init__(self) -> None:
        self._folder = environment.cache_folder() / "thumbnails-v1"

    def of(self, path: Path, digest: str, size: Size) -> bytes:
        kept = self._folder / digest[:2] / f"{digest}.jpg"
        if size == "small" and digest:
            with suppress(OSError):
                return kept.read_bytes()
        file = ImageFile.read(path)
        made = as_jpeg(file, size)
        if size == "small" and file.digest == digest:
            with suppress(OSError):  # A full disk only makes the page slower.
                replace_file(kept, made)
        return made

    def drop_oldest(self) -> None:
        with suppress(OSError):
            files = [(file.stat(), file) for file in self._folder.glob("*/*.jpg")]
            room = _THUMBNAIL_BYTES
            for status, file in sorted(files, key=lambda found: -found[0].st_mtime):
                if (room := room - status.st_size) < 0:
                    file.unlink()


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
