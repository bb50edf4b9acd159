"""Reading a folder of an earlier format, or on a disk that takes no write, without changing it."""

import shutil
import threading
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from hxman.messages.notices import inform
from hxman.store.local.database import FILE_NAME, FORMAT_VERSION, Database
from hxman.store.local.migrations.formats import format_of
from hxman.store.local.spaces import row_files_in
from hxman.store.protocol import Snapshot


def adapted(snapshot: Snapshot, version: int) -> Snapshot:
    """Make the snapshot of a catalogue of this format give current records and pictures."""
    if version == FORMAT_VERSION:
        return snapshot
    from hxman.store.migrations.old_snapshot import OldFormatSnapshot  # Seldom needed.

    return OldFormatSnapshot(snapshot)


def catalogue_files(folder: Path) -> list[Path]:
    """List the catalogue, and then any journal of it that holds something."""
    journals = [folder / f"{FILE_NAME}-wal", folder / f"{FILE_NAME}-journal"]
    return [
        folder / FILE_NAME,
        *(file for file in journals if file.exists() and file.stat().st_size),
    ]


class TemporaryCopy:
    """A migrated catalogue to read from, which is made anew whenever the real one has changed."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._lock = threading.Lock()
        self._directory: TemporaryDirectory[str] | None = None
        self._signature: list[tuple[int, int]] = []
        """The size and the time of each file that was copied."""
        self._rows_folder = folder

    def open(self, original: Database | None) -> Database:
        """Connect to the copy.

        With no connection to the `original`, its files are copied, and their journal is played.
        """
        with self._lock:
            files = catalogue_files(self._folder)
            signature = [(file.stat().st_size, file.stat().st_mtime_ns) for file in files]
            if self._directory is None or signature != self._signature:
                self._directory = self._make_copy(original, files)
                self._signature = signature
            return self._connect(Path(self._directory.name))

    def _make_copy(self, original: Database | None, files: list[Path]) -> TemporaryDirectory[str]:
        directory = TemporaryDirectory(prefix="hxman-")
        folder = Path(directory.name)
        if original:
            original.copy_to(folder / FILE_NAME)
        else:
            _copy_files(files, folder)
        with closing(Database(folder)) as db:
            version = format_of(db)
        self._rows_folder = self._folder
        if version == 1:  # Its step writes new files of rows.
            self._rows_folder = folder
            _copy_files(row_files_in(self._folder), folder)
        if 0 < version < FORMAT_VERSION:
            from hxman.store.local.migrations.steps import migrate_for_reading  # Seldom needed.

            inform("local_store.read_through_copy", folder=self._folder, format=version)
            with closing(self._connect(folder)) as db:
                migrate_for_reading(db)
        return directory

    def _connect(self, folder: Path) -> Database:
        return Database(self._rows_folder, (folder / FILE_NAME).as_uri())


def _copy_files(files: list[Path], folder: Path) -> None:
    for file in files:
        shutil.copyfile(file, folder / file.name)
