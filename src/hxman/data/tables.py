"""Text files as people save them, to lines or to named cells."""

import csv
import io
import json
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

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


def read_text(path: Path) -> str:
    import chardet  # A search reads no table, and need not wait for this.

    if not path.is_file():
        raise HxmanError(f"There is no file {path}; check the path.")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise HxmanError(f"{path} is larger than {MAX_FILE_BYTES // 10**9} GB; split it.")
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


def find_header(text: str, required: set[str]) -> tuple[int, str] | None:
    """The index and separator of the first line that names the required columns."""
    for index, line in enumerate(islice(lines(text), _HEADER_WITHIN)):
        for separator in _SEPARATORS:
            names = {name.strip().strip("\"'").strip().lower() for name in line.split(separator)}
            if required <= names:
                return index, separator
    return None


def records(path: Path, text: str, required: set[str]) -> Iterator[Record]:
    """The rows of a CSV, TSV or JSON Lines file, without the empty ones."""
    if path.suffix.lower() in JSON_SUFFIXES:
        return _json_records(path, text, required)
    if header := find_header(text, required):
        return _csv_records(path, text, *header)
    missing = [name for name in sorted(required) if not find_header(text, {name})] or required
    raise HxmanError(
        f"{path} has no {' or '.join(map(repr, missing))} column; "
        f"give it a header row such as: {','.join(sorted(required))}"
    )


def _csv_records(path: Path, text: str, header_index: int, separator: str) -> Iterator[Record]:
    rest = islice(lines(text), header_index, None)
    # Typed between tabs, a text may well begin with a quoted word.
    tabs = separator == "\t"
    reader = csv.reader(rest, delimiter=separator, skipinitialspace=True, strict=not tabs)
    line = header_index + 1
    try:
        names = [name.strip() for name in next(reader)]
        _check_distinct(path, names)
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
                yield Record(line, {n: cell for n, cell in zip(names, cells, strict=False) if n})
            line = header_index + reader.line_num + 1
    except csv.Error as error:
        raise HxmanError(
            f"Line {line} of {path} is not valid CSV ({error}); check its double quotes."
        ) from error


def _json_records(path: Path, text: str, required: set[str]) -> Iterator[Record]:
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
        if missing := sorted(required - {name.lower() for name in cells}):
            raise HxmanError(f"Line {number} of {path} has no {missing[0]!r}; add it.")
        yield Record(number, cells)


def _check_distinct(path: Path, names: list[str]) -> None:
    lowered = [name.lower() for name in names if name]
    for name in lowered:
        if lowered.count(name) > 1:
            raise HxmanError(f"{path} has two columns named {name!r}; rename one.")
