"""A filter as SQL."""

import os
from functools import cache
from pathlib import Path

import numpy as np

from hxman.arrays import Bools
from hxman.features import Modality
from hxman.items import Filter
from hxman.store.embedded.catalogue import Catalogue

_ENTRIES = "SELECT row FROM entries JOIN items ON item = items.id WHERE +modality = ? AND "
_IN_FOLDER = _ENTRIES + "is_in_folder(source, path)"
_WITH_LABEL = _ENTRIES + "labels != '[]' AND ? IN (SELECT value FROM json_each(labels))"
_WITH_FIELD = (
    _ENTRIES
    + """fields != '{}' AND (?, ?) IN (
        SELECT folded(key), folded(iif(type IN ('true', 'false'), type, value))
        FROM json_each(fields)
    )"""
)
_DAYS = "taken != '' AND taken >= ?2 AND substr(taken, 1, length(?3)) <= ?3"
_TAKEN = {
    "image": f"SELECT row FROM items WHERE +modality = ?1 AND {_DAYS}",
    "text": f"""{_ENTRIES} EXISTS (
        SELECT 1 FROM entries AS own INDEXED BY entries_by_name JOIN items AS image ON own.item = id
        WHERE (own.name, own.source, own.path) = (entries.name, entries.source, entries.path)
        AND {_DAYS}
    )""",
}


def passing_rows(catalogue: Catalogue, modality: Modality, live: Bools, only: Filter) -> Bools:
    """Each condition may be met through another of the sources that list an item."""
    conditions: list[tuple[str, ...]] = [(_WITH_LABEL, label) for label in only.labels]
    conditions += [(_WITH_FIELD, *field) for field in only.fields]
    catalogue.db.create_function("folded", 1, lambda value: str(value).casefold())
    if only.first_day or only.last_day:
        conditions.append((_TAKEN[modality], only.first_day, only.last_day))
    if only.folder:
        _define_is_in_folder(catalogue, only.folder)
        conditions.append((_IN_FOLDER,))
    passing = live.copy()
    for query, *parameters in conditions:
        met = np.zeros_like(live)
        met[catalogue.numbers(query, modality, *parameters)] = True
        passing &= met
    return passing


def _define_is_in_folder(catalogue: Catalogue, wanted: Path) -> None:
    sources = catalogue.sources()

    @cache
    def is_inside(source_id: int, own_folder: bytes) -> bool:
        folder = Path(os.path.realpath(sources[source_id].root / os.fsdecode(own_folder)))
        if wanted.is_absolute():
            return folder.is_relative_to(wanted)
        return f"/{wanted.as_posix()}/".casefold() in f"{folder.as_posix()}/".casefold()

    catalogue.db.create_function(
        "is_in_folder", 2, lambda source_id, path: is_inside(source_id, path.rpartition(b"/")[0])
    )
