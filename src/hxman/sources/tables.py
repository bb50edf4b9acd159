"""Text files as people save them, to lines or to named cells."""

import csv
import io
import json
import math
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from hxman.messages.errors import HxmanError
from hxman.messages.notices import log
from hxman.sources.columns import Columns
from hxman.util.text import decoded, normal

MAX_FILE_BYTES = 1_000_000_000
MAX_LINE_BYTES = 5_000_000
MAX_DEPTH = 20
METADATA_FILES = ("metadata.jsonl", "metadata.csv")
JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
_SEPARATORS = ",\t;|"
_HEADER_WITHIN = 20

csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_BYTES))


class ParsedRow(NamedTuple):
    line: int
    cells: dict[str, Any]
    """In normal spelling; but the image's is as typed, like its file's name."""
    roles: dict[str, str]
    """Which cells hold the image, the text and any labels."""
    lacks_cells: bool = False
    """Its line ends before the header's last column."""


def read_text(path: Path, most_bytes: int = MAX_FILE_BYTES, *, quiet: bool = False) -> str:
    """Unless `quiet`, it says which encoding it guessed."""
    if not path.is_file():
        raise HxmanError(f"There is no file {path}; check the path.")
    if path.stat().st_size > most_bytes:
        raise HxmanError(f"{path} is larger than {most_bytes / 10**6:,g} MB; split it.")
    content = path.read_bytes()
    _check_lines(path, content)
    try:
        text, encoding = decoded(content)
    except UnicodeError:
        raise HxmanError(f"{path} is not readable text; save it as UTF-8 or CSV UTF-8.") from None
    if not (quiet or text.isascii() or encoding.lower().startswith("utf")):
        log.warning("Reading %s as %s; if that is wrong, save it as UTF-8.", path, encoding)
    return text


def _check_lines(path: Path, content: bytes) -> None:
    """Before decoding, which takes many times the memory of the bytes."""
    start = 0
    while (end := start + MAX_LINE_BYTES) < len(content):
        line_end = max(content.rfind(b"\n", start, end), content.rfind(b"\r", start, end))
        if line_end < 0:
            number = 1 + content.count(b"\n", 0, start)
            raise HxmanError(
                f"Line {number} of {path} is over {MAX_LINE_BYTES // 10**6} MB; shorten it."
            )
        start = line_end + 1


def lines(text: str) -> Iterator[str]:
    """In normal spelling, each with its line end."""
    return map(normal, _lines_as_typed(text))


def has_header(text: str, columns: Columns) -> bool:
    """Whether it surely has one: that takes both an image and a text column."""
    return not _likeliest_header(text, columns).missing


def records(path: Path, text: str, columns: Columns) -> Iterator[ParsedRow]:
    """The rows of a CSV, TSV or JSON Lines file, without the empty ones."""
    if path.suffix.lower() in JSON_SUFFIXES:
        return _json_records(path, text, columns)
    header = _likeliest_header(text, columns)
    columns.check(path, header.missing)
    return _csv_records(path, text, columns, header)


def _lines_as_typed(text: str) -> Iterator[str]:
    """Split at line ends only; `str.splitlines` also splits at characters that texts may hold."""
    return io.StringIO(text, newline="")


class _TableHeader(NamedTuple):
    lines_above: int
    separator: str
    missing: list[str]
    """The roles that it leaves unfilled."""


def _likeliest_header(text: str, columns: Columns) -> _TableHeader:
    guesses: dict[tuple[int, ...], _TableHeader] = {}
    for index, line in enumerate(list(islice(lines(text), _HEADER_WITHIN)) or [""]):
        for separator in _SEPARATORS:
            names = {name.strip().strip("\"'").strip() for name in line.split(separator)} - {""}
            header = _TableHeader(index, separator, columns.missing(names))
            if not header.missing:
                return header
            # A name that stands alone, such as "Photos", may be a title above the header.
            doubt = len(header.missing), "image" in header.missing, len(names) < 2
            guesses.setdefault(doubt, header)
    return guesses[min(guesses)]


