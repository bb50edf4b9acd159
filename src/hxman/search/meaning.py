"""Search by meaning: how near a query is to the captions, titles and transcripts of items."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hxman.core.items import TIMED
from hxman.hamming.search import cosines
from hxman.index.meaning_space import MEANING_FIELD, WITH_MEANING, uses_meaning
from hxman.index.view import IndexView
from hxman.models import meaning
from hxman.schema.conditions import Condition, all_of
from hxman.schema.descriptions import descriptions_of, is_readable
from hxman.schema.terms import of_any_state

_TIMED_WITH_MEANING = all_of(of_any_state(*TIMED), WITH_MEANING)


class Meaning(NamedTuple):
    """How near an item's best description is to the query."""

    cosine: float
    start: float | None
    """The second at which that passage begins. It is None for a text, a caption or a title."""


class MeaningScorer:
    """Scores items for one text. Unless it `is_available`, it proposes and measures nothing."""

    def __init__(self, view: IndexView, text: str) -> None:
        self._view = view
        self._text = text
        items = 0
        self._timed_items = 0
        if is_readable(text) and uses_meaning(view.store):
            items, self._timed_items = view.store.count([WITH_MEANING, _TIMED_WITH_MEANING])
        self.is_available: bool = items > 0 and meaning.can_load()
        """Whether the collection has sentence vectors, and the model can read this text."""

    def propose(self, only: Condition, k: int, exact: bool) -> list[int]:
        """Return the ids of the k nearest items that meet a condition, in no order."""
        if not self.is_available:
            return []
        store = self._view.store
        query = meaning.coded_query(self._text)
        ids = store.nearest(MEANING_FIELD, query, k, "best", only, exact=exact)
        if len(ids) <= k:
            return ids
        # A cluster gives a few more. As in a folder, a tie goes to the oldest.
        best = self._best_rows(ids)
        ranked = sorted((-best[item.id][0], item.order, item.id) for item in store.records(ids))
        return [item_id for _, _, item_id in ranked[:k]]

    def measure(self, ids: Sequence[int]) -> dict[int, Meaning]:
        """Score the items that have sentence vectors. This is done here, so that stores agree."""
        if not self.is_available:
            return {}
        best = self._best_rows(ids)
        measured = {item_id: Meaning(cosine, None) for item_id, (cosine, _) in best.items()}
        if self._timed_items:
            for item in self._view.get(best):
                cosine, row = best[item.id]
                descriptions = descriptions_of(item) if item.kind in TIMED else []
                if row < len(descriptions):
                    measured[item.id] = Meaning(cosine, descriptions[row].start)
        return measured

    def _best_rows(self, ids: Sequence[int]) -> dict[int, tuple[float, int]]:
        """For each item that has rows: the highest cosine, and which of its rows has that."""
        rows_by_item = self._view.store.rows(MEANING_FIELD, ids)
        if not rows_by_item:
            return {}
        vectors = np.vstack([rows.vectors for rows in rows_by_item.values()])
        query = meaning.coded_query(self._text)
        scores = cosines(vectors, np.arange(len(vectors)), query).tolist()
        best = {}
        start = 0
        for item_id, rows in rows_by_item.items():
            of_item = scores[start : start + len(rows.vectors)]
            highest = max(of_item)
            best[item_id] = highest, of_item.index(highest)
            start += len(of_item)
        return best
