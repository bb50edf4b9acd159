"""Facets of a results page: how many of its items have each value of a field, or lie in a range."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate, pairwise

import numpy as np

from hxman.core.items import Item
from hxman.messages.errors import HxmanError
from hxman.schema.built_in_tests import singular
from hxman.schema.columns import MEMBERS, ColumnProfile, cell_named, of_values, terms_of_cell
from hxman.schema.conditions import AFTER_ALL, EVERYTHING
from hxman.schema.known_fields import KnownFields
from hxman.schema.ordering import Ordering, forms_on
from hxman.schema.scales import NUMBERS, number_key, number_of
from hxman.schema.terms import of_facet, of_label
from hxman.search.result_set import ResultSet
from hxman.util.text import caseless

_PUBLIC_BUILT_IN = ("label",)
_BUILT_IN = (*_PUBLIC_BUILT_IN, "keyword", "place", "camera")
_MOST_NUMBERS_LISTED = 30
"""A column with no more numbers than these, such as sizes or years, is counted by its values."""
_RANGES = 5
_MOST_BOUNDS = 30
_KEY_DIGITS = NUMBERS.lengths[-1]


def facets_of(results: ResultSet, asked: Sequence[str], size: int) -> dict[str, dict[str, int]]:
    """Count each facet, under its field's name as it was typed."""
    fields = results.view.fields
    facets = {}
    for typed in asked:
        for name, spec in _names_and_specs(typed, fields):
            facets[name] = _facet(results, caseless(name), spec, size)
    return facets


def commonest(by_spelling: Mapping[str, int]) -> Counter[str]:
    """Join the spellings of each value under the commonest. A key is a value, a tab, a spelling."""
    counts = Counter[str]()
    spellings: dict[str, str] = {}
    for key in sorted(by_spelling, key=lambda key: (-by_spelling[key], key)):
        value, _, spelling = key.partition("\t")
        counts[spellings.setdefault(value, spelling or value)] += by_spelling[key]
    return counts


def _names_and_specs(typed: str, fields: KnownFields) -> list[tuple[str, str]]:
    """Read `colour`, `colour,size`, `size:values` or `price:10,25`, unless a column is so named."""
    if fields.has_column(caseless(typed)):
        return [(typed.strip(), "")]
    if ":" in typed:
        name, _, spec = typed.rpartition(":")
        return [(name.strip(), caseless(spec))]
    return [(name.strip(), "") for name in typed.split(",") if name.strip()]


def _facet(results: ResultSet, name: str, spec: str, size: int) -> dict[str, int]:
    fields = results.view.fields
    built_in = _PUBLIC_BUILT_IN if fields.are_restricted else _BUILT_IN
    if fields.has_column(name):
        column = ColumnFacet(results, name)
        if spec == "ranges" or (not spec and column.suits_ranges()):
            return column.ranges(column.usual_bounds())
        if spec not in ("", "values"):
            return column.ranges(_parse_bounds(spec))
        counts = column.values()
    elif singular(name) == "label":
        counts = _labels(results)
    elif singular(name) in built_in:
        counts = commonest(results.tally(of_facet(singular(name), "")))
    else:
        raise HxmanError("results.no_field_to_count", name=name, fields=fields.listed(built_in))
    in_order = sorted(counts, key=lambda value: (-counts[value], caseless(value)))
    return {value: counts[value] for value in in_order[:size]}


def _labels(results: ResultSet) -> Counter[str]:
    """Labels are indexed in lower case. Their spellings are among those of the keywords."""
    counts = results.tally(of_label(""))
    spellings = commonest(results.tally(of_facet("keyword", "")))
    spelling_of = {caseless(spelling): spelling for spelling in spellings}
    return Counter({spelling_of.get(label, label): count for label, count in counts.items()})


