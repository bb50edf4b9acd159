"""What a collection can be filtered by: its fields with their values, and its tree of folders."""

import posixpath
from collections.abc import Mapping

from hxman.schema.columns import MEMBERS
from hxman.search.faceting import ColumnFacet, facets_of
from hxman.search.response import FieldSummary, Folder, ValueCount
from hxman.search.result_set import ResultSet
from hxman.search.searcher import Scope

_MOST_FIELDS = 30
_MOST_VALUES = 50
_LONGEST_VALUE = 60
"""A field with longer values holds prose or addresses, which nobody picks from a list."""
_FEWEST_UNIQUE_VALUES = 12
"""A field with more values, none of which repeats, holds codes or names."""


def field_summaries(scope: Scope) -> list[FieldSummary]:
    """Describe the labels and each field that is worth choosing from."""
    results = ResultSet.of(scope, scope.condition)
    fields = scope.view.fields
    names = sorted(name for name in fields.columns() if fields.visible.covers(name))
    names = [name for name in names if not name.endswith(MEMBERS)][:_MOST_FIELDS]
    summaries = []
    for name in dict.fromkeys(["label", *names]):
        column = ColumnFacet(results, name) if name in names else None
        if column and column.suits_ranges():
            if extremes := column.extremes():
                summaries.append(FieldSummary(name, [], *extremes))
            continue
        [counts] = facets_of(results, [f"{name}:values"], _MOST_VALUES).values()
        is_unique = len(counts) > _FEWEST_UNIQUE_VALUES and max(counts.values()) == 1
        if counts and not is_unique and max(map(len, counts)) <= _LONGEST_VALUE:
            summaries.append(FieldSummary(name, [ValueCount(*pair) for pair in counts.items()]))
    return summaries


def folders_below(parent: str | None, counts: Mapping[str, int]) -> list[Folder]:
    """Given the items of every folder, return those directly below one, or else the topmost."""
    parents = {folder: posixpath.dirname(folder) for folder in counts if folder != "/"}
    if parent is None:
        below = [folder for folder, above in parents.items() if above not in parents]
    else:
        below = [folder for folder, above in parents.items() if above == parent]
    with_subfolders = set(parents.values())
    in_order = sorted(below, key=str.casefold)
    return [Folder(folder, counts[folder], folder in with_subfolders) for folder in in_order]
