"""The named arrays in a .mat or an .npz file. Nothing is unpickled."""

import zlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
from numpy.lib.npyio import NpzFile

from hxman.messages.errors import HxmanError
from hxman.util.arrays import Ints

_MOST_LISTED = 30


@dataclass(frozen=True)
class Variables:
    path: Path
    values: dict[str, Any]
    """A struct's field is named `struct.field`. An array of Python objects stands as None."""

    @staticmethod
    def read(file: Path) -> "Variables":
        if not file.is_file():
            raise HxmanError(f"There is no file {file}; check the path.")
        return Variables(file, dict(_mat(file) if file.suffix.lower() == ".mat" else _npz(file)))

    def find(self, *names: str) -> str | None:
        """The first of these that there is, by itself or as the field of just one struct."""
        fields = ([key for key in self.values if key.endswith(f".{name}")] for name in names)
        found = [name for name in names if name in self.values]
        return next(iter(found + [keys[0] for keys in fields if len(keys) == 1]), None)

    def get(self, name: str) -> Any:
        key = self.find(name)
        if key and self.values[key] is None:
            raise HxmanError(
                f"{key} in {self.path} is damaged or holds Python objects, which hxman never "
                "loads; save it as an array of numbers or strings."
            )
        value: Any = self.values[key] if key else None
        return value.toarray() if hasattr(value, "toarray") else value

    def row_numbers(self, name: str, count: int, first: int = 0) -> Ints:
        """Numbers from 0, of a list that counts from `first`."""
        listed = np.ravel(self.get(name))
        if listed.dtype.kind in "iuf" and len(listed):
            fits = (first <= listed) & (listed < first + count) & (listed == listed.round())
            if fits.all():
                return listed.astype(np.int64) - first
        raise HxmanError(
            f"{name} in {self.path} must list rows, counted from {first} to "
            f"{first + count - 1:,}; mend it."
        )

    def check_format(self, newest: int) -> None:
        """For the files that hxman writes."""
        version = np.asarray(self.values.get("format"))
        if version.dtype.kind in "iu" and (version > newest).any():
            raise HxmanError(f"{self.path} has format {version}; upgrade hxman.")

    def listing(self) -> str:
        shapes = {name: getattr(value, "shape", ()) for name, value in self.values.items()}
        names = [f"{n} ({' x '.join(map(str, s))})" if s else n for n, s in shapes.items()]
        more = [f"{len(names) - _MOST_LISTED} more"] if len(names) > _MOST_LISTED else []
        return ", ".join(names[:_MOST_LISTED] + more) or "nothing"


def _mat(file: Path) -> Iterable[tuple[str, Any]]:
    from pymatreader import read_mat

    try:
        variables = read_mat(file)
    except Exception as error:  # SciPy and h5py raise nearly anything on damaged data.
        raise HxmanError(
            f"{file} is not a MATLAB v5 or v7.3 file ({error}); get it again."
        ) from error
    return _fields({name: x for name, x in variables.items() if not name.startswith("__")}, "")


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
    return len({c.shape for c in cells}) == 1 and all(c.dtype.kind in "biuf" for c in cells)


def _npz(file: Path) -> Iterator[tuple[str, Any]]:
    try:
        with file.open("rb") as stream, NpzFile(stream, allow_pickle=False) as archive:
            for name in archive.files:
                try:
                    yield name, archive[name]
                except ValueError:
                    yield name, None
    except (BadZipFile, EOFError, zlib.error):
        raise HxmanError(
            f"{file} is damaged or is not an .npz file; write one with numpy.savez, or a .mat file."
        ) from None
