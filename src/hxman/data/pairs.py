"""Pairs files: images, the texts that describe them, and perhaps labels."""

import os
import posixpath
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from hxman.arrays import Bools
from hxman.data import tables
from hxman.data.columns import Columns
from hxman.errors import HxmanError
from hxman.files import located

MAX_TEXT_LENGTH = 100_000

Row = tuple[Path, str, Iterable[str]]
"""An image, its text and its labels."""


@dataclass(frozen=True)
class Pair:
    """One row. Either side may be empty."""

    image: str
    """Absolute, or relative to the file."""
    text: str
    labels: tuple[str, ...]
    fields: dict[str, Any]


@dataclass(frozen=True)
class Pairs:
    path: Path
    rows: list[Pair]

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
            pairs.rows.append(
                Pair(relative, " ".join(text.split()), tuple(sorted(set(labels))), {})
            )
        return pairs

    @staticmethod
    def read(path: str | os.PathLike[str], columns: Mapping[str, str] | None = None) -> "Pairs":
        path = located(path)
        return Pairs.parse(path, tables.read_text(path), Columns(columns or {}))

    @staticmethod
    def parse(path: Path, text: str, columns: Columns) -> "Pairs":
        return Pairs(path, [_pair(path, record) for record in tables.records(path, text, columns)])

    def image_paths(self) -> dict[str, Path]:
        """Where each image that the rows name lies, in order of first appearance."""
        root = self.root
        return {row.image: root / row.image for row in self.rows if row.image}


def label_matrix(labels: Sequence[tuple[str, ...]], names: Sequence[str]) -> Bools:
    """A row for each item and a column for each name."""
    column = {name: index for index, name in enumerate(names)}
    matrix = np.zeros((len(labels), len(names)), bool)
    for row, item_labels in zip(matrix, labels, strict=True):
        row[[column[label] for label in item_labels]] = True
    return matrix


def _one_spelling(image: str, folder: Path) -> str:
    """With forward slashes, and relative wherever it lies inside the folder."""
    path = Path(posixpath.normpath(os.path.expanduser(image).replace("\\", "/")))
    return (path.relative_to(folder) if path.is_relative_to(folder) else path).as_posix()


def _pair(path: Path, record: tables.Record) -> Pair:
    known = {role: record.cells[name] for role, name in record.roles.items()}

    def as_text(column: str, value: Any) -> str:
        text = "" if value is None else str(value).strip()
        if isinstance(value, list | dict) or "\0" in text or len(text) > MAX_TEXT_LENGTH:
            raise HxmanError(
                f"The {column} on line {record.line} of {path} must be one plain text "
                f"of at most {MAX_TEXT_LENGTH:,} characters, with no NUL."
            )
        return text.encode(errors="replace").decode()  # JSON can spell half a character.

    listed = known.get("labels")
    labels = listed if isinstance(listed, list) else as_text("labels", listed).split("|")
    image = as_text("image", known["image"])
    return Pair(
        image=image and _one_spelling(image, path.parent),
        text=as_text("text", known["text"]),
        labels=tuple(sorted({as_text("label", label).casefold() for label in labels} - {""})),
        fields={
            name: value for name, value in record.cells.items() if name not in record.roles.values()
        },
    )
