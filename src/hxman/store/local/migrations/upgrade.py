"""Upgrading a folder before its first write, and keeping a copy as a way back."""

import shutil
import sqlite3
from pathlib import Path

from hxman.messages.errors import StoreError
from hxman.store.local import upkeep
from hxman.store.local.database import FILE_NAME, FORMAT_VERSION, Database
from hxman.store.local.migrations.formats import format_of
from hxman.store.local.spaces import row_files_in
from hxman.store.migrations.announcement import announce_upgrade
from hxman.util.files import PRIVATE_FOLDER, make_private

_COPY_PREFIX = "before-upgrade-format-"


def earlier_copies(folder: Path) -> list[Path]:
    """List the folders in which upgrades have left a copy of the collection."""
    return sorted(folder.glob(f"{_COPY_PREFIX}*[0-9]"))


def upgrade(db: Database) -> None:
    """Bring a collection to the current format, unless it has it. The caller holds the job lock."""
    version = format_of(db)
    if version == FORMAT_VERSION:
        return
    from hxman.store.local.migrations.steps import migrate  # Seldom needed, so imported late.

    copy = _set_aside(db, version)
    migrate(db)
    _make_private(db.folder)
    upkeep.reclaim(db, must_vacuum=True)  # Earlier formats left deleted words in free pages.
    announce_upgrade(str(db.folder), version, FORMAT_VERSION, str(copy))


def _set_aside(db: Database, version: int) -> Path:
    copy = db.folder / f"{_COPY_PREFIX}{version}"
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
            "local_store.no_room_for_copy", folder=db.folder, error=str(error)
        ) from error
    shutil.rmtree(copy, ignore_errors=True)  # An upgrade that was stopped may have left one.
    return partial.rename(copy)


def _make_private(folder: Path) -> None:
    """Earlier releases let other accounts read. A folder with the user's files keeps its mode."""
    files = [*folder.glob(f"{FILE_NAME}*"), *row_files_in(folder)]
    for file in files:
        make_private(file)
    ours = {*files, *earlier_copies(folder)}
    if all(path in ours or path.suffix == ".lock" for path in folder.iterdir()):
        make_private(folder)
