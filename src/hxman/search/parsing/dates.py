"""Reads when an item was taken."""

from collections.abc import Iterator
from datetime import date, timedelta

from hxman.schema.conditions import Condition, Not, all_of, any_of, has
from hxman.schema.filters import DATED
from hxman.schema.terms import of_facet, of_word
from hxman.schema.words import is_year
from hxman.search.parsing.constraint import Constraint
from hxman.search.parsing.contents import Contents
from hxman.search.parsing.date_patterns import period_rule
from hxman.search.parsing.filler import scene_positions
from hxman.search.parsing.grammar import found_by, phrases
from hxman.search.parsing.people import cuts_a_full_name
from hxman.search.parsing.periods import Period
from hxman.search.parsing.tokens import Tokens

_COUNTER_PREFIXES = "img", "dsc", "dsc0", "dscn", "dscf", "mvi", "pict", "gopr"
"""What cameras put before a file's number. IMG_2019 says nothing of the year."""
_BEFORE_A_NUMBER = phrases(
    *_COUNTER_PREFIXES, "#|$|€|£|¥|no.|nr|number|model|room|invoice|order|size|编号|型号"
)
_BEFORE_A_TIME = phrases("in|during|from|at|在")
_MOST_WRONG_YEARS = 3
"""A folder that is named for one year may hold so many others, from scans and wrong clocks."""
_PARTICLES = {"of", "in", "the", "'s", "的", "年"}
"""These are not sought in names, so that "summer of 2019" finds the folder Summer 2019."""
_PEOPLE = phrases("kids|children|babies|boys|girls|men|women|adults|people")
_WORDS_FOR_A_DAY = {"day", "eve", "friday", "sunday"}
_WRITTEN_DAYS = (
    "{year}{month:02}{day:02}",
    "{day:02}{month:02}{year}",
    "{month:02}{day:02}{year}",
    "{day}{month}{year}",
    "{month}{day}{year}",
    "{day:02}{month:02}{yy:02}",
    "{month:02}{day:02}{yy:02}",
)
"""The index has a date in digits without its punctuation: 17/04/2018 is the word 17042018."""
_MOST_WRITTEN_DAYS = 366
"""A longer period is sought in an item's words only by its years."""


def dates_in(tokens: Tokens, contents: Contents, today: date) -> Iterator[Constraint]:
    """Yield each way to read a span as a period."""
    found = found_by(period_rule(today), tokens)
    if not found or not contents.count(DATED):
        return
    found = [match for match in found if not cuts_a_full_name(tokens, match[1], contents)]
    for period, span in found:
        is_within_another = any(set(span) < set(other) for _, other in found)
        if not is_within_another and _may_be_a_time(tokens, span, period, contents):
            by_words = _by_words(tokens, span, period, contents)
            is_doubtful = _is_doubtful(tokens, span, period)
            names = (period.label if period.label.isdigit() else tokens.typed(span),)
            yield Constraint(
                "date", span, period.label, period.condition, by_words, is_doubtful, names
            )


def _may_be_a_time(tokens: Tokens, span: range, period: Period, contents: Contents) -> bool:
    """Tell a date from a number, as in "room 2019", from an age, and from a person called June."""
    if tokens[span.start].word == "older" and _PEOPLE.before(tokens, span.start):
        return False
    if tokens[span.start].word.isdigit():
        return not _BEFORE_A_NUMBER.before(tokens, span.start)
    if period.is_yearly and len(span) == 1 and not _BEFORE_A_TIME.before(tokens, span.start):
        return not contents.count(contents.with_name(tokens.typed(span)))
    return True


