"""Boosts: the collection's own rules for what rises and sinks among the items that fit."""

from typing import NamedTuple

from hxman.core.items import Item
from hxman.index.view import IndexView
from hxman.messages.errors import HxmanError, StoreError
from hxman.messages.notices import collected_warnings, warn
from hxman.schema.conditions import EVERYTHING, Condition, Not, all_of, any_of, holds
from hxman.schema.where import parse_where


class BoostedPart(NamedTuple):
    """The items whose boosts add up to the same weight."""

    condition: Condition
    weight: float
    """In standard deviations of the scores, as all evidence is."""


class Boosts:
    """The boosts of one collection. They may test fields that a visitor cannot see."""

    def __init__(self, view: IndexView) -> None:
        self._view = view
        self._weights: list[tuple[Condition, float]] = []
        for text, weight in view.settings.boosts.items():
            try:
                with collected_warnings():
                    requirements = parse_where(text, view.known_fields())
            except StoreError:
                raise
            except HxmanError as error:  # The items have changed since it was set.
                warn("results.boost_ignored", cause=error.notice)
                continue
            self._weights.append((all_of(*(part.condition for part in requirements)), weight))

    def parts(self, among: Condition) -> list[BoostedPart]:
        """Divide some items by their boosts, the highest first. No part is empty."""
        parts = [BoostedPart(EVERYTHING, 0)]
        for condition, boost in self._weights:
            divided = [BoostedPart(all_of(met, condition), sum_ + boost) for met, sum_ in parts]
            divided += [BoostedPart(all_of(met, Not(condition)), sum_) for met, sum_ in parts]
            counts = self._view.store.count([all_of(among, part.condition) for part in divided])
            parts = [part for part, count in zip(divided, counts, strict=True) if count]
        by_weight: dict[float, list[Condition]] = {}
        for condition, weight in sorted(parts, key=lambda part: -part.weight):
            by_weight.setdefault(weight, []).append(condition)
        return [BoostedPart(any_of(alike), weight) for weight, alike in by_weight.items()]

    def weight_of(self, item: Item) -> float:
        """Add up the boosts of an item that has been read."""
        terms = self._view.terms_of(item) if self._weights else set()
        return sum(weight for condition, weight in self._weights if holds(condition, terms))