def _csv_records(
    path: Path, text: str, columns: Columns, header: _TableHeader
) -> Iterator[ParsedRow]:
    rest = islice(_lines_as_typed(text), header.lines_above, None)
    # Typed between tabs, a text may well begin with a quoted word.
    tabs = header.separator == "\t"
    reader = csv.reader(rest, delimiter=header.separator, skipinitialspace=True, strict=not tabs)
    line = header.lines_above + 1
    try:
        typed = [name.strip() for name in next(reader)]
        names, roles = named(path, typed, columns)
        columns.check(path, columns.missing(names))
        line += 1
        for row in reader:
            if tabs and any("\t" in cell and "\n" in cell for cell in row):
                raise csv.Error("a quote is not closed")
            cells = [cell.strip() for cell in row]
            if any(cells[len(names) :]):
                raise HxmanError(
                    f"Line {line} of {path} has more cells than the header; "
                    f"put double quotes around a text that contains {header.separator!r}."
                )
            if any(cells):
                lacks_cells = len(cells) < len(names)
                cells = cells[: len(names)] + [""] * (len(names) - len(cells))
                if cells != typed:  # Joined exports repeat the header.
                    yield record(line, names, cells, roles)._replace(lacks_cells=lacks_cells)
            line = header.lines_above + reader.line_num + 1
    except csv.Error as error:
        if "field limit" in str(error):
            raise HxmanError(
                f"A cell on line {line} of {path} is over {MAX_LINE_BYTES // 10**6} MB; "
                "shorten it, or check its double quotes."
            ) from error
        raise HxmanError(
            f"Line {line} of {path} is not valid CSV ({error}); check its double quotes."
        ) from error


def _json_records(path: Path, text: str, columns: Columns) -> Iterator[ParsedRow]:
    decoder = json.JSONDecoder(parse_float=number, parse_int=number, parse_constant=lambda _: None)
    keys = None
    for place, line in enumerate(_lines_as_typed(text), 1):
        if not line.strip():
            continue
        try:
            if not isinstance(cells := decoder.decode(line), dict):
                raise ValueError
            if keys != (keys := list(cells)):
                names, roles = named(path, keys, columns)
                columns.check(f"Line {place} of {path}", columns.missing(names))
            yield record(place, names, cells.values(), roles)
        except ValueError:
            raise HxmanError(
                f"Line {place} of {path} is not a JSON object; write one a line, "
                'such as {"image": "dog.jpg", "text": "a dog"}.'
            ) from None
        except RecursionError:
            raise HxmanError(
                f"Line {place} of {path} has a value nested over {MAX_DEPTH} deep; flatten it."
            ) from None


def number(typed: str) -> int | float | str:
    """What no float can hold, such as 1e999, stays as typed: readers of JSON could not take it."""
    value = float(typed)
    if math.isinf(value) or (value == 0 and float(typed.lower().partition("e")[0])):
        return typed
    return int(typed) if typed.lstrip("-").isdecimal() else value


def named(path: Path, typed: list[str], columns: Columns) -> tuple[list[str], dict[str, str]]:
    """The columns' names, and those that have a role."""
    names = [normal(name.strip()) for name in typed]
    for name, count in Counter(name.lower() for name in names if name).items():
        if count > 1:
            raise HxmanError(f"{path} has two columns named {name!r}; rename one.")
    return names, columns.by_role(path, names)


def record(line: int, names: list[str], cells: Iterable[Any], roles: dict[str, str]) -> ParsedRow:
    own = {
        name: cell if name == roles["image"] else normal_value(cell)
        for name, cell in zip(names, cells, strict=True)
        if name
    }
    return ParsedRow(line, own, roles)


def normal_value(value: Any, depth: int = 0) -> Any:
    if not isinstance(value, list | dict):
        return normal(value) if isinstance(value, str) else value
    if depth == MAX_DEPTH:
        raise RecursionError
    if isinstance(value, list):
        return [normal_value(inner, depth + 1) for inner in value]
    return {normal(key): normal_value(inner, depth + 1) for key, inner in value.items()}
