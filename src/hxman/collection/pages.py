"""Results as a page shows them: with their partners, and with how good they are."""

from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from hxman.collection.ranking import Answer
from hxman.collection.view import View
from hxman.data.images import ImageFile
from hxman.items import Item, Kind
from hxman.model.queries import Term
from hxman.terms.conditions import all_of, has
from hxman.terms.describing import of_any_state, of_content
from hxman.terms.filters import Filter
from hxman.text import digest

_FAR_BEHIND_THE_BEST = 0.05


class Shown(NamedTuple):
    item: Item
    partners: list[Item]
    """An image's captions, or a caption's image."""


def shown(view: View, items: Sequence[Item]) -> list[Shown]:
    return list(map(Shown, items, view.partners(items)))


def newest(view: View, kind: Kind, only: Filter, count: int) -> list[Item]:
    sieve, most = only.sieve(view.store.count), count
    while True:
        ids = view.store.ids(
            all_of(of_any_state(kind), *sieve.conditions.values()), most, newest=True
        )
        items = list(islice((i for i in view.get(ids) if sieve.rows(i)), count))
        if len(items) == count or len(ids) < most:
            return items
        most *= 4


def strong_count(view: View, terms: list[Term], answer: Answer) -> int | None:
    """How many hits come before they turn weak. None where the scores' scale is not known."""
    model = view.model
    least = model.least_match(terms[0].modality, answer.kind)
    if least is None or len(terms) > 1:
        return None
    is_encoded, cosines = [not hit.waiting for hit in answer.hits], np.zeros(len(answer.hits))
    stored = view.embeddings(answer.kind, [hit.id for hit in answer.hits if not hit.waiting])
    cosines[is_encoded] = stored @ model.embeddings(answer.query.vectors)[0]
    if terms[0].modality != answer.kind:  # Long texts score higher with everything.
        least = max(least, cosines.max(initial=0) - _FAR_BEHIND_THE_BEST)
    scores = cosines + [found.bonus for found in answer.found]
    # The ranking need not follow these scores, so take the cut that misplaces the fewest.
    return int(np.cumsum([0, *np.where(scores >= least, 1, -1)]).argmax())


def verdicts(view: View, terms: list[Term], items: Sequence[Item]) -> list[bool | None]:
    """Where the query is an item: its own partner is right, and so is whatever shares a label."""
    content, kind, known = terms[0].content, terms[0].modality, list[Item]()
    if len(terms) == 1 and isinstance(content, str | ImageFile | Item):
        own = digest(content) if isinstance(content, str) else content.digest
        known = [item for item in view.find(has(of_content(kind, own))) if own and item.listings]
    paired = {other.digest for others in view.partners(known) for other in others} - {""}
    labels = {label for item in known for label in item.labels}

    def is_right(item: Item) -> bool | None:
        if item.digest in paired:
            return True
        if labels:
            return bool(labels & item.labels) if item.labels else None
        return False if paired and item.kind != kind else None

    return list(map(is_right, items))
