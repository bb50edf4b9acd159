"""Text files as people save them, to lines or to named cells."""

import csv
import io
import json
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from hxman.data.columns import Columns
from hxman.errors import HxmanError
from hxman.progress import log

MAX_FILE_BYTES = 1_000_000_000
JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
_UNICODE = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32"]
_LEGACY = ["gb18030", "windows-1252"]
_SEPARATORS = ",\t;|"
_HEADER_WITHIN = 20


class Record(NamedTuple):
    line: int
    cells: dict[str, Any]
    roles: dict[str, str]
    """Which cells hold the image, the text and any labels."""


def read_text(path: Path, most_bytes: int = MAX_FILE_BYTES) -> str:
    import chardet  # A search reads no table, and need not wait for this.

    if not path.is_file():
        raise HxmanError(f"There is no file {path}; check the path.")
    if path.stat().st_size > most_bytes:
        raise HxmanError(f"{path} is larger than {most_bytes / 10**6:,g} MB; split it.")
    content = path.read_bytes()
    found = chardet.detect(content, max_bytes=MAX_FILE_BYTES, include_encodings=_UNICODE + _LEGACY)
    try:
        text = content.decode(encoding := found["encoding"] or "binary")
    except (LookupError, UnicodeDecodeError):
        raise HxmanError(f"{path} is not readable text; save it as UTF-8 or CSV UTF-8.") from None
    if encoding.lower() in _LEGACY:
        log.warning("Reading %s as %s; if that is wrong, save it as UTF-8.", path, encoding)
    return text


def lines(text: str) -> Iterator[str]:
    """Split at line ends only; `str.splitlines` also splits at characters that texts may hold."""
    return io.StringIO(text, newline="")


def has_header(text: str, columns: Columns) -> bool:
    return not _likeliest_header(text, columns)[0]


def records(path: Path, text: str, columns: Columns) -> Iterator[Record]:
    """The rows of a CSV, TSV or JSON Lines file, without the empty ones."""
    if path.suffix.lower() in JSON_SUFFIXES:
        return _json_records(path, text, columns)
    missing, index, separator = _likeliest_header(text, columns)
    if missing:
        raise columns.explain_missing(path, missing)
    return _csv_records(path, text, columns, index, separator)


def _likeliest_header(text: str, columns: Columns) -> tuple[list[str], int, str]:
    """The roles that it leaves unfilled, its index and its separator."""

    def names(line: str, separator: str) -> list[str]:
        return [name.strip().strip("\"'").strip() for name in line.split(separator)]

    first_lines = list(islice(lines(text), _HEADER_WITHIN)) or [""]
    guesses = [
        (columns.missing(names(line, separator)), index, separator)
        for index, line in enumerate(first_lines)
        for separator in _SEPARATORS
    ]
    return min(guesses, key=lambda guess: len(guess[0]))


def _csv_records(
    path: Path, text: str, columns: Columns, header_index: int, separator: str
) -> Iterator[Record]:
    rest = islice(lines(text), header_index, None)
    # Typed between tabs, a text may well begin with a quoted word.
    tabs = separator == "\t"
    reader = csv.reader(rest, delimiter=separator, skipinitialspace=True, strict=not tabs)
    line = header_index + 1
    try:
        names = [name.strip() for name in next(reader)]
        _check_distinct(path, names)
        roles = columns.by_role(path, names)
        line += 1
        for row in reader:
            if tabs and any("\t" in cell and "\n" in cell for cell in row):
                raise csv.Error("a quote is not closed")
            cells = [cell.strip() for cell in row]
            if any(cells[len(names) :]):
                raise HxmanError(
                    f"Line {line} of {path} has more cells than the header; "
                    f"put double quotes around a text that contains {separator!r}."
                )
            cells += [""] * (len(names) - len(cells))
            if any(cells) and cells != names:  # Joined exports repeat the header.
                named = {name: cell for name, cell in zip(names, cells, strict=False) if name}
                yield Record(line, named, roles)
            line = header_index + reader.line_num + 1
    except csv.Error as error:
        raise HxmanError(
            f"Line {line} of {path} is not valid CSV ({error}); check its double quotes."
        ) from error


def _json_records(path: Path, text: str, columns: Columns) -> Iterator[Record]:
    for number, line in enumerate(lines(text), 1):
        if not line.strip():
            continue
        try:
            cells = json.loads(line, parse_constant=lambda _: None)
        except (ValueError, RecursionError):
            cells = None
        if not isinstance(cells, dict):
            raise HxmanError(
                f"Line {number} of {path} is not a JSON object; write one a line, "
                'such as {"image": "dog.jpg", "text": "a dog"}.'
            )
        cells = {name.strip(): value for name, value in cells.items()}
        _check_distinct(path, list(cells))
        if missing := columns.missing(cells):
            raise columns.explain_missing(f"Line {number} of {path}", missing)
        yield Record(number, cells, columns.by_role(path, list(cells)))


def _check_distinct(path: Path, names: list[str]) -> None:
    lowered = [name.lower() for name in names if name]
    for name in lowered:
        if lowered.count(name) > 1:
            raise HxmanError(f"{path} has two columns named {name!r}; rename one.")
