"""Reads what a product may cost."""

from collections.abc import Iterator
from functools import partial
from typing import TypeAlias

from hxman.messages.errors import HxmanError
from hxman.messages.notices import collected_warnings
from hxman.schema.columns import ColumnProfile
from hxman.schema.comparisons import Comparison
from hxman.schema.conditions import all_of
from hxman.search.parsing.constraint import Constraint
from hxman.search.parsing.contents import Contents
from hxman.search.parsing.grammar import Patterns, Phrases, found_by, phrases
from hxman.search.parsing.numerals import DecimalNumber
from hxman.search.parsing.tokens import Tokens

_Bounds: TypeAlias = tuple[tuple[str, float], ...]
"""Operators, each with its amount."""

_COLUMNS = (
    *("price", "价格", "售价", "单价", "價格", "sale price", "sale_price", "unit price"),
    *("unit_price", "price_usd", "price_eur", "price_gbp", "list price", "list_price", "cost"),
)
"""The first of these columns that holds numbers is the price."""
_ABOUT = 0.2
"""A price of about 30 is within this share of 30."""

_SIGNS = "$|€|£|¥|₹|usd|eur|gbp|rmb"
_MONEY = f"{_SIGNS}|dollar|dollars|bucks|euro|euros|pounds|quid|yuan|元|块|块钱|美元|欧元"
_PRICE = "price|priced|costing|cost|for|价格|价格在|售价"
_TO = "-|~|to|到|至"
_CURRENCY = phrases(_MONEY)
_UNITS = phrases("%|\"|'|”|°|in|x|/")
"""After a number, these marks and short words make it a measure, as in 30% and 12 in."""
_OF_AN_AGE = phrases("kids|children|toddlers|babies|boys|girls|men|women|adults|age|ages|aged")
_OF_A_SIZE = phrases("size|sizes|waist|尺码")
_ALSO_IN_NAMES = phrases("max|min|maximum|minimum|up to")
_NAMES = phrases("air max|pro max")
"""These are names even in a shop that has none of them."""
_ROUND_PRICE = 5
"""People bound a price by multiples of this."""
_LEAST_SPREAD = 1.25
"""A range of prices ends at least this many times as high as it begins. Sizes 40-45 do not."""
_OPERATOR_BEFORE = Phrases(
    {
        "under|below|less than|cheaper than|lower than|<|低于|小于|少于|不到": "<",
        "up to|at most|max|maximum|within|no more than|not more than|not over|<=|≤"
        "|不超过|不高于|最多": "<=",
        "over|above|more than|greater than|higher than|>|高于|大于|超过": ">",
        "at least|min|minimum|no less than|not less than|not under|>=|≥|不低于|至少": ">=",
    }
)
_OPERATOR_AFTER = Phrases(
    {
        "or less|or under|or below|or cheaper|and under|and below|max|以下|以内|之内": "<=",
        "or more|or over|or above|and up|and over|and above|以上": ">=",
    }
)
_AMOUNT = Patterns[float](
    {
        f"{_SIGNS}? {{number}} {_MONEY}?": float,
        f"{_SIGNS}? {{number}} k|千 {_MONEY}?": lambda number: 1000 * number,
        f"{{number}} 万 {_MONEY}?": lambda number: 10_000 * number,
    },
    number=DecimalNumber(),
)


def _between(low: float, high: float) -> _Bounds | None:
    return ((">=", low), ("<=", high)) if low < high else None


def _between_round_prices(low: float, high: float) -> _Bounds | None:
    are_round = low % _ROUND_PRICE == high % _ROUND_PRICE == 0
    return _between(low, high) if are_round and high >= _LEAST_SPREAD * low else None


def _about(amount: float) -> _Bounds | None:
    return _between((1 - _ABOUT) * amount, (1 + _ABOUT) * amount)


