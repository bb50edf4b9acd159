"""A flat file of equal rows, with a file of their checksums beside it."""

import os
import shutil
import zlib
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hxman.messages.errors import StoreError
from hxman.store.local.database import FILE_NAME
from hxman.util.arrays import Bools, Ints
from hxman.util.files import PRIVATE_FILE

_CHECKSUM = np.dtype("<u4")


class MappedRows(NamedTuple):
    """The rows of a file and their checksums, mapped into memory."""

    rows: NDArray[Any]
    checksums: Ints
    """0 for a row whose checksum is lost."""

    def are_sound(self, row_numbers: Ints) -> Bools:
        """Return whether each of these rows agrees with its checksum.

        A row with no checksum is trusted, unless it is all zeros too, as a hole in a file is.
        """
        rows = self.rows[row_numbers]
        stored = self.checksums[row_numbers]
        return np.where(stored == 0, rows.any(axis=1), stored == _checksums(rows))


@dataclass(frozen=True)
class RowFile:
    """A file of codes or of vectors."""

    path: Path
    dtype: type[np.uint8] | type[np.int8]
    width: int
    """The bytes of one row."""
    count: int
    """How many rows count. The file may hold more, which a crash has left."""

    @property
    def checksums_path(self) -> Path:
        """The file with a CRC-32 for each row."""
        return self.path.with_name(f"{self.path.name}.crc")

    def check_length(self) -> None:
        """Raise `StoreError` if the file is too short, and `FileNotFoundError` if it is gone."""
        if self.count and self.path.stat().st_size < self.count * self.width:
            raise StoreError("local_store.file_cut_short", file=self.path)

    def map(self) -> MappedRows:
        """Map the rows that count, for reading."""
        if not self.count:
            return MappedRows(np.zeros((0, self.width), self.dtype), np.zeros(0, _CHECKSUM))
        self.check_length()
        rows = np.memmap(self.path, self.dtype, "r", shape=(self.count, self.width))
        try:
            checksums = np.asarray(np.memmap(self.checksums_path, _CHECKSUM, "r", shape=self.count))
        except (FileNotFoundError, ValueError):
            checksums = np.zeros(self.count, _CHECKSUM)
        return MappedRows(np.asarray(rows), checksums)

    def write(self, rows: NDArray[Any], first_row: int, checksums: Ints | None = None) -> None:
        """Write rows durably. Rows that are copied bring their `checksums`, so damage shows."""
        _write(self.path, rows, first_row * self.width)
        if checksums is None:
            checksums = _checksums(rows)
        _write(self.checksums_path, checksums, first_row * _CHECKSUM.itemsize)

    def complete(self) -> int:
        """Fill in missing rows with zeros, and missing checksums; return how many of those."""
        _extend(self.path, self.count * self.width)
        _extend(self.checksums_path, self.count * _CHECKSUM.itemsize)
        rows, checksums = self.map()
        unchecked = [row for row in np.flatnonzero(checksums == 0) if rows[row].any()]
        if unchecked:
            checksums = checksums.copy()
            checksums[unchecked] = [zlib.crc32(rows[row]) for row in unchecked]
            _write(self.checksums_path, checksums, 0)
        return len(unchecked)


def _checksums(rows: NDArray[Any]) -> Ints:
    return np.fromiter(map(zlib.crc32, np.ascontiguousarray(rows)), _CHECKSUM, len(rows))


def _write(path: Path, content: NDArray[Any], offset: int) -> None:
    _create(path)
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(content.tobytes())
        file.flush()
        os.fsync(file.fileno())


def _extend(path: Path, size: int) -> None:
    _create(path)
    os.truncate(path, max(path.stat().st_size, size))


def _create(path: Path) -> None:
    """It gets the catalogue's mode, so a collection that its owner has shared stays shared."""
    if not path.exists():
        path.touch(PRIVATE_FILE)
        with suppress(OSError):
            shutil.copymode(path.with_name(FILE_NAME), path)
