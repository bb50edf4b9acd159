"""A collection's work in the background: new folders, watching, and tidying up."""

import queue
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from hxman.core.items import Rules
from hxman.core.records import sealed
from hxman.index.feature_flags import FeatureFlags, FlagChanges
from hxman.index.notes import UNFINISHED_JOBS
from hxman.index.reader import IndexReader
from hxman.ingest.jobs import IndexJob, editing
from hxman.ingest.sync.sources import remove_sources
from hxman.ingest.sync.synchronizer import IndexReport
from hxman.ingest.upsert import Upserter
from hxman.ingest.watch import Watcher
from hxman.messages.errors import AbsentError, HxmanError
from hxman.messages.notices import Notice, collected_warnings, inform, notice, pass_on
from hxman.models.coding import Coders
from hxman.search.service import SearchService
from hxman.sources.inventory import Scope
from hxman.sources.listing import list_source
from hxman.util.files import located
from hxman.util.progress import Step, observed, pause_point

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


@dataclass(eq=False)
class _IndexRequest:
    """A folder that is being indexed, or waits for that."""

    folder: Path
    flag_changes: FlagChanges
    is_cancelled: bool = False


class _CancelledError(BaseException):
    """Ends the indexing of one folder."""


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
        self._requests: list[_IndexRequest] = []
        self._step: Step | None = None
        self._failure: Notice | None = None
        self._failed_at = 0.0
        self._is_tidying_due = False

    def activity(self) -> Activity:
        """Say what is going on just now."""
        step = self._step
        is_recent = time.monotonic() < self._failed_at + _SECONDS_TO_SHOW_A_FAILURE
        return Activity(
            adding=[str(request.folder) for request in self._requests],
            step=step if step and step.done < step.total else None,
            failure=self._failure if is_recent else None,
        )

    def add_folder(self, path: str, with_: Iterable[str] = ()) -> None:
        """Start to index a folder, or any source again. `with_` is as for `Collection.add`.

        A new folder that turns out to hold nothing to index changes nothing.
        """
        flag_changes = FlagChanges.of(with_, (), None)
        if not path or not (located(path).is_dir() or self._is_a_source(located(path))):
            raise HxmanError("new_folder.absent", folder=path)
        folder = located(path)
        if str(folder) == self._service.store.location:
            raise HxmanError("new_folder.is_the_collection", folder=folder)
        self._failure = None
        request = _IndexRequest(folder, flag_changes)
        self._requests.append(request)
        self._enqueue(partial(self._run_index_job, request))

    def cancel(self, path: str | None = None) -> None:
        """Stop indexing one folder, or all, after the present batch. What is done is kept."""
        for request in list(self._requests):
            if path is None or request.folder == located(path):
                request.is_cancelled = True

    def resume(self) -> None:
        """Go on with the folders that `add_folder` was indexing when its process ended."""
        with suppress(HxmanError), self._service.view() as view:
            unfinished = view.notes.values(UNFINISHED_JOBS)
            for source in view.sources:
                if unfinished.get(UNFINISHED_JOBS + source.key) and source.path.exists():
                    self.add_folder(str(source.path))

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

    def _run_index_job(self, request: _IndexRequest) -> None:
        def observe(step: Step | None) -> None:
            self._observe(step)
            if request.is_cancelled:
                raise _CancelledError

        try:
            with observed(observe):
                pause_point()
                self._index(request.folder, request.flag_changes)
        except _CancelledError:
            self._note_stopped(request.folder)
        except HxmanError as error:
            self._note_failure(error.notice)
            self._note_stopped(request.folder)
        except Exception as error:  # Nobody else would hear of it.
            self._note_failure(notice("new_folder.failed", reason=str(error)))
            self._note_stopped(request.folder)
        finally:
            self._requests.remove(request)
            if not request.is_cancelled:
                self._watcher.rescan_soon()

    def _index(self, folder: Path, flag_changes: FlagChanges) -> None:
        store = self._service.store
        is_new = not self._is_a_source(folder)
        flags = self._flags()
        if is_new:
            _check_holds_anything(folder, flag_changes.applied(flags))
        job = IndexJob([folder], flag_changes=flag_changes, resume_after_restart=True)
        self._note_success(job.on(store, Coders()))
        if not is_new or self._service.ask(lambda view: view.holds_items_of(folder)):
            return
        # None of its files can be read. If it stayed, whatever came into it later would be indexed.
        with editing(store) as writer:
            remove_sources(writer, [folder], store.location)
        if turned_on := flag_changes.on - set(flags.on):
            IndexJob(flag_changes=FlagChanges(off=turned_on)).on(store, Coders())
        raise HxmanError("new_folder.no_photos", folder=folder)

    def _is_a_source(self, path: Path) -> bool:
        with suppress(AbsentError):
            return any(source.path == path for source in self._service.ask(lambda v: v.sources))
        return False

    def _flags(self) -> FeatureFlags:
        with suppress(AbsentError):
            return self._service.ask(lambda view: FeatureFlags.of(view.store))
        return FeatureFlags()

    def _note_stopped(self, folder: Path) -> None:
        """The next server must not take up what the user has stopped, or what has failed."""
        with suppress(HxmanError, OSError), self._service.store.transaction() as writer:
            names = {
                UNFINISHED_JOBS + s.key for s in IndexReader(writer).sources if s.path == folder
            }
            writer.note(dict.fromkeys(names & writer.notes(UNFINISHED_JOBS).keys(), sealed(False)))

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


def _check_holds_anything(folder: Path, flags: FeatureFlags) -> None:
    with collected_warnings():  # The job gives them.
        found = list_source(folder, Rules(), Scope(flags.timed))
    if found.entries:
        return
    if found.passed_over["videos"] or found.passed_over["recordings"]:
        raise HxmanError("new_folder.only_videos", folder=folder)
    raise HxmanError("new_folder.no_photos", folder=folder)
