"""Pairs files: images, the texts that describe them, and perhaps labels."""

import ast
import json
import os
import posixpath
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np

from hxman.messages.errors import HxmanError
from hxman.messages.notices import log
from hxman.sources import parquet, tables
from hxman.sources.columns import Columns
from hxman.util.arrays import Bools
from hxman.util.files import located, spelling_on_disk
from hxman.util.text import normal

MAX_TEXT_LENGTH = 100_000
MAX_FIELD_BYTES = 100_000
MAX_PAIRS_IN_ROW = 10_000
MAX_KEY_LENGTH = 512
_CONTROL = re.compile(r"[\x00-\x1f\x7f]")
_WEB_ADDRESS = re.compile(r"(?!file:)[a-z][a-z\d]{1,9}://", re.IGNORECASE)
# After a suffix or before an address, since "Smith, John.jpg" is one name.
_BETWEEN_IMAGES = re.compile(r"(\.[a-z]\w{1,3}) ?[,;|\r\n]+|[,;|\s](?=https?://)", re.IGNORECASE)
_QUOTED = r"""(?:"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+')"""
_PRINTED_LIST = re.compile(rf"\[\s*+(?:{_QUOTED}(?:,\s*+{_QUOTED})*+)?\s*+\]")

Row = tuple[Path, str, Iterable[str]]
"""An image, its text and its labels."""


@dataclass(frozen=True)
class Pair:
    """An image and a text of one row. Either side may be empty."""

    image: str
    """Absolute or relative to the file, and spelled as on disk; or a web address."""
    text: str
    labels: tuple[str, ...]
    fields: dict[str, Any]
    key: str = ""


@dataclass(frozen=True)
class Ending:
    """How a file of rows ends, which may show that it is not whole."""

    size: int
    changed_at: float
    """Both from just before it was read."""
    has_line_end: bool = True
    last: Pair | None = None
    lacks_cells: bool = False
    """Of the last row."""
    full_rows: int = 0
    """How many rows came before it, if none of them lacks a cell."""

    @staticmethod
    def before_reading(path: Path) -> "Ending":
        try:
            status = path.stat()
        except OSError:  # Reading it will say what is wrong.
            return _NO_FILE
        return Ending(status.st_size, status.st_mtime)

    def of_text(self, text: str, last: Pair | None) -> "Ending":
        return replace(self, has_line_end=text.rstrip(" ")[-1:] in "\r\n", last=last)

    def is_still_that_of(self, path: Path) -> bool:
        now = Ending.before_reading(path)
        return (now.size, now.changed_at) == (self.size, self.changed_at)


_NO_FILE = Ending(0, 0)


@dataclass(frozen=True)
class Pairs:
    path: Path
    rows: list[Pair]
    ending: Ending = _NO_FILE

    @property
    def root(self) -> Path:
        """The folder that the rows' images are relative to."""
        return self.path if self.path.is_dir() else self.path.parent

    @staticmethod
    def of(path: Path, rows: Iterable[Row]) -> "Pairs":
        """From what a data set's reader found at `path`."""
        pairs = Pairs(path, [])
        root = pairs.root
        for image, text, labels in rows:
            relative = Path(os.path.relpath(image, root)).as_posix()
            distinct = tuple(sorted(set(map(normal, labels))))
            pairs.rows.append(Pair(relative, normal(" ".join(text.split())), distinct, {}))
        return pairs

    @staticmethod
    def read(path: str | os.PathLike[str], columns: Mapping[str, str] | None = None) -> "Pairs":
        path = located(path)
        ending = Ending.before_reading(path)
        if path.suffix.lower() in parquet.SUFFIXES:
            return Pairs._of_records(path, parquet.records(path, Columns(columns or {})), ending)
        return Pairs.parse(path, tables.read_text(path), Columns(columns or {}), ending)

    @staticmethod
    def parse(path: Path, text: str, columns: Columns, ending: Ending = _NO_FILE) -> "Pairs":
        pairs = Pairs._of_records(path, tables.records(path, text, columns), ending)
        if path.suffix.lower() in tables.JSON_SUFFIXES:  # A line of it that is cut is no JSON.
            return pairs
        return replace(
            pairs, ending=pairs.ending.of_text(text, pairs.rows[-1] if pairs.rows else None)
        )

    @staticmethod
    def _of_records(path: Path, records: Iterable[tables.ParsedRow], ending: Ending) -> "Pairs":
        """A row that lists several images or texts gives a pair for each combination."""
        on_disk, rows, has_texts, bare = spelling_on_disk(path.parent), [], False, []
        lack_cells = []
        for record in records:
            lack_cells.append(record.lacks_cells)
            rows += (own := _pairs(path, record, on_disk))
            bare += [record.line] * (not (own[0].image or own[0].text))
            has_texts |= "text" in record.roles
        if bare:
            message = "Rows of %s with no image and no text are left out: %d, from line %d on."
            log.warning(message, path, len(bare), bare[0])
        if rows and not has_texts:
            log.info("%s has no text column; --column text=NAME would name one.", path)
        if lack_cells[-1:] == [True]:
            full_rows = 0 if any(lack_cells[:-1]) else len(lack_cells) - 1
            ending = replace(ending, lacks_cells=True, full_rows=full_rows)
        return Pairs(path, rows, ending)

    def image_paths(self) -> dict[str, Path]:
        """Where each image that the rows name lies, in order of first appearance."""
        root = self.root
        return {row.image: root / row.image for row in self.rows if row.image}


