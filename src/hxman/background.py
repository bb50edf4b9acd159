"""A collection's work in the background: new folders, watching, and tidying up."""

import queue
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from hxman.index.feature_flags import FlagChanges
from hxman.ingest.jobs import IndexJob, editing
from hxman.ingest.sync.sources import remove_sources
from hxman.ingest.sync.synchronizer import IndexReport
from hxman.ingest.upsert import Upserter
from hxman.ingest.watch import Watcher
from hxman.messages.errors import HxmanError
from hxman.messages.notices import Notice, inform, notice, pass_on
from hxman.models.coding import Coders
from hxman.search.service import SearchService
from hxman.util.files import located
from hxman.util.progress import Step, observed

# The writes of so many seconds share one tidying.
_SECONDS_BEFORE_TIDYING = 2
_SECONDS_TO_SHOW_A_FAILURE = 60


@dataclass(frozen=True)
class Activity:
    """What is being done to a collection in the background, by this process.

    Attributes:
        adding: The folders that are being indexed, or wait for that.
        step: How far the work has come. None between steps.
        failure: Why the last folder could not be added, for a minute after that.
    """

    adding: list[str]
    step: Step | None
    failure: Notice | None


class _StoppedError(BaseException):
    """Ends a thread's work. Like Ctrl-C, it passes every `except Exception` on its way."""


class BackgroundJobs:
    """Work that goes on while a collection is searched, as `Collection.background` offers it.

    Each method returns at once. A thread is started only when there is work for it.
    """

    def __init__(self, reader: SearchService, upserter: Upserter) -> None:
        self._service = reader
        self._upserter = upserter
        self._stop = threading.Event()
        self._watcher = Watcher(reader, self._stop, self._note_success)
        self._jobs: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._threads: dict[str, threading.Thread] = {}
        self._threads_lock = threading.Lock()
        self._folders: list[Path] = []
        self._step: Step | None = None
        self._failure: Notice | None = None
        self._failed_at = 0.0
        self._is_tidying_due = False

    def activity(self) -> Activity:
        """Say what is going on just now."""
        step = self._step
        is_recent = time.monotonic() < self._failed_at + _SECONDS_TO_SHOW_A_FAILURE
        return Activity(
            adding=[str(folder) for folder in self._folders],
            step=step if step and step.done < step.total else None,
            failure=self._failure if is_recent else None,
        )

    def add_folder(self, path: str, with_: Iterable[str] = ()) -> None:
        """Start to index a folder. `with_` is as for `Collection.add`.

        A folder that turns out to hold nothing to index is forgotten again.
        """
        flag_changes = FlagChanges.of(with_, (), None)
        if not path or not located(path).is_dir():
            raise HxmanError("new_folder.absent", folder=path)
        folder = located(path)
        if str(folder) == self._service.store.location:
            raise HxmanError("new_folder.is_the_collection", folder=folder)
        self._folders.append(folder)
        self._failure = None
        self._enqueue(partial(self._run_index_job, folder, flag_changes))

    def watch(self) -> None:
        """Start to follow the collection's sources as they change."""
        self._start_thread("watch", self._watcher.follow)

    def tidy_up_soon(self) -> None:
        """Do, in a moment, the upkeep that writes with `tidy_up=False` have left."""
        if not self._is_tidying_due:
            self._is_tidying_due = True
            self._enqueue(self._tidy_up)

    def stop(self, seconds: float) -> None:
        """Stop the work after its batch, and wait up to `seconds` for that."""
        self._stop.set()
        self._jobs.put(lambda: None)  # This wakes a thread that waits for a job.
        for thread in self._threads.values():
            thread.join(seconds)

    def _run_index_job(self, folder: Path, flag_changes: FlagChanges) -> None:
        try:
            self._index(folder, flag_changes)
        except HxmanError as error:
            self._note_failure(error.notice)
        except Exception as error:  # Nobody else would hear of it.
            self._note_failure(notice("new_folder.failed", reason=str(error)))
        finally:
            self._folders.remove(folder)
            self._watcher.rescan_soon()

    def _index(self, folder: Path, flag_changes: FlagChanges) -> None:
        report = IndexJob([folder], flag_changes=flag_changes).on(self._service.store, Coders())
        self._note_success(report)
        if report.added or self._service.ask(lambda view: view.holds_items_of(folder)):
            return
        # If it stayed a source, whatever came into it later would be indexed.
        with editing(self._service.store) as writer:
            remove_sources(writer, [folder], self._service.store.location)
        if report.passed_over["videos"] or report.passed_over["recordings"]:
            raise HxmanError("new_folder.only_videos", folder=folder)
        raise HxmanError("new_folder.no_photos", folder=folder)

    def _tidy_up(self) -> None:
        was_stopped = self._stop.wait(_SECONDS_BEFORE_TIDYING)
        if not was_stopped:
            self._is_tidying_due = False
            self._upserter.tidy_up()

    def _enqueue(self, job: Callable[[], None]) -> None:
        self._jobs.put(job)
        self._start_thread("jobs", self._do_jobs)

    def _do_jobs(self) -> None:
        while not self._stop.is_set():
            job = self._jobs.get()
            job()
            self._step = None

    def _start_thread(self, name: str, work: Callable[[], None]) -> None:
        def run() -> None:
            with suppress(_StoppedError), observed(self._observe):
                work()

        with self._threads_lock:
            if name in self._threads and self._threads[name].is_alive():
                return
            self._threads[name] = threading.Thread(target=run, daemon=True)
            self._threads[name].start()

    def _observe(self, step: Step | None) -> None:
        if step is not None:
            self._step = step
        if self._stop.is_set():
            raise _StoppedError

    def _note_success(self, report: IndexReport) -> None:
        self._failure = None
        inform(
            "background.indexed",
            collection=self._service.name,
            added=report.added,
            updated=report.updated,
            removed=report.removed,
        )

    def _note_failure(self, reason: Notice) -> None:
        pass_on(reason)
        self._failed_at = time.monotonic()
        self._failure = reason
