"""Results on standard output; progress and warnings on standard error."""

import json
import logging
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from rich.cells import cell_len
from rich.console import Console

from hxman.messages.notices import log
from hxman.util import progress
from hxman.util.arguments import with_collection

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_collection: str | None = None


def plain(text: str) -> str:
    """Users' text on one line, unable to steer the terminal."""
    return _CONTROL_CHARACTERS.sub(" ", text)


def name_in_suggestions(collection: str | None) -> str | None:
    """From now on, a command that a message suggests is for this collection."""
    global _collection
    _collection = None if "@" in (collection or "") else collection  # It may hold a password.
    return collection


def completed(message: str) -> str:
    return plain(with_collection(message, _collection))


def counted(kinds: Mapping[str, int]) -> str:
    """The commonest first."""
    ranked = sorted(kinds.items(), key=lambda kind: -kind[1])
    rest = [("files of other kinds", sum(n for _, n in ranked[10:]))] * bool(ranked[10:])
    return plain(", ".join(f"{kind}: {count:,}" for kind, count in ranked[:10] + rest))


def print_json(value: object) -> None:
    is_unicode = sys.stdout.encoding.lower().startswith("utf")
    print(json.dumps(value, ensure_ascii=not is_unicode, indent=2))


def print_table(rows: Sequence[Sequence[object]]) -> None:
    """Aligned columns that are never wrapped or cut, so that a path can be copied."""
    cells = [[plain(str(cell)) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        padded = [cell + " " * (w - cell_len(cell)) for cell, w in zip(row, widths, strict=True)]
        print("  ".join(padded).rstrip())


class _ConsoleHandler(logging.Handler):
    """Prints through the console that draws the bars, so that notes appear above them."""

    def __init__(self, console: Console) -> None:
        super().__init__()
        self._console = console

    def emit(self, record: logging.LogRecord) -> None:
        if record.name != log.name:  # A request's line. There may be thousands a second.
            print(record.getMessage(), file=sys.stderr)
            return
        style = "yellow" if record.levelno >= logging.WARNING else None
        self._console.out(completed(record.getMessage()), style=style, highlight=False)


@contextmanager
def report_on_stderr() -> Iterator[None]:
    name_in_suggestions(None)
    console = Console(stderr=True)
    handler, level = _ConsoleHandler(console), log.level
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    progress.show_on(console)
    try:
        yield
    finally:
        progress.show_on(None)
        log.setLevel(level)
        log.removeHandler(handler)
