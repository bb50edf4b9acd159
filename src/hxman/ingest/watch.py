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
from hxman.messages.notices import Notice, collected_warnings, log, pass_on
from hxman.models.coding import Coders
from hxman.search.service import SearchService
from hxman.sources.arrivals import is_being_written
from hxman.util import environment

RESCAN_SECONDS = 60
_MOST_TIME_RESCANNING = 1 / 10
_TICK_MS, _FEW_FILES = 200, 100


class Watcher:
    def __init__(
        self,
        reader: SearchService,
        stop: threading.Event,
        on_change: Callable[[IndexReport], object],
    ) -> None:
        self._reader, self._stop, self._on_change = reader, stop, on_change
        self._coders, self._told = Coders(), set[Notice]()
        self._rescan_at, self._pending = 0.0, set[Path]()
        self._ignored = Path(reader.store.location), environment.cache_folder().absolute()

    def first(self, run: IndexJob) -> IndexReport:
        """With the same patience as the later ones. Its failure is the caller's."""
        patient = replace(run, options=run.options._replace(is_patient=True))
        return patient.on(self._reader.store, self._coders)

    def rescan_soon(self) -> None:
        self._rescan_at = 0

    def follow(self) -> None:
        """Until it is stopped."""
        while not self._stop.is_set():
            sources, self._rescan_at = self._sources(), 0
            for changed in self._changes({source.root for source in sources}):
                self._pending |= {path for path in changed if self._matters(path, sources)}
                ready = {path for path in self._pending if not is_being_written(path)}
                self._pending -= ready
                if time.monotonic() >= self._rescan_at:
                    self._rescan()
                    if self._sources() != sources:
                        break
                elif ready:
                    are_files = len(ready) <= _FEW_FILES and all(map(_is_a_file_to_index, ready))
                    self._run(ready if are_files else set())

    def _rescan(self) -> None:
        """Network drives send no events, and a drive that comes back sends none either."""
        started = time.monotonic()
        report = self._run(set())
        seconds = 0 if report and (report.added or report.updated) else time.monotonic() - started
        self._rescan_at = time.monotonic() + max(RESCAN_SECONDS, seconds / _MOST_TIME_RESCANNING)

    def _run(self, files: set[Path]) -> IndexReport | None:
        """A fault may pass, so it is told, once, and the watch goes on."""
        report = None
        with collected_warnings() as warnings:
            try:
                sources = self._reader.ask(lambda view: view.sources)
                self._pending |= {one.path for one in sources if is_being_written(one.path)}
                run = IndexJob(files=files, options=SyncOptions(is_patient=True))
                report = run.on(self._reader.store, self._coders)
                self._pending |= report.postponed
            except AbsentError:
                pass
            except Exception as error:
                warnings.append(getattr(error, "notice", Notice(str(error))))
        for warning in (one for one in warnings if one not in self._told):
            pass_on(warning)
        self._told = {*warnings, *(self._told if files else ())}
        if report and (report.added or report.updated or report.removed):
            self._on_change(report)
        return report

    def _sources(self) -> list[Source]:
        """Those that are there."""
        try:
            return [s for s in self._reader.ask(lambda v: v.sources) if os.path.exists(s.root)]
        except HxmanError:
            return []

    def _changes(self, roots: set[Path]) -> Iterator[set[Path]]:
        """Also none, several times a second."""
        from watchfiles import watch

        try:
            for events in (
                watch(
                    *roots,
                    watch_filter=None,
                    debounce=_TICK_MS,
                    rust_timeout=_TICK_MS,
                    yield_on_timeout=True,
                    stop_event=self._stop,
                    ignore_permission_denied=True,
                )
                if roots
                else ()
            ):
                yield {Path(path) for _, path in events}
        except (OSError, RuntimeError) as error:
            log.warning("Changes are not reported (%s), so only the rescans find them.", error)
        while not self._stop.wait(_TICK_MS / 1000):
            yield set()

    def _matters(self, path: Path, sources: list[Source]) -> bool:
        if path.name.startswith(".") or any(path.is_relative_to(own) for own in self._ignored):
            return False
        return _is_media(path) or any(path.is_relative_to(source.path) for source in sources)


def _is_media(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_SUFFIXES or kind_of(path.name, TIMED) != "image"


def _is_a_file_to_index(path: Path) -> bool:
    return _is_media(path) and os.path.isfile(path)
