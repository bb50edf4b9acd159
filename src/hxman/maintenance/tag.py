"""The labels that suit each image best, from the stored vectors alone."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from hxman.core.items import Item
from hxman.index.progress import warn_of_waiting
from hxman.index.view import IndexView
from hxman.ingest.writer import IndexWriter
from hxman.messages.errors import HxmanError, several
from hxman.models.queries import QueryClause, features_of
from hxman.schema.conditions import has
from hxman.schema.terms import of_kind
from hxman.util.arrays import batches, restore
from hxman.util.text import caseless

_MOST_LABELS = 1000


class Tagged(NamedTuple):
    id: int
    path: str | None
    key: str | None
    labels: dict[str, float]
    """With their scores, the best first."""


def checked_labels(labels: Iterable[str]) -> list[str]:
    typed = (str(label).strip() for label in several(labels))
    distinct = list({caseless(label): label for label in typed if label}.values())
    if not 0 < len(distinct) <= _MOST_LABELS:
        raise HxmanError(f"Give from 1 to {_MOST_LABELS:,} labels to choose among.")
    return distinct


def tags(view: IndexView, labels: Sequence[str], k: int, min_score: float) -> Iterator[Tagged]:
    """A score is the one that a search for the label would give the scene."""
    warn_of_waiting(view)
    model = view.model
    asked = np.vstack(
        [model.code("text", features_of(model, QueryClause.text(x))).vectors for x in labels]
    )
    for batch in batches(view.store.ids(has(of_kind("image")))):
        if not (rows := view.store.rows(view.vector_field("image"), batch)):
            continue
        scores = model.scores(asked, restore(np.vstack([own.vectors for own in rows.values()])))
        of_item = dict(zip(rows, scores.T, strict=True))
        for item in view.get(rows):
            own = of_item[item.id]
            best = (n for n in np.argsort(-own, stable=True)[:k] if own[n] >= min_score)
            chosen = {labels[n]: round(float(own[n]), 4) for n in best}
            yield Tagged(item.id, str(item.file) if item.file else None, item.key or None, chosen)


def save_tags(editor: IndexWriter, tagged: Iterable[Tagged]) -> None:
    """In the place of earlier ones."""

    def with_tags(labels: Iterable[str], item: Item) -> Item:
        return replace(item, tags=tuple(map(caseless, labels)))

    editor.edit((one.id, partial(with_tags, one.labels)) for one in tagged)
