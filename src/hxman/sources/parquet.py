"""A Parquet file as a table. Pictures that it holds as bytes are unpacked into the cache."""

import json
import math
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, time
from decimal import Decimal
from pathlib import Path
from typing import Any

from hxman.media import suffixes
from hxman.messages.errors import HxmanError, require_extra
from hxman.messages.notices import inform
from hxman.sources import tables
from hxman.sources.columns import Columns
from hxman.util import environment
from hxman.util.files import make_private, replace_file
from hxman.util.text import digest

SUFFIXES = suffixes.read_by("parquet")
UNPACKED = "unpacked-v1"
"""The folder in the cache that holds the unpacked pictures."""
# Few, since a row may hold a whole picture.
_ROWS_AT_ONCE = 256
# The Arrow types of columns that are no use as fields.
_BYTES_OR_VECTORS = re.compile(r"(^|: )\w*binary|list<\w+: (half)?(float|double)")
# pandas keeps a frame's index in columns named like this.
_INDEX_PREFIX = "__index"


def rows_of(path: Path, columns: Columns) -> Iterator[tables.ParsedRow]:
    """Yield the rows of a Parquet file, without the empty ones."""
    require_extra("parquet", "Parquet", "pyarrow")
    import pyarrow
    import pyarrow.parquet

    try:
        with path.open("rb") as opened:
            yield from _rows(path, pyarrow.parquet.ParquetFile(opened), columns)
    except (pyarrow.ArrowException, ValueError, OverflowError, OSError) as error:
        detail = getattr(error, "strerror", "") or str(error).partition("\n")[0].rstrip(".")
        raise HxmanError("parquet_file.unreadable", path=path, detail=detail) from error
    except RecursionError:
        raise HxmanError("parquet_file.too_deep", path=path, most=tables.MAX_DEPTH) from None


def unpacked_folder() -> Path:
    """Return the folder of unpacked pictures, which need not exist."""
    return environment.cache_folder().absolute() / UNPACKED


def unpacked_file(content_digest: str) -> Path:
    """Return where the picture with this digest is unpacked."""
    return unpacked_folder() / content_digest[:2] / content_digest


def _rows(path: Path, file: Any, columns: Columns) -> Iterator[tables.ParsedRow]:
    schema = file.schema_arrow
    if unpacked_folder().exists():
        make_private(unpacked_folder())  # An earlier release may have filled it.
    names, roles = tables.names_and_roles(path, schema.names, columns)
    columns.check(path, columns.missing(names))
    # From each wanted column's name in the file to its name in normal spelling.
    wanted = {
        column.name: name
        for column, name in zip(schema, names, strict=True)
        if name == roles.get("image") or _is_field(column, name)
    }
    left_out = [name for name in schema.names if name not in wanted and not name.startswith("__")]
    if left_out:
        inform("parquet_file.columns_left_out", path=path, names=", ".join(left_out))
    class_names = _class_names(schema)
    batches = file.iter_batches(_ROWS_AT_ONCE, columns=list(wanted))
    stored_rows = (row for batch in batches for row in _as_python(batch))
    for number, row in enumerate(stored_rows, 1):
        cells = []
        for stored_name, name in wanted.items():
            if name == roles.get("image"):
                cells.append(_image(row[stored_name]))
            else:
                cells.append(_plain(row[stored_name], class_names.get(stored_name)))
        if any(cell not in (None, "") for cell in cells):
            yield tables.parsed_row(number, list(wanted.values()), cells, roles)


def _as_python(batch: Any) -> list[dict[str, Any]]:
    """Return a batch's rows, with the numbers and times that their writer meant.

    A float32 goes through its shortest text, or 19.99 would become 19.989999771118164.
    """
    import pyarrow

    table = pyarrow.Table.from_batches([batch])
    for small_floats in pyarrow.string(), pyarrow.float64():
        fields = [field.with_type(_widened(field.type, small_floats)) for field in batch.schema]
        table = table.cast(pyarrow.schema(fields), safe=False)
    rows: list[dict[str, Any]] = table.to_pylist()
    return rows


def _widened(stored: Any, small_floats: Any) -> Any:
    """Return a type with another in the place of float32, and microseconds for nanoseconds."""
    import pyarrow
    from pyarrow import types

    def inner(field: Any) -> Any:
        return field.with_type(_widened(field.type, small_floats))

    if types.is_float32(stored):
        return small_floats
    if types.is_struct(stored):
        return pyarrow.struct(map(inner, stored))
    if types.is_map(stored):
        return pyarrow.map_(inner(stored.key_field), inner(stored.item_field))
    if types.is_list(stored) or types.is_large_list(stored) or types.is_fixed_size_list(stored):
        return pyarrow.large_list(inner(stored.value_field))
    if getattr(stored, "unit", None) != "ns":
        return stored
    if types.is_timestamp(stored):
        return pyarrow.timestamp("us", stored.tz)
    return pyarrow.time64("us") if types.is_time(stored) else pyarrow.duration("us")


def _is_field(column: Any, name: str) -> bool:
    return not name.startswith(_INDEX_PREFIX) and not _BYTES_OR_VECTORS.search(str(column.type))


def _class_names(schema: Any) -> dict[str, list[str]]:
    """Hugging Face keeps a class as a number, and the names beside the table."""
    with suppress(KeyError, TypeError, ValueError, AttributeError):
        features = json.loads(schema.metadata[b"huggingface"])["info"]["features"]
        class_names = {}
        for column, feature in features.items():
            if not isinstance(feature, dict):
                continue
            element = feature.get("feature", feature)  # A list of classes wraps its element.
            if "names" in element:
                class_names[column] = list(element["names"])
        return class_names
    return {}


def _image(cell: Any) -> Any:
    """Return the path in an image's cell, and unpack the picture if the cell holds its bytes."""
    if isinstance(cell, list):
        return [*map(_image, cell)]
    if isinstance(cell, dict):
        return _image(cell.get("bytes") or cell.get("path"))
    if not isinstance(cell, bytes):
        return cell
    file = unpacked_file(digest(cell))
    if not file.exists():
        environment.private_cache(UNPACKED)
        replace_file(file, cell)
    return file.as_posix()


def _plain(value: Any, classes: list[str] | None = None) -> Any:
    """Return a value as JSON can hold it."""
    match value:
        case int() if classes is not None:
            return classes[value] if 0 <= value < len(classes) else None
        case None | str() | int():
            return value
        case Decimal() if Decimal(repr(float(value))) != value:  # A float would round it.
            return int(value) if value == int(value) else format(value, "f")
        case float() | Decimal():
            return float(value) if math.isfinite(value) else None
        case list() | tuple():
            return [_plain(inner, classes) for inner in value]
        case dict():
            return {str(name): _plain(inner) for name, inner in value.items()}
        case date() | time():
            return value.isoformat()
    return str(value)
