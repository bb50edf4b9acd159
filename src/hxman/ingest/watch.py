"""Keeping a collection in step with its sources, as they change."""

import os
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from hxman.core.items import TIMED, Source
from hxman.ingest.jobs import IndexJob
from hxman.ingest.sync.synchronizer import IndexReport, SyncOptions
from hxman.media.file_kinds import kind_of
from hxman.media.image.files import IMAGE_SUFFIXES
from hxman.messages.errors import AbsentError, HxmanError
from hxman.messages.notices import Notice, collected_warnings, notice, pass_on, warn
from hxman.models.coding import Coders
from hxman.search.service import SearchService
from hxman.sources.arrivals import is_being_written
from hxman.util import environment

RESCAN_SECONDS = 60
_MOST_TIME_RESCANNING = 1 / 10
"""A large library is looked over less often, so that this share of the time is not exceeded."""
_TICK_MILLISECONDS = 200
_MOST_FILES_BY_NAME = 100
"""With more changes than this, a look at whole folders is quicker."""


class Watcher:
    """Runs a job for each change that the system reports, and one for everything now and then."""

    def __init__(
        self,
        service: SearchService,
        stop: threading.Event,
        on_change: Callable[[IndexReport], object],
    ) -> None:
        self._service = service
        self._stop = stop
        self._on_change = on_change
        self._coders = Coders()
        self._ignored = Path(service.store.location), environment.cache_folder().absolute()
        self._rescan_at = 0.0
        self._changed: set[Path] = set()
        """The files that have changed, and are not dealt with yet."""
        self._told: set[Notice] = set()

    def first(self, job: IndexJob) -> IndexReport:
        """Run the job that begins the watch, with the patience of the later ones."""
        patient = replace(job, options=job.options._replace(is_patient=True))
        return patient.on(self._service.store, self._coders)

    def rescan_soon(self) -> None:
        self._rescan_at = 0

    def follow(self) -> None:
        """Go on until it is stopped."""
        while not self._stop.is_set():
            self.rescan_soon()
            self._follow(self._sources_present())

    def _follow(self, sources: list[Source]) -> None:
        """Go on until it is stopped, or until these are not the sources any more."""
        for paths in self._events({source.root for source in sources}):
            self._changed |= {path for path in paths if self._matters(path, sources)}
            ready = {path for path in self._changed if not is_being_written(path)}
            self._changed -= ready
            if time.monotonic() >= self._rescan_at:
                self._rescan()
                if self._sources_present() != sources:
                    return
            elif ready:
                are_few_files = len(ready) <= _MOST_FILES_BY_NAME and all(
                    map(_is_media_file, ready)
                )
                self._run(ready if are_few_files else set())

    def _rescan(self) -> None:
        """Network drives send no events, and a drive that comes back sends none either."""
        started_at = time.monotonic()
        report = self._run(set())
        pause: float = RESCAN_SECONDS
        has_encoded = report and (report.added or report.updated)
        if not has_encoded:  # So all that time went on looking.
            pause = max(pause, (time.monotonic() - started_at) / _MOST_TIME_RESCANNING)
        self._rescan_at = time.monotonic() + pause

    def _run(self, files: set[Path]) -> IndexReport | None:
        """Index these files, or with none, everything. A fault may pass, so the watch goes on."""
        report = None
        with collected_warnings() as warnings:
            try:
                sources = self._service.ask(lambda view: view.sources)
                self._changed |= {
                    source.path for source in sources if is_being_written(source.path)
                }
                job = IndexJob(files=files, options=SyncOptions(is_patient=True))
                report = job.on(self._service.store, self._coders)
                self._changed |= report.postponed
            except AbsentError:
                pass
            except HxmanError as error:
                warnings.append(error.notice)
            except Exception as error:
                warnings.append(notice("watch.failure", cause=str(error)))
        self._tell_once(warnings, covers_everything=not files)
        if report and (report.added or report.updated or report.removed):
            self._on_change(report)
        return report

    def _tell_once(self, warnings: list[Notice], *, covers_everything: bool) -> None:
        for warning in warnings:
            if warning not in self._told:
                pass_on(warning)
        if covers_everything:  # What it has not met again is over, and may be told anew.
            self._told.clear()
        self._told.update(warnings)

    def _sources_present(self) -> list[Source]:
        try:
            sources = self._service.ask(lambda view: view.sources)
        except HxmanError:
            return []
        return [source for source in sources if os.path.exists(source.root)]

    def _events(self, roots: set[Path]) -> Iterator[set[Path]]:
        """The paths that have changed, several times a second, even if there are none."""
        if roots:
            try:
                yield from self._reported_changes(roots)
            except (OSError, RuntimeError) as error:
                warn("watch.no_events", cause=str(error))
        while not self._stop.wait(_TICK_MILLISECONDS / 1000):
            yield set()

    def _reported_changes(self, roots: set[Path]) -> Iterator[set[Path]]:
        from watchfiles import watch

        for events in watch(
            *roots,
            watch_filter=None,
            debounce=_TICK_MILLISECONDS,
            rust_timeout=_TICK_MILLISECONDS,
            yield_on_timeout=True,
            stop_event=self._stop,
            ignore_permission_denied=True,
            # On WSL it would poll the whole tree. Our own rescan covers drives without events.
            force_polling=False,
            poll_delay_ms=1000 * RESCAN_SECONDS,
        ):
            yield {Path(path) for _, path in events}

    def _matters(self, path: Path, sources: list[Source]) -> bool:
        if path.name.startswith(".") or any(map(path.is_relative_to, self._ignored)):
            return False
        return _has_media_suffix(path) or any(path.is_relative_to(s.path) for s in sources)


def _has_media_suffix(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_SUFFIXES or kind_of(path.name, TIMED) != "image"


def _is_media_file(path: Path) -> bool:
    return _has_media_suffix(path) and os.path.isfile(path)
