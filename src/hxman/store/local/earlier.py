"""A folder of an earlier format: reading leaves it as it is, and upgrading keeps a copy of it."""

import shutil
import sqlite3
import tempfile
import threading
from contextlib import closing
from pathlib import Path

from hxman.messages.errors import StoreError
from hxman.messages.notices import log
from hxman.store.local import upkeep
from hxman.store.local.database import FILE_NAME, FORMAT_VERSION, Database
from hxman.store.local.migrations import bring_up_to_date
from hxman.store.local.spaces import row_files_in
from hxman.store.protocol import UPGRADED
from hxman.util.files import PRIVATE_FOLDER, make_private

_COPY = "before-upgrade-format-"


def earlier_copies(folder: Path) -> list[Path]:
    return sorted(folder.glob(f"{_COPY}*[0-9]"))


def upgrade(db: Database) -> None:
    """Under the writer's lock. It also gives a new catalogue its tables."""
    version = db.version()
    if version in (0, FORMAT_VERSION):
        bring_up_to_date(db)
        return
    copy = _set_aside(db, version)
    bring_up_to_date(db)
    for path in [db.folder, *db.folder.glob(f"{FILE_NAME}*"), *row_files_in(db.folder)]:
        if path != db.folder or _holds_nothing_else(path):
            make_private(path)
    upkeep.reclaim(db, must_vacuum=True)  # Earlier formats left deleted words in free pages.
    log.warning(UPGRADED, db.folder, version, FORMAT_VERSION, copy)


def _set_aside(db: Database, version: int) -> Path:
    copy = db.folder / f"{_COPY}{version}"
    partial = copy.with_name(f"{copy.name}.partial")
    shutil.rmtree(partial, ignore_errors=True)
    try:
        partial.mkdir(PRIVATE_FOLDER)
        db.copy_to(partial / FILE_NAME)
        for file in row_files_in(db.folder):
            make_private(shutil.copyfile(file, partial / file.name))
    except (OSError, sqlite3.OperationalError) as error:
        shutil.rmtree(partial, ignore_errors=True)
        raise StoreError(
            f"{db.folder} must be upgraded before it is written to, and a copy of it as it is "
            f"cannot be kept there ({error}); make room, or hxman copy it to another disk."
        ) from error
    shutil.rmtree(copy, ignore_errors=True)  # Of an upgrade that was stopped, so it may be stale.
    return partial.rename(copy)


def _holds_nothing_else(folder: Path) -> bool:
    own = {*folder.glob(f"{FILE_NAME}*"), *row_files_in(folder), *earlier_copies(folder)}
    return all(path in own or path.suffix == ".lock" for path in folder.iterdir())


class TemporaryCopy:
    """An upgraded catalogue to read from, made anew whenever the real one has changed."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._lock = threading.Lock()
        self._state: object = None
        self._place: tempfile.TemporaryDirectory[str] | None = None
        self._rows = folder

    def open(self, original: Database | None) -> Database:
        """With no `original`, the files are copied as they lie, and their journal is played."""
        with self._lock:
            files = catalogue_files(self._folder)
            state = [(file.stat().st_size, file.stat().st_mtime_ns) for file in files]
            if self._place is None or state != self._state:
                self._place, self._state = self._made(original, files), state
            return Database(self._rows, Path(self._place.name, FILE_NAME).as_uri())

    def _made(
        self, original: Database | None, files: list[Path]
    ) -> tempfile.TemporaryDirectory[str]:
        place = tempfile.TemporaryDirectory(prefix="hxman-")
        folder = Path(place.name)
        if original:
            original.copy_to(folder / FILE_NAME)
        else:
            for file in files:
                shutil.copyfile(file, folder / file.name)
        with closing(Database(folder)) as db:
            version = db.version()
        self._rows = self._folder
        if version == 1:  # Its upgrade writes new files of rows.
            self._rows = folder
            for file in row_files_in(self._folder):
                shutil.copyfile(file, folder / file.name)
        if version < FORMAT_VERSION:
            log.info(
                "%s has format %d, so it is read through a temporary copy; "
                "hxman index upgrades it.",
                self._folder,
                version,
            )
        with closing(Database(self._rows, (folder / FILE_NAME).as_uri())) as db:
            bring_up_to_date(db)
        return place


def catalogue_files(folder: Path) -> list[Path]:
    """The catalogue, and any journal of it that holds something."""
    journals = (folder / f"{FILE_NAME}-{kind}" for kind in ("wal", "journal"))
    return [folder / FILE_NAME, *(one for one in journals if one.exists() and one.stat().st_size)]
