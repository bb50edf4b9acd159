"""Opening a folder, for any number of readers and one job that writes."""

import os
import shutil
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from hxman.core.items import Partition
from hxman.messages.errors import AbsentError, BusyError, StoreError
from hxman.messages.notices import warn
from hxman.store.local import integrity, upkeep
from hxman.store.local.database import FILE_NAME, FORMAT_VERSION, Database, is_busy
from hxman.store.local.loaded import LoadedRevision
from hxman.store.local.migrations.formats import format_of, is_readable_in_place, warn_if_outdated
from hxman.store.local.migrations.reading import TemporaryCopy, adapted, catalogue_files
from hxman.store.local.migrations.upgrade import earlier_copies, upgrade
from hxman.store.local.snapshot import LocalSnapshot
from hxman.store.local.spaces import files_in_use, keep_only, spaces_in
from hxman.store.local.writer import LocalWriter
from hxman.store.protocol import MAIN, JobLock, Snapshot, Writer
from hxman.util.files import PRIVATE_FOLDER
from hxman.util.sqlite import create_private_database

_LOCK_FILE_NAME = "writer.lock"
_MIN_ROWS_TO_RECLAIM = 1000  # Fewer unused rows are not worth a job of their own.
_MAPPED_BYTES = 2**31  # How much of the catalogue SQLite may map, in place of reading it.


@dataclass(frozen=True)
class LocalJobLock:
    """A folder's `JobLock`. The partitions of a job run one after another, so each is the last."""

    writer: Writer

    def finish(self) -> bool:
        return True


