"""A generation's files: for each modality, one of codes and one of vectors, a row an item.

Rows are only appended, and the catalogue says how many count. So a reader can map the files
while they grow, and whatever a crash leaves past that count is simply written over.
"""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hxman.errors import HxmanError
from hxman.features import MODALITIES, Modality

OWN_FILE = re.compile(r"[0-9a-f]{16}-(image|text)\.(codes|vectors)")


@dataclass(frozen=True)
class RowFile:
    path: Path
    dtype: type[np.uint8] | type[np.int8]
    width: int

    def map(self, count: int) -> NDArray[Any]:
        if not count:
            return np.zeros((0, self.width), self.dtype)
        if self.path.stat().st_size < count * self.width:
            raise HxmanError(
                f"{self.path} is cut short; restore the collection, or index into a new one."
            )
        return np.asarray(np.memmap(self.path, self.dtype, "r", shape=(count, self.width)))

    def write(self, rows: NDArray[Any], at: int | NDArray[Any]) -> None:
        """Write durably: from row `at` on, or each row at its own place."""
        self.path.touch()
        with self.path.open("r+b") as file:
            for place, data in [(at, rows)] if isinstance(at, int) else zip(at, rows, strict=True):
                file.seek(int(place) * self.width)
                file.write(data.tobytes())
            file.flush()
            os.fsync(file.fileno())

    def pad_to(self, count: int) -> None:
        self.path.touch()
        os.truncate(self.path, count * self.width)


@dataclass(frozen=True)
class Generation:
    folder: Path
    name: str
    vectors_name: str
    """The generation that wrote the vectors: a refit shares those of the one before."""
    code_bytes: int
    vector_width: int
    image_rows: int
    text_rows: int

    def rows(self, modality: Modality) -> int:
        return self.image_rows if modality == "image" else self.text_rows

    def codes(self, modality: Modality) -> RowFile:
        return RowFile(self.folder / f"{self.name}-{modality}.codes", np.uint8, self.code_bytes)

    def vectors(self, modality: Modality) -> RowFile:
        path = self.folder / f"{self.vectors_name}-{modality}.vectors"
        return RowFile(path, np.int8, self.vector_width)

    def paths(self) -> set[Path]:
        return {file(m).path for m in MODALITIES for file in (self.codes, self.vectors)}
