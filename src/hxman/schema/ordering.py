"""Where a field's values lie among the terms, in order. Sorts and ranges rest on this."""

from collections.abc import Iterable
from dataclasses import dataclass

from hxman.schema.columns import CONVENTIONS, ColumnProfile, convention_of, of_cell
from hxman.schema.conditions import AFTER_ALL, Between, Condition, CountItems, any_of, term
from hxman.schema.scales import DATES, NUMBERS, Scale


@dataclass(frozen=True)
class Ordering:
    """A field's values as keys that sort as the values do.

    Numbers and dates are indexed at several levels, from the first digits of a key to all of it.
    Text has one level.
    """

    scale: Scale | None
    owners: tuple[tuple[str, ...], ...]
    """The names under which the values are indexed. A column of numbers has one for each form."""

    @staticmethod
    def of_text(name: str) -> "Ordering":
        """Order a column's cells as texts, whatever they hold."""
        return Ordering(None, ((name,),))

    @staticmethod
    def of_column(name: str, count: CountItems) -> "Ordering":
        """Order a column by what most of its cells hold. A cell that is a list has no key."""
        scale = {"number": NUMBERS, "date": DATES}.get(ColumnProfile.of(name, count).type)
        if scale is None:
            return Ordering.of_text(name)
        return Ordering(scale, tuple((name, form) for form in forms_on(scale, name, count)))

    @property
    def levels(self) -> int:
        """How many levels there are. The last one has the whole keys."""
        return len(self.scale.lengths) if self.scale else 1

    def prefixes(self, level: int) -> list[str]:
        """Return what stands before a key in the terms of a level."""
        if self.scale is None:
            return [of_cell(name, "") for (name,) in self.owners]
        return [term(self.scale.name, *owner, str(level), "") for owner in self.owners]

    def between(self, low: str, high: str) -> Condition:
        """Return the condition for the keys from `low` on, and before `high`."""
        if self.scale is None:
            # A space sorts before all else that a cell may hold, and after a blank cell.
            [prefix] = self.prefixes(0)
            return Between(prefix + (low or " "), prefix + high)
        return any_of(self.scale.between(low, high, *owner) for owner in self.owners)

    def after(self, key: str) -> str:
        """Return a text that sorts after this key, and before any other that follows it."""
        return key + (AFTER_ALL if self.scale else " ")

    def key_in(self, terms: Iterable[str]) -> str | None:
        """Return the key that a row's terms hold, if they hold one."""
        prefixes = self.prefixes(self.levels - 1)
        for present in terms:
            for prefix in prefixes:
                if present.startswith(prefix):
                    return present.removeprefix(prefix) or None
        return None


def forms_on(scale: Scale, name: str, count: CountItems) -> list[str]:
    """Return the forms under which a column's cells lie on a scale, each cell under one."""
    convention = convention_of(name, scale, count, is_needed=True)
    return ["plain", "code", *([] if convention is None else [CONVENTIONS[convention]])]
