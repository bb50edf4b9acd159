"""What clicks add to a search: for the items that were chosen, and for those that resemble them."""

from collections.abc import Sequence

import numpy as np

from hxman.index.meaning_space import MEANING_FIELD, uses_meaning
from hxman.index.view import IndexView
from hxman.schema.conditions import Condition, all_of, has
from hxman.schema.terms import of_key
from hxman.store.protocol import VectorField
from hxman.util.arrays import Floats, restore, unit

_WEIGHT_OF_A_CLICK = 24.0
"""In standard deviations. A favourite passes an item with all of the words, but not its code."""
_WEIGHT_OF_LIKENESS = 6.0
_LEAST_STRENGTH_TO_FIT = 0.3
"""An item with under a third of the favourite's clicks rises, but is not counted as fitting."""


class ClickScorer:
    """Gives evidence to items for one query. Without clicks for it, it asks the store nothing."""

    def __init__(self, view: IndexView, wordings: Sequence[str]) -> None:
        self._view = view
        by_key = view.clicks.strengths(wordings)
        items = view.with_keys(by_key)
        self._strengths = {item.id: by_key[item.key] for item in items}
        self._clicked = has(*(of_key(item.key) for item in items))
        chosen = [item for item in items if by_key[item.key] >= _LEAST_STRENGTH_TO_FIT]
        self.chosen_ids = {item.id for item in chosen}
        """The items that fit the query, since people clearly chose them for it."""
        self.chosen = has(*(of_key(item.key) for item in chosen))
        """The condition for the same items."""
        self._directions = self._mean_directions() if items else {}

    def __bool__(self) -> bool:
        return bool(self._strengths)

    def propose(self, only: Condition, k: int) -> list[int]:
        """Return the clicked items that meet a condition. There are never many."""
        return self._view.store.ids(all_of(only, self._clicked), k)

    def measure(self, ids: Sequence[int]) -> dict[int, float]:
        """Return each item's evidence, in standard deviations."""
        evidence = {
            item_id: _WEIGHT_OF_A_CLICK * self._strengths.get(item_id, 0) for item_id in ids
        }
        for vector_field, direction in self._directions.items():
            weight = _WEIGHT_OF_LIKENESS * max(self._strengths.values()) / len(self._directions)
            for item_id, vector in self._vectors(vector_field, ids).items():
                evidence[item_id] += weight * max(float(vector @ direction), 0)
        return evidence

    def _mean_directions(self) -> dict[VectorField, Floats]:
        """Return where the clicked items lie: by their pictures, and by their titles."""
        vector_fields = [self._view.vector_field("image")]
        if uses_meaning(self._view.store):
            vector_fields.append(MEANING_FIELD)
        directions = {}
        for vector_field in vector_fields:
            if vectors := self._vectors(vector_field, list(self._strengths)):
                strengths = np.array([self._strengths[item_id] for item_id in vectors])
                directions[vector_field] = unit(strengths[None] @ np.array([*vectors.values()]))[0]
        return directions

    def _vectors(self, vector_field: VectorField, ids: Sequence[int]) -> dict[int, Floats]:
        rows = self._view.store.rows(vector_field, ids)
        if not rows:
            return {}
        vectors = restore(np.vstack([item_rows.vectors[:1] for item_rows in rows.values()]))
        if vector_field != MEANING_FIELD:  # All of a shop's pictures are alike, until centred.
            embeddings = self._view.model.embeddings
            usual = embeddings(restore(self._view.sample("image"))).mean(axis=0)
            vectors = unit(embeddings(vectors) - usual)
        return dict(zip(rows, vectors, strict=True))
