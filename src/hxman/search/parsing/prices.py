"""Reads what a product may cost."""

from collections.abc import Iterator
from functools import partial
from typing import TypeAlias

from hxman.messages.errors import HxmanError
from hxman.messages.notices import collected_warnings
from hxman.schema.columns import ColumnProfile
from hxman.schema.comparisons import Comparison
from hxman.schema.conditions import CountItems, all_of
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


def prices_in(tokens: Tokens, contents: Contents) -> Iterator[Constraint]:
    """Yield the spans that bound a price, if the collection has prices."""
    in_money = [at for at in range(len(tokens)) if _CURRENCY.after(tokens, at)]
    found = [
        (bounds, span)
        for bounds, span in found_by(_PRICES, tokens)
        if any(at in span for at in in_money) or not _measures_something_else(tokens, span)
    ]
    if in_money:
        ranges = found_by(_PRICES_IF_IN_MONEY, tokens)
        found += [(bounds, span) for bounds, span in ranges if any(at in span for at in in_money)]
    count = contents.count_each
    column = _price_column(count) if found else None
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


def _measures_something_else(tokens: Tokens, span: range) -> bool:
    """Tell "under 30 inches" and "kids under 5" from prices."""
    following = tokens[span.stop]
    ends_in_a_number = not _OPERATOR_AFTER.before(tokens, span.stop)
    is_last = span.stop + 1 == len(tokens)
    has_a_mark = _UNITS.after(tokens, span.stop) and (following.word != "in" or is_last)
    has_a_unit = ends_in_a_number and (following.is_content or bool(has_a_mark))
    return has_a_unit or bool(_OF_AN_AGE.before(tokens, span.start))


def _price_column(count: CountItems) -> str | None:
    return next((name for name in _COLUMNS if ColumnProfile.of(name, count).number), None)
