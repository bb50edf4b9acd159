"""The ways to say when, in English and Chinese."""

from collections.abc import Callable
from datetime import date, timedelta
from functools import lru_cache

from hxman.search.parsing.grammar import Patterns, Phrases, Rule
from hxman.search.parsing.numerals import WholeNumber
from hxman.search.parsing.occasions import (
    MONTH_NAMES,
    NAMED_OCCASIONS,
    Occasion,
    day_of_year,
    month_of_year,
)
from hxman.search.parsing.periods import (
    FIRST_YEAR,
    Calendar,
    Period,
    Unit,
    occasion_in,
    part_of,
    since,
    until,
    years,
)

_DAY = timedelta(1)
_A_FEW = 5
"""The most days, weeks, months or years that "a few" stands for."""
_TO = "-|~|to|until|till|through|thru|到|至"
_MONTH_NUMBER = WholeNumber(range(1, 13))
_DAY_NUMBER = WholeNumber(range(1, 32))
_TWO_DIGITS = WholeNumber(range(100))
_MONTH_NAME = Phrases({names: month for month, names in enumerate(MONTH_NAMES, 1)})
_UNIT = Phrases[Unit](
    {
        "day|days|天": "day",
        "week|weeks|周|星期|礼拜": "week",
        "weekend|weekends|周末": "weekend",
        "month|months|月": "month",
        "year|years|yr|yrs|年": "year",
    }
)
_WEEKDAYS = "monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"
_WEEKDAY = Phrases({name: number for number, name in enumerate(_WEEKDAYS)})
_DECADES = "twenties", "thirties", "forties", "fifties", "sixties", "seventies", "eighties"
_DECADE = Phrases({name: 20 + 10 * at for at, name in enumerate([*_DECADES, "nineties"])})
_YEARS_AGO = Phrases(
    {
        "this year|今年": 0,
        "last year|去年": 1,
        "year before last|前年": 2,
        "大前年": 3,
    }
)
_DAYS_AGO = Phrases(
    {
        "today|this morning|this afternoon|tonight|今天": 0,
        "yesterday|last night|昨天|昨晚": 1,
        "day before yesterday|前天": 2,
    }
)
_PART = Phrases(
    {
        "early|start of|beginning of|初|上旬": (0, 1 / 3),
        "mid|middle of|中旬": (1 / 3, 2 / 3),
        "late|end of|底|末|下旬": (2 / 3, 1),
        "first half of|上半年": (0, 1 / 2),
        "second half of|下半年": (1 / 2, 1),
        "q1|第一季度": (0, 1 / 4),
        "q2|第二季度": (1 / 4, 1 / 2),
        "q3|第三季度": (1 / 2, 3 / 4),
        "q4|第四季度": (3 / 4, 1),
    }
)
_SMALL_NUMBER = WholeNumber(range(1, 100))
_COUNT = Patterns[int](
    {"{number} 个?": int, "a|an": lambda: 1, "a? couple of?": lambda: 2},
    number=_SMALL_NUMBER,
)
_NEIGHBOURS = "一两|一二", "两三|二三", "三四", "四五", "五六", "六七", "七八", "八九"
"""Two digits in a row mean either of them: 三四 is three or four."""
_ROUGH_COUNT = Patterns[tuple[int, int]](
    {
        f"{{number}} or|或|{_TO} {{number}} 个?": lambda fewest, most: (fewest, most),
        "{neighbours} 个?": lambda fewest: (fewest, fewest + 1),
        "a? few|several": lambda: (1, _A_FEW),
    },
    number=_SMALL_NUMBER,
    neighbours=Phrases({pair: fewest for fewest, pair in enumerate(_NEIGHBOURS, 1)}),
)
_MONTH = Patterns[int](
    {"{name} .?": int, "{number} 月|月份": int}, name=_MONTH_NAME, number=_MONTH_NUMBER
)
_DAY_OF_MONTH = Patterns[int](
    {
        "{number} st|nd|rd|th|日|号|.?": int,
        "first": lambda: 1,
        "twenty -? first": lambda: 21,
        "thirty -? first": lambda: 31,
    },
    number=_DAY_NUMBER,
)


@lru_cache(maxsize=1)
def period_rule(today: date) -> Rule[Period]:
    """Return the rule that reads a period, or a range between two."""
    calendar = Calendar(today)

    def dated(bound: Callable[[Period], Period | None]) -> Callable[[Period], Period | None]:
        """Make `bound` take a yearly period as its latest occurrence, as in "since May"."""
        return lambda period: bound(_latest_if_yearly(period, calendar))

    return Patterns[Period](
        {
            "{period}": lambda period: period,
            f"from|从? {{period}} {_TO} {{period}} 之间?": _from_to,
            "between {period} and|-|& {period}": _from_to,
            "{period} 和 {period} 之间": _from_to,
            "before|pre|prior_to|earlier_than|older_than -|the? {period}": dated(_before),
            "{period} 以前|之前|前": dated(_before),
            "until|till|up_to|截至 {period}": dated(lambda period: until(period.last)),
            "{period} or|and earlier|before": dated(lambda period: until(period.last)),
            "after|post|later_than|newer_than -|the? {period}": dated(
                lambda period: since(period.last + _DAY)
            ),
            "{period} 以后|之后|后": dated(lambda period: since(period.last + _DAY)),
            "from {period} on|forward": dated(lambda period: since(period.first)),
            "since|自从 the? {period}": dated(lambda period: since(period.first)),
            "从|自? {period} onwards|onward|or_later|and_later|to_now|以来|至今|起": dated(
                lambda period: since(period.first)
            ),
        },
        period=_single_period(calendar),
    )


