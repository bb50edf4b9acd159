"""Text files as people save them, in any encoding and with any line ends."""

import io
from collections.abc import Iterator
from pathlib import Path

from hxman.messages.errors import HxmanError
from hxman.messages.notices import warn
from hxman.util.text import decoded, normal

MEGABYTE = 10**6
# A file is decoded whole, which takes several times its size in memory.
MAX_FILE_BYTES = 1_000 * MEGABYTE
# A longer line is no row or caption; it is likelier a file of another kind.
MAX_LINE_BYTES = 5 * MEGABYTE


def read_text(path: Path, most_bytes: int = MAX_FILE_BYTES, *, quiet: bool = False) -> str:
    """Return a file's text. Unless `quiet`, warn if its encoding had to be guessed."""
    if not path.is_file():
        raise HxmanError("file.missing", path=path)
    if path.stat().st_size > most_bytes:
        raise HxmanError("text_file.too_large", path=path, megabytes=most_bytes / MEGABYTE)
    content = path.read_bytes()
    _check_line_lengths(path, content)
    try:
        text, encoding = decoded(content)
    except UnicodeError:
        raise HxmanError("text_file.not_text", path=path) from None
    is_certain = text.isascii() or encoding.lower().startswith("utf")
    if not is_certain and not quiet:
        warn("text_file.encoding_guessed", path=path, encoding=encoding)
    return text


def lines(text: str) -> Iterator[str]:
    """Yield the lines in normal spelling, each with its line end."""
    return map(normal, lines_as_typed(text))


def lines_as_typed(text: str) -> Iterator[str]:
    """Split at line ends only; `str.splitlines` also splits at characters that texts may hold."""
    return io.StringIO(text, newline="")


def _check_line_lengths(path: Path, content: bytes) -> None:
    """Refuse an endless line before decoding, which takes many times the memory of the bytes."""
    start = 0
    while start + MAX_LINE_BYTES < len(content):
        end = start + MAX_LINE_BYTES
        line_end = max(content.rfind(b"\n", start, end), content.rfind(b"\r", start, end))
        if line_end < 0:
            raise HxmanError(
                "text_file.line_too_large",
                line=1 + content.count(b"\n", 0, start),
                path=path,
                megabytes=MAX_LINE_BYTES // MEGABYTE,
            )
        start = line_end + 1
