"""The settings of a collection, and what a visitor's token grants."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from hxman.core.items import Fields
from hxman.util.text import caseless

Owner: TypeAlias = Literal["live", "feed"]
"""Who has the last word on a field: writes by key, or the table's row."""
_BUILT_IN = frozenset({"title", "text", "label", "labels", "key", "taken"})
"""These are no fields of the user's, though it is natural to list them among some."""
TOKEN_PREFIX = "hxv1."
"""It tells a visitor's token from a server's own, and gives its format."""


@dataclass(frozen=True)
class FieldChoice:
    """Some of the user's fields, or all of them. A name covers the fields that are nested in it."""

    names: frozenset[str] | None = None
    """In lower case. None stands for all."""

    @staticmethod
    def of(names: Iterable[str] | None) -> "FieldChoice":
        """Choose the fields with these names, in any letter case."""
        return FieldChoice(None if names is None else frozenset(map(caseless, names)))

    def covers(self, name: str) -> bool:
        """Tell whether a field is chosen, by its own name or by that of one that holds it."""
        if self.names is None:
            return True
        name = caseless(name)
        return name in self.names or any(name.startswith(f"{outer}.") for outer in self.names)

    def pick(self, fields: Fields, prefix: str = "") -> Fields:
        """Return the chosen fields. Of an object, only some members may be left."""
        if self.names is None:
            return fields
        picked: Fields = {}
        for name, value in fields.items():
            if self.covers(prefix + name):
                picked[name] = value
            elif inner := self._pick_within(value, f"{prefix}{name}."):
                picked[name] = inner
        return picked

    def _pick_within(self, value: object, prefix: str) -> object:
        if isinstance(value, dict):
            return self.pick(value, prefix)
        if isinstance(value, list):
            return [inner for member in value if (inner := self._pick_within(member, prefix))]
        return None


ALL_FIELDS = FieldChoice()


@dataclass(frozen=True)
class Settings:
    """How a collection is searched and updated. `Collection.configure` changes them.

    Attributes:
        searched: The fields in which a query's words are looked for. With None they are the
            public ones or, if those are None too, all. Titles, labels and keys are always searched.
        returned: The fields that a hit shows. With None it shows all.
        public: The fields that a visitor's token may see, filter, sort and count by.
        synonyms: Each is a text such as "sofa, couch", whose phrases find each other, or such as
            "footwear => shoes, sandals", in which only the left side finds the right.
        boosts: For each filter expression, how much the items that pass it rise or sink.
        owners: For each field, "live" if a table never overrides what was written by key, or
            "feed" if a write by key may not change what a table says.
    """

    searched: list[str] | None = None
    returned: list[str] | None = None
    public: list[str] | None = None
    synonyms: list[str] = field(default_factory=list)
    boosts: dict[str, float] = field(default_factory=dict)
    owners: dict[str, Owner] = field(default_factory=dict)


def searched_fields(settings: Settings) -> FieldChoice:
    """A private field is not searched unless it is named, or a visitor could guess its words."""
    return FieldChoice.of(settings.public if settings.searched is None else settings.searched)


def owned_by(settings: Settings, owner: Owner) -> FieldChoice:
    """Return the fields on which this owner has the last word."""
    return FieldChoice.of(name for name, its_owner in settings.owners.items() if its_owner == owner)


def named_fields(settings: Settings) -> set[str]:
    """Return the fields that the settings name. They count as known while no item has them."""
    lists = settings.searched, settings.returned, settings.public, settings.owners
    return {caseless(name) for names in lists for name in names or ()} - _BUILT_IN


@dataclass(frozen=True)
class Grant:
    """What a visitor's token says: which items its holder may see, and until when."""

    where: list[str]
    """The filter expressions that are forced on every request."""
    expires_at: float
    """In seconds since 1970."""
    share: str = ""
    """The id of the shared link whose filters are forced too."""