def checked_key(key: object, where: str = "") -> str:
    """A whole number stands for its digits."""
    if isinstance(key, float) and key.is_integer() and abs(key) < 2**53:
        key = int(key)  # As pandas writes a column that has had a gap.
    text = normal(str(key).strip()) if isinstance(key, str | Integral) else ""
    if "\ufffd" in text:  # Different keys would become one.
        raise HxmanError(f"The key{where} has bytes that are not UTF-8: {text[:60]!r}.")
    if isinstance(key, bool) or not 0 < len(text) <= MAX_KEY_LENGTH or _CONTROL.search(text):
        raise HxmanError(
            f"The key{where} must be a line of 1 to {MAX_KEY_LENGTH} characters or a whole number, "
            f"not {repr(key)[:60]}."
        )
    return text


def is_web_address(image: str) -> bool:
    return bool(_WEB_ADDRESS.match(image))


def label_matrix(labels: Sequence[tuple[str, ...]], names: Sequence[str]) -> Bools:
    """A row for each item and a column for each name."""
    column = {name: index for index, name in enumerate(names)}
    matrix = np.zeros((len(labels), len(names)), bool)
    for row, item_labels in zip(matrix, labels, strict=True):
        row[[column[label] for label in item_labels]] = True
    return matrix


def _one_spelling(image: str, folder: Path) -> str:
    """With forward slashes, and relative wherever it lies inside the folder."""
    path = posixpath.normpath(os.path.expanduser(image).replace("\\", "/"))
    return path.removeprefix(f"{folder.as_posix().rstrip('/')}/")


def _images(cell: str, folder: Path, on_disk: Callable[[str], str]) -> list[str]:
    def spelled(image: str) -> str:
        return normal(image) if is_web_address(image) else on_disk(_one_spelling(image, folder))

    listed = _BETWEEN_IMAGES.sub("\\1\0", cell).split("\0")
    if len(listed) == 1 or os.path.lexists(folder / spelled(cell)):
        return [spelled(cell)]
    return [spelled(image) for name in listed if (image := name.strip().rstrip(",;|"))]


def _as_list(value: Any) -> list[Any]:
    """In a CSV file, a list stands as JSON or Python prints it."""
    if isinstance(value, str) and _PRINTED_LIST.fullmatch(value):
        for parse in json.loads, ast.literal_eval:
            with suppress(ValueError, SyntaxError):
                return list(parse(value))
    return value if isinstance(value, list) else [value]


def _pairs(path: Path, record: tables.ParsedRow, on_disk: Callable[[str], str]) -> list[Pair]:
    def listed(role: str) -> list[str]:
        values = _as_list(record.cells[record.roles[role]]) if role in record.roles else []
        texts = []
        for value in values:
            text = "" if value is None or isinstance(value, list | dict) else str(value).strip()
            if isinstance(value, list | dict) or "\0" in text or len(text) > MAX_TEXT_LENGTH:
                raise HxmanError(
                    f"The {role} on line {record.line} of {path} must be one plain text or a list "
                    f"of them, each of at most {MAX_TEXT_LENGTH:,} characters and with no NUL."
                )
            texts.append(text)
        return list(filter(None, texts))

    images = [image for cell in listed("image") for image in _images(cell, path.parent, on_disk)]
    texts, labels = listed("text"), listed("labels")
    if len(images) * len(texts) > MAX_PAIRS_IN_ROW:
        raise HxmanError(
            f"The images and texts on line {record.line} of {path} make over "
            f"{MAX_PAIRS_IN_ROW:,} pairs; split it."
        )
    if not isinstance(record.cells.get(record.roles.get("labels", "")), list):
        labels = [label.strip() for cell in labels for label in cell.split("|")]
    distinct = tuple(sorted({normal(label.casefold()) for label in labels} - {""}))
    used = {name for role, name in record.roles.items() if role != "key"}
    fields = {name: cell for name, cell in record.cells.items() if name not in used}
    for name, cell in fields.items():
        if len(str(cell)) > MAX_FIELD_BYTES:
            raise HxmanError(
                f"The field {name[:80]!r} on line {record.line} of {path} is over "
                f"{MAX_FIELD_BYTES // 1000} kB; shorten it, or leave that column out."
            )
    key = ""
    if "key" in record.roles and (images or texts):
        key = checked_key(record.cells[record.roles["key"]], f" on line {record.line} of {path}")
    return [
        Pair(image, normal(text), distinct, fields, key)
        for image in dict.fromkeys(images or [""])
        for text in texts or [""]
    ]