def _single_period(calendar: Calendar) -> Rule[Period]:
    today = calendar.today
    year_number = WholeNumber(range(FIRST_YEAR, today.year + 2))
    year = Patterns[int](
        {
            "{number} 年?": int,
            "the? year {number}": int,
            "{years_ago}": lambda count: today.year - count,
            "{count} year|years|yrs|年 ago|back|前|以前|之前": lambda count: today.year - count,
        },
        number=year_number,
        years_ago=_YEARS_AGO,
        count=_COUNT,
    )
    occasion = Patterns[Occasion](
        {
            "{named}": lambda named: named,
            "{month}": month_of_year,
            "{month} the? {day}": day_of_year,
            "{day} of|-? {month}": lambda day, month: day_of_year(month, day),
        },
        named=Phrases(NAMED_OCCASIONS),
        month=_MONTH,
        day=_DAY_OF_MONTH,
    )
    this_day = day_of_year(today.month, today.day)
    assert this_day

    def latest_decade(two_digits: int) -> Period | None:
        return _decade(_full_year(two_digits, today)) if two_digits else None

    def older_than(count: int, unit: Unit) -> Period | None:
        newer = calendar.past(count, unit)
        return _before(newer) if newer else None

    return Patterns[Period](
        {
            "{year}": lambda year: years(year, year),
            "{occasion}": calendar.every,
            "{occasion} of|in|,|-? {year}": occasion_in,
            "{occasion} of? ' {yy}": lambda occasion, yy: occasion_in(
                occasion, _full_year(yy, today)
            ),
            "{year} 的|'s|,|-? {occasion}": lambda year, occasion: occasion_in(occasion, year),
            "{weekday} ,? the? {occasion} ,? {year}": lambda _, day, year: occasion_in(day, year),
            "{part} -? {year}": lambda part, year: part_of(years(year, year), part),
            "{year} 年|的? {part}": lambda year, part: part_of(years(year, year), part),
            "{part} -? {month} ,? {year}": lambda part, month, year: part_of(
                occasion_in(month_of_year(month), year), part
            ),
            "{year} {month} {part}": lambda year, month, part: part_of(
                occasion_in(month_of_year(month), year), part
            ),
            # In digits.
            "{yyyy} -|/|. {mm}": lambda year, month: occasion_in(month_of_year(month), year),
            "{mm} -|/|. {yyyy}": lambda month, year: occasion_in(month_of_year(month), year),
            "{yyyy} -|/|. {mm} -|/|. {dd}": _day,
            "{yyyymmdd}": _day_in_one_number,
            "{dd} . {mm} . {yyyy}": lambda day, month, year: _day(year, month, day),
            "{dd} -|/ {dd} -|/ {yyyy}": _day_in_either_order,
            "{dd} / {dd} / {yy}": lambda first, second, yy: _day_in_either_order(
                first, second, _full_year(yy, today)
            ),
            "{yyyy} -|/ {yy}": _years_up_to,
            f"{{day}} {_TO} {{day}} of? {{month}} ,? {{year}}": _days_of_a_month,
            f"{{month}} {{day}} {_TO} {{day}} ,? {{year}}": lambda month, first, last, year: (
                _days_of_a_month(first, last, month, year)
            ),
            # Decades.
            "{yyyy} s|'s|年代": _decade,
            "'|上世纪? {yy} s|'s|年代": latest_decade,
            "{decade}": latest_decade,
            "{part} -? {yyyy} s|'s": lambda part, year: part_of(_decade(year), part),
            # Counted from today.
            "{days_ago}": lambda count: calendar.ago(count, "day"),
            "this|这|这个|本 {unit}": calendar.this,
            "last|previous|上|上个 {unit}": lambda unit: calendar.ago(1, unit),
            "上上|上上个 {unit}": lambda unit: calendar.ago(2, unit),
            "{unit} before_last": lambda unit: calendar.ago(2, unit),
            "half_a_year_ago|半年前": lambda: calendar.ago(6, "month"),
            "{count} {unit} ago|back|前|以前|之前": calendar.ago,
            "past|this_past|the_last {unit}": lambda unit: calendar.past(1, unit),
            "last|past|最近|近|过去 {count} {unit}": calendar.past,
            "older_than {count} {unit}": older_than,
            "more_than|over|at_least {count} {unit} ago": older_than,
            "newer_than {count} {unit}": calendar.past,
            "less_than|under {count} {unit} ago": calendar.past,
            "{roughly} {unit} ago|back|前|以前|之前": lambda counts, unit: calendar.between_ago(
                counts[0], counts[1], unit
            ),
            "last|past|最近|近|过去|这 {roughly} {unit}": lambda counts, unit: calendar.past(
                counts[1], unit
            ),
            "前几 个? {unit}": lambda unit: calendar.between_ago(1, _A_FEW, unit),
            "这几|最近几 个? {unit}": lambda unit: calendar.past(_A_FEW, unit),
            "recent|recently|lately|最近": lambda: calendar.past(1, "month"),
            "last|this_past {occasion}": calendar.latest,
            "{occasion} before_last": lambda occasion: Calendar(
                calendar.latest(occasion).first
            ).latest(occasion),
            "this {occasion}": calendar.current,
            "last {weekday}": calendar.last_weekday,
            "on? this_day|today in|from past|previous|earlier|other years": lambda: calendar.every(
                this_day
            ),
            "on_this_day|on_this_date|this_day_in_history|那年今日|那年今天|历史上的今天|往年今日"
            "|往年的今天": lambda: calendar.every(this_day),
            "{year} 的? today|on_this_day|今天|今日": lambda year: occasion_in(this_day, year),
            "on? this_day|today in? {year}": lambda year: occasion_in(this_day, year),
            "this_time {year}": lambda year: occasion_in(month_of_year(today.month), year),
        },
        year=year,
        occasion=occasion,
        month=_MONTH,
        day=_DAY_OF_MONTH,
        yyyy=year_number,
        yyyymmdd=WholeNumber(range(FIRST_YEAR * 10_000, (today.year + 2) * 10_000)),
        yy=_TWO_DIGITS,
        mm=_MONTH_NUMBER,
        dd=_DAY_NUMBER,
        part=_PART,
        decade=_DECADE,
        days_ago=_DAYS_AGO,
        count=_COUNT,
        roughly=_ROUGH_COUNT,
        unit=_UNIT,
        weekday=_WEEKDAY,
    )


