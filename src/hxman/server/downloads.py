"""One item's own file as an answer, whole or in part."""

import mimetypes
import re
from collections.abc import Mapping
from contextlib import closing
from email.utils import formatdate
from typing import NamedTuple
from urllib.parse import quote

from fastapi import HTTPException, Response
from fastapi.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from hxman.core.items import Item
from hxman.index.view import IndexView
from hxman.media.image.files import UnreadableImageError
from hxman.messages.notices import log
from hxman.server.indexed_files import IndexedFile
from hxman.util.text import normal

_ONE_RANGE = re.compile(r"bytes=(\d{0,19})-(\d{0,19})", re.IGNORECASE)


class Original(NamedTuple):
    name: str
    content: Item | bytes
    """An item whose file is yet to be opened, or the copy that the collection keeps."""

    @staticmethod
    def of(view: IndexView, item: Item) -> "Original":
        if item.kind == "text":
            raise HTTPException(404, f"Item {item.id} is a text, and has no file.")
        if item.file:
            return Original(normal(item.file.name), item)
        kept = view.picture(item)
        name = f"{item.key.replace('/', '-')}.{(kept.header().format or 'jpeg').lower()}"
        return Original(name, kept.content)


class Download(StreamingResponse):
    """If a file changes on its way, the connection is cut, so that the client sees a failure."""

    async def stream_response(self, send: Send) -> None:
        try:
            await super().stream_response(send)
        except UnreadableImageError as error:
            log.warning("A download was cut off: %s", error)


class _FileDownload(Download):
    """Starlette's own response for a file would open it a second time, unchecked."""

    def __init__(self, file: IndexedFile, name: str, asked: Mapping[str, str]) -> None:
        self._file = file
        size = file.status.st_size
        validators = {
            "ETag": f'"{size:x}-{file.status.st_mtime_ns:x}"',
            "Last-Modified": formatdate(file.status.st_mtime, usegmt=True),
        }
        headers = attachment(name) | validators | {"Accept-Ranges": "bytes"}
        is_same_version = asked.get("if-range") in (None, *validators.values())
        part = _part(asked.get("range", ""), size) if is_same_version else None
        if part:
            status = 206
            headers["Content-Range"] = f"bytes {part.start}-{part.stop - 1}/{size}"
        else:
            status = 200
            part = range(size)
        headers["Content-Length"] = str(len(part))
        super().__init__(file.pieces(part.start, part.stop), status, headers, _media_type(name))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with closing(self._file):
            await super().__call__(scope, receive, send)


def download(original: Original, request_headers: Mapping[str, str]) -> Response:
    """It checks the file, which may take a while."""
    name, content = original
    if isinstance(content, bytes):
        return Response(content, headers=attachment(name), media_type=_media_type(name))
    file = IndexedFile(content)
    try:
        return _FileDownload(file, name, request_headers)
    except BaseException:
        file.close()
        raise


def attachment(name: str) -> dict[str, str]:
    """Every download is one, so that no file is ever shown as a page of this server."""
    return {"Content-Disposition": f"attachment; filename*=utf-8''{quote(name, safe='')}"}


def _media_type(name: str) -> str:
    guess = mimetypes.guess_type(name)[0] or ""
    if guess.startswith(("image/", "video/", "audio/")) and "svg" not in guess:
        return guess
    return "application/octet-stream"


def _part(header: str, size: int) -> range | None:
    """The bytes that a Range header asks for. HTTP lets any but one range get the whole file."""
    match = _ONE_RANGE.fullmatch(header.strip())
    if not match or not any(match.groups()):
        return None
    first, last = match.groups()
    if not first:
        part = range(max(size - int(last), 0), size)
    elif not last:
        part = range(int(first), size)
    else:
        part = range(int(first), min(int(last) + 1, size))
    if not part:
        reason = f"The file has {size:,} bytes; ask for a range within them."
        raise HTTPException(416, reason, {"Content-Range": f"bytes */{size}"})
    return part