_patterns = partial(
    Patterns[_Bounds], amount=_AMOUNT, before=_OPERATOR_BEFORE, after=_OPERATOR_AFTER
)
_PRICES = _patterns(
    {
        f"{_PRICE}? {{before}} {{amount}}": lambda operator, amount: ((operator, amount),),
        f"{_PRICE}? {{amount}} {{after}}": lambda amount, operator: ((operator, amount),),
        f"{_PRICE}? between|from {{amount}} and|{_TO} {{amount}}": _between,
        f"{_PRICE}? {{amount}} {_TO} {{amount}} 之间": _between,
        f"price|priced|价格 {{amount}} {_TO} {{amount}}": _between,
    }
)
_PRICES_IF_IN_MONEY = _patterns(
    {
        f"{_PRICE}? {{amount}} {_TO} {{amount}}": _between,
        f"{_PRICE}? around|about|roughly|大约 {{amount}}": _about,
        f"{_PRICE}? {{amount}} 左右": _about,
    }
)
"""Without a currency, these are as likely sizes."""
_BARE_RANGES = _patterns({f"{{amount}} {_TO} {{amount}}": _between_round_prices})


def prices_in(tokens: Tokens, contents: Contents) -> Iterator[Constraint]:
    """Yield the spans that bound a price, if the collection has prices."""
    found = list(_bounds_in(tokens, contents))
    count = contents.count_each
    column = _price_column(contents) if found else None
    if not column:
        return
    for bounds, span in found:
        tests = [f"{column}{operator}{round(amount, 2):.12g}" for operator, amount in bounds]
        comparisons = tuple(map(Comparison.parse, tests))
        try:
            with collected_warnings():  # The search gives them.
                condition = all_of(*(comparison.condition(count) for comparison in comparisons))
        except HxmanError:  # Nothing shows whether the column's 1,250 is above 30.
            return
        typed = tokens.typed(span)
        by_words = contents.with_phrase(typed) if any(map(str.isalpha, typed)) else None
        yield Constraint(
            "price", span, " and ".join(tests), condition, by_words, comparisons=comparisons
        )


def _bounds_in(tokens: Tokens, contents: Contents) -> Iterator[tuple[_Bounds, range]]:
    in_money = {at for at in range(len(tokens)) if _CURRENCY.after(tokens, at)}
    for bounds, span in found_by(_PRICES, tokens):
        if in_money.intersection(span) or _may_be_a_price(tokens, span, contents):
            yield bounds, span
    for bounds, span in found_by(_PRICES_IF_IN_MONEY, tokens) if in_money else ():
        if in_money.intersection(span):
            yield bounds, span
    for bounds, span in found_by(_BARE_RANGES, tokens):
        # An item that has the range itself, as a lens has 70-200, is what was meant.
        if _may_be_a_price(tokens, span, contents) and not contents.any_says(tokens.typed(span)):
            yield bounds, span


def _may_be_a_price(tokens: Tokens, span: range, contents: Contents) -> bool:
    """Judge a span that has no currency."""
    return not (_measures_something_else(tokens, span) or _ends_a_name(tokens, span, contents))


def _ends_a_name(tokens: Tokens, span: range, contents: Contents) -> bool:
    """Tell whether a span goes on with a product's name, as in "air max 95" and "note 10 max"."""
    start = span.start
    if _NAMES.covers(tokens, start):
        return True
    may_go_on = any(_ALSO_IN_NAMES.covers(tokens, at) for at in span)
    if not (may_go_on and tokens[start - 1].is_content):
        return False
    return contents.any_says(tokens.typed(range(start - 1, start + 1)))


def _measures_something_else(tokens: Tokens, span: range) -> bool:
    """Tell "under 30 inches" and "kids under 5" from prices."""
    following = tokens[span.stop]
    ends_in_a_number = not _OPERATOR_AFTER.before(tokens, span.stop)
    is_last = span.stop + 1 == len(tokens)
    has_a_mark = _UNITS.after(tokens, span.stop) and (following.word != "in" or is_last)
    has_a_unit = ends_in_a_number and (following.is_content or bool(has_a_mark))
    return has_a_unit or any(of.before(tokens, span.start) for of in (_OF_AN_AGE, _OF_A_SIZE))


def _price_column(contents: Contents) -> str | None:
    visible = filter(contents.view.fields.visible.covers, _COLUMNS)
    return next(
        (name for name in visible if ColumnProfile.of(name, contents.count_each).number), None
    )
