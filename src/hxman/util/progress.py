"""Progress and notes, on standard error. The library draws no bar until the command asks."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import timedelta
from typing import TYPE_CHECKING, NamedTuple

from hxman.messages.notices import log

if TYPE_CHECKING:
    from rich.console import Console


_SECONDS_BETWEEN_LINES = 30
_console: "Console | None" = None


class Step(NamedTuple):
    what: str
    done: int
    total: int
    seconds_left: float | None


_observer: ContextVar[Callable[[Step | None], None] | None] = ContextVar("observer", default=None)


@contextmanager
def observed(observer: Callable[[Step | None], None]) -> Iterator[None]:
    """Meanwhile it hears of this thread's progress. It may raise, to stop the work."""
    token = _observer.set(observer)
    try:
        yield
    finally:
        _observer.reset(token)


def pause_point() -> None:
    """Within one long item: the observer hears of no step, and may stop the work."""
    if observer := _observer.get():
        observer(None)


def show_on(console: "Console | None") -> None:
    """Draw progress bars on this console from now on."""
    global _console
    _console = console


def duration(seconds: float) -> str:
    """Write seconds as h:mm:ss."""
    return str(timedelta(seconds=round(seconds)))


@contextmanager
def track(what: str, total: int, earlier: int = 0) -> Iterator[Callable[[int], None]]:
    """Yield a function to call with each number of items done.

    A terminal gets a bar; a log file gets a line now and then. The `earlier` items, done before
    this run, are shown on top of the `total`, and do not count towards the rate.
    """
    started = last_line = time.monotonic()
    done, observer = 0, _observer.get()
    if observer and total:
        observer(Step(what, earlier, earlier + total, None))
    with _bar(what, earlier, earlier + total) as draw:

        def advance(count: int) -> None:
            nonlocal done, last_line
            done += count
            now = time.monotonic()
            rate = max(done, 1) / max(now - started, 1e-9)
            left = duration(seconds := (total - done) / rate)
            if observer:
                observer(Step(what, earlier + done, earlier + total, seconds))
            status = f"{earlier + done:,}/{earlier + total:,}, {rate:,.1f}/s, {left} left"
            if draw:
                draw(earlier + done, status)
            elif now - last_line >= _SECONDS_BETWEEN_LINES:
                last_line = now
                log.info("%s: %s", what, status)

        yield advance
    if observer and total:
        observer(Step(what, earlier + total, earlier + total, 0))


@contextmanager
def _bar(what: str, done: int, total: int) -> Iterator[Callable[[int, str], None] | None]:
    if _console is None or not _console.is_terminal or total - done < 2:
        yield None
        return
    from rich.progress import BarColumn, Progress, TextColumn

    columns = TextColumn(what, markup=False), BarColumn(), TextColumn("{task.description}")
    with Progress(*columns, console=_console, transient=True, redirect_stdout=False) as bars:
        task = bars.add_task(f"{done:,}/{total:,}", total=total, completed=done)
        yield lambda done, status: bars.update(task, completed=done, description=status)
