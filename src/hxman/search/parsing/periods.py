"""Periods of time, and the arithmetic of "last summer" and "two years ago"."""

from calendar import SATURDAY, SUNDAY, monthrange
from collections.abc import Iterator
from datetime import date, timedelta
from typing import Literal, NamedTuple, TypeAlias

from hxman.schema.conditions import AFTER_ALL, Condition, any_of
from hxman.schema.fields import TAKEN
from hxman.schema.scales import DATES
from hxman.search.parsing.occasions import Days, Occasion, first_of_month

Unit: TypeAlias = Literal["day", "week", "weekend", "month", "year"]

FIRST_YEAR = 1900
"""A smaller number is seldom meant as a year."""
_EARLIEST = date(1800, 1, 1)
"""No photo is older."""
_LATEST = date(2099, 12, 31)
_DAY = timedelta(1)
_LONGEST_FEAST = timedelta(10)


class Period(NamedTuple):
    """Some runs of days, in order."""

    runs: tuple[Days, ...]
    occasion: Occasion | None = None
    """The month, the season or the feast that it is, if it is one."""
    is_yearly: bool = False
    """Whether it is that occasion in every year."""

    @staticmethod
    def of(first: date, last: date) -> "Period | None":
        """Return the days from one to another, unless they run backwards."""
        return Period(((first, last),)) if first <= last else None

    @property
    def first(self) -> date:
        """Its first day."""
        return self.runs[0][0]

    @property
    def last(self) -> date:
        """Its last day."""
        return self.runs[-1][1]

    @property
    def label(self) -> str:
        """As in ISO 8601: 2015-07, 2023-06/2023-08, ../2014, or --07 for every July."""
        if self.occasion and self.is_yearly:
            return self.occasion.label
        return ", ".join(_label(*run) for run in self.runs)

    @property
    def keys(self) -> list[str]:
        """The fewest whole years, months and days that make it up."""
        return [key for run in self.runs for key in _keys(*run)]

    @property
    def condition(self) -> Condition:
        """What the items that were taken in it meet."""
        return any_of(DATES.between(key, key + AFTER_ALL, TAKEN) for key in self.keys)


def years(first: int, last: int) -> Period | None:
    """Return some whole years."""
    return Period.of(date(first, 1, 1), date(last, 12, 31))


def occasion_in(occasion: Occasion, year: int) -> Period | None:
    """Return an occasion in one year. For winter, that is both the year's start and its end."""
    days = occasion.days_in(year)
    if not days:
        return None
    first, last = days
    if last.year > year and last - first > _LONGEST_FEAST:
        _, earlier_last = occasion.days_in(year - 1) or days
        return Period(((date(year, 1, 1), earlier_last), (first, date(year, 12, 31))), occasion)
    return Period((days,), occasion)


def part_of(whole: Period | None, shares: tuple[float, float]) -> Period | None:
    """Return a part of a period, such as its last third: in whole months, if it has several."""
    if whole is None:
        return None
    first, last = whole.first, whole.last
    months = 12 * (last.year - first.year) + last.month - first.month + 1
    if months == 1:
        start, stop = (first + round(share * last.day) * _DAY for share in shares)
    else:
        offsets = (round(share * months) for share in shares)
        start, stop = (first_of_month(first.year, first.month + offset) for offset in offsets)
    return Period.of(start, stop - _DAY)


def since(first: date) -> Period | None:
    """Return all days from one on."""
    return Period.of(first, _LATEST)


def until(last: date) -> Period | None:
    """Return all days up to one."""
    return Period.of(_EARLIEST, last)


class Calendar(NamedTuple):
    """Makes the periods that are counted from today."""

    today: date

    def every(self, occasion: Occasion) -> Period:
        """Return an occasion in all years."""
        runs = map(occasion.days_in, range(FIRST_YEAR, self.today.year + 2))
        return Period(tuple(filter(None, runs)), occasion, is_yearly=True)

    def latest(self, occasion: Occasion) -> Period:
        """Return the latest occurrence of an occasion that is over."""
        over = [run for run in self.every(occasion).runs if run[1] < self.today]
        return Period((over[-1],), occasion)

    def current(self, occasion: Occasion) -> Period:
        """Return the latest occurrence that has begun, since nobody has photos of the next."""
        begun = [run for run in self.every(occasion).runs if run[0] <= self.today]
        return Period((begun[-1],), occasion)

    def ago(self, count: int, unit: Unit) -> Period | None:
        """Return a whole day, week, month or year. The present one is 0 ago."""
        today = self.today
        if unit == "year":
            return years(today.year - count, today.year - count)
        if unit == "month":
            first = first_of_month(today.year, today.month - count)
            return Period.of(first, first_of_month(first.year, first.month + 1) - _DAY)
        if unit == "day":
            return Period.of(today - count * _DAY, today - count * _DAY)
        monday = today - (today.weekday() + 7 * count) * _DAY
        first = monday + SATURDAY * _DAY if unit == "weekend" else monday
        return Period.of(first, monday + SUNDAY * _DAY)

    def this(self, unit: Unit) -> Period | None:
        """Return the present day, week, month or year, or the latest weekend that has begun."""
        is_to_come = unit == "weekend" and self.today.weekday() < SATURDAY
        return self.ago(1 if is_to_come else 0, unit)

    def between_ago(self, fewest: int, most: int, unit: Unit) -> Period | None:
        """Return the whole units from `most` ago to `fewest` ago, as in "two or three days ago"."""
        periods = [self.ago(count, unit) for count in range(most, fewest - 1, -1)]
        runs = tuple(period.runs[0] for period in periods if period)
        if not runs:
            return None
        return Period(runs) if unit == "weekend" else Period.of(runs[0][0], runs[-1][1])

    def past(self, count: int, unit: Unit) -> Period | None:
        """Return so many days, weeks, months or years that end with today, or the last weekends."""
        if unit == "weekend":
            return self.between_ago(1, count, unit)
        if unit == "day":
            day_before = self.today - timedelta(days=count)
        elif unit == "week":
            day_before = self.today - timedelta(weeks=count)
        else:
            day_before = _months_before(self.today, 12 * count if unit == "year" else count)
        return Period.of(day_before + _DAY, self.today)

    def last_weekday(self, weekday: int) -> Period | None:
        """Return the latest such day before today. Monday is 0."""
        return self.ago((self.today.weekday() - weekday - 1) % 7 + 1, "day")


def _months_before(day: date, count: int) -> date:
    """Return the same day of an earlier month, or that month's last day if it is shorter."""
    month = first_of_month(day.year, day.month - count)
    _, length = monthrange(month.year, month.month)
    return month.replace(day=min(day.day, length))


def _keys(first: date, last: date) -> Iterator[str]:
    day = first
    while day <= last:
        next_year = date(day.year + 1, 1, 1)
        next_month = first_of_month(day.year, day.month + 1)
        if (day.month, day.day) == (1, 1) and next_year - _DAY <= last:
            yield f"{day:%Y}"
            day = next_year
        elif day.day == 1 and next_month - _DAY <= last:
            yield f"{day:%Y-%m}"
            day = next_month
        else:
            yield day.isoformat()
            day += _DAY


def _label(first: date, last: date) -> str:
    keys = list(_keys(first, last))
    length = max(map(len, keys))
    start = ".." if first == _EARLIEST else first.isoformat()[:length]
    end = ".." if last == _LATEST else last.isoformat()[:length]
    return keys[0] if len(keys) == 1 else f"{start}/{end}"
