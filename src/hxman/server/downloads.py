"""One item's own file as an answer, whole or in part."""

import mimetypes
import re
from collections.abc import Mapping
from contextlib import closing
from email.utils import formatdate
from urllib.parse import quote

from fastapi import Response
from fastapi.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from hxman import IndexedFile, Original
from hxman.media.image.files import UnreadableImageError
from hxman.messages.notices import warn
from hxman.server.refusals import RefusalError

_ONE_RANGE = re.compile(r"bytes=(\d{0,19})-(\d{0,19})", re.IGNORECASE)


class Download(StreamingResponse):
    """If a file changes on its way, the connection is cut, so that the client sees a failure."""

    async def stream_response(self, send: Send) -> None:
        """Send the body, as far as it is what was indexed."""
        try:
            await super().stream_response(send)
        except UnreadableImageError as error:
            warn("serving.download_cut_off", reason=error.notice)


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
        part = _asked_range(asked.get("range", ""), size) if is_same_version else None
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
    """Answer with an original. This checks the file, which may take a while."""
    name = original.name
    if original.kept_copy is not None:
        return Response(original.kept_copy, headers=attachment(name), media_type=_media_type(name))
    file = original.open()
    try:
        return _FileDownload(file, name, request_headers)
    except BaseException:
        file.close()
        raise


def attachment(name: str) -> dict[str, str]:
    """Return the header that every download has, so that none is shown as this server's page."""
    return {"Content-Disposition": f"attachment; filename*=utf-8''{quote(name, safe='')}"}


def _media_type(name: str) -> str:
    guess = mimetypes.guess_type(name)[0] or ""
    if guess.startswith(("image/", "video/", "audio/")) and "svg" not in guess:
        return guess
    return "application/octet-stream"


def _asked_range(header: str, size: int) -> range | None:
    """Return the bytes that a Range header names. HTTP lets several ranges get the whole file."""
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
        raise RefusalError("http.bad_range", 416, {"Content-Range": f"bytes */{size}"}, size=size)
    return part
