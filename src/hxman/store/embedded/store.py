"""Opening the folder, for any number of readers and one writer."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from hxman.errors import StoreError
from hxman.items import Share
from hxman.progress import log
from hxman.store.embedded import schema
from hxman.store.embedded.catalogue import FILE_NAME, Catalogue
from hxman.store.embedded.generation import Generation
from hxman.store.embedded.loaded import Loaded, ScanLayouts
from hxman.store.embedded.snapshot import EmbeddedSnapshot
from hxman.store.embedded.writer import EmbeddedWriter
from hxman.store.protocol import Snapshot, Writer


class EmbeddedStore:
    def __init__(self, folder: Path) -> None:
        self._folder, self.location, self.name = folder, str(folder), folder.name
        self._layouts = ScanLayouts()
        self._loaded: Loaded | None = None

    @contextmanager
    def read(self) -> Iterator[Snapshot]:
        self._check_exists()
        with self._connect() as catalogue:
            if not (version := schema.stored_version(catalogue)):
                raise self._absent()
            if version < schema.FORMAT_VERSION:
                with self._lock():
                    schema.bring_up_to_date(catalogue)
            yield EmbeddedSnapshot(catalogue, self._begin_reading(catalogue))

    @contextmanager
    def write(self, *, to_check: bool = False, share: Share | None = None) -> Iterator[Writer]:
        if to_check:
            self._check_exists()
        if self._folder.is_file():
            raise StoreError(f"{self._folder} is a file; give the collection a folder of its own.")
        self._folder.mkdir(parents=True, exist_ok=True)
        with self._lock(), self._connect() as catalogue, self._connect() as lookups:
            schema.bring_up_to_date(catalogue)
            if to_check:
                self._current(catalogue)
            elif current := catalogue.generation("current"):
                try:
                    current.check_lengths()  # Never append to damaged files.
                except FileNotFoundError as error:
                    raise _lacks_a_file(error) from error
            yield EmbeddedWriter(catalogue, lookups)

    def _begin_reading(self, catalogue: Catalogue) -> Loaded:
        vanished = None
        while True:
            catalogue.db.execute("BEGIN")
            current = self._current(catalogue)
            revision = catalogue.value("SELECT token FROM revision")
            try:
                current.check_lengths()
                loaded = self._loaded  # Read once: another thread may replace it.
                if loaded is None or loaded.revision != revision:
                    loaded = self._loaded = Loaded(catalogue, current, revision, self._layouts)
                return loaded
            except FileNotFoundError as error:
                if current.name == vanished:
                    raise _lacks_a_file(error) from error
                # A writer has just replaced this generation, so look again.
                vanished = current.name
                catalogue.db.execute("ROLLBACK")

    def _current(self, catalogue: Catalogue) -> Generation:
        if (current := catalogue.generation("current")) is None:
            raise self._absent()
        return current

    def _check_exists(self) -> None:
        if not (self._folder / FILE_NAME).is_file():
            raise self._absent()

    @contextmanager
    def _connect(self) -> Iterator[Catalogue]:
        try:
            with closing(Catalogue(self._folder)) as catalogue:
                yield catalogue
        except sqlite3.OperationalError as error:
            raise StoreError(
                f"Cannot use the collection {self._folder} ({error}); "
                "check its permissions and the free space on its disk."
            ) from error
        except sqlite3.DatabaseError as error:
            raise StoreError(
                f"The collection {self._folder} is damaged ({error}); "
                "restore it, or index into a new one."
            ) from error

    @contextmanager
    def _lock(self) -> Iterator[None]:
        lock = FileLock(self._folder / "writer.lock")
        try:
            lock.acquire(blocking=False)
        except Timeout:
            log.warning("Waiting for another run that is writing to %s.", self._folder)
            lock.acquire()
        try:
            yield
        finally:
            lock.release()

    def _absent(self) -> StoreError:
        return StoreError(f"Nothing is indexed in {self._folder}; run hxman index FOLDER first.")


def _lacks_a_file(error: FileNotFoundError) -> StoreError:
    return StoreError(f"{error.filename} is missing; run hxman check to rebuild it.")