class ColumnFacet:
    """Counts one of the user's columns."""

    def __init__(self, results: ResultSet, name: str) -> None:
        self._results = results
        self._name = name
        self._store = results.view.store
        self._profile = ColumnProfile.of(name, self._store.count)
        forms = forms_on(NUMBERS, name, self._store.count) if self._profile.number else []
        owners = tuple((owner, form) for owner in (name, name + MEMBERS) for form in forms)
        self._numbers = Ordering(NUMBERS, owners)
        # A code such as 007 is a number in a range, but as a value it is text.
        self._amounts = Ordering(NUMBERS, tuple(owner for owner in owners if owner[1] != "code"))

    def suits_ranges(self) -> bool:
        """It goes by the whole collection, so that a facet keeps its form from page to page."""
        if self._profile.type != "number":
            return False
        most = _MOST_NUMBERS_LISTED + 1
        prefixes = self._amounts.prefixes(self._amounts.levels - 1)
        tallies = (self._store.tally_in_order(prefix, EVERYTHING, most) for prefix in prefixes)
        return sum(map(len, tallies)) > _MOST_NUMBERS_LISTED

    def extremes(self) -> tuple[float, float] | None:
        """Return the lowest and the highest number of the results, if they have any."""
        keys = [
            present.removeprefix(prefix)
            for prefix in self._amounts.prefixes(self._amounts.levels - 1)
            for descending in (False, True)
            for present in self._store.tally_in_order(
                prefix, self._results.in_store, 1, descending=descending
            )
        ]
        keys += (key for member in self._results.read for key in self._keys_of(member.item))
        return (number_of(min(keys)), number_of(max(keys))) if keys else None

    def _keys_of(self, item: Item) -> Iterator[str]:
        cells = (cell_named(self._name, fields) for fields in item.variants)
        return filter(None, (self._amounts.key_in(terms_of_cell(self._name, c)) for c in cells))

    def values(self) -> Counter[str]:
        counts = commonest(self._results.tally(of_values(self._name)))
        for key, count in self._tally(self._amounts, self._amounts.levels - 1).items():
            counts[_shown(number_of(key))] += count
        return counts

    def ranges(self, bounds: list[float]) -> dict[str, int]:
        """Count each range that is not empty, under the test that would select it."""
        if self._profile.exists and not self._profile.number:
            raise HxmanError("results.no_numbers", name=self._name)
        name = self._name
        shown = list(map(_shown, bounds))
        between = [f"{low}<={name}<{high}" for low, high in pairwise(shown)]
        tests = [f"{name}<{shown[0]}", *between, f"{name}>={shown[-1]}"]
        keys = ["", *map(number_key, bounds), AFTER_ALL]
        counts = self._results.count([self._numbers.between(*ends) for ends in pairwise(keys)])
        return {test: count for test, count in zip(tests, counts, strict=True) if count}

    def usual_bounds(self) -> list[float]:
        """Return round numbers that cut the results into parts of about equal size."""
        histogram = self._tally(self._numbers, 0)
        if len(histogram) < _RANGES:
            histogram = self._tally(self._numbers, 1)
        if not histogram:
            return [0]
        keys = sorted(histogram)
        numbers = [number_of(key.ljust(_KEY_DIGITS, "0")) for key in keys]
        passed = list(accumulate(histogram[key] for key in keys))
        # A bound may lie anywhere between the middles of the two parts that it separates.
        middles = np.searchsorted(passed, (np.arange(_RANGES) + 0.5) / _RANGES * passed[-1])
        return sorted({_roundest(numbers[low], numbers[high]) for low, high in pairwise(middles)})

    def _tally(self, ordering: Ordering, level: int) -> Counter[str]:
        return sum(map(self._results.tally, ordering.prefixes(level)), Counter[str]())


def _parse_bounds(spec: str) -> list[float]:
    """Read the bounds in `10,25,50`."""
    try:
        bounds = sorted({float(bound) for bound in spec.split(",")})
    except ValueError:
        bounds = []
    if not 0 < len(bounds) <= _MOST_BOUNDS or not all(map(math.isfinite, bounds)):
        raise HxmanError("results.bad_bounds", bounds=spec, most=_MOST_BOUNDS)
    return bounds


def _roundest(low: float, high: float) -> float:
    """Return the number with the fewest digits above `low`, and up to `high`."""
    if not math.isfinite(high - low):
        return 0
    if low == high:
        return float(f"{high:.2g}")
    exponent = math.ceil(math.log10(max(abs(low), abs(high))))
    while True:
        for step in 10.0**exponent, 5 * 10.0 ** (exponent - 1):
            bound = round(math.floor(high / step) * step, 1 - exponent)
            if bound > low:
                return bound
        exponent -= 1


def _shown(number: float) -> str:
    """Write a number so that a filter reads it back. In 2.125 the point might set off thousands."""
    text = np.format_float_positional(number + 0.0, trim="-")
    first, second = NUMBERS.read(text)
    return text + "0" if second and first != second else text
