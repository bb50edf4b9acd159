"""What comes back every year: months, days, seasons and feasts."""

import csv
from calendar import SUNDAY, THURSDAY, monthrange
from collections.abc import Callable
from datetime import date, timedelta
from functools import cache
from pathlib import Path
from typing import NamedTuple, TypeAlias

FEASTS = Path(__file__).with_name("feasts.csv")
"""The days of the feasts that follow the moon or the sun. scripts/make_feasts.py writes it."""

Days: TypeAlias = tuple[date, date]
"""The first day and the last."""

MONTH_NAMES = (
    "january|jan",
    "february|feb",
    "march|mar",
    "april|apr",
    "may",
    "june|jun",
    "july|jul",
    "august|aug",
    "september|sep|sept",
    "october|oct",
    "november|nov",
    "december|dec",
)
_LEAP_YEAR = 2000


class Occasion(NamedTuple):
    """Some days of every year."""

    label: str
    """As in ISO 8601 without a year, such as --07-04, or else its name."""
    days_in: Callable[[int], Days | None]
    names: str = ""
    """All that it is called, with | between."""

    @property
    def is_a_month(self) -> bool:
        """Whether it is one whole month."""
        return self.label.startswith("--") and len(self.label) == len("--07")

    @property
    def is_a_day(self) -> bool:
        """Whether it is one day of a month, which nobody would take for a thing or a name."""
        return self.label.startswith("--") and len(self.label) == len("--07-04")


def month_of_year(month: int) -> Occasion:
    """Return a month. January is 1."""
    return Occasion(f"--{month:02}", _months(month, 1), MONTH_NAMES[month - 1])


def day_of_year(month: int, day: int) -> Occasion | None:
    """Return a day of a month, if the month has it."""

    def days_in(year: int) -> Days | None:
        if day > monthrange(year, month)[1]:
            return None
        return date(year, month, day), date(year, month, day)

    return Occasion(f"--{month:02}-{day:02}", days_in) if days_in(_LEAP_YEAR) else None


def first_of_month(year: int, month: int) -> date:
    """Return a month's first day. Month 13 is the next year's January, and 0 the last December."""
    years, index = divmod(month - 1, 12)
    return date(year + years, index + 1, 1)


def _months(first: int, count: int) -> Callable[[int], Days]:
    def days_in(year: int) -> Days:
        return first_of_month(year, first), first_of_month(year, first + count) - timedelta(1)

    return days_in


def _around(day: date, first: int, last: int) -> Days:
    return day + timedelta(first), day + timedelta(last)


def _fixed(month: int, day: int, first: int = 0, last: int = 0) -> Callable[[int], Days]:
    """Make a feast with a fixed date. It lasts from `first` to `last` days after that date."""
    return lambda year: _around(date(year, month, day), first, last)


def _weekday(month: int, weekday: int, nth: int, last: int = 0) -> Callable[[int], Days]:
    def days_in(year: int) -> Days:
        wait = (weekday - date(year, month, 1).weekday()) % 7
        return _around(date(year, month, 1 + wait + 7 * (nth - 1)), 0, last)

    return days_in


def _movable(column: str, first: int = 0, last: int = 0) -> Callable[[int], Days | None]:
    def days_in(year: int) -> Days | None:
        row = _feasts().get(year)
        return _around(date.fromisoformat(f"{year}-{row[column]}"), first, last) if row else None

    return days_in


@cache
def _feasts() -> dict[int, dict[str, str]]:
    with FEASTS.open(encoding="utf-8", newline="") as file:
        return {int(row["year"]): row for row in csv.DictReader(file)}


# Seasons are those of the northern hemisphere.
_DAYS_BY_NAMES: dict[str, Callable[[int], Days | None]] = {
    "spring|springtime|春天|春季": _months(3, 3),
    "summer|summertime|夏天|夏季": _months(6, 3),
    "autumn|fall|秋天|秋季": _months(9, 3),
    "winter|wintertime|冬天|冬季": _months(12, 3),
    "summer holidays|summer holiday|summer vacation|summer break|暑假": _months(6, 3),
    "winter holidays|winter break|寒假": _months(12, 3),
    "new year|new year's|new years|新年|跨年": _fixed(1, 1, -1),
    "new year's day|new years day|元旦": _fixed(1, 1),
    "new year's eve|new years eve|nye|跨年夜": _fixed(12, 31, 0, 1),
    "valentine's day|valentines day|valentine's|valentines|情人节": _fixed(2, 14),
    "st patrick's day|st. patrick's day|st patricks day": _fixed(3, 17),
    "easter|复活节": _movable("easter", -2, 1),
    "easter sunday": _movable("easter"),
    "good friday": _movable("easter", -2, -2),
    "may day|五一|劳动节": _fixed(5, 1, 0, 4),
    "mother's day|mothers day|母亲节": _weekday(5, SUNDAY, 2),
    "children's day|儿童节|六一|六一儿童节": _fixed(6, 1),
    "father's day|fathers day|父亲节": _weekday(6, SUNDAY, 3),
    "independence day|fourth of july": _fixed(7, 4),
    "golden week|国庆|国庆节": _fixed(10, 1, 0, 6),
    "halloween|hallowe'en|万圣节": _fixed(10, 31),
    "thanksgiving|thanksgiving day|感恩节": _weekday(11, THURSDAY, 4, 1),
    "christmas|xmas|christmases|christmas time|圣诞|圣诞节": _fixed(12, 25, -1, 1),
    "christmas eve|xmas eve|平安夜": _fixed(12, 24),
    "christmas day|christmas morning|xmas day": _fixed(12, 25),
    "boxing day": _fixed(12, 26),
    "spring festival|chinese new year|lunar new year|春节|过年": _movable("spring festival", -1, 6),
    "chinese new year's eve|除夕|大年三十": _movable("spring festival", -1, -1),
    "chinese new year's day|大年初一": _movable("spring festival"),
    "lantern festival|元宵|元宵节": _movable("spring festival", 14, 14),
    "qingming|清明|清明节": _movable("qingming", -1, 1),
    "dragon boat festival|端午|端午节": _movable("dragon boat festival", -1, 1),
    "qixi|七夕|七夕节": _movable("qixi"),
    "mid-autumn festival|mid autumn festival|mid-autumn|mid autumn|moon festival|中秋|中秋节": (
        _movable("mid-autumn festival", -1, 1)
    ),
    "double ninth festival|重阳|重阳节": _movable("double ninth festival"),
}
NAMED_OCCASIONS = {
    names: Occasion(names.partition("|")[0], days_in, names)
    for names, days_in in _DAYS_BY_NAMES.items()
}
