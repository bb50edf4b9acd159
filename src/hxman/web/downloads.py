"""Items' own files, one by one or as an archive."""

import mimetypes
import os
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from fastapi import HTTPException, Response
from fastapi.responses import FileResponse, StreamingResponse

from hxman.collection.view import View
from hxman.items import Item
from hxman.text import normal

_PIECE = 1 << 20


class Original(NamedTuple):
    name: str
    content: Path | bytes

    @staticmethod
    def of(view: View, item: Item) -> "Original":
        if item.kind == "text":
            raise HTTPException(404, f"Item {item.id} is a text, and has no file.")
        if not item.file:
            kept = view.picture(item)
            name = f"{item.key.replace('/', '-')}.{(kept.header().format or 'jpeg').lower()}"
            return Original(name, kept.content)
        if not (os.path.isfile(item.file) and os.access(item.file, os.R_OK)):
            raise HTTPException(404, f"Cannot read {item.file} (no such file); is its drive away?")
        return Original(normal(item.file.name), item.file)

    def response(self) -> Response:
        """Always an attachment, so that no file is ever shown as a page of this server."""
        kind = mimetypes.guess_type(self.name)[0] or ""
        if not kind.startswith(("image/", "video/", "audio/")) or "svg" in kind:
            kind = "application/octet-stream"
        if isinstance(self.content, Path):
            return FileResponse(self.content, headers=_attachment(self.name), media_type=kind)
        return Response(self.content, headers=_attachment(self.name), media_type=kind)


def archive(originals: Sequence[Original]) -> Response:
    headers = _attachment("hxman.zip")
    return StreamingResponse(_zipped(originals), headers=headers, media_type="application/zip")


class _Sink:
    """What zipfile writes to, without seeking."""

    def __init__(self) -> None:
        self._held = bytearray()

    def write(self, data: bytes, /) -> int:
        self._held += data
        return len(data)

    def taken(self) -> bytes:
        held, self._held = bytes(self._held), bytearray()
        return held

    def flush(self) -> None: ...

    def close(self) -> None: ...


def _zipped(originals: Sequence[Original]) -> Iterator[bytes]:
    sink, taken = _Sink(), set[str]()
    with zipfile.ZipFile(sink, "w", strict_timestamps=False) as zipped:
        for name, content in originals:
            name = _unique(name.replace("\\", "-"), taken)
            if isinstance(content, bytes):
                zipped.writestr(name, content)
                continue
            entry = zipfile.ZipInfo.from_file(content, name, strict_timestamps=False)
            with content.open("rb") as file, zipped.open(entry, "w") as member:
                while piece := file.read(_PIECE):
                    member.write(piece)
                    yield sink.taken()
    yield sink.taken()


def _unique(name: str, taken: set[str]) -> str:
    (stem, suffix), number = os.path.splitext(name), 1
    while name.casefold() in taken:
        name = f"{stem} ({(number := number + 1)}){suffix}"
    taken.add(name.casefold())
    return name


def _attachment(name: str) -> dict[str, str]:
    return {"Content-Disposition": f"attachment; filename*=utf-8''{quote(name, safe='')}"}
