"""The one way in which searching and serving read an item's file: only if it was indexed.

Whoever can write to an indexed folder can put anything in a file's place, such as a link to a
private file. So the file is opened once, and that open file is both checked and read.
"""

import hashlib
import os
import stat
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import BinaryIO

from PIL.Image import Image

from hxman.core.items import TIMED, WRITTEN, Item
from hxman.media.digests import unmarked
from hxman.media.image.files import MAX_FILE_BYTES, ImageFile, UnreadableImageError, system_reason
from hxman.media.video.containers import sampled_digest
from hxman.media.video.scenes import frame_at
from hxman.messages.notices import notice
from hxman.models.queries import QueryClause
from hxman.sources.inventory import signature_of
from hxman.util.arrays import Value

_PIECE_BYTES = 1 << 20
# In pixels: more than any backbone takes in.
_QUERY_FRAME_SIDE = 480


class NotAsIndexedError(UnreadableImageError):
    """An item's file can be read, but nothing shows that it is the one that was indexed."""

    def __init__(self, code: str, path: Path) -> None:
        super().__init__(path, notice("indexed_file.not_as_indexed"))
        # Its cure is to index it, and not to repair it.
        self.notice = notice(code, path=path)


class IndexedFile:
    """An item's open file, which yields only what was indexed. Whoever makes one must close it.

    Attributes:
        path: Where the item says that it lies.
        status: What `os.fstat` said of it when it was last checked.
    """

    def __init__(self, item: Item, *, as_preview: bool = False) -> None:
        """An item that waits to be encoded has no digest, so it opens only `as_preview`."""
        assert item.file
        self.path = item.file
        self._item = item
        if item.is_waiting and not as_preview:
            raise self._refusal()
        with self._errors_explained():
            self._file = _open_regular_file(self.path)
        try:
            self.status = self._check()
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> "IndexedFile":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the file."""
        self._file.close()

    def pieces(self, start: int, stop: int) -> Iterator[bytes]:
        """Yield a range of its bytes, a megabyte at a time."""
        for offset in range(start, stop, _PIECE_BYTES):
            yield self.read(offset, min(_PIECE_BYTES, stop - offset))

    def read(self, offset: int, length: int) -> bytes:
        """Return some of its bytes, or raise `NotAsIndexedError` if it has changed meanwhile."""
        while True:
            content = self._read_unchecked(offset, length)
            if self._is_as_checked():
                return content
            # It may only have been touched or renamed, which must not end a download.
            self.status = self._check()

    def frame(self, side: int, second: float) -> Image:
        """Return a video's frame at this second."""
        return self.read_with(lambda path: frame_at(path, side, second))

    def read_with(self, read: Callable[[Path], Value]) -> Value:
        """Give the open file to a reader that takes a path, and check it again afterwards."""
        with self._errors_explained():
            result = read(self._path_to_open_file())
        if not self._is_as_checked():
            self.status = self._check()
        return result

    def _read_unchecked(self, offset: int, length: int) -> bytes:
        content = b""
        with self._errors_explained():
            self._file.seek(offset)
            # A network drive may give less than is asked for.
            while more := self._file.read(length - len(content)):
                content += more
        return content

    def _check(self) -> os.stat_result:
        """Returns the status from before the check, so that a write during it is seen later."""
        with self._errors_explained():
            status = os.fstat(self._file.fileno())
            if self._item.is_waiting:
                is_accepted = self._lies_where_it_was_listed(status)
            else:
                is_accepted = self._has_its_digest(status)
        if not is_accepted:
            raise self._refusal()
        return status

    def _is_as_checked(self) -> bool:
        return _signature(os.fstat(self._file.fileno())) == _signature(self.status)

    def _has_its_digest(self, status: os.stat_result) -> bool:
        """The size and time that were indexed prove nothing, since another file can copy them."""
        if self._item.kind in TIMED:
            return sampled_digest(self._path_to_open_file()) == unmarked(self._item.digest)
        if status.st_size > MAX_FILE_BYTES:
            return False
        # An item's digest is the start of this one. Hashing in pieces keeps a large file on disk.
        self._file.seek(0)
        hashed = hashlib.sha256()
        while piece := self._file.read(_PIECE_BYTES):
            hashed.update(piece)
        return hashed.hexdigest().startswith(unmarked(self._item.digest))

    def _lies_where_it_was_listed(self, status: os.stat_result) -> bool:
        """With no link of either kind, other than one to its folder that the listing saw."""
        folder = self._item.listings[0].entry.linked_to or self.path.parent
        name = self._path_to_open_file()
        # Only Linux says where an open file lies.
        real_place = name.readlink() if name.is_symlink() else Path(self._file.name)
        return status.st_nlink == 1 and real_place == Path(folder, self.path.name)

    def _path_to_open_file(self) -> Path:
        """A path to the open file itself, for readers that take only a path."""
        self._file.seek(0)  # On macOS they share this position.
        name = Path(f"/dev/fd/{self._file.fileno()}")
        # Windows has no such names, but there an open file cannot be replaced.
        return name if name.exists() else Path(self._file.name)

    def _refusal(self) -> NotAsIndexedError:
        if self._item.is_waiting:
            return NotAsIndexedError("indexed_file.waiting", path=self.path)
        if self._item.listings[0].source is WRITTEN:
            return NotAsIndexedError("indexed_file.changed_since_written", path=self.path)
        if self._item.signature.partition(" ")[0] == signature_of(self.path):
            # Indexing passes over a file whose size and time are as before.
            return NotAsIndexedError("indexed_file.changed_unnoticed", path=self.path)
        return NotAsIndexedError("indexed_file.changed", path=self.path)

    @contextmanager
    def _errors_explained(self) -> Iterator[None]:
        """They name the item's path, and not where that leads."""
        try:
            yield
        except OSError as error:
            reason = system_reason(error) if error.strerror else notice("unreadable.no_such_file")
            raise UnreadableImageError(self.path, reason, is_transient=True) from error
        except UnreadableImageError as error:
            raise UnreadableImageError(
                self.path, error.reason_notice, is_transient=error.is_transient
            ) from error


