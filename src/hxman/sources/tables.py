"""CSV, TSV and JSON Lines files, as rows of named cells."""

import csv
import json
import math
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from hxman.media import suffixes
from hxman.messages.errors import HxmanError
from hxman.messages.notices import notice
from hxman.sources.columns import Columns
from hxman.util.text import normal
from hxman.util.text_files import MAX_LINE_BYTES, MEGABYTE, lines, lines_as_typed, read_text

__all__ = [
    "MAX_DEPTH",
    "METADATA_FILES",
    "ParsedRow",
    "has_header",
    "lines",
    "names_and_roles",
    "normal_value",
    "number",
    "parsed_row",
    "read_text",
    "rows_of",
]

MAX_DEPTH = 20
"""How deep a field's lists and objects may be nested, well within any JSON reader's limit."""
METADATA_FILES = ("metadata.jsonl", "metadata.csv")
"""The tables that describe the folder they lie in, as Hugging Face names them."""
_SEPARATORS = ",\t;|"
# A table that was copied from a chat or a README may still end in this line.
_CODE_FENCE = "```"
# Exports may begin with a title and notes, so the header is sought in so many lines.
_HEADER_WITHIN_LINES = 20

csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_BYTES))


class ParsedRow(NamedTuple):
    """One row of a table, with its cells by their columns' names."""

    line: int
    cells: dict[str, Any]
    """They are in normal spelling; but the image's is as typed, like its file's name."""
    roles: dict[str, str]
    """The names of the columns that hold the image, the text, the labels and the key."""
    lacks_cells: bool = False
    """Its line ends before the header's last column."""


class _TableHeader(NamedTuple):
    lines_above: int
    separator: str
    missing: list[str]
    """The roles that it leaves unfilled."""


def has_header(text: str, columns: Columns) -> bool:
    """Tell whether a text surely has a header, which takes both an image and a text column."""
    return not _likeliest_header(text, columns).missing


def rows_of(path: Path, text: str, columns: Columns) -> Iterator[ParsedRow]:
    """Yield the rows in the text of a CSV, TSV or JSON Lines file, without the empty ones."""
    if suffixes.type_of(path).reader == "json":
        return _json_rows(path, text, columns)
    header = _likeliest_header(text, columns)
    columns.check(path, header.missing)
    return _csv_rows(path, text, columns, header)


def _likeliest_header(text: str, columns: Columns) -> _TableHeader:
    first_lines = list(islice(lines(text), _HEADER_WITHIN_LINES)) or [""]
    by_doubt: dict[tuple[int, ...], _TableHeader] = {}
    for lines_above, line in enumerate(first_lines):
        for separator in _SEPARATORS:
            names = {name.strip().strip("\"'").strip() for name in line.split(separator)} - {""}
            header = _TableHeader(lines_above, separator, columns.missing(names))
            if not header.missing:
                return header
            # A name that stands alone, such as "Photos", may be a title above the header.
            doubt = (len(header.missing), columns.required[0] in header.missing, len(names) < 2)
            by_doubt.setdefault(doubt, header)
    return by_doubt[min(by_doubt)]


def _csv_rows(path: Path, text: str, columns: Columns, header: _TableHeader) -> Iterator[ParsedRow]:
    numbered = _csv_cells(path, text, header)
    _, typed_names = next(numbered)
    names, roles = names_and_roles(path, typed_names, columns)
    columns.check(path, columns.missing(names))
    width = len(names)
    for line, cells in numbered:
        if any(cells[width:]):
            raise HxmanError(
                "table_row.too_many_cells", line=line, path=path, separator=header.separator
            )
        if not any(cells) or cells == [_CODE_FENCE]:
            continue
        padded = cells[:width] + [""] * (width - len(cells))
        if padded != typed_names:  # Joined exports repeat the header.
            yield parsed_row(line, names, padded, roles, lacks_cells=len(cells) < width)


