"""Synonyms, written as Solr has them. They widen a query, so a change needs no new index."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from hxman.messages.errors import HxmanError
from hxman.schema.word_forms import stems_in

_COMMA = re.compile("[,，、]")
_LONGEST_PHRASE = 6
"""In words, or in Chinese characters."""


class Synonym(NamedTuple):
    """A phrase of a query, and another that an item may have in its place."""

    stems: tuple[str, ...]
    other: str


def synonyms_in(query: str, rules: tuple[str, ...]) -> Iterator[Synonym]:
    """Yield the synonyms of every phrase in a query."""
    table = table_of(rules)
    stems = stems_in(query) if table else []
    for start in range(len(stems)):
        for stop in range(start + 1, min(start + _LONGEST_PHRASE, len(stems)) + 1):
            phrase = tuple(stems[start:stop])
            yield from (Synonym(phrase, other) for other in table.get(phrase, ()))


@lru_cache(maxsize=8)
def table_of(rules: tuple[str, ...]) -> dict[tuple[str, ...], list[str]]:
    """Return the phrases that each phrase finds, under its stems. A malformed rule is refused."""
    table: dict[tuple[str, ...], list[str]] = {}
    for rule in rules:
        sides = [_phrases_in(side, rule) for side in rule.split("=>")]
        if len(sides) > 2 or not all(sides) or sum(map(len, sides)) < 2:
            raise HxmanError("settings.bad_synonyms", rule=rule)
        for phrase in sides[0]:
            others = [other for other in sides[-1] if other != phrase]
            table.setdefault(tuple(stems_in(phrase)), []).extend(others)
    return table


def _phrases_in(side: str, rule: str) -> list[str]:
    phrases = [phrase.strip() for phrase in _COMMA.split(side) if stems_in(phrase)]
    if any(len(stems_in(phrase)) > _LONGEST_PHRASE for phrase in phrases):
        raise HxmanError("settings.long_synonym", rule=rule, most=_LONGEST_PHRASE)
    return phrases
