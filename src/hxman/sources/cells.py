"""What the cells of one row mean: its images, texts, labels and other fields."""

import ast
import json
import os
import posixpath
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from hxman.messages.errors import HxmanError
from hxman.sources.tables import ParsedRow
from hxman.util.files import spelling_on_disk
from hxman.util.text import distinct, normal

# An item is read whole for each hit, so these keep it small.
MAX_TEXT_LENGTH = 100_000
MAX_FIELD_BYTES = 100_000
EXCERPT_LENGTH = 80
"""So many characters of a user's text are quoted in a message."""

_WEB_ADDRESS = re.compile(r"(?!file:)[a-z][a-z\d]{1,9}://", re.IGNORECASE)
# A separator counts only after a suffix or before an address, since "Smith, John.jpg" is one name.
_BETWEEN_IMAGES = re.compile(r"(\.[a-z]\w{1,3}) ?[,;|\r\n]+|[,;|\s](?=https?://)", re.IGNORECASE)
_QUOTED = r"""(?:"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+')"""
_PRINTED_LIST = re.compile(rf"\[\s*+(?:{_QUOTED}(?:,\s*+{_QUOTED})*+)?\s*+\]")


def is_web_address(image: str) -> bool:
    """Tell whether an image is named by a URL, and not by a path."""
    return bool(_WEB_ADDRESS.match(image))


class CellReader:
    """Reads the cells of the rows of one table."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._folder = path.parent
        self._folder_prefix = self._folder.as_posix().rstrip("/") + "/"
        self._as_on_disk = spelling_on_disk(self._folder)

    def images(self, row: ParsedRow) -> list[str]:
        """Return the row's images, each spelled as it is on disk."""
        return [image for cell in self._values(row, "image") for image in self._split_images(cell)]

    def texts(self, row: ParsedRow) -> list[str]:
        """Return the row's texts, without the empty ones."""
        return self._values(row, "text")

    def labels(self, row: ParsedRow) -> tuple[str, ...]:
        """Return the row's labels, as they were typed. A cell may part them with |."""
        if "labels" not in row.roles:
            return ()
        labels = self._values(row, "labels")
        if not isinstance(row.cells[row.roles["labels"]], list):
            labels = [label.strip() for cell in labels for label in cell.split("|")]
        return distinct(map(normal, labels))

    def fields(self, row: ParsedRow) -> dict[str, Any]:
        """Return the cells that have no role, and that of the key."""
        used = {name for role, name in row.roles.items() if role != "key"}
        fields = {name: cell for name, cell in row.cells.items() if name not in used}
        for name, cell in fields.items():
            if len(str(cell)) > MAX_FIELD_BYTES:
                raise HxmanError(
                    "table_row.field_too_large",
                    name=name[:EXCERPT_LENGTH],
                    line=row.line,
                    path=self._path,
                    kilobytes=MAX_FIELD_BYTES // 1000,
                )
        return fields

    def _values(self, row: ParsedRow, role: str) -> list[str]:
        """Return the texts in the cell of a role, which may hold one or a list."""
        if role not in row.roles:
            return []
        texts = []
        for value in _as_list(row.cells[row.roles[role]]):
            if value is None:
                continue
            text = str(value).strip()
            if isinstance(value, list | dict) or "\0" in text or len(text) > MAX_TEXT_LENGTH:
                raise HxmanError(
                    "table_row.not_plain_text",
                    role=role,
                    line=row.line,
                    path=self._path,
                    most=MAX_TEXT_LENGTH,
                )
            if text:
                texts.append(text)
        return texts

    def _split_images(self, cell: str) -> list[str]:
        """A cell may list several images, unless a file has just that name."""
        parts = _BETWEEN_IMAGES.sub("\\1\0", cell).split("\0")
        whole = self._spelled(cell)
        if len(parts) == 1 or os.path.lexists(self._folder / whole):
            return [whole]
        names = (part.strip().rstrip(",;|") for part in parts)
        return [self._spelled(name) for name in names if name]

    def _spelled(self, image: str) -> str:
        """Use forward slashes, and a relative path wherever it lies in the table's folder."""
        if is_web_address(image):
            return normal(image)
        path = posixpath.normpath(os.path.expanduser(image).replace("\\", "/"))
        return self._as_on_disk(path.removeprefix(self._folder_prefix))


def _as_list(value: Any) -> list[Any]:
    """In a CSV file, a list stands as JSON or Python prints it."""
    if isinstance(value, str) and _PRINTED_LIST.fullmatch(value):
        for parse in (json.loads, ast.literal_eval):
            with suppress(ValueError, SyntaxError):
                return list(parse(value))
    return value if isinstance(value, list) else [value]
