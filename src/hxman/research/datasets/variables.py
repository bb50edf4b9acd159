"""The named arrays in a .mat or an .npz file. Nothing is unpickled."""

import zlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
from numpy.lib.npyio import NpzFile

from hxman.media import suffixes
from hxman.messages.errors import HxmanError
from hxman.messages.notices import Notice, notice
from hxman.util.arrays import Ints

# A message names no more variables than this.
_MAX_LISTED = 30


@dataclass(frozen=True)
class Variables:
    """The variables of one file, or of several that make one data set."""

    path: Path
    values: dict[str, Any]
    """A struct's field is named `struct.field`. An array of Python objects stands as None."""

    @staticmethod
    def read(file: Path) -> "Variables":
        """Read a .mat file, or take any other for an .npz file."""
        if not file.is_file():
            raise HxmanError("file.missing", path=file)
        named = _mat(file) if is_mat(file) else _npz(file)
        return Variables(file, dict(named))

    def find(self, *names: str) -> str | None:
        """Return the first of these that exists, by itself or as the field of just one struct."""
        for name in names:
            if name in self.values:
                return name
        for name in names:
            fields = [key for key in self.values if key.endswith(f".{name}")]
            if len(fields) == 1:
                return fields[0]
        return None

    def get(self, name: str) -> Any:
        """Return a variable's value, made dense if it is sparse, or None if it does not exist."""
        key = self.find(name)
        if not key:
            return None
        value = self.values[key]
        if value is None:
            raise HxmanError("array_file.holds_objects", name=key, path=self.path)
        return value.toarray() if hasattr(value, "toarray") else value

    def row_numbers(self, name: str, count: int, first: int = 0) -> Ints:
        """Return a list of rows, which the file counts from `first`, as numbers from 0."""
        listed = np.ravel(self.get(name))
        if listed.dtype.kind in "iuf" and len(listed):
            fits = (first <= listed) & (listed < first + count) & (listed == listed.round())
            if fits.all():
                return listed.astype(np.int64) - first
        last = first + count - 1
        raise HxmanError(
            "array_file.not_row_numbers", name=name, path=self.path, first=first, last=last
        )

    def check_format(self, newest: int) -> None:
        """Refuse a file that a later version of hxman wrote."""
        version = np.asarray(self.values.get("format"))
        if version.dtype.kind in "iu" and (version > newest).any():
            raise HxmanError("array_file.newer_format", path=self.path, version=str(version))

    def listing(self) -> Notice | str:
        """Name the variables and their shapes, for a message."""
        if not self.values:
            return notice("array_file.nothing")
        described = [_described(name, value) for name, value in self.values.items()]
        names = ", ".join(described[:_MAX_LISTED])
        if len(described) > _MAX_LISTED:
            return notice("array_file.and_more", names=names, count=len(described) - _MAX_LISTED)
        return names


def is_mat(file: Path) -> bool:
    """Tell whether a file is named as MATLAB's."""
    return suffixes.type_of(file).reader == "matlab"


def _described(name: str, value: object) -> str:
    shape = getattr(value, "shape", ())
    return f"{name} ({' x '.join(map(str, shape))})" if shape else name


def _mat(file: Path) -> Iterable[tuple[str, Any]]:
    from pymatreader import read_mat

    try:
        variables = read_mat(file)
    except Exception as error:  # SciPy and h5py raise nearly anything on damaged data.
        raise HxmanError("array_file.not_mat", path=file, detail=str(error)) from error
    public = {name: value for name, value in variables.items() if not name.startswith("__")}
    return _fields(public, "")


def _fields(struct: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for name, value in struct.items():
        if isinstance(value, dict):
            yield from _fields(value, f"{prefix}{name}.")
        else:
            yield prefix + name, np.array(value) if _is_rows(value) else value


def _is_rows(value: object) -> bool:
    """A cell array, or the field of an array of structs, with the same numbers for each item."""
    if not isinstance(value, list) or any(isinstance(cell, list) for cell in value):
        return False
    cells = [np.asarray(cell) for cell in value]
    shapes = {cell.shape for cell in cells}
    return len(shapes) == 1 and all(cell.dtype.kind in "biuf" for cell in cells)


def _npz(file: Path) -> Iterator[tuple[str, Any]]:
    try:
        with file.open("rb") as stream, NpzFile(stream, allow_pickle=False) as archive:
            for name in archive.files:
                try:
                    yield name, archive[name]
                except ValueError:
                    yield name, None
    except (BadZipFile, EOFError, zlib.error):
        raise HxmanError("array_file.not_npz", path=file) from None
