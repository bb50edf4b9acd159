"""A text that joins several comparisons, as `10<price<20` and `price>10 and stock=true` do."""

import re
from itertools import pairwise

from hxman.messages.errors import HxmanError
from hxman.schema.columns import ColumnProfile, scales_of
from hxman.schema.comparisons import OPERATOR, Comparison, operators_in
from hxman.schema.conditions import CountItems
from hxman.schema.scales import plain_form
from hxman.util.text import caseless

_MOST_JOINED = 16
"""One text may join this many tests. Each place where it might be cut costs a look at the store."""
_AND = re.compile(r"\sand\s|&&?|[,;，；]", re.IGNORECASE)
_OR = re.compile(r"\sor\s|\|", re.IGNORECASE)
_MIRRORED = str.maketrans("<>≤≥≦≧", "><≥≤≧≦")


def parse_where(test: str) -> Comparison:
    """Parse one text of `where`. A range such as `10<price<20` becomes `price>10 and price<20`."""
    comparison = Comparison.parse(test)
    match re.split(f"({OPERATOR})", test, maxsplit=2):
        case [bound, first_operator, name, second_operator, rest]:
            upper_test = name + second_operator + rest
        case _:
            return comparison
    if not scales_of(caseless(bound)) or _AND.search(name):
        return comparison
    if not comparison.is_order or not Comparison.parse(upper_test).is_order:
        return comparison
    mirrored = plain_form(first_operator).translate(_MIRRORED)
    return Comparison.parse(f"{name}{mirrored}{bound} and {upper_test}")


def separate(comparison: Comparison, count: CountItems) -> list[Comparison]:
    """Return the comparisons that one text joins.

    Only the collection can tell these from one value, as in `category=Toys and Games > Puzzles`.
    """
    text = comparison.typed
    operators = operators_in(text)
    if len(operators) <= 1 or _names_one_cell(comparison, count):
        return [comparison]
    if len(operators) > _MOST_JOINED:
        raise HxmanError("where.too_many_tests", most=_MOST_JOINED)

    tests = []
    start = 0
    for operator, next_operator in pairwise(operators):
        joint = _joint(text, operator.end(), next_operator.start(), count)
        tests.append(text[start : joint.start()])
        start = joint.end()
    tests.append(text[start:])
    return [Comparison.parse(test) for test in tests]


def _names_one_cell(comparison: Comparison, count: CountItems) -> bool:
    """Tell whether some cell holds a value of the comparison, with its operators and all."""
    if comparison.is_order:
        return False
    with_operators = [value for value in comparison.values if re.search(OPERATOR, value)]
    return any(comparison.is_in_a_cell(value, count) for value in with_operators)


def _joint(text: str, start: int, stop: int, count: CountItems) -> re.Match[str]:
    """Find the "and" between two operators. A value may hold one too, so a column must follow."""
    joints = list(_AND.finditer(text, start, stop))[-_MOST_JOINED:]
    name = ""
    for joint in joints:
        name = caseless(text[joint.end() : stop])
        if ColumnProfile.of(name, count).exists:
            return joint

    if name and not _OR.search(name):
        raise HxmanError("where.no_such_column", test=text, column=name)
    if _OR.search(text, start, stop):
        raise HxmanError("where.joined_by_or", test=text)
    raise HxmanError("where.several_operators", test=text)
