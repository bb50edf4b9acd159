"""The few questions that a store can answer about its items' terms."""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import TypeAlias

from hxman.util.text import digest

AFTER_ALL = "\U0010ffff"
"""The last character. A prefix with this appended sorts after every term that begins with it."""
FACET = "facet\t"
"""How the terms begin that hold a facet's value."""

_LONGEST_PART = 4096
"""In characters. Any path fits, and OpenSearch takes terms of up to 32 kB."""
_KEPT_OF_A_LONG_PART = 100
"""In characters. A digest stands for the rest."""
_UNSTORABLE = re.compile(r"[\x00-\x1f\ud800-\udfff]")
"""Control characters would sort before the tab between parts, and UTF-8 has no surrogates."""


def term(*parts: str) -> str:
    """Join parts into a term. Terms sort as their parts do, in Python and in either store."""
    whole = "".join(parts)
    if len(whole) > _LONGEST_PART or not whole.isprintable():
        parts = tuple(map(_storable, parts))
    return "\t".join(parts)


def _storable(part: str) -> str:
    if len(part) > _LONGEST_PART:
        part = part[:_KEPT_OF_A_LONG_PART] + digest(part)
    return _UNSTORABLE.sub(lambda found: f"%{ord(found[0]):x}", part)


@dataclass(frozen=True)
class Has:
    """The item has at least one of these terms."""

    terms: frozenset[str]


@dataclass(frozen=True)
class Between:
    """The item has a term from `low` on, and before `high`."""

    low: str
    high: str


@dataclass(frozen=True)
class Wildcard:
    """The item has a term that fits a pattern, in which only * and ? are special."""

    pattern: str


@dataclass(frozen=True)
class Covers:
    """The weights of the conditions that the item meets add up to `least`.

    It is a weighted minimum_should_match.
    """

    weights: tuple[tuple["Condition", float], ...]
    least: float


@dataclass(frozen=True)
class InSpace:
    """The item has vectors in the space of this name."""

    name: str


@dataclass(frozen=True)
class AllOf:
    """The item meets every one of these conditions."""

    conditions: tuple["Condition", ...]


@dataclass(frozen=True)
class AnyOf:
    """The item meets at least one of these conditions."""

    conditions: tuple["Condition", ...]


@dataclass(frozen=True)
class Not:
    """The item does not meet this condition."""

    condition: "Condition"


Condition: TypeAlias = Has | Between | Wildcard | Covers | InSpace | AllOf | AnyOf | Not
CountItems: TypeAlias = Callable[[Sequence[Condition]], list[int]]
"""Asks a store how many items meet each of some conditions."""

EVERYTHING = AllOf(())
NOTHING = Has(frozenset())


def has(*terms: str) -> Has:
    """Return the condition that an item has at least one of these terms."""
    return Has(frozenset(terms))


def beginning(prefix: str) -> Between:
    """Return the condition that an item has a term with this prefix."""
    return Between(prefix, prefix + AFTER_ALL)


def all_of(*conditions: Condition) -> Condition:
    """Return the condition that an item meets all of these."""
    return conditions[0] if len(conditions) == 1 else AllOf(conditions)


def any_of(conditions: Iterable[Condition]) -> Condition:
    """Return the condition that an item meets at least one of these.

    It is flat, and all single terms are in one `Has`, since OpenSearch limits a query's clauses.
    """
    terms: list[str] = []
    others: list[Condition] = []
    for condition in conditions:
        alternatives = condition.conditions if isinstance(condition, AnyOf) else (condition,)
        for alternative in alternatives:
            if isinstance(alternative, Has):
                terms += alternative.terms
            else:
                others.append(alternative)
    return AnyOf((has(*terms), *others))


def holds(condition: Condition, terms: Collection[str]) -> bool:
    """Test one set of terms without a store. It knows the conditions that a filter makes."""
    match condition:
        case Has(wanted):
            return not wanted.isdisjoint(terms)
        case Between(low, high):
            return any(low <= present < high for present in terms)
        case Wildcard(pattern):
            return any(fnmatchcase(present, pattern.replace("[", "[[]")) for present in terms)
        case AllOf(conditions):
            return all(holds(inner, terms) for inner in conditions)
        case AnyOf(conditions):
            return any(holds(inner, terms) for inner in conditions)
        case Not(opposite):
            return not holds(opposite, terms)
    raise NotImplementedError(condition)


def has_a_negation(condition: Condition) -> bool:
    """Tell whether an item may cease to meet a condition by gaining a term."""
    if isinstance(condition, AllOf | AnyOf):
        return any(map(has_a_negation, condition.conditions))
    return isinstance(condition, Not)
