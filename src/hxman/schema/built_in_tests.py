"""Tests of hxman's own fields, such as `label=sale`. A user's column of that name comes first."""

from operator import eq, ge, gt, le, lt

from hxman.messages.errors import HxmanError
from hxman.schema import terms
from hxman.schema.columns import readings_of
from hxman.schema.comparisons import Comparison
from hxman.schema.conditions import AFTER_ALL, Condition, Not, Wildcard, any_of, has
from hxman.schema.fields import FIELDS, TAKEN
from hxman.schema.place_names import taken_in
from hxman.schema.scales import DATES
from hxman.util.text import caseless

PUBLIC_BUILT_IN = ("label", "key", TAKEN)
"""Those that a visitor may test."""
BUILT_IN = (*PUBLIC_BUILT_IN, "keyword", "place", "camera", "rating", "favourite")
_SINGULARS = {"labels": "label", "keywords": "keyword", "places": "place"}
_RATINGS = range(-1, 6)
_COMPARISONS = {"<": lt, "<=": le, ">": gt, ">=": ge}


def singular(name: str) -> str:
    """A table calls its column `labels`, so people type that too."""
    return _SINGULARS.get(name, name)


def built_in_condition(comparison: Comparison) -> Condition:
    """Return the condition for a comparison that names one of `BUILT_IN`."""
    name = singular(comparison.name)
    if name == TAKEN:
        met = any_of(_taken(comparison, value) for value in comparison.values)
    elif name == "rating":
        met = any_of(_rated(comparison.operator, value) for value in comparison.values)
    elif comparison.is_order:
        raise HxmanError("comparison.has_no_order", field=name)
    else:
        met = any_of(with_value(name, value) for value in comparison.typed_values)
    return Not(met) if comparison.operator == "!=" else met


def with_value(name: str, value: str) -> Condition:
    """Return the condition for the items that have a value in one of hxman's own fields."""
    if name == "key":
        return has(terms.of_key(value))
    if name == "favourite":
        if value.lower() not in ("true", "false"):
            raise HxmanError("comparison.not_true_or_false", field=name, value=value)
        return has(terms.FAVOURITE) if value.lower() == "true" else Not(has(terms.FAVOURITE))
    if name == "camera":
        return from_camera(value)
    if name == "place":
        return taken_in(value)
    return terms.with_value(FIELDS.by_name[name], value)


def from_camera(name: str) -> Condition:
    """Take any part of its name: few know that theirs is "NIKON CORPORATION NIKON D750"."""
    return Wildcard(terms.of_facet(FIELDS.by_name["camera"].facet, f"*{caseless(name)}*"))


def _rated(operator: str, value: str) -> Condition:
    """An item with no rating has 0 stars, and no term."""
    if value not in map(str, _RATINGS):
        raise HxmanError("comparison.bad_rating", value=value)
    compare = _COMPARISONS.get(operator, eq)
    passing = {stars for stars in _RATINGS if compare(stars, int(value))}
    if 0 in passing:
        return Not(has(*map(terms.of_rating, set(_RATINGS) - passing)))
    return has(*map(terms.of_rating, passing))


def _taken(comparison: Comparison, value: str) -> Condition:
    periods = {period for period in readings_of(value, DATES) if period}
    # A time of day would be ignored in silence, and 01/02/2024 is either of two days.
    if ":" in value or len(periods) != 1:
        raise HxmanError("filter.not_a_date", text=value)
    [period] = periods
    return DATES.between(*comparison.bounds(period, period + AFTER_ALL), TAKEN)
