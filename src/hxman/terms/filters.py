"""Which items a search may return: as asked, and as conditions for a store."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from hxman.errors import HxmanError, several
from hxman.items import Fields, Item
from hxman.terms import describing
from hxman.terms.conditions import AFTER_ALL, Condition, Like, Not, all_of, any_of, has, holds
from hxman.terms.fields import Comparison, Count, field_terms
from hxman.terms.scales import DATES, period

DATED = DATES.between("", AFTER_ALL, describing.TAKEN)
_MOST_VALUES = 1000


@dataclass(frozen=True)
class Filter:
    """An item must pass it all. A caption has the folder and the date of its image."""

    folder: Path | None = None
    """An absolute folder, or else the name of one at any depth. It may hold * and ?."""
    first_day: str = ""
    last_day: str = ""
    """In ISO 8601; perhaps only a year, or a year and a month."""
    labels: tuple[str, ...] = ()
    comparisons: tuple[Comparison, ...] = ()

    @staticmethod
    def of(
        folder: str | os.PathLike[str] | None = None,
        since: str | date | None = None,
        until: str | date | None = None,
        labels: Iterable[str] = (),
        fields: Mapping[str, object] | None = None,
        where: Iterable[str] = (),
    ) -> "Filter":
        only = Filter(
            _folder(os.fspath(folder)) if folder else None,
            _day(since),
            _day(until),
            tuple(map(str, several(labels))),
            (
                *(Comparison.equality(*field) for field in (fields or {}).items()),
                *map(Comparison.parse, several(where)),
            ),
        )
        if only.last_day and only.first_day[: len(only.last_day)] > only.last_day:
            raise HxmanError(f"The dates run backwards, from {since} to {until}; swap them.")
        if sum(len(one.values) for one in only.comparisons) > _MOST_VALUES:
            raise HxmanError(f"Filters may name {_MOST_VALUES:,} values at most; name fewer.")
        return only

    def sieve(self, count: Count) -> "Sieve":
        on_rows = {str(one): one.condition(count) for one in self.comparisons}
        named = dict(self._on_items())
        for name, condition in on_rows.items():
            # A store sees the terms of all an item's rows as one, so `rows` has the last word.
            or_a_row = any_of([condition, has(describing.SEVERAL_ROWS)])
            named[f"the field {name}"] = or_a_row if isinstance(condition, Not) else condition
        return Sieve(named, all_of(*on_rows.values()) if on_rows else None)

    def _on_items(self) -> Iterator[tuple[str, Condition]]:
        if self.folder:
            path = self.folder.as_posix()
            by_path, by_name = describing.of_folder(path), describing.of_folder_names(f"*/{path}")
            pattern = by_path if self.folder.is_absolute() else by_name
            yield f"the folder {self.folder}", Like(f"{pattern}*")
        for label in self.labels:
            yield f"the label {label!r}", has(describing.of_label(label))
        if self.first_day or self.last_day:
            days = self.first_day, self.last_day + AFTER_ALL
            yield Sieve.DATE, DATES.between(*days, describing.TAKEN)


@dataclass(frozen=True)
class Sieve:
    """A filter, for one collection."""

    DATE = "a date in that time"

    conditions: dict[str, Condition]
    """By what they ask for, in words."""
    on_a_row: Condition | None

    def rows(self, item: Item) -> list[Fields]:
        """Of an item that meets the conditions, the variants that meet them by themselves."""
        variants = item.variants
        if self.on_a_row is None or not variants[1:]:
            return variants
        return [row for row in variants if holds(self.on_a_row, set(field_terms(row)))]


def _folder(name: str) -> Path:
    if "\0" in name:
        raise HxmanError("A folder's name cannot hold a NUL character; check it.")
    path = Path(os.path.expanduser(name).replace("\\", "/"))
    return Path(os.path.realpath(path)) if path.is_absolute() or name.startswith(".") else path


def _day(given: str | date | None) -> str:
    if not given:
        return ""
    text = given.isoformat()[:10] if isinstance(given, date) else str(given).strip()
    if (day := period(text)) is None:
        raise HxmanError(f"{text!r} is no date; write 2024, 2024-06 or 2024-06-30.")
    return day