def _csv_cells(path: Path, text: str, header: _TableHeader) -> Iterator[tuple[int, list[str]]]:
    """Yield the number of each row's first line and its stripped cells, from the header on."""
    from_header = islice(lines_as_typed(text), header.lines_above, None)
    # Typed between tabs, a text may well begin with a quoted word.
    has_tabs = header.separator == "\t"
    reader = csv.reader(
        from_header, delimiter=header.separator, skipinitialspace=True, strict=not has_tabs
    )
    line = header.lines_above + 1
    try:
        for row in reader:
            if has_tabs and any("\t" in cell and "\n" in cell for cell in row):
                raise HxmanError("table_row.open_quote", line=line, path=path)
            yield line, [cell.strip() for cell in row]
            line = header.lines_above + reader.line_num + 1
    except csv.Error as error:
        if "field limit" in str(error):
            megabytes = MAX_LINE_BYTES // MEGABYTE
            raise HxmanError(
                "table_row.cell_too_large", line=line, path=path, megabytes=megabytes
            ) from error
        raise HxmanError("table_row.not_csv", line=line, path=path, detail=str(error)) from error


def _json_rows(path: Path, text: str, columns: Columns) -> Iterator[ParsedRow]:
    decoder = json.JSONDecoder(parse_float=number, parse_int=number, parse_constant=lambda _: None)
    previous_keys = None
    for line, typed in enumerate(lines_as_typed(text), 1):
        if not typed.strip():
            continue
        try:
            cells = decoder.decode(typed)
            if not isinstance(cells, dict):
                raise ValueError
            keys = list(cells)
            if keys != previous_keys:  # Most files have the same keys on every line.
                previous_keys = keys
                names, roles = names_and_roles(path, keys, columns)
                where = notice("table_column.on_line", line=line, path=path)
                columns.check(where, columns.missing(names))
            yield parsed_row(line, names, cells.values(), roles)
        except ValueError:
            raise HxmanError("table_row.not_json", line=line, path=path) from None
        except RecursionError:
            raise HxmanError("table_row.too_deep", line=line, path=path, most=MAX_DEPTH) from None


def number(typed: str) -> int | float | str:
    """Parse a JSON number. One that no float can hold, such as 1e999, stays as it was typed."""
    value = float(typed)
    has_underflowed = value == 0 and float(typed.lower().partition("e")[0]) != 0
    if math.isinf(value) or has_underflowed:
        return typed
    return int(typed) if typed.lstrip("-").isdecimal() else value


def names_and_roles(
    path: Path, typed: list[str], columns: Columns
) -> tuple[list[str], dict[str, str]]:
    """Return the columns' names in normal spelling, and the name that fills each role."""
    names = [normal(name.strip()) for name in typed]
    counts = Counter(name.lower() for name in names if name)
    for name, count in counts.items():
        if count > 1:
            raise HxmanError("table_column.named_twice", path=path, name=name)
    return names, columns.by_role(path, names)


def parsed_row(
    line: int,
    names: list[str],
    values: Iterable[Any],
    roles: dict[str, str],
    *,
    lacks_cells: bool = False,
) -> ParsedRow:
    """Name a row's values, and drop those of columns with no name."""
    cells = {
        name: value if name == roles.get("image") else normal_value(value)
        for name, value in zip(names, values, strict=True)
        if name
    }
    return ParsedRow(line, cells, roles, lacks_cells)


def normal_value(value: Any, depth: int = 0) -> Any:
    """Put every text in a JSON value in normal spelling. Raise RecursionError if it is too deep."""
    if isinstance(value, str):
        return normal(value)
    if not isinstance(value, list | dict):
        return value
    if depth == MAX_DEPTH:
        raise RecursionError
    if isinstance(value, list):
        return [normal_value(inner, depth + 1) for inner in value]
    return {normal(key): normal_value(inner, depth + 1) for key, inner in value.items()}
