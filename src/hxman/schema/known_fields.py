"""The fields that a filter, a sort or a facet may name in one collection."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

from hxman.core.settings import ALL_FIELDS, FieldChoice
from hxman.messages.notices import Notice, notice
from hxman.schema.columns import ColumnProfile
from hxman.schema.conditions import CountItems

_MOST_LISTED = 40
"""A message names so many fields at most."""


@dataclass(frozen=True)
class KnownFields:
    """Answers from the store. To a visitor, a private field looks like one that does not exist."""

    count: CountItems
    columns: Callable[[], Collection[str]]
    """Lists the columns that any item has."""
    declared: Collection[str] = ()
    """The columns that the settings name."""
    visible: FieldChoice = ALL_FIELDS

    @property
    def are_restricted(self) -> bool:
        """Whether some fields may be private."""
        return self.visible != ALL_FIELDS

    def has_column(self, name: str) -> bool:
        """Tell whether a user's column has this name, which is in lower case."""
        if not self.visible.covers(name):
            return False
        return name in self.declared or ColumnProfile.of(name, self.count).exists

    def listed(self, built_in: Collection[str]) -> Notice:
        """Return the sentence that names the columns, and after them some of hxman's own fields."""
        columns = sorted(filter(self.visible.covers, {*self.columns(), *self.declared}))
        if len(columns) > _MOST_LISTED:
            columns = [*columns[:_MOST_LISTED], "…"]
        names = ", ".join(dict.fromkeys([*columns, *built_in]))
        return notice("where.fields", names=names) if names else notice("where.no_fields")
