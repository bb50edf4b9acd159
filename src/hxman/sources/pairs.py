"""Pairs files: tables of images, the texts that describe them, and perhaps labels."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hxman.media import suffixes
from hxman.messages.errors import HxmanError
from hxman.messages.notices import Notice, inform, notice, warn
from hxman.sources import parquet, tables
from hxman.sources.cells import MAX_FIELD_BYTES, MAX_TEXT_LENGTH, CellReader, is_web_address
from hxman.sources.columns import Columns
from hxman.util.arrays import Bools
from hxman.util.files import located
from hxman.util.text import caseless, normal

__all__ = [
    "MAX_FIELD_BYTES",
    "MAX_KEY_LENGTH",
    "MAX_TEXT_LENGTH",
    "Ending",
    "FileState",
    "LabelledImage",
    "Pair",
    "Pairs",
    "as_classes",
    "checked_key",
    "has_line_end",
    "is_web_address",
    "label_matrix",
    "parse_table",
    "read_table",
]

MAX_KEY_LENGTH = 512
"""In characters. A key must fit in a URL."""
# A row gives a pair for each of its images with each of its texts, which grows quickly.
_MAX_PAIRS_IN_ROW = 10_000
# Beyond this a float no longer holds every whole number.
_LARGEST_EXACT_FLOAT = 2**53
_KEY_EXCERPT_LENGTH = 60
_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f]")
_GIVEN_KEY = notice("item_key.given")

LabelledImage = tuple[Path, str, Iterable[str]]
"""An image, its text and its labels, as a data set's reader finds them."""


@dataclass(frozen=True)
class Pair:
    """An image and a text of one row. Either side may be empty."""

    image: str
    """It is absolute or relative to the file, and spelled as on disk; or it is a web address."""
    text: str
    labels: tuple[str, ...]
    fields: dict[str, Any]
    key: str = ""


@dataclass(frozen=True)
class Pairs:
    """All the pairs of a table or a data set."""

    path: Path
    rows: list[Pair]

    @staticmethod
    def read(path: str | os.PathLike[str], columns: Mapping[str, str] | None = None) -> "Pairs":
        """Read a table. `columns` names the column for a role, if its name is not a usual one.

        Labels come in lower case, since Cat and cat are one class.
        """
        path = located(path)
        rows, _ = read_table(path, Columns(columns or {}))
        return Pairs(path, [replace(row, labels=as_classes(row.labels)) for row in rows])

    @staticmethod
    def of(path: Path, found: Iterable[LabelledImage]) -> "Pairs":
        """Make pairs of what a data set's reader found at `path`."""
        root = _root_of(path)
        rows = []
        for image, text, labels in found:
            relative = Path(os.path.relpath(image, root)).as_posix()
            one_line = normal(" ".join(text.split()))
            distinct_labels = tuple(sorted(set(map(normal, labels))))
            rows.append(Pair(relative, one_line, distinct_labels, {}))
        return Pairs(path, rows)

    @property
    def root(self) -> Path:
        """The folder that the rows' images are relative to."""
        return _root_of(self.path)

    def image_paths(self) -> dict[str, Path]:
        """Return where each image that the rows name lies, in order of first appearance."""
        root = self.root
        return {row.image: root / row.image for row in self.rows if row.image}


class FileState(NamedTuple):
    """A file's size and time, which change for as long as it is being written."""

    size: int
    changed_at: float

    @staticmethod
    def of(path: Path) -> "FileState":
        """Look at a file. An absent one gives zeros, since reading it will say what is wrong."""
        try:
            status = path.stat()
        except OSError:
            return FileState(0, 0)
        return FileState(status.st_size, status.st_mtime)


@dataclass(frozen=True)
class Ending:
    """How a table or a list of texts ends, which may show that it was cut off.

    JSON Lines and Parquet fail to parse when they are cut, so only their size and time are noted.
    """

    size: int
    """The file's size in bytes, just before it was read."""
    changed_at: float
    """The file's modification time, just before it was read."""
    has_line_end: bool = True
    last: Pair | None = None
    """The last pair, which is the one that a cut would have shortened."""
    lacks_cells: bool = False
    """The last row has fewer cells than the header."""
    full_rows: int = 0
    """If only the last row lacks cells, this is how many rows came before it."""

    def is_still_that_of(self, path: Path) -> bool:
        """Tell whether the file is as it was just before it was read."""
        return FileState.of(path) == FileState(self.size, self.changed_at)


def has_line_end(text: str) -> bool:
    """Tell whether a text's last line is ended, if it has any."""
    trimmed = text.rstrip(" ")
    return not trimmed or trimmed.endswith(("\r", "\n"))


