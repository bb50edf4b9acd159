"""Several items' files as one zip file, made while it is sent."""

import os
import time
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import closing

from fastapi import Response

from hxman import Original
from hxman.media.image.files import UnreadableImageError
from hxman.server.downloads import Download, attachment

# The times that the format can hold.
_EARLIEST = (1980, 1, 1, 0, 0, 0)
_LATEST = (2107, 12, 31, 23, 59, 59)


def archive(originals: Sequence[Original], missing: Sequence[str]) -> Response:
    """Answer with a zip file. The reasons in `missing` go into its missing.txt."""
    content = _zipped(originals, list(missing))
    return Download(content, headers=attachment("hxman.zip"), media_type="application/zip")


class _Sink:
    """What zipfile writes to, without seeking."""

    def __init__(self) -> None:
        self._held = bytearray()

    def write(self, data: bytes, /) -> int:
        self._held += data
        return len(data)

    def drain(self) -> bytes:
        held = bytes(self._held)
        self._held.clear()
        return held

    def flush(self) -> None: ...

    def close(self) -> None: ...


def _zipped(originals: Sequence[Original], missing: list[str]) -> Iterator[bytes]:
    sink = _Sink()
    names: set[str] = set()
    with zipfile.ZipFile(sink, "w") as zipped:
        for original in originals:
            if original.kept_copy is not None:
                zipped.writestr(_unique(original.name, names), original.kept_copy)
                yield sink.drain()
                continue
            try:
                # Only now, since the files before it may have taken hours to send.
                file = original.open()
            except UnreadableImageError as error:
                missing.append(str(error))
                continue
            entry = _entry(_unique(original.name, names), file.status)
            with closing(file), zipped.open(entry, "w") as member:
                for piece in file.pieces(0, file.status.st_size):
                    member.write(piece)
                    yield sink.drain()
        if missing:
            reasons = "\n".join(missing).encode(errors="replace")
            zipped.writestr(_unique("missing.txt", names), reasons)
    yield sink.drain()


def _entry(name: str, status: os.stat_result) -> zipfile.ZipInfo:
    modified = time.localtime(status.st_mtime)[:6]
    entry = zipfile.ZipInfo(name, min(max(modified, _EARLIEST), _LATEST))
    entry.external_attr = (status.st_mode & 0xFFFF) << 16
    entry.file_size = status.st_size  # By this, zipfile knows when it needs its 64-bit form.
    return entry


def _unique(name: str, taken: set[str]) -> str:
    name = name.replace("\\", "-")
    stem, suffix = os.path.splitext(name)
    number = 1
    while name.casefold() in taken:
        number += 1
        name = f"{stem} ({number}){suffix}"
    taken.add(name.casefold())
    return name
