"""A flat file of equal rows, with a file of their checksums beside it."""

import os
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hxman.arrays import Bools, Ints
from hxman.errors import StoreError

_CHECKSUM = np.dtype("<u4")
_UNKNOWN = 0  # Format 1 kept no checksums, and a hole in a file reads as zeros.
_LOST = 1


@dataclass(frozen=True)
class RowFile:
    path: Path
    dtype: type[np.uint8] | type[np.int8]
    width: int

    @property
    def checksums_path(self) -> Path:
        return self.path.with_name(f"{self.path.name}.crc")

    def check_length(self, count: int) -> None:
        if count and self.path.stat().st_size < count * self.width:
            raise StoreError(f"{self.path} is cut short; run hxman check to rebuild it.")

    def map(self, count: int) -> NDArray[Any]:
        if not count:
            return np.zeros((0, self.width), self.dtype)
        self.check_length(count)
        return np.asarray(np.memmap(self.path, self.dtype, "r", shape=(count, self.width)))

    def write(self, rows: NDArray[Any], at: int | Ints) -> None:
        """Write durably: from row `at` on, or each row at its own place."""
        _write(self.path, rows, at)
        _write(self.checksums_path, _checksums(rows)[:, None], at)

    def pad_to(self, count: int) -> None:
        """Rows that were never written count as lost."""
        self.path.touch()
        whole = self.path.stat().st_size // self.width
        if whole < count:
            _write(self.checksums_path, np.full((count - whole, 1), _LOST, _CHECKSUM), whole)
            os.truncate(self.path, count * self.width)

    def is_intact(self, row: int) -> bool:
        content = _read(self.path, row, self.width)
        return len(content) == self.width and self._agrees(content, row)

    def vouches_for(self, contents: NDArray[Any], rows: Ints) -> bool:
        return all(map(self._agrees, map(bytes, contents), rows.tolist()))

    def damaged(self, count: int) -> Bools:
        """Which rows differ from what was written. Those without a checksum get one."""
        self.pad_to(count)
        self.checksums_path.touch()
        kept = np.fromfile(self.checksums_path, _CHECKSUM)[:count]
        kept, found = np.pad(kept, (0, count - len(kept))), _checksums(self.map(count))
        if (unknown := kept == _UNKNOWN).any():
            kept[unknown] = found[unknown]
            _write(self.checksums_path, kept[:, None], 0)
        return np.asarray(kept != found)

    def _agrees(self, content: bytes, row: int) -> bool:
        kept = int.from_bytes(_read(self.checksums_path, row, _CHECKSUM.itemsize), "little")
        return kept in (_UNKNOWN, zlib.crc32(content))


def _checksums(rows: NDArray[Any]) -> Ints:
    return np.fromiter(map(zlib.crc32, np.ascontiguousarray(rows)), _CHECKSUM, len(rows))


def _read(path: Path, row: int, width: int) -> bytes:
    try:
        with path.open("rb", buffering=0) as file:
            file.seek(row * width)
            return file.read(width)
    except FileNotFoundError:
        return b""


def _write(path: Path, rows: NDArray[Any], at: int | Ints) -> None:
    path.touch()
    with path.open("r+b") as file:
        for place, data in [(at, rows)] if isinstance(at, int) else zip(at, rows, strict=True):
            file.seek(int(place) * rows.shape[1] * rows.itemsize)
            file.write(data.tobytes())
        file.flush()
        os.fsync(file.fileno())