def read_table(path: Path, columns: Columns) -> tuple[list[Pair], Ending]:
    """Read a table in any format, and note how it ends."""
    state = FileState.of(path)
    if suffixes.type_of(path).reader == "parquet":
        pairs, _ = _pairs_of_table(path, parquet.rows_of(path, columns))
        return pairs, Ending(state.size, state.changed_at)
    return parse_table(path, tables.read_text(path), columns, state)


def parse_table(
    path: Path, text: str, columns: Columns, state: FileState
) -> tuple[list[Pair], Ending]:
    """Parse the text of a table, which was read from a file in that `state`."""
    pairs, is_short = _pairs_of_table(path, tables.rows_of(path, text, columns))
    if suffixes.type_of(path).reader == "json":
        return pairs, Ending(state.size, state.changed_at)
    is_last_short = bool(is_short) and is_short[-1]
    is_only_last_short = is_last_short and sum(is_short) == 1
    ending = Ending(
        state.size,
        state.changed_at,
        has_line_end=has_line_end(text),
        last=pairs[-1] if pairs else None,
        lacks_cells=is_last_short,
        full_rows=len(is_short) - 1 if is_only_last_short else 0,
    )
    return pairs, ending


def checked_key(key: object, subject: Notice = _GIVEN_KEY) -> str:
    """Return a key as text; a whole number stands for its digits. `subject` names it in errors."""
    if isinstance(key, float) and key.is_integer() and abs(key) < _LARGEST_EXACT_FLOAT:
        key = int(key)  # As pandas writes a column that has had a gap.
    text = normal(str(key).strip()) if isinstance(key, str | Integral) else ""
    if "\ufffd" in text:  # Different keys would become one.
        raise HxmanError("item_key.not_utf8", subject=subject, key=text[:_KEY_EXCERPT_LENGTH])
    is_one_line = 0 < len(text) <= MAX_KEY_LENGTH and not _CONTROL_CHARACTER.search(text)
    if isinstance(key, bool) or not is_one_line:
        excerpt = repr(key)[:_KEY_EXCERPT_LENGTH]
        raise HxmanError("item_key.malformed", subject=subject, most=MAX_KEY_LENGTH, key=excerpt)
    return text


def as_classes(labels: Iterable[str]) -> tuple[str, ...]:
    """Return labels in the form in which they are compared: in lower case, and sorted."""
    return tuple(sorted(set(map(caseless, labels))))


def label_matrix(labels: Sequence[tuple[str, ...]], names: Sequence[str]) -> Bools:
    """Return a row for each item's labels, with a column for each of the names."""
    column = {name: index for index, name in enumerate(names)}
    matrix = np.zeros((len(labels), len(names)), bool)
    for row, item_labels in zip(matrix, labels, strict=True):
        row[[column[label] for label in item_labels]] = True
    return matrix


def _root_of(path: Path) -> Path:
    return path if path.is_dir() else path.parent


def _pairs_of_table(path: Path, rows: Iterable[tables.ParsedRow]) -> tuple[list[Pair], list[bool]]:
    """Return the pairs of all rows, and for each row whether it lacks cells."""
    reader = CellReader(path)
    pairs: list[Pair] = []
    is_short = []
    empty_lines = []
    has_text_column = False
    for row in rows:
        of_row = _pairs_of_row(path, row, reader)
        pairs += of_row
        is_short.append(row.lacks_cells)
        if not of_row[0].image and not of_row[0].text:
            empty_lines.append(row.line)
        if "text" in row.roles:
            has_text_column = True
    if empty_lines:
        warn("table_row.left_out", path=path, count=len(empty_lines), line=empty_lines[0])
    if pairs and not has_text_column:
        inform("table_column.no_text", path=path)
    return pairs, is_short


def _pairs_of_row(path: Path, row: tables.ParsedRow, reader: CellReader) -> list[Pair]:
    """Return a pair for each of the row's images with each of its texts, and at least one."""
    images = reader.images(row)
    texts = reader.texts(row)
    labels = reader.labels(row)
    if len(images) * len(texts) > _MAX_PAIRS_IN_ROW:
        raise HxmanError(
            "table_row.too_many_pairs", line=row.line, path=path, most=_MAX_PAIRS_IN_ROW
        )
    fields = reader.fields(row)
    key = ""
    if "key" in row.roles and (images or texts):
        subject = notice("item_key.on_line", line=row.line, path=path)
        key = checked_key(row.cells[row.roles["key"]], subject)
    return [
        Pair(image, normal(text), labels, fields, key)
        for image in dict.fromkeys(images or [""])
        for text in texts or [""]
    ]
