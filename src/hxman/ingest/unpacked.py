"""The pictures of Parquet tables lie in the cache for as long as some collection refers to them.

Each collection keeps a list of its own there, because several may share one picture.
"""

import os
from collections.abc import Iterable
from pathlib import Path

from hxman.core.items import Source
from hxman.index.reader import IndexReader
from hxman.sources import parquet
from hxman.sources.inventory import Inventory
from hxman.util.files import replace_file
from hxman.util.text import digest


def hold_listed(index: IndexReader, location: str, inventories: Iterable[Inventory]) -> None:
    """After a job. Reading a table unpacks the pictures of all its rows, even of deleted keys."""
    read = [found for found in inventories if _is_parquet(found.source) and found.endings]
    if read:
        listed = _unpacked_among(entry.path for found in read for entry in found.entries)
        _keep_only(pictures_in(index) | listed, location, ())


def pictures_in(index: IndexReader) -> set[str]:
    """The names of the unpacked pictures that it refers to."""
    paths = []
    for source in filter(_is_parquet, index.sources):
        paths += [listing.entry.path for _, listing in index.listed_by(source)]
        paths += [skip.path for skip in index.notes.skips(source)]
    return _unpacked_among(paths)


def hold(index: IndexReader, location: str, earlier: Iterable[str] = ()) -> None:
    """Keep those that the collection refers to now, and let go of its others."""
    _keep_only(pictures_in(index), location, earlier)


def release(location: str, earlier: Iterable[str]) -> None:
    """`earlier` is for a collection that was indexed before such lists were kept."""
    _keep_only(set(), location, earlier)


def _keep_only(names: set[str], location: str, earlier: Iterable[str]) -> None:
    lists = parquet.unpacked_folder() / "held"
    own = lists / digest(location)
    let_go = {*earlier, *_names_in(own)} - names
    if names:
        replace_file(own, "\n".join(sorted(names)).encode())
    elif os.path.exists(own):
        own.unlink()
    for other in lists.glob("[!.]*") if let_go else ():
        let_go -= _names_in(other)
    for name in let_go:
        parquet.unpacked_file(name).unlink(missing_ok=True)


def _unpacked_among(paths: Iterable[str]) -> set[str]:
    return {Path(path).name for path in paths if parquet.UNPACKED in Path(path).parts}


def _names_in(file: Path) -> set[str]:
    return set(file.read_text().split()) if os.path.exists(file) else set()


def _is_parquet(source: Source) -> bool:
    return source.path.suffix.lower() in parquet.SUFFIXES
