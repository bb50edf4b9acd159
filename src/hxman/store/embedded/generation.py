"""A generation's files: for each modality, one of codes and one of vectors, a row an item.

Rows are only appended, and the catalogue says how many count. So a reader can map the files
while they grow, and whatever a crash leaves past that count is simply written over.
"""

import re
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hxman.arrays import Ints, quantise
from hxman.features import MODALITIES, Coded, Modality
from hxman.store.embedded.rows import RowFile

OWN_FILE = re.compile(r"[0-9a-f]{16}-(image|text)\.(codes|vectors)(\.crc)?")
ROWS_AT_ONCE = 16_384


def new_name() -> str:
    return secrets.token_hex(8)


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

    def files(self, modality: Modality) -> tuple[RowFile, RowFile]:
        return self.codes(modality), self.vectors(modality)

    def write(self, modality: Modality, coded: Sequence[Coded], rows: Ints) -> None:
        self.codes(modality).write(np.vstack([one.codes for one in coded]), rows)
        self.vectors(modality).write(quantise(np.vstack([one.vectors for one in coded])), rows)

    def check_lengths(self) -> None:
        for modality in MODALITIES:
            for file in self.files(modality):
                file.check_length(self.rows(modality))

    def paths(self) -> set[Path]:
        files = [file for modality in MODALITIES for file in self.files(modality)]
        return {path for file in files for path in (file.path, file.checksums_path)}