class LocalStore:
    """The `Store` in a folder: a SQLite catalogue, and flat files of codes and vectors."""

    def __init__(self, folder: Path) -> None:
        self.location = str(folder)
        self.name = folder.name
        self._folder = folder
        self._loaded: LoadedRevision | None = None
        self._temporary_copy = TemporaryCopy(folder)
        self._transaction_lock = threading.Lock()
        self._transaction_db: Database | None = None
        self._transaction_db_identity: tuple[int, int] | None = None
        """The process that opened it, and its file's inode."""

    @contextmanager
    def read(self) -> Iterator[Snapshot]:
        self._require_catalogue()
        with self._explained(), ExitStack() as opened:
            db = self._open_for_reading(opened)
            version = format_of(db)
            if not version:
                raise self._absent()
            if self._loaded is None:  # So it is said once.
                warn_if_outdated(db, self.location)
            yield adapted(LocalSnapshot(db, self._begin_reading(db)), version)

    @contextmanager
    def write(self, *, wait: bool = True) -> Iterator[Writer]:
        with self._job(wait) as db:
            _require_whole_files(db)
            yield LocalWriter(db)

    @contextmanager
    def lock(self, partition: Partition | None) -> Iterator[JobLock]:
        with self.write() as writer:
            yield LocalJobLock(writer)

    @contextmanager
    def check(self) -> Iterator[tuple[Writer, int]]:
        self._require_catalogue()
        with self._job(wait=True) as db:
            faults_mended = integrity.check_and_mend(db)
            yield LocalWriter(db), faults_mended

    @contextmanager
    def transaction(self) -> Iterator[Writer]:
        self._require_catalogue()
        with self._transaction_lock, self._explained():
            db = self._db_for_transactions()
            writer = LocalWriter(db)
            with db.transaction():
                if MAIN not in spaces_in(db):
                    raise self._absent()
                _require_whole_files(db)
                yield writer
            if db.has_deleted:
                db.empty_log()

    def needs_maintenance(self) -> bool:
        with self._transaction_lock, self._explained():
            return bool(upkeep.wasteful_roles(self._db_for_transactions(), _MIN_ROWS_TO_RECLAIM))

    def earlier_copies(self) -> list[str]:
        return [str(copy) for copy in earlier_copies(self._folder)]

    def drop(self) -> None:
        self._require_catalogue()
        with closing(Database(self._folder)) as db, suppress(sqlite3.DatabaseError):
            format_of(db)  # Another program's catalogue is refused.
        with self._job_lock(), self._transaction_lock:
            self._transaction_db = None
            self._loaded = None
            for copy in earlier_copies(self._folder):
                shutil.rmtree(copy)
            keep_only(self._folder, [])
            # The journals go first, so that none is left to be played into a new catalogue.
            for file in sorted(self._folder.glob(f"{FILE_NAME}*"), reverse=True):
                file.unlink(missing_ok=True)
        with suppress(OSError):  # Other files stay, and the folder with them.
            (self._folder / _LOCK_FILE_NAME).unlink(missing_ok=True)
            self._folder.rmdir()

    @contextmanager
    def _job(self, wait: bool) -> Iterator[Database]:
        """Create or upgrade the catalogue under the job lock, and maintain it afterwards."""
        if self._folder.is_file():
            raise StoreError("local_store.is_a_file", folder=self._folder)
        self._folder.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
        create_private_database(self._folder / FILE_NAME)
        with self._explained():
            # On a network drive it may not open before it has its journal.
            with closing(Database(self._folder)) as db, suppress(sqlite3.OperationalError):
                format_of(db)  # Another program's folder gets no lock file.
            with self._job_lock(wait), closing(Database(self._folder)) as db:
                db.choose_journal()
                if format_of(db):
                    upgrade(db)
                else:
                    db.create_tables()
                yield db
                upkeep.reclaim(db, may_hold_up=wait)
                db.empty_log()

    @contextmanager
    def _job_lock(self, wait: bool = True) -> Iterator[None]:
        lock = FileLock(self._folder / _LOCK_FILE_NAME)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            if not wait:
                raise BusyError("store.busy", location=self._folder) from None
            warn("local_store.waiting", folder=self._folder)
            lock.acquire()
        try:
            yield
        finally:
            lock.release()

    def _db_for_transactions(self) -> Database:
        """It stays open: closing the last connection would fold in the log after every write."""
        identity = os.getpid(), (self._folder / FILE_NAME).stat().st_ino
        if self._transaction_db and self._transaction_db_identity == identity:
            return self._transaction_db
        self._transaction_db = None
        db = Database(self._folder)
        version = format_of(db)
        if not version:
            db.close()
            raise self._absent()
        if version != FORMAT_VERSION:
            with self._job_lock():
                upgrade(db)
        if db.value("PRAGMA journal_mode") == "wal":  # So it is on no network drive.
            db.run(f"PRAGMA mmap_size = {_MAPPED_BYTES}")
        self._transaction_db = db
        self._transaction_db_identity = identity
        return db

    def _open_for_reading(self, opened: ExitStack) -> Database:
        """Open the catalogue itself where that can be done, and else a temporary copy."""
        try:
            db = opened.enter_context(closing(Database(self._folder)))
            if is_readable_in_place(db):
                return db
        except (sqlite3.OperationalError, OSError) as error:
            if is_busy(error):
                raise
            opened.close()
            return opened.enter_context(closing(self._open_without_writing()))
        return opened.enter_context(closing(self._temporary_copy.open(db)))

    def _open_without_writing(self) -> Database:
        """On a read-only or full disk, SQLite cannot share the catalogue with a writer."""
        catalogue, *journals = catalogue_files(self._folder)
        db = Database(self._folder, f"{catalogue.as_uri()}?immutable=1")
        if not journals and is_readable_in_place(db):
            return db
        db.close()
        return self._temporary_copy.open(None)

    def _begin_reading(self, db: Database) -> LoadedRevision:
        failed_revision = None
        while True:
            db.run("BEGIN")
            revision = db.revision()
            spaces = spaces_in(db)
            if MAIN not in spaces:
                raise self._absent()
            try:
                for files in spaces.values():
                    for file in files.all():
                        file.check_length()
                return self._load(db, revision)
            except FileNotFoundError as error:
                if revision == failed_revision:
                    raise StoreError("local_store.file_missing", file=error.filename) from error
                failed_revision = revision  # A writer may just have replaced the files.
                db.run("ROLLBACK")

    def _load(self, db: Database, revision: int) -> LoadedRevision:
        loaded = self._loaded  # Read once: another thread may replace it.
        if loaded is None or loaded.revision != revision:
            loaded = LoadedRevision(db, loaded)
            self._loaded = loaded
        return loaded

    def _require_catalogue(self) -> None:
        if not (self._folder / FILE_NAME).is_file():
            raise self._absent()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        """Turn SQLite's errors into ours."""
        try:
            yield
        except sqlite3.OperationalError as error:
            if is_busy(error):
                raise StoreError(
                    "local_store.in_use", folder=self._folder, error=str(error)
                ) from error
            raise StoreError(
                "local_store.unusable", folder=self._folder, error=str(error)
            ) from error
        except sqlite3.DatabaseError as error:
            raise StoreError(
                "local_store.damaged", folder=self._folder, error=str(error)
            ) from error

    def _absent(self) -> StoreError:
        return AbsentError("local_store.absent", folder=self._folder)


def _require_whole_files(db: Database) -> None:
    """Rows must never be appended to a damaged file."""
    try:
        for file in files_in_use(db):
            file.check_length()
    except FileNotFoundError as error:
        raise StoreError("local_store.file_missing", file=error.filename) from error
