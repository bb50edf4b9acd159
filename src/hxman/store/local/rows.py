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


class Mapped(NamedTuple):
    rows: NDArray[Any]
    checksums: Ints
    """0 for a row whose checksum is lost."""

    def are_sound(self, which: Ints) -> Bools:
        """With no checksum a row is trusted, unless it is zeros too, as a hole in a file is."""
        rows, kept = self.rows[which], self.checksums[which]
        return np.where(kept == 0, rows.any(axis=1), kept == _checksums(rows))


@dataclass(frozen=True)
class RowFile:
    path: Path
    dtype: type[np.uint8] | type[np.int8]
    width: int
    count: int

    @property
    def checksums_path(self) -> Path:
        return self.path.with_name(f"{self.path.name}.crc")

    def check_length(self) -> None:
        if self.count and self.path.stat().st_size < self.count * self.width:
            raise StoreError(f"{self.path} is cut short; run hxman check to rebuild it.")

    def map(self) -> Mapped:
        if not self.count:
            return Mapped(np.zeros((0, self.width), self.dtype), np.zeros(0, _CHECKSUM))
        self.check_length()
        rows = np.memmap(self.path, self.dtype, "r", shape=(self.count, self.width))
        try:
            checksums = np.asarray(np.memmap(self.checksums_path, _CHECKSUM, "r", shape=self.count))
        except (FileNotFoundError, ValueError):
            checksums = np.zeros(self.count, _CHECKSUM)
        return Mapped(np.asarray(rows), checksums)

    def write(self, rows: NDArray[Any], at: int, checksums: Ints | None = None) -> None:
        """Durably, from row `at` on."""
        _write(self.path, rows, at * self.width)
        known = _checksums(rows) if checksums is None else checksums
        _write(self.checksums_path, known, at * _CHECKSUM.itemsize)

    def complete(self) -> int:
        """Missing rows become zeros. Others get the checksum that they lack: returns how many."""
        for path, width in (self.path, self.width), (self.checksums_path, _CHECKSUM.itemsize):
            _create(path)
            os.truncate(path, max(path.stat().st_size, self.count * width))
        rows, checksums = self.map()
        if unknown := [row for row in np.flatnonzero(checksums == 0) if rows[row].any()]:
            checksums = checksums.copy()
            checksums[unknown] = [zlib.crc32(rows[row]) for row in unknown]
            _write(self.checksums_path, checksums, 0)
        return len(unknown)


def _checksums(rows: NDArray[Any]) -> Ints:
    return np.fromiter(map(zlib.crc32, np.ascontiguousarray(rows)), _CHECKSUM, len(rows))


def _write(path: Path, content: NDArray[Any], offset: int) -> None:
    _create(path)
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(content.tobytes())
        file.flush()
        os.fsync(file.fileno())


def _create(path: Path) -> None:
    """With the catalogue's mode, so that a collection which its owner has shared stays shared."""
    if not path.exists():
        path.touch(PRIVATE_FILE)
        with suppress(OSError):
            shutil.copymode(path.with_name(FILE_NAME), path)