def indexed_picture(item: Item) -> ImageFile:
    """Read the file of an image item, to decode and never to send as they are."""
    with closing(IndexedFile(item, as_preview=True)) as file:
        if file.status.st_size > MAX_FILE_BYTES:
            reason = notice("unreadable.too_large", megabytes=MAX_FILE_BYTES // 10**6)
            raise UnreadableImageError(file.path, reason)
        return ImageFile(file.path, file.read(0, file.status.st_size))


def indexed_frame(item: Item, side: int, second: float | None = None) -> Image:
    """Decode a frame of a video item: by default, that of its first scene."""
    first_scene = item.segments[0].start if item.segments else None
    with closing(IndexedFile(item, as_preview=True)) as file:
        return file.frame(side, second or first_scene or 0)


class ItemClause(QueryClause):
    """An item in a query. Where its stored vector will not do, its file is checked and read."""

    def read(self) -> QueryClause:
        """Return a clause with the item's text or picture in the item's place."""
        item = self.content
        assert isinstance(item, Item)
        if item.kind == "text":
            return QueryClause.text(item.text)
        if item.kind == "recording" or not item.file:
            raise UnreadableImageError(Path(item.name), notice("query_clause.no_picture"))
        if item.kind == "video":
            return QueryClause(indexed_frame(item, _QUERY_FRAME_SIDE, self.second))
        return QueryClause(indexed_picture(item))


def _open_regular_file(path: Path) -> BinaryIO:
    def without_waiting(name: str, flags: int) -> int:
        """Opening a pipe would wait for a writer."""
        return os.open(name, flags | getattr(os, "O_NONBLOCK", 0))

    if not path.is_file():
        raise FileNotFoundError
    # Unbuffered, or bytes from before a change could be read after it.
    file = open(os.path.realpath(path), "rb", buffering=0, opener=without_waiting)  # noqa: SIM115
    if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
        file.close()
        raise FileNotFoundError
    return file


def _signature(status: os.stat_result) -> tuple[int, int, int]:
    """A writer can set the modification time back, but not the time of the last change."""
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns
