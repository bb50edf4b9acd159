"""A served collection's work in the background: new folders, watching, and tidying up."""

import queue
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path

from hxman.index.feature_flags import FlagChanges
from hxman.ingest.jobs import IndexJob, editing
from hxman.ingest.sync.sources import remove_sources
from hxman.ingest.sync.synchronizer import IndexReport
from hxman.ingest.upsert import Upserter
from hxman.ingest.watch import Watcher
from hxman.messages.errors import HxmanError
from hxman.messages.notices import log
from hxman.models.coding import Coders
from hxman.search.service import SearchService
from hxman.server import schemas
from hxman.util.files import located
from hxman.util.progress import Step, observed

_SECONDS_BETWEEN_TIDYINGS, _SECONDS_TO_TELL_OF_A_FAILURE = 2, 60


class _StoppedError(BaseException):
    """Like Ctrl-C, nothing may catch it by the way."""


class BackgroundJobs:
    def __init__(self, reader: SearchService, keys: Upserter) -> None:
        self._reader, self._keys, self._stop = reader, keys, threading.Event()
        self._jobs: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._threads: dict[str, threading.Thread] = {}
        self._watcher = Watcher(reader, self._stop, self._tell)
        self._folders: list[Path] = []
        self._step: Step | None = None
        self._failure = "", 0.0
        self._is_tidy, self._lock = True, threading.Lock()

    def activity(self) -> schemas.Activity:
        step = self._step if self._step and self._step.done < self._step.total else None
        return schemas.Activity(
            adding=[*map(str, self._folders)],
            step=schemas.Step(**step._asdict()) if step else None,
            failure=self._failure[0] if time.monotonic() < self._failure[1] else None,
        )

    def add(self, typed: str, extras: Iterable[str]) -> None:
        """A path that is copied from a file manager may stand in quotes."""
        name, flag_changes = typed.strip().strip("\"'"), FlagChanges.of(extras, (), None)
        if not name or not (folder := located(name)).is_dir():
            raise HxmanError(f"There is no folder {name}; check the path.")
        if str(folder) == self._reader.store.location:
            raise HxmanError(f"{folder} is the collection itself; name a folder of photos.")
        self._folders.append(folder)
        self._failure = "", 0.0
        self._do(partial(self._index, folder, flag_changes))

    def watch(self) -> None:
        self._start("watch", self._watcher.follow)

    def tidy_up_soon(self) -> None:
        if self._is_tidy:
            self._is_tidy = False
            self._do(self._tidy_up)

    def stop(self, seconds: float) -> None:
        self._stop.set()
        self._jobs.put(lambda: None)
        for thread in self._threads.values():
            thread.join(seconds)

    def _index(self, folder: Path, flag_changes: FlagChanges) -> None:
        try:
            self._tell(
                report := IndexJob([folder], flag_changes=flag_changes).on(
                    self._reader.store, Coders()
                )
            )
            if not (report.added or self._reader.ask(lambda view: view.holds_items_of(folder))):
                with editing(self._reader.store) as editor:  # Or what came later would be indexed.
                    remove_sources(editor, [folder])
                if report.passed_over["videos"] or report.passed_over["recordings"]:
                    raise HxmanError(f"{folder} holds videos or recordings alone; tick their box.")
                raise HxmanError(f"{folder} holds no photos that can be read; name another folder.")
        except Exception as error:  # Nobody else would hear of it.
            log.warning("%s", error)
            self._failure = str(error), time.monotonic() + _SECONDS_TO_TELL_OF_A_FAILURE
        finally:
            self._folders.remove(folder)
            self._watcher.rescan_soon()

    def _tidy_up(self) -> None:
        if not self._stop.wait(_SECONDS_BETWEEN_TIDYINGS):
            self._is_tidy = True
            self._keys.tidy_up()

    def _do(self, job: Callable[[], None]) -> None:
        self._jobs.put(job)
        self._start("jobs", self._work)

    def _work(self) -> None:
        while not self._stop.is_set():
            self._jobs.get()()
            self._step = None

    def _start(self, name: str, work: Callable[[], None]) -> None:
        def observe(step: Step | None) -> None:
            self._step = step or self._step
            if self._stop.is_set():
                raise _StoppedError

        def run() -> None:
            with suppress(_StoppedError), observed(observe):
                work()

        with self._lock:
            if not (name in self._threads and self._threads[name].is_alive()):
                self._threads[name] = threading.Thread(target=run, daemon=True)
                self._threads[name].start()

    def _tell(self, report: IndexReport) -> None:
        self._failure = "", 0.0
        counts = report.added, report.updated, report.removed
        log.info("%s: added %d, updated %d, removed %d.", self._reader.name, *counts)
