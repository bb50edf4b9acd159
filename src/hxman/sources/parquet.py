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

from hxman.messages.errors import HxmanError, require_extra
from hxman.messages.notices import log
from hxman.sources import tables
from hxman.sources.columns import Columns
from hxman.util import environment
from hxman.util.files import make_private, replace_file
from hxman.util.text import digest

SUFFIXES = (".parquet", ".pq")
UNPACKED = "unpacked-v1"
_ROWS_AT_ONCE = 256


def records(path: Path, columns: Columns) -> Iterator[tables.ParsedRow]:
    require_extra("parquet", "Parquet", "pyarrow")
    import pyarrow
    import pyarrow.parquet

    try:
        with path.open("rb") as opened:
            yield from _records(path, pyarrow.parquet.ParquetFile(opened), columns)
    except (pyarrow.ArrowException, UnicodeError, OverflowError, OSError) as error:
        cause = getattr(error, "strerror", "") or str(error).partition("\n")[0].rstrip(".")
        raise HxmanError(f"Cannot read {path} as Parquet ({cause}); save it again.") from error
    except RecursionError:
        raise HxmanError(
            f"{path} has a value nested over {tables.MAX_DEPTH} deep; flatten it."
        ) from None


def unpacked_folder() -> Path:
    return environment.cache_folder().absolute() / UNPACKED


def unpacked_file(content_digest: str) -> Path:
    return unpacked_folder() / content_digest[:2] / content_digest


def _records(path: Path, file: Any, columns: Columns) -> Iterator[tables.ParsedRow]:
    schema = file.schema_arrow
    if unpacked_folder().exists():
        make_private(unpacked_folder())  # An earlier release may have filled it.
    names, roles = tables.named(path, schema.names, columns)
    columns.check(path, columns.missing(names))
    wanted = {
        column.name: name
        for column, name in zip(schema, names, strict=True)
        if name == roles["image"] or not (_is_no_field(column) or name.startswith("__index"))
    }
    if left_out := [name for name in schema.names if name not in wanted and name[:2] != "__"]:
        log.info("Columns of bytes or vectors in %s are left out: %s.", path, ", ".join(left_out))
    classes, number = _class_names(schema), 0
    for batch in file.iter_batches(_ROWS_AT_ONCE, columns=list(wanted)):
        for row in batch.to_pylist():
            number += 1
            cells = [
                _image(row[own]) if name == roles["image"] else _plain(row[own], classes.get(own))
                for own, name in wanted.items()
            ]
            if any(cell not in (None, "") for cell in cells):
                yield tables.record(number, list(wanted.values()), cells, roles)


def _is_no_field(column: Any) -> bool:
    return bool(re.search(r"(^|: )\w*binary|list<\w+: (half)?(float|double)", str(column.type)))


def _class_names(schema: Any) -> dict[str, list[str]]:
    """Hugging Face keeps a class as a number, and the names beside the table."""
    with suppress(KeyError, TypeError, ValueError, AttributeError):
        features = json.loads(schema.metadata[b"huggingface"])["info"]["features"]
        each = {n: one.get("feature", one) for n, one in features.items() if isinstance(one, dict)}
        return {name: list(one["names"]) for name, one in each.items() if "names" in one}
    return {}


def _image(cell: Any) -> Any:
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
    """As JSON can hold it."""
    match value:
        case int() if classes is not None:
            return classes[value] if 0 <= value < len(classes) else None
        case None | str() | int():
            return value
        case float() | Decimal():
            return float(value) if math.isfinite(value) else None
        case list() | tuple():
            return [_plain(inner, classes) for inner in value]
        case dict():
            return {str(name): _plain(inner) for name, inner in value.items()}
        case date() | time():
            return value.isoformat()
    return str(value)
