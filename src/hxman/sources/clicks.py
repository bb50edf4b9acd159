"""Tables of clicks: a query, the key of the item that was chosen, and perhaps how often."""

import math
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import ClassVar, NamedTuple

from hxman.media import suffixes
from hxman.messages.errors import HxmanError
from hxman.messages.notices import Notice, notice
from hxman.sources import parquet, tables
from hxman.sources.cells import MAX_TEXT_LENGTH
from hxman.sources.columns import Columns
from hxman.sources.pairs import checked_key
from hxman.util.files import located

_THOUSANDS = re.compile(r"(?<=\d)[,\s'](?=\d{3}(?!\d))")
_THOUSANDS_OR_A_FRACTION = re.compile(r"[1-9]\d{0,2}\.\d{3}")


class Click(NamedTuple):
    """How often an item was chosen for a query."""

    query: str
    key: str
    times: float


class _ClickColumns(Columns):
    usual_names: ClassVar = {
        "query": [
            "queries q search searchterm searchquery querytext term keyword keywords 查询 搜索词",
            "text",
        ],
        "key": ["sku productid itemid productkey productsku variantsku 货号", "id product item"],
        "count": ["clicks counts clickcount n times 次数 点击", "weight"],
    }
    required: ClassVar = ("query", "key")
    sought: ClassVar = required
    only_if_chosen: ClassVar = ()

    def refusal(self, where: Path | Notice, names: Notice | str, role: str) -> HxmanError:
        return HxmanError("clicks.missing_column", where=where, names=names, role=role)


def holds_clicks(path: str | os.PathLike[str], columns: Mapping[str, str] | None = None) -> bool:
    """Tell whether a file is a table of clicks: it has keys and queries, and no images."""
    columns = columns or {}
    if columns.keys() & {"query", "count"}:
        return True
    file = located(path)
    if not file.is_file():
        return False
    try:
        first = next(_rows(file, _ClickColumns(columns)))
    except (HxmanError, StopIteration):
        return False
    return "image" in Columns().missing(first.cells)


def read_clicks(path: str | Path, columns: Mapping[str, str]) -> Iterator[Click]:
    """Yield a table's clicks. A search with no click has no key, and is left out."""
    file = located(path)
    for row in _rows(file, _ClickColumns(columns)):
        cells = {role: row.cells[name] for role, name in row.roles.items()}
        if cells["query"] not in (None, "") and cells["key"] not in (None, ""):
            where = notice("table_column.on_line", line=row.line, path=file)
            yield _click(cells["query"], cells["key"], cells.get("count"), where)


def given_clicks(rows: Iterable[object]) -> Iterator[Click]:
    """Check clicks that come as tuples or as dictionaries."""
    for number, row in enumerate(rows, 1):
        where = notice("clicks.numbered", number=number)
        match row:
            case {"query": query, "key": key, **others} if others.keys() <= {"count"}:
                yield _click(query, key, others.get("count"), where)
            case [query, key]:
                yield _click(query, key, None, where)
            case [query, key, times]:
                yield _click(query, key, times, where)
            case _:
                raise HxmanError("clicks.malformed", where=where)


def _rows(file: Path, columns: Columns) -> Iterator[tables.ParsedRow]:
    if suffixes.type_of(file).reader == "parquet":
        return parquet.rows_of(file, columns)
    return tables.rows_of(file, tables.read_text(file), columns)


def _click(query: object, key: object, times: object, where: Notice) -> Click:
    if not isinstance(query, str | int) or len(str(query)) > MAX_TEXT_LENGTH:
        raise HxmanError("clicks.malformed", where=where)
    subject = notice("clicks.key", where=where)
    return Click(str(query).strip(), checked_key(key, subject), _count(times, where))


def _count(typed: object, where: Notice) -> float:
    if typed in (None, ""):
        return 1
    if isinstance(typed, str) and _THOUSANDS_OR_A_FRACTION.fullmatch(typed.strip()):
        raise HxmanError("clicks.ambiguous_count", where=where, count=typed)
    # A spreadsheet sets off thousands with any of these, and a decimal comma is taken as a point.
    text = _THOUSANDS.sub("", str(typed)) if isinstance(typed, str) else str(typed)
    try:
        count = float(text.replace(",", "."))
    except ValueError:
        count = math.nan
    if not 0 <= count < math.inf:
        raise HxmanError("clicks.bad_count", where=where, count=typed)
    return count
