"""The labels that suit each image best, from the stored vectors alone."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from hxman.core.items import Item
from hxman.index.progress import warn_of_waiting
from hxman.index.view import IndexView
from hxman.ingest.changes import Update
from hxman.ingest.writer import IndexWriter
from hxman.messages.errors import HxmanError, several
from hxman.models.queries import QueryClause, features_of
from hxman.schema.conditions import has
from hxman.schema.terms import of_kind
from hxman.util.arrays import Floats, batches, restore
from hxman.util.text import caseless

_MOST_LABELS = 1000


class Tagged(NamedTuple):
    """An image, with the labels that `Collection.tag` chose for it."""

    id: int
    path: str | None
    key: str | None
    labels: dict[str, float]
    """With their scores, the best first."""


def checked_labels(labels: Iterable[str]) -> list[str]:
    """Each label once, in whatever letter case it was typed last."""
    typed = (str(label).strip() for label in several(labels))
    distinct = list({caseless(label): label for label in typed if label}.values())
    if not 0 < len(distinct) <= _MOST_LABELS:
        raise HxmanError("tag.how_many_labels", most=_MOST_LABELS)
    return distinct


def tags(view: IndexView, labels: Sequence[str], k: int, min_score: float) -> Iterator[Tagged]:
    """Each image's best labels. A score is the one that a search for the label would give."""
    warn_of_waiting(view)
    model = view.model
    features = (features_of(model, QueryClause.text(label)) for label in labels)
    queries = np.vstack([model.code("text", of_label).vectors for of_label in features])
    for batch in batches(view.store.ids(has(of_kind("image")))):
        stored = view.store.rows(view.vector_field("image"), batch)
        if not stored:
            continue
        vectors = restore(np.vstack([rows.vectors for rows in stored.values()]))
        scores = dict(zip(stored, model.scores(queries, vectors).T, strict=True))
        for item in view.get(stored):
            path = str(item.file) if item.file else None
            best = _best(labels, scores[item.id], k, min_score)
            yield Tagged(item.id, path, item.key or None, best)


def save_tags(index: IndexWriter, tagged: Iterable[Tagged]) -> None:
    """Store the chosen labels with their items, in the place of earlier ones."""

    def with_tags(labels: Iterable[str], item: Item) -> Item:
        return replace(item, tags=tuple(map(caseless, labels)))

    index.apply(Update(image.id, partial(with_tags, image.labels)) for image in tagged)


def _best(labels: Sequence[str], scores: Floats, k: int, min_score: float) -> dict[str, float]:
    places = np.argsort(-scores, stable=True)[:k]
    return {labels[n]: round(float(scores[n]), 4) for n in places if scores[n] >= min_score}
