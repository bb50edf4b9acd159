"""A space's files: for each modality, one of codes and one of vectors, with a row for each part.

Rows are only appended, and the catalogue says how many count and whose they are. So a reader can
map the files while they grow, and whatever a crash leaves past that count is simply written over.
"""

import re
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hxman.core.features import MODALITIES, Modality
from hxman.store.local.database import CHUNK_BITS, Database, checksum
from hxman.store.local.postings import PACKED
from hxman.store.local.rows import RowFile
from hxman.store.protocol import Space, StoredModel
from hxman.util.arrays import Ints

ROWS_AT_ONCE = 4096
"""How many rows are held in memory while a whole file is rewritten."""

_ROW_FILE_NAME = re.compile(r"[0-9a-f]{16}-(image|text)\.(codes|vectors)(\.crc)?")
_PLACEMENTS = """
SELECT pairs FROM placements
WHERE (vectors_name, modality) = (?, ?) AND chunk = coalesce(?, chunk) ORDER BY chunk
"""


def new_name() -> str:
    """Make up the name for a new set of files."""
    return secrets.token_hex(8)


@dataclass(frozen=True)
class SpaceFiles:
    """The files of one space, as the catalogue describes them."""

    folder: Path
    space: Space
    codes_name: str
    vectors_name: str
    """A refit keeps the vectors of the space before it, and the placements of their rows."""
    counts: dict[Modality, int]
    """How many rows count in the files of each modality."""

    def of(self, modality: Modality) -> tuple[RowFile, RowFile]:
        """Return a modality's file of codes and its file of vectors."""
        codes = self.folder / f"{self.codes_name}-{modality}.codes"
        vectors = self.folder / f"{self.vectors_name}-{modality}.vectors"
        return (
            RowFile(codes, np.uint8, self.space.code_bytes, self.counts[modality]),
            RowFile(vectors, np.int8, self.space.vector_width, self.counts[modality]),
        )

    def all(self) -> list[RowFile]:
        """Return the files of both modalities."""
        return [file for modality in MODALITIES for file in self.of(modality)]

    def save(self, db: Database, role: str, model: StoredModel | None = None) -> None:
        """Describe these files in the catalogue, under a role, with the model if it is new."""
        db.run(
            "REPLACE INTO spaces VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            role,
            *self.space,
            self.codes_name,
            self.vectors_name,
            self.counts["image"],
            self.counts["text"],
        )
        if model:
            db.run("REPLACE INTO model_files VALUES (?, ?)", self.space.name, model.content)

    def placements(self, db: Database, modality: Modality, chunk: int | None = None) -> Ints:
        """Read pairs of a slot and one of its rows, sorted by slot and then by part."""
        found = db.run(_PLACEMENTS, self.vectors_name, modality, chunk)
        packed = b"".join([pairs for (pairs,) in found])
        return np.frombuffer(packed, PACKED).reshape(-1, 2)

    def place(
        self, db: Database, modality: Modality, pairs: Ints, gone: Sequence[int] = ()
    ) -> None:
        """Add these placements, after dropping those of the slots that are `gone`."""
        chunk_of_pair = pairs[:, 0] >> CHUNK_BITS
        chunks = set(chunk_of_pair.tolist()) | {slot >> CHUNK_BITS for slot in gone}
        gone_slots = np.array(gone, PACKED)
        for chunk in chunks:
            old = self.placements(db, modality, chunk)
            kept = old[~np.isin(old[:, 0], gone_slots)]
            new = np.vstack([kept, pairs[chunk_of_pair == chunk]]).astype(PACKED)
            new = new[np.argsort(new[:, 0], stable=True)]
            if not np.array_equal(old, new):
                self._save_placements(db, modality, chunk, new.tobytes())

    def _save_placements(self, db: Database, modality: Modality, chunk: int, pairs: bytes) -> None:
        crc = checksum(pairs, f"{self.vectors_name}\t{modality}\t{chunk}")
        statement = "REPLACE INTO placements VALUES (?, ?, ?, ?, ?)"
        db.run(statement, self.vectors_name, modality, chunk, pairs, crc)
        db.note_changed([placements_name(modality)])


def placements_name(modality: Modality) -> str:
    """Return what the journal calls a modality's placements. No term begins with a tab."""
    return f"\t{modality}"


def spaces_in(db: Database) -> dict[str, SpaceFiles]:
    """Read the catalogue's spaces, by role."""
    spaces = {}
    for role, *space, codes_name, vectors_name, images, texts in db.run("SELECT * FROM spaces"):
        counts: dict[Modality, int] = {"image": images, "text": texts}
        spaces[role] = SpaceFiles(db.folder, Space(*space), codes_name, vectors_name, counts)
    return spaces


def files_in_use(db: Database) -> list[RowFile]:
    """List the files of all the catalogue's spaces."""
    return [file for files in spaces_in(db).values() for file in files.all()]


@contextmanager
def sweeping(db: Database) -> Iterator[None]:
    """Delete what no space uses, before and after work that writes or drops files.

    Files that a failed job has left could fill the disk.
    """
    _sweep(db)
    try:
        yield
    finally:
        _sweep(db)


def row_files_in(folder: Path) -> list[Path]:
    """List a folder's files of codes, vectors and checksums, in use or not."""
    return [path for path in folder.iterdir() if _ROW_FILE_NAME.fullmatch(path.name)]


def keep_only(folder: Path, files: list[RowFile]) -> None:
    """Delete a folder's other files of codes, vectors and checksums."""
    used = {path for file in files for path in (file.path, file.checksums_path)}
    for path in row_files_in(folder):
        if path not in used:
            with suppress(OSError):  # A file that Windows holds open waits for next time.
                path.unlink()


def _sweep(db: Database) -> None:
    keep_only(db.folder, files_in_use(db))
    db.run("DELETE FROM model_files WHERE space NOT IN (SELECT name FROM spaces)")
    db.run("DELETE FROM placements WHERE vectors_name NOT IN (SELECT vectors_name FROM spaces)")
