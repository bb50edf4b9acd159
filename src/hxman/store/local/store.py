"""Opening the folder, for any number of readers and one writer."""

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
from hxman.messages.notices import log
from hxman.store.local import upkeep
from hxman.store.local.database import FILE_NAME, FORMAT_VERSION, Database, is_busy
from hxman.store.local.earlier import TemporaryCopy, catalogue_files, earlier_copies, upgrade
from hxman.store.local.loaded import Loaded
from hxman.store.local.migrations import reads_as_it_is
from hxman.store.local.snapshot import LocalSnapshot
from hxman.store.local.spaces import SpaceFiles, keep_only, spaces_in
from hxman.store.local.writer import LocalWriter
from hxman.store.protocol import MAIN, JobLock, Snapshot, Writer
from hxman.util.files import PRIVATE_FOLDER
from hxman.util.sqlite import create_private_database

_LOCK = "writer.lock"
_ROWS_WORTH_A_RUN = 1000


@dataclass(frozen=True)
class LocalJobLock:
    """A folder's `JobLock`. The partitions of a job run one after another, so each is the last."""

    writer: Writer

    def finish(self) -> bool:
        return True


class LocalStore:
    def __init__(self, folder: Path) -> None:
        self._folder, self.location, self.name = folder, str(folder), folder.name
        self._loaded: Loaded | None = None
        self._copy = TemporaryCopy(folder)
        self._write_lock = threading.Lock()
        self._open: tuple[object, Database] | None = None

    @contextmanager
    def read(self) -> Iterator[Snapshot]:
        self._check_exists()
        with self._explained(), ExitStack() as opened:
            try:
                db = opened.enter_context(closing(Database(self._folder)))
                is_readable = reads_as_it_is(db)
            except (sqlite3.OperationalError, OSError) as error:
                if is_busy(error):
                    raise
                opened.close()
                db = opened.enter_context(closing(self._without_writing()))
            else:
                if not is_readable:
                    db = opened.enter_context(closing(self._copy.open(db)))
            if not db.version():
                raise self._absent()
            yield LocalSnapshot(db, self._begin_reading(db))

    @contextmanager
    def write(
        self, *, to_check: bool = False, share: Partition | None = None, wait: bool = True
    ) -> Iterator[Writer]:
        if to_check:
            self._check_exists()
        if self._folder.is_file():
            raise StoreError(f"{self._folder} is a file; give the collection a folder of its own.")
        self._folder.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
        create_private_database(self._folder / FILE_NAME)
        with self._explained():
            # On a network drive it may not open before it has its journal.
            with closing(Database(self._folder)) as db, suppress(sqlite3.OperationalError):
                db.version()  # Another program's folder gets no lock file.
            with self._lock(wait), closing(Database(self._folder)) as db:
                db.choose_journal()
                upgrade(db)
                writer = LocalWriter(db)
                if to_check:
                    writer.mended = upkeep.check(db)
                _check_files(db)
                yield writer
                upkeep.reclaim(db, may_hold_up=wait)
                db.empty_log()

    @contextmanager
    def lock(self, partition: Partition | None) -> Iterator[JobLock]:
        with self.write() as writer:
            yield LocalJobLock(writer)

    @contextmanager
    def check(self) -> Iterator[tuple[Writer, int]]:
        with self.write(to_check=True) as writer:
            yield writer, writer.mended

    @contextmanager
    def transaction(self) -> Iterator[Writer]:
        self._check_exists()
        with self._write_lock, self._explained():
            db = self._for_turns()
            with db.transaction():
                if MAIN not in spaces_in(db):
                    raise self._absent()
                _check_files(db)
                yield (writer := LocalWriter(db))
            if writer.has_deleted:
                db.empty_log()

    def is_untidy(self) -> bool:
        return self.needs_maintenance()

    def needs_maintenance(self) -> bool:
        with self._write_lock, self._explained():
            return bool(upkeep.wasteful(self._for_turns(), _ROWS_WORTH_A_RUN))

    def earlier_copies(self) -> list[str]:
        return [str(copy) for copy in earlier_copies(self._folder)]

    def drop(self) -> None:
        self._check_exists()
        with closing(Database(self._folder)) as db, suppress(sqlite3.DatabaseError):
            db.version()  # Another program's catalogue is refused.
        with self._lock(), self._write_lock:
            self._open = self._loaded = None
            for copy in earlier_copies(self._folder):
                shutil.rmtree(copy)
            keep_only(self._folder, [])
            for file in sorted(self._folder.glob(f"{FILE_NAME}*"), reverse=True):
                file.unlink(missing_ok=True)
        with suppress(OSError):  # Other files stay, and the folder with them.
            (self._folder / _LOCK).unlink(missing_ok=True)
            self._folder.rmdir()

    def _for_turns(self) -> Database:
        """It stays open: closing the last connection would fold in the log after every write."""
        status = (self._folder / FILE_NAME).stat()
        if not self._open or self._open[0] != (os.getpid(), status.st_ino):
            self._open = None
            db = Database(self._folder)
            if not db.version():
                db.close()
                raise self._absent()
            if db.version() < FORMAT_VERSION:
                with self._lock():
                    upgrade(db)
            if db.value("PRAGMA journal_mode") == "wal":  # So it is on no network drive.
                db.run(f"PRAGMA mmap_size = {2**31}")
            self._open = (os.getpid(), status.st_ino), db
        return self._open[1]

    def _begin_reading(self, db: Database) -> Loaded:
        vanished = None
        while True:
            db.run("BEGIN")
            revision, spaces = db.value("SELECT revision FROM counters"), spaces_in(db)
            if MAIN not in spaces:
                raise self._absent()
            try:
                _check_lengths(spaces)
                loaded = self._loaded  # Read once: another thread may replace it.
                if loaded is None or loaded.revision != revision:
                    loaded = self._loaded = Loaded(db, loaded)
                return loaded
            except FileNotFoundError as error:
                if revision == vanished:
                    raise _lacks_a_file(error) from error
                vanished = revision  # A writer has just replaced these files, so look again.
                db.run("ROLLBACK")

    def _without_writing(self) -> Database:
        """On a read-only or full disk, where SQLite cannot share the catalogue with a writer."""
        catalogue, *journals = catalogue_files(self._folder)
        as_it_lies = Database(self._folder, f"{catalogue.as_uri()}?immutable=1")
        if not journals and reads_as_it_is(as_it_lies):
            return as_it_lies
        as_it_lies.close()
        return self._copy.open(None)

    def _check_exists(self) -> None:
        if not (self._folder / FILE_NAME).is_file():
            raise self._absent()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.OperationalError as error:
            cure = "check its permissions and the free space on its disk"
            if is_busy(error):
                cure = "another command is using it, so run this again when that has ended"
            raise StoreError(
                f"Cannot use the collection {self._folder} ({error}); {cure}."
            ) from error
        except sqlite3.DatabaseError as error:
            raise StoreError(
                f"The collection {self._folder} is damaged ({error}); "
                "restore it, or index into a new one."
            ) from error

    @contextmanager
    def _lock(self, wait: bool = True) -> Iterator[None]:
        lock = FileLock(self._folder / _LOCK)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            if not wait:
                raise BusyError(f"Another run is writing to {self._folder}.") from None
            log.warning("Waiting for another run that is writing to %s.", self._folder)
            lock.acquire()
        try:
            yield
        finally:
            lock.release()

    def _absent(self) -> StoreError:
        return AbsentError(f"Nothing is indexed in {self._folder}; run hxman index FOLDER first.")


def _check_lengths(spaces: dict[str, SpaceFiles]) -> None:
    for files in spaces.values():
        for file in files.all():
            file.check_length()


def _check_files(db: Database) -> None:
    """Never append to damaged ones."""
    try:
        _check_lengths(spaces_in(db))
    except FileNotFoundError as error:
        raise _lacks_a_file(error) from error


def _lacks_a_file(error: FileNotFoundError) -> StoreError:
    return StoreError(f"{error.filename} is missing; run hxman check to rebuild it.")
