"""Progress of long work: a bar on a terminal, a line in a log, and steps for an observer.

The library draws no bar until the command asks for one.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import timedelta
from typing import TYPE_CHECKING

from hxman.messages.notices import Notice, inform

if TYPE_CHECKING:
    from rich.console import Console

# Often enough to show that the work goes on, and seldom enough to keep a log short.
_SECONDS_BETWEEN_LINES = 30
# A coarse clock may not have moved yet, and the rate is divided by the time.
_MIN_ELAPSED_SECONDS = 1e-9

_console: "Console | None" = None


@dataclass(frozen=True)
class Step:
    """How far one stage of the work has come."""

    notice: Notice
    """The name of the stage."""
    done: int
    total: int
    seconds_left: float | None
    """It is None until there is a rate to estimate it from."""


Observer = Callable[[Step | None], None]

_observer: ContextVar[Observer | None] = ContextVar("observer", default=None)


@contextmanager
def observed(observer: Observer) -> Iterator[None]:
    """Report this thread's progress to `observer`, which may raise to stop the work."""
    token = _observer.set(observer)
    try:
        yield
    finally:
        _observer.reset(token)


def pause_point() -> None:
    """Give the observer a chance to stop the work in the middle of one long item."""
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
def track(what: str | Notice, total: int, earlier: int = 0) -> Iterator[Callable[[int], None]]:
    """Yield a function to call with each number of items done.

    `what` names the stage: a message code, or a notice if the name has parameters. A string that
    is no code is shown as it is. A terminal gets a bar; a log file gets a line now and then. The
    `earlier` items, done before this run, are shown on top of the `total`, and do not count
    towards the rate.
    """
    stage = what if isinstance(what, Notice) else Notice(what)
    observer = _observer.get()
    shown_total = earlier + total
    started = time.monotonic()
    last_line = started
    done = 0

    if observer and total:
        observer(Step(stage, earlier, shown_total, None))
    with _bar(stage, earlier, shown_total) as draw:

        def advance(count: int) -> None:
            nonlocal done, last_line
            done += count
            shown_done = earlier + done
            now = time.monotonic()
            rate = max(done, 1) / max(now - started, _MIN_ELAPSED_SECONDS)
            seconds_left = (total - done) / rate
            if observer:
                observer(Step(stage, shown_done, shown_total, seconds_left))
            status = Notice(
                "progress.status",
                {
                    "done": shown_done,
                    "total": shown_total,
                    "rate": rate,
                    "left": duration(seconds_left),
                },
            )
            if draw:
                draw(shown_done, status.sentence())
            elif now - last_line >= _SECONDS_BETWEEN_LINES:
                last_line = now
                inform("progress.line", stage=stage, status=status)

        yield advance
    if observer and total:
        observer(Step(stage, shown_total, shown_total, 0))


@contextmanager
def _bar(stage: Notice, done: int, total: int) -> Iterator[Callable[[int, str], None] | None]:
    """Yield a function that redraws the bar, or None where no bar is wanted."""
    if _console is None or not _console.is_terminal or total - done < 2:
        yield None
        return
    from rich.progress import BarColumn, Progress, TextColumn

    name = TextColumn(stage.sentence(), markup=False)
    columns = (name, BarColumn(), TextColumn("{task.description}"))
    with Progress(*columns, console=_console, transient=True, redirect_stdout=False) as bars:
        task = bars.add_task(f"{done:,}/{total:,}", total=total, completed=done)
        yield lambda done, status: bars.update(task, completed=done, description=status)
