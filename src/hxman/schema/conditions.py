"""The few questions that a store can answer about its items' terms."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import TypeAlias

from hxman.util.text import digest

_LONGEST_PART = 4096  # Any path fits, and an engine takes 32 kB.
_UNSPEAKABLE = re.compile(r"[\x00-\x1f\ud800-\udfff]")
AFTER_ALL = "\U0010ffff"
FACET = "facet\t"
"""How the terms begin that a store can tally."""


def term(*parts: str) -> str:
    """Terms sort as their parts do, in Python and in either store."""
    if len(whole := "".join(parts)) > _LONGEST_PART or not whole.isprintable():
        parts = tuple(map(_storable, parts))
    return "\t".join(parts)


def _storable(part: str) -> str:
    if len(part) > _LONGEST_PART:
        part = part[:100] + digest(part)
    return _UNSPEAKABLE.sub(lambda odd: f"%{ord(odd[0]):x}", part)


@dataclass(frozen=True)
class Has:
    """One of these terms."""

    terms: frozenset[str]


@dataclass(frozen=True)
class Between:
    """A term from `low` on, and before `high`."""

    low: str
    high: str


@dataclass(frozen=True)
class Wildcard:
    """A term that fits a pattern, in which only * and ? are special."""

    pattern: str


@dataclass(frozen=True)
class Covers:
    """Terms whose weights add up to `least` or more."""

    weights: tuple[tuple[str, float], ...]
    least: float


@dataclass(frozen=True)
class InSpace:
    """Rows in the space of this name."""

    name: str


@dataclass(frozen=True)
class AllOf:
    conditions: tuple["Condition", ...]


@dataclass(frozen=True)
class AnyOf:
    conditions: tuple["Condition", ...]


@dataclass(frozen=True)
class Not:
    condition: "Condition"


Condition: TypeAlias = Has | Between | Wildcard | Covers | InSpace | AllOf | AnyOf | Not

EVERYTHING = AllOf(())


def has(*terms: str) -> Has:
    return Has(frozenset(terms))


def beginning(prefix: str) -> Between:
    return Between(prefix, prefix + AFTER_ALL)


def all_of(*conditions: Condition) -> Condition:
    return conditions[0] if len(conditions) == 1 else AllOf(conditions)


def any_of(conditions: Iterable[Condition]) -> Condition:
    """Flat, and with all single terms in one condition: an engine allows only so many."""
    each = [one for c in conditions for one in (c.conditions if isinstance(c, AnyOf) else [c])]
    terms = [own for one in each if isinstance(one, Has) for own in one.terms]
    return AnyOf((has(*terms), *(one for one in each if not isinstance(one, Has))))


def holds(condition: Condition, terms: Collection[str]) -> bool:
    """For what can be asked of a row's fields."""
    match condition:
        case Has(wanted):
            return not wanted.isdisjoint(terms)
        case Between(low, high):
            return any(low <= own < high for own in terms)
        case AllOf(each):
            return all(holds(one, terms) for one in each)
        case AnyOf(each):
            return any(holds(one, terms) for one in each)
        case Not(opposite):
            return not holds(opposite, terms)
    raise NotImplementedError(condition)
