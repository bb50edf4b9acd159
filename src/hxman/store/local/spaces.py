"""A space's files: for each modality, one of codes and one of vectors, a row a part.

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
from hxman.store.local.database import CHUNK_BITS, Database, checked
from hxman.store.local.rows import RowFile
from hxman.store.protocol import Space, StoredModel
from hxman.util.arrays import Ints

ROWS_AT_ONCE = 16_384
_OWN_FILE = re.compile(r"[0-9a-f]{16}-(image|text)\.(codes|vectors)(\.crc)?")


def new_name() -> str:
    return secrets.token_hex(8)


@dataclass(frozen=True)
class SpaceFiles:
    folder: Path
    space: Space
    codes_name: str
    vectors_name: str
    """A refit keeps the vectors of the space before it, and the places of their rows."""
    counts: dict[Modality, int]

    def of(self, modality: Modality) -> tuple[RowFile, RowFile]:
        """The codes, and the vectors."""
        codes = self.folder / f"{self.codes_name}-{modality}.codes"
        vectors = self.folder / f"{self.vectors_name}-{modality}.vectors"
        return (
            RowFile(codes, np.uint8, self.space.code_bytes, self.counts[modality]),
            RowFile(vectors, np.int8, self.space.vector_width, self.counts[modality]),
        )

    def all(self) -> list[RowFile]:
        return [file for modality in MODALITIES for file in self.of(modality)]

    def save(self, db: Database, role: str, model: StoredModel | None = None) -> None:
        columns = *self.space, self.codes_name, self.vectors_name, *map(self.counts.get, MODALITIES)
        db.run("REPLACE INTO spaces VALUES (?, ?, ?, ?, ?, ?, ?, ?)", role, *columns)
        if model:
            db.run("REPLACE INTO model_files VALUES (?, ?)", self.space.name, model.content)

    def placements(self, db: Database, modality: Modality, chunk: int | None = None) -> Ints:
        """A slot and one of its rows on each line, sorted by slot and then by part."""
        found = db.run(
            "SELECT pairs FROM placements WHERE (vectors_name, modality) = (?, ?) "
            "AND chunk = coalesce(?, chunk) ORDER BY chunk",
            *(self.vectors_name, modality, chunk),
        )
        return np.frombuffer(b"".join([row[0] for row in found]), "<u4").reshape(-1, 2)

    def place(
        self, db: Database, modality: Modality, pairs: Ints, gone: Sequence[int] = ()
    ) -> None:
        """Add these placements, after dropping those of the slots that are `gone`."""
        chunks = pairs[:, 0] >> CHUNK_BITS
        for chunk in {*np.unique(chunks).tolist(), *(slot >> CHUNK_BITS for slot in gone)}:
            old = self.placements(db, modality, chunk)
            new = np.vstack([old[~np.isin(old[:, 0], gone)], pairs[chunks == chunk]]).astype("<u4")
            if not np.array_equal(old, new := new[np.argsort(new[:, 0], stable=True)]):
                key = self.vectors_name, modality, chunk
                columns = *key, *checked(new.tobytes(), *key)
                db.run("REPLACE INTO placements VALUES (?, ?, ?, ?, ?)", *columns)
                db.note_changed([placements_name(modality)])


def placements_name(modality: Modality) -> str:
    """In the journal. No term begins with a tab."""
    return f"\t{modality}"


def spaces_in(db: Database) -> dict[str, SpaceFiles]:
    return {
        role: SpaceFiles(db.folder, Space(*space), codes, vectors, {"image": images, "text": texts})
        for role, *space, codes, vectors, images, texts in db.run("SELECT * FROM spaces")
    }


@contextmanager
def tidily(db: Database) -> Iterator[None]:
    """For work that writes or drops files. Those left by a failed run could fill the disk."""
    sweep(db)
    try:
        yield
    finally:
        sweep(db)


def sweep(db: Database) -> None:
    """Delete what no space uses."""
    keep_only(db.folder, [file for files in spaces_in(db).values() for file in files.all()])
    db.run("DELETE FROM model_files WHERE space NOT IN (SELECT name FROM spaces)")
    db.run("DELETE FROM placements WHERE vectors_name NOT IN (SELECT vectors_name FROM spaces)")


def row_files_in(folder: Path) -> list[Path]:
    return [path for path in folder.iterdir() if _OWN_FILE.fullmatch(path.name)]


def keep_only(folder: Path, files: list[RowFile]) -> None:
    used = {path for file in files for path in (file.path, file.checksums_path)}
    for path in row_files_in(folder):
        if path not in used:
            with suppress(OSError):  # A file that Windows holds open waits for next time.
                path.unlink()
