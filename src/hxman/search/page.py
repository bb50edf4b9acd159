"""Results as a page shows them: with their partners, and with how good they are."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hxman.core.items import TIMED, Hit, Item
from hxman.index.view import IndexView
from hxman.media.image.files import ImageFile
from hxman.models.queries import QueryClause
from hxman.schema.conditions import has
from hxman.schema.terms import of_content, of_kind, of_whole_text
from hxman.schema.words import is_code, spaced
from hxman.search.ranking import Answer
from hxman.util.arrays import Bools
from hxman.util.text import digest

_FAR_BEHIND_THE_BEST = 0.05
_MOST_TWINS = 100


class Shown(NamedTuple):
    item: Item
    partners: list[Item]
    """A file's captions, or a caption's file."""
    is_offline: bool


def shown(view: IndexView, items: Sequence[Item]) -> list[Shown]:
    return list(map(Shown, items, view.partners(items), map(view.is_offline, items)))


def strong_count(view: IndexView, terms: list[QueryClause], answer: Answer) -> int | None:
    """How many hits come before they turn weak. None where the scores' scale is not known."""
    model, among, asked = view.model, answer.vector_scorer.among, terms[0]
    is_speech = among == "text" and any(hit.kind in TIMED for hit in answer.hits)
    least = model.least_match(asked.modality, "image" if is_speech else among)
    if least is None or len(terms) > 1:
        return None
    bonuses = np.array([found.bonus for found in answer.found])
    if isinstance(asked.content, str) and all(map(is_code, asked.content.split())):
        # No scene looks like IMG_0785.
        return _cut(np.array([_has_number_of(asked.content, hit) for hit in answer.hits], bool))
    query = model.embeddings(answer.vector_scorer.query.vectors)[0]
    scores = np.array([hit.score for hit in answer.hits])
    is_plain = np.array([hit.kind == among and not hit.waiting for hit in answer.hits], bool)
    plain = [hit.id for hit, own in zip(answer.hits, is_plain, strict=True) if own]
    scores[is_plain] = view.embeddings(among, plain) @ query + bonuses[is_plain]
    if asked.modality != among:  # Long texts score higher with everything.
        # Of the whole collection, or a filter would make weak matches strong.
        best = view.embeddings(
            among, answer.vector_scorer.propose(has(of_kind(among)), 1, "best", False)
        )
        least = max(least, (best @ query).max(initial=0) - _FAR_BEHIND_THE_BEST)
    return _cut(scores >= least)


def _has_number_of(query: str, hit: Hit) -> bool:
    own, asked = (re.sub(r"\D", "", text) for text in (str([*hit.matched.values()]), query))
    return asked in own or "writing" in hit.matched


def _cut(is_strong: Bools) -> int:
    """The ranking need not follow these scores, so take the cut that misplaces the fewest."""
    return int(np.cumsum([0, *np.where(is_strong, 1, -1)]).argmax())


def verdicts(view: IndexView, terms: list[QueryClause], items: Sequence[Item]) -> list[bool | None]:
    """Where the query is an item: its own partner is right, and so is whatever shares a label."""
    known = _the_query_as_items(view, terms[0]) if len(terms) == 1 else []
    paired = {other.digest for others in view.partners(known) for other in others} - {""}
    labels = {label for item in known for label in item.labels}

    def is_right(item: Item) -> bool | None:
        if item.digest in paired:
            return True
        if labels:
            return bool(labels & item.labels) if item.labels else None
        return False if paired and item.modality != terms[0].modality else None

    return list(map(is_right, items))


def _the_query_as_items(view: IndexView, term: QueryClause) -> list[Item]:
    if isinstance(text := term.content, str):
        typed = has(of_whole_text("text", spaced(text)), of_content("text", digest(text)))
        found = view.get(view.store.ids(typed, _MOST_TWINS))
        return [item for item in found if item.listings and spaced(item.text) == spaced(text)]
    if isinstance(term.content, ImageFile | Item) and (own := term.content.digest):
        return [item for item in view.find(has(of_content(term.modality, own))) if item.listings]
    return []