def _is_doubtful(tokens: Tokens, span: range, period: Period) -> bool:
    """Tell whether the words may describe the picture, as "winter", "Easter" and "80s car" may."""
    last = tokens[span.stop - 1].word
    is_all_that_is_asked = not _other_words(tokens, span)
    if period.occasion and period.is_yearly:
        # "Boxing day" is a date, though "valentine's day card" may be a thing.
        is_only_a_day = last in _WORDS_FOR_A_DAY and is_all_that_is_asked
        return not (period.occasion.is_a_day or is_only_a_day)
    is_a_decade = last in ("s", "'s") or last.endswith("ties")
    has_a_year = any(map(is_year, tokens.words[span.start : span.stop]))
    return is_a_decade and not (has_a_year or is_all_that_is_asked)


def _by_words(tokens: Tokens, span: range, period: Period, contents: Contents) -> Condition:
    """Return the condition for the items whose words name the period, whatever their date is."""
    is_a_decade = tokens[span.stop - 1].word == "'s" and tokens[span.stop - 2].word.isdigit()
    typed = tokens.joined(at for at in span if is_a_decade or tokens[at].word not in _PARTICLES)
    ways = list(_ways_to_name(typed, period, contents))
    if period.is_yearly:
        return any_of(ways)

    ways = [way for way in ways if not _names_a_backup(way, period, contents)]
    whole_years = [key for key in period.keys if key.isdigit()]
    with_a_year = has(*(of_word(contents.kind, year) for year in whole_years))
    if whole_years and not _names_a_backup(with_a_year, period, contents):
        ways.append(all_of(Not(DATED), with_a_year))
    ways += _ways_if_undated(tokens, span, period, contents)
    if tokens.text == typed:  # A query that is only 2019 may mean IMG_2019.
        return any_of(ways)
    counters = [prefix + year for prefix in _COUNTER_PREFIXES for year in whole_years]
    return all_of(any_of(ways), Not(has(*(of_word(contents.kind, name) for name in counters))))


def _ways_if_undated(
    tokens: Tokens, span: range, period: Period, contents: Contents
) -> Iterator[Condition]:
    """Yield how a scan may show that it is from a part of a year, as in "receipt april 2018"."""
    if sum((last - first).days + 1 for first, last in period.runs) <= _MOST_WRITTEN_DAYS:
        with_a_day = has(*(of_word(contents.kind, word) for word in _days_as_written(period)))
        if not _names_a_backup(with_a_day, period, contents):
            yield all_of(Not(DATED), with_a_day)
    years = {key.partition("-")[0] for key in period.keys if not key.isdigit()}
    if years and (scene := _other_words(tokens, span)):
        with_a_year = has(*(of_word(contents.kind, year) for year in years))
        if not _names_a_backup(with_a_year, period, contents):
            yield all_of(Not(DATED), with_a_year, contents.with_every_word(scene))


def _days_as_written(period: Period) -> Iterator[str]:
    for first, last in period.runs:
        for offset in range((last - first).days + 1):
            day = first + timedelta(offset)
            for form in _WRITTEN_DAYS:
                yield form.format(year=day.year, yy=day.year % 100, month=day.month, day=day.day)


def _other_words(tokens: Tokens, span: range) -> str:
    return tokens.joined(at for at in scene_positions(tokens, [span], []) if tokens[at].is_content)


def _ways_to_name(typed: str, period: Period, contents: Contents) -> Iterator[Condition]:
    if typed.isdigit() or any(map(str.isalpha, typed)):
        yield contents.with_words_as_typed(typed)
    elif in_order := contents.with_phrase(typed):  # The parts of 12.1.2024 must be in order.
        yield in_order
    # A month's other names are not sought, since Jan is more often a man.
    if period.occasion and period.occasion.names and not period.occasion.is_a_month:
        year = "" if period.is_yearly else period.last.year
        names = period.occasion.names.split("|")
        yield any_of(contents.with_exact_words(f"{name} {year}") for name in names)


def _names_a_backup(words: Condition, period: Period, contents: Contents) -> bool:
    """Tell whether the items with these words are from many other years, as in "Backup 2023"."""
    months = contents.view.store.tally(of_facet("month", ""), all_of(words, Not(period.condition)))
    years = {term.rpartition("\t")[2].partition("-")[0] for term in months}
    return len(years) > _MOST_WRONG_YEARS
