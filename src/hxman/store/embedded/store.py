"""Opening the folder, for any number of readers and one writer."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from hxman.errors import HxmanError
from hxman.progress import log
from hxman.store.embedded.catalogue import FILE_NAME, Catalogue
from hxman.store.embedded.snapshot import EmbeddedSnapshot, LoadedCodes
from hxman.store.embedded.writer import EmbeddedWriter
from hxman.store.protocol import Snapshot, Writer


class EmbeddedStore:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._loaded = LoadedCodes()

    @contextmanager
    def read(self) -> Iterator[Snapshot]:
        if not (self._folder / FILE_NAME).is_file():
            raise self._absent()
        with self._connect() as catalogue:
            yield self._snapshot(catalogue)

    @contextmanager
    def write(self) -> Iterator[Writer]:
        if self._folder.is_file():
            raise HxmanError(f"{self._folder} is a file; give the collection a folder of its own.")
        self._folder.mkdir(parents=True, exist_ok=True)
        with self._lock(), self._connect() as catalogue, self._connect() as lookups:
            if not catalogue.has_schema():
                catalogue.create_schema()
            elif current := catalogue.generation("current"):
                EmbeddedSnapshot(catalogue, current, self._loaded)  # Never append to damaged files.
            yield EmbeddedWriter(catalogue, lookups)

    def _snapshot(self, catalogue: Catalogue) -> EmbeddedSnapshot:
        vanished = None
        while True:
            catalogue.db.execute("BEGIN")
            generation = catalogue.generation("current") if catalogue.has_schema() else None
            if generation is None:
                raise self._absent()
            try:
                return EmbeddedSnapshot(catalogue, generation, self._loaded)
            except FileNotFoundError:
                if generation.name == vanished:
                    raise
                # A writer has just replaced this generation, so look again.
                vanished = generation.name
                catalogue.db.execute("ROLLBACK")

    @contextmanager
    def _connect(self) -> Iterator[Catalogue]:
        try:
            with closing(Catalogue(self._folder)) as catalogue:
                yield catalogue
        except sqlite3.OperationalError as error:
            raise HxmanError(
                f"Cannot use the collection {self._folder} ({error}); "
                "check its permissions and the free space on its disk."
            ) from error
        except sqlite3.DatabaseError as error:
            raise HxmanError(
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

    def _absent(self) -> HxmanError:
        return HxmanError(f"Nothing is indexed in {self._folder}; run hxman index FOLDER first.")
