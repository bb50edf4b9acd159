"""Filter expressions, such as `(price<30 OR sale=true) AND NOT colour=grey`.

    either = both {OR both}
    both   = single {AND single}
    single = NOT single | "(" either ")" | range | comparison

Names and values need no quotes, and may hold spaces, brackets and the word "and". So no grammar can
cut a text into tokens. It is cut where the name of one of the collection's fields comes next.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import NamedTuple

from hxman.messages.errors import HxmanError, StoreError
from hxman.messages.notices import Notice, notice
from hxman.schema.built_in_tests import BUILT_IN, PUBLIC_BUILT_IN, built_in_condition, singular
from hxman.schema.columns import scales_of
from hxman.schema.comparisons import Comparison, operators_in
from hxman.schema.conditions import Condition, Not, all_of, any_of
from hxman.schema.known_fields import KnownFields
from hxman.schema.scales import plain_form
from hxman.util.text import caseless

_MOST_OPERATORS = 32
"""A comparison takes up to 30 clauses, and OpenSearch allows 1,024."""
_DEEPEST = 12
"""How deep brackets and NOT may be nested."""
_MOST_JOINTS_TRIED = 16
"""Between two operators. Each place where the text might be cut costs a look at the store."""

_AND = re.compile(r"(?<=[\s)）])and(?=[\s(（])|&&?|[,;，；]", re.IGNORECASE)
_OR = re.compile(r"(?<=[\s)）])or(?=[\s(（])|\|\|?", re.IGNORECASE)
_JOINT = re.compile(f"{_AND.pattern}|{_OR.pattern}", re.IGNORECASE)
_NOT = re.compile(r"not(?=[\s(（])|!(?![=＝])", re.IGNORECASE)
_OPEN = re.compile(r"[(（]")
_CLOSE = re.compile(r"[)）]")
_PREFIX = re.compile(rf"\s*(?:{_NOT.pattern}|{_OPEN.pattern})", re.IGNORECASE)
_SPACES = re.compile(r"\s*")
_STRAY_KEYWORD = re.compile(r"(?<=\s)(?:AND|OR)(?!\S)")
_MIRRORED = str.maketrans("<>≤≥≦≧", "><≥≤≧≦")


class Requirement(NamedTuple):
    """One of the things that an expression asks for together."""

    text: str
    condition: Condition
    unknown_field: str = ""
    """The name that it tests, if no item has such a field."""


def parse_where(text: str, fields: KnownFields, *, is_strict: bool = False) -> list[Requirement]:
    """Return what an expression asks for, or refuse it with the position of its mistake.

    Unless it `is_strict`, a lone comparison may name a field that no item has yet.
    """
    return _ExpressionParser(text, fields, is_strict or fields.are_restricted).parse()


class _ExpressionParser:
    """A recursive descent through one text."""

    def __init__(self, text: str, fields: KnownFields, is_strict: bool) -> None:
        self._text = text
        self._fields = fields
        self._is_strict = is_strict
        self._built_in = PUBLIC_BUILT_IN if fields.are_restricted else BUILT_IN
        self._has_column = cache(fields.has_column)
        self._operators = operators_in(text)
        self._at = 0
        self._depth = 0

    def parse(self) -> list[Requirement]:
        if len(self._operators) > 1 and self._is_one_cell(0, len(self._text)):
            return [self._comparison(len(self._text))]
        if len(self._operators) > _MOST_OPERATORS:
            raise HxmanError("where.too_many_tests", most=_MOST_OPERATORS)
        requirements = self._either()
        if self._take(_CLOSE):
            raise self._mistake(notice("where.unopened"), self._at - 1)
        if self._at < len(self._text):
            raise self._mistake(notice("where.no_joint"), self._at)
        return requirements

    def _either(self) -> list[Requirement]:
        start = self._at
        alternatives = [self._both()]
        while self._take(_OR):
            alternatives.append(self._both())
        if len(alternatives) == 1:
            return alternatives[0]
        return [Requirement(self._since(start), any_of(map(_together, alternatives)))]

    def _both(self) -> list[Requirement]:
        requirements = self._single()
        while self._take(_AND):
            requirements += self._single()
        return requirements

    def _single(self) -> list[Requirement]:
        self._take(_SPACES)
        start = self._at
        if self._is_field(self._name_at(start)):  # Even if it is called "not sold" or "(g)".
            return self._test()
        if self._take(_NOT):
            with self._nested():
                condition = _together(self._single())
            opposite = condition.condition if isinstance(condition, Not) else Not(condition)
            return [Requirement(self._since(start), opposite)]
        if self._take(_OPEN):
            with self._nested():
                requirements = self._either()
            if not self._take(_CLOSE):
                raise self._mistake(notice("where.unclosed"), start)
            return requirements
        return self._test()

    def _test(self) -> list[Requirement]:
        """Read a comparison, or a range such as `10<price<20`, which is two."""
        start = self._at
        operator = self._operator_from(start)
        if operator is None:
            rest = self._text[start:]
            cause = notice("comparison.no_operator", test=rest) if rest else notice("where.ends")
            raise self._mistake(cause, start)
        if not self._begins_a_range(start):
            return [self._comparison(self._end_of_value(start, operator))]

        bound = self._text[start : operator.start()]
        name = self._name_at(operator.end())
        self._at = operator.end()
        [upper] = self._test()
        mirrored = plain_form(operator[0]).translate(_MIRRORED)
        return [self._requirement(f"{name}{mirrored}{bound}", start), upper]

    def _comparison(self, end: int) -> Requirement:
        start = self._at
        self._at = end
        return self._requirement(self._text[start:end], start)

    def _requirement(self, typed: str, start: int) -> Requirement:
        try:
            comparison = Comparison.parse(typed)
            name = comparison.name
            if self._has_column(name):
                return Requirement(str(comparison), comparison.condition(self._fields.count))
            if singular(name) in self._built_in:
                return Requirement(str(comparison), built_in_condition(comparison))
            if self._is_strict or typed.strip() != self._text.strip():
                raise HxmanError("where.no_such_field", name=name)
            return Requirement(str(comparison), comparison.condition(self._fields.count), name)
        except StoreError:
            raise
        except HxmanError as error:
            raise self._mistake(error.notice, start) from None

    def _end_of_value(self, start: int, operator: re.Match[str]) -> int:
        """Find where the comparison ends that has this operator."""
        following = self._operator_from(operator.end())
        if following is None:
            return self._checked_end(start, operator, len(self._text))

        # The next operator may be a part of the value, as in `category=Toys > Puzzles`.
        later_joints = [joint.start() for joint in _JOINT.finditer(self._text, following.end())]
        shortest, *longer = (
            self._before_closing_brackets(operator, end)
            for end in [*later_joints[:_MOST_JOINTS_TRIED], len(self._text)]
        )
        if not _is_order(operator) and self._is_one_cell(start, shortest):
            return shortest
        joints = list(_JOINT.finditer(self._text, operator.end(), following.start()))
        for joint in joints[-_MOST_JOINTS_TRIED:]:
            if self._begins_a_test(joint.end()):
                return self._checked_end(start, operator, joint.start())
        for end in longer:
            if self._is_one_cell(start, end):
                return end
        if joints and self._name_at(joints[-1].end()):  # Then that name is the mistake.
            return self._checked_end(start, operator, joints[-1].start())
        if not self._text[operator.end() : following.start()].strip():
            return following.end()  # As in `price=<5`, which `Comparison` refuses.
        raise self._mistake(notice("where.several_operators"), following.start())

    def _checked_end(self, start: int, operator: re.Match[str], end: int) -> int:
        """Brackets and keywords belong to a value if some cell has them."""
        shortened = self._before_closing_brackets(operator, end)
        has_brackets = bool(self._text[shortened:end].strip())
        if has_brackets and not self._depth and self._is_one_cell(start, end):
            return end
        stray = _STRAY_KEYWORD.search(self._text, operator.end(), shortened)
        if stray and not self._is_one_cell(start, shortened):
            raise self._mistake(notice("where.no_test_follows", keyword=stray[0]), stray.start())
        return shortened

    def _before_closing_brackets(self, operator: re.Match[str], end: int) -> int:
        """Leave out the brackets at a value's end that it has not opened itself."""
        value = self._text[operator.end() : end].rstrip()
        unopened = len(_CLOSE.findall(value)) - len(_OPEN.findall(value))
        while unopened > 0 and _CLOSE.fullmatch(value[-1]):
            value = value[:-1].rstrip()
            unopened -= 1
        return operator.end() + len(value)

    def _is_one_cell(self, start: int, end: int) -> bool:
        """Tell whether a stretch is one test for a value that some cell holds, oddities and all."""
        if not self._has_column(self._name_at(start)):
            return False
        try:
            comparison = Comparison.parse(self._text[start:end])
        except HxmanError:
            return False
        odd = [value for value in comparison.values if operators_in(value)] or comparison.values
        is_held = any(comparison.is_in_a_cell(value, self._fields.count) for value in odd)
        return is_held and not comparison.is_order

    def _begins_a_test(self, start: int) -> bool:
        for _ in range(_DEEPEST + 1):
            if self._is_field(self._name_at(start)) or self._begins_a_range(start):
                return True
            prefix = _PREFIX.match(self._text, start)
            if prefix is None:
                break
            start = prefix.end()
        return False

    def _begins_a_range(self, start: int) -> bool:
        first = self._operator_from(start)
        second = self._operator_from(first.end()) if first else None
        if not (first and second and _is_order(first) and _is_order(second)):
            return False
        name = self._name_at(first.end())
        has_a_name = self._is_field(name) or not _JOINT.search(name)
        return has_a_name and bool(scales_of(self._name_at(start)))

    def _is_field(self, name: str) -> bool:
        return bool(name) and (singular(name) in self._built_in or self._has_column(name))

    def _name_at(self, start: int) -> str:
        """Return what stands between a position and the next operator, as a column is named."""
        operator = self._operator_from(start)
        return caseless(self._text[start : operator.start()]) if operator else ""

    def _operator_from(self, start: int) -> re.Match[str] | None:
        return next((operator for operator in self._operators if operator.start() >= start), None)

    def _take(self, token: re.Pattern[str]) -> bool:
        """Move past any spaces, and past the token if that comes next."""
        self._at = len(self._text) - len(self._text[self._at :].lstrip())
        found = token.match(self._text, self._at)
        if found:
            self._at = found.end()
        return found is not None

    def _since(self, start: int) -> str:
        return self._text[start : self._at].strip()

    @contextmanager
    def _nested(self) -> Iterator[None]:
        if self._depth == _DEEPEST:
            raise self._mistake(notice("where.too_deep", most=_DEEPEST), self._at - 1)
        self._depth += 1
        yield
        self._depth -= 1

    def _mistake(self, cause: Notice, position: int) -> HxmanError:
        return HxmanError(
            "where.mistake",
            test=self._text,
            position=position + 1,
            cause=cause,
            fields=self._fields.listed(self._built_in),
        )


def _together(requirements: list[Requirement]) -> Condition:
    return all_of(*(requirement.condition for requirement in requirements))


def _is_order(operator: re.Match[str]) -> bool:
    return Comparison.parse(f"x{operator[0]}0").is_order
