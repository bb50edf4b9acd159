"""Reads when an item was taken."""

from collections.abc import Iterator
from datetime import date

from hxman.schema.conditions import Condition, Not, all_of, any_of, has
from hxman.schema.filters import DATED
from hxman.schema.terms import of_facet, of_word
from hxman.schema.words import is_year
from hxman.search.parsing.constraint import Constraint
from hxman.search.parsing.contents import Contents
from hxman.search.parsing.date_patterns import period_rule
from hxman.search.parsing.grammar import found_by, phrases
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


def dates_in(tokens: Tokens, contents: Contents, today: date) -> Iterator[Constraint]:
    """Yield each way to read a span as a period."""
    found = found_by(period_rule(today), tokens)
    if not found or not contents.count(DATED):
        return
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
    """Tell a date from a number, as in "room 2019", and from a person called June."""
    if tokens[span.start].word.isdigit():
        return not _BEFORE_A_NUMBER.before(tokens, span.start)
    if period.is_yearly and len(span) == 1 and not _BEFORE_A_TIME.before(tokens, span.start):
        return not contents.count(contents.with_name(tokens.typed(span)))
    return True


def _is_doubtful(tokens: Tokens, span: range, period: Period) -> bool:
    """Tell whether the words may describe the picture, as "winter", "Easter" and "80s" may."""
    if period.occasion and period.is_yearly:
        return not period.occasion.is_a_day
    last = tokens[span.stop - 1].word
    is_a_decade = last in ("s", "'s") or last.endswith("ties")
    return is_a_decade and not any(map(is_year, tokens.words[span.start : span.stop]))


def _by_words(tokens: Tokens, span: range, period: Period, contents: Contents) -> Condition:
    """Return the condition for the items whose words name the period, whatever their date is."""
    typed = tokens.joined(at for at in span if tokens[at].word not in _PARTICLES)
    ways = list(_ways_to_name(typed, period, contents))
    if period.is_yearly:
        return any_of(ways)

    ways = [way for way in ways if not _names_a_backup(way, period, contents)]
    whole_years = [key for key in period.keys if key.isdigit()]
    with_a_year = has(*(of_word(contents.kind, year) for year in whole_years))
    if whole_years and not _names_a_backup(with_a_year, period, contents):
        ways.append(all_of(Not(DATED), with_a_year))
    if tokens.text == typed:  # A query that is only 2019 may mean IMG_2019.
        return any_of(ways)
    counters = [prefix + year for prefix in _COUNTER_PREFIXES for year in whole_years]
    return all_of(any_of(ways), Not(has(*(of_word(contents.kind, name) for name in counters))))


def _ways_to_name(typed: str, period: Period, contents: Contents) -> Iterator[Condition]:
    if typed.isdigit() or any(map(str.isalpha, typed)):
        yield contents.with_every_word(typed)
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
