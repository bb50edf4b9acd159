"""Results on standard output; progress and warnings on standard error."""

import json
import logging
import re
import sys
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from rich.cells import cell_len
from rich.console import Console

from hxman.messages.notices import ENGLISH, Notice, log
from hxman.util import progress
from hxman.util.arguments import collection_flag

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_KINDS_OF_FILE_LISTED = 10

_collection_flag = ""


def plain(text: str) -> str:
    """Return users' text on one line, unable to steer the terminal."""
    return _CONTROL_CHARACTERS.sub(" ", text)


def name_in_suggestions(collection: str | None) -> str | None:
    """From now on, a command that a message suggests is for this collection."""
    global _collection_flag
    may_hold_a_password = collection is not None and "@" in collection
    _collection_flag = "" if may_hold_a_password else collection_flag(collection)
    return collection


def sentence(notice: Notice) -> str:
    """Return a notice as the command prints it."""
    return plain(notice.sentence(ENGLISH, _collection_flag))


def counted(kinds: Mapping[str, int]) -> str:
    """List how many files there are of each kind, the commonest first."""
    ranked = Counter(kinds).most_common()
    listed = ranked[:_KINDS_OF_FILE_LISTED]
    rest = ranked[_KINDS_OF_FILE_LISTED:]
    if rest:
        listed.append(("files of other kinds", sum(count for _, count in rest)))
    return plain(", ".join(f"{kind}: {count:,}" for kind, count in listed))


def print_json(value: object) -> None:
    """Print JSON, with escapes only where the terminal's encoding needs them."""
    is_unicode = sys.stdout.encoding.lower().startswith("utf")
    print(json.dumps(value, ensure_ascii=not is_unicode, indent=2))


def print_table(rows: Sequence[Sequence[object]]) -> None:
    """Print aligned columns that are never wrapped or cut, so that a path can be copied."""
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
        notice = getattr(record, "notice", None)
        text = sentence(notice) if notice else plain(record.getMessage())
        style = "yellow" if record.levelno >= logging.WARNING else None
        self._console.out(text, style=style, highlight=False)


@contextmanager
def report_on_stderr() -> Iterator[None]:
    """Meanwhile the library's notes and progress bars go to standard error."""
    name_in_suggestions(None)
    console = Console(stderr=True)
    handler = _ConsoleHandler(console)
    earlier_level = log.level
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    progress.show_on(console)
    try:
        yield
    finally:
        progress.show_on(None)
        log.setLevel(earlier_level)
        log.removeHandler(handler)