def _day(year: int, month: int, day: int) -> Period | None:
    occasion = day_of_year(month, day)
    return occasion_in(occasion, year) if occasion else None


def _day_in_one_number(number: int) -> Period | None:
    """Return the day that a number such as 20180519 is, if it is one."""
    try:
        day = date.fromisoformat(str(number))
    except ValueError:
        return None
    return Period.of(day, day)


def _day_in_either_order(first: int, second: int, year: int) -> Period | None:
    """Return both days that a date such as 3/4/2024 can mean."""
    orders = {(first, second), (second, first)}
    days = [_day(year, month, day) for month, day in sorted(orders) if month <= len(MONTH_NAMES)]
    runs = tuple(day.runs[0] for day in days if day)
    return Period(runs) if runs else None


def _days_of_a_month(first: int, last: int, month: int, year: int) -> Period | None:
    start = _day(year, month, first)
    end = _day(year, month, last)
    return _from_to(start, end) if start and end else None


def _full_year(two_digits: int, today: date) -> int:
    return today.year - (today.year - two_digits) % 100


def _years_up_to(year: int, two_digits: int) -> Period | None:
    """Return the years of a range such as 2018-19. An earlier pattern takes 2010-11 for a month."""
    last = year - year % 100 + two_digits
    return years(year, last) if 0 < last - year < 10 else None


def _decade(year: int) -> Period | None:
    return years(year, year + 9) if year % 10 == 0 else None


def _before(period: Period) -> Period | None:
    return until(period.first - _DAY)


def _latest_if_yearly(period: Period, calendar: Calendar) -> Period:
    return calendar.current(period.occasion) if period.occasion and period.is_yearly else period


def _from_to(start: Period, end: Period) -> Period | None:
    """Return the range between two periods. In "June to August 2019", June takes August's year."""
    if start.is_yearly and end.is_yearly and start.occasion and end.occasion:
        runs = [_up_to_the_next(first, end) for first, _ in start.runs]
        label = f"{start.occasion.label}/{end.occasion.label}"
        occasion = start.occasion._replace(label=label, names="")
        return Period(tuple(filter(None, runs)), occasion, is_yearly=True)
    if start.is_yearly:
        firsts = [first for first, _ in start.runs if first <= end.last]
        return Period.of(firsts[-1], end.last) if firsts else None
    if end.is_yearly:
        days = _up_to_the_next(start.first, end)
        return Period.of(*days) if days else None
    return Period.of(start.first, end.last)


def _up_to_the_next(first: date, yearly: Period) -> tuple[date, date] | None:
    return next(((first, last) for _, last in yearly.runs if last >= first), None)
