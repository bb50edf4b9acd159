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
"""Cameras number their files, so every archive has an IMG_2019."""
_BEFORE_A_NUMBER = phrases(
    *_COUNTER_PREFIXES, "#|$|€|£|¥|no.|nr|number|model|room|invoice|order|size|编号|型号"
)
_BEFORE_A_TIME = phrases("in|during|from|at|在")
_MOST_WRONG_YEARS = 3
"""Scans and cameras with a wrong clock give a folder's photos a few other years."""
_PARTICLES = {"of", "in", "the", "'s", "的", "年"}
"""A folder for "summer of 2019" is called Summer 2019."""


def dates_in(tokens: Tokens, contents: Contents, today: date) -> Iterator[Constraint]:
    """Yield each way to read a span as a period."""
    found = list(found_by(period_rule(today), tokens))
    if not found or not contents.count(DATED):
        return
    for period, span in found:
        is_within_another = any(set(span) < set(other) for _, other in found)
        if not is_within_another and _may_be_a_time(tokens, span, period, contents):
            literally = _literally(tokens, span, period, contents)
            is_doubtful = _is_doubtful(tokens, span, period)
            names = (period.label if period.label.isdigit() else tokens.typed(span),)
            yield Constraint(
                "date", span, period.label, period.condition, literally, is_doubtful, names
            )


def _may_be_a_time(tokens: Tokens, span: range, period: Period, contents: Contents) -> bool:
    if tokens[span.start].word.isdigit():
        return not _BEFORE_A_NUMBER.before(tokens, span.start)
    if period.is_yearly and len(span) == 1 and not _BEFORE_A_TIME.before(tokens, span.start):
        return not contents.count(contents.with_name(tokens.typed(span)))  # June, or Summer.
    return True


def _is_doubtful(tokens: Tokens, span: range, period: Period) -> bool:
    """A season or a feast can be seen in a picture, and the 80s are also a style and an age."""
    if period.occasion and period.is_yearly:
        return not period.occasion.is_a_day
    last = tokens[span.stop - 1].word
    is_a_decade = last in ("s", "'s") or last.endswith("ties")
    return is_a_decade and not any(map(is_year, tokens.words[span.start : span.stop]))


def _literally(tokens: Tokens, span: range, period: Period, contents: Contents) -> Condition:
    """Return the condition for the items whose words name the period, whatever their date is."""
    typed = tokens.joined(at for at in span if tokens[at].word not in _PARTICLES)
    ways = list(_ways_to_name(typed, period, contents))
    if period.is_yearly:
        return any_of(ways)

    ways = [way for way in ways if not _names_a_backup(way, period, contents)]
    whole_years = [key for key in period.keys if key.isdigit()]
    with_a_year = has(*(of_word(contents.side, year) for year in whole_years))
    if whole_years and not _names_a_backup(with_a_year, period, contents):
        ways.append(all_of(Not(DATED), with_a_year))
    if tokens.text == typed:  # Then it may be a file's number after all.
        return any_of(ways)
    counters = [prefix + year for prefix in _COUNTER_PREFIXES for year in whole_years]
    return all_of(any_of(ways), Not(has(*(of_word(contents.side, name) for name in counters))))


def _ways_to_name(typed: str, period: Period, contents: Contents) -> Iterator[Condition]:
    if typed.isdigit() or any(map(str.isalpha, typed)):
        yield contents.with_words(typed)
    elif in_order := contents.with_phrase(typed):  # Any photo may have a 12 somewhere.
        yield in_order
    if period.occasion and period.occasion.names and not _is_a_month(period):
        year = "" if period.is_yearly else period.last.year
        names = period.occasion.names.split("|")
        yield any_of(contents.with_exact_words(f"{name} {year}") for name in names)


def _names_a_backup(words: Condition, period: Period, contents: Contents) -> bool:
    """A folder such as "Backup 2023", with photos of many years, says nothing of their dates."""
    months = contents.view.store.tally(of_facet("month", ""), all_of(words, Not(period.condition)))
    years = {term.rpartition("\t")[2].partition("-")[0] for term in months}
    return len(years) > _MOST_WRONG_YEARS


def _is_a_month(period: Period) -> bool:
    """Jan is more often a man than a month."""
    return period.occasion is not None and period.occasion.label.startswith("--")
