"""How good a search's hits are: where they turn weak, and which are known to be right."""

import re
from collections.abc import Sequence

import numpy as np

from hxman.core.items import TIMED, Item
from hxman.index.view import IndexView
from hxman.media.image.files import ImageFile
from hxman.models.queries import QueryClause
from hxman.schema.conditions import has
from hxman.schema.terms import of_content, of_kind, of_whole_text
from hxman.schema.words import is_code, spaced
from hxman.search.ranking import Answer, Found
from hxman.util.arrays import Bools
from hxman.util.text import digest

# A hit whose cosine is this far below the collection's best is weak, however high it is.
_FAR_BEHIND_THE_BEST = 0.05
# So many items with the query's very text are looked at, at most.
_MOST_IDENTICAL_TEXTS = 100


def strong_count(view: IndexView, clauses: list[QueryClause], answer: Answer) -> int | None:
    """Count the hits that come before the weak ones. None where the scores' scale is not known."""
    model = view.model
    scorer = answer.vector_scorer
    query = clauses[0]
    is_speech = scorer.among == "text" and any(hit.kind in TIMED for hit in answer.hits)
    threshold = model.least_match(query.modality, "image" if is_speech else scorer.among)
    if threshold is None or len(clauses) > 1:
        return None

    if isinstance(query.content, str) and all(map(is_code, query.content.split())):
        # No scene looks like IMG_0785.
        is_strong = [_has_digits_of(query.content, found) for found in answer.found]
        return _best_cut(np.array(is_strong, bool))

    # The threshold is for the backbone's cosines, so those take the place of the model's scores.
    embedding = model.embeddings(scorer.query.vectors)[0]
    scores = np.array([hit.score for hit in answer.hits])
    bonuses = np.array([found.bonus for found in answer.found])
    has_embedding = np.array(
        [hit.kind == scorer.among and not hit.waiting for hit in answer.hits], bool
    )
    ids = [hit.id for hit, wanted in zip(answer.hits, has_embedding, strict=True) if wanted]
    scores[has_embedding] = view.embeddings(scorer.among, ids) @ embedding + bonuses[has_embedding]

    if query.modality != scorer.among:
        # Long texts score higher with everything, so the threshold follows the best cosine.
        # That is the whole collection's, or a filter would make weak matches strong.
        best_ids = scorer.propose(has(of_kind(scorer.among)), 1, "best", False)
        best_cosine = (view.embeddings(scorer.among, best_ids) @ embedding).max(initial=0)
        threshold = max(threshold, best_cosine - _FAR_BEHIND_THE_BEST)
    return _best_cut(scores >= threshold)


def _has_digits_of(query: str, found: Found) -> bool:
    hit = found.hit
    asked = re.sub(r"\D", "", query)
    matched = re.sub(r"\D", "", str(list(hit.matched.values())))
    # OCR may have misread a digit. A table's column may be called "writing" too.
    is_written_in_it = bool(found.item.writing) and "writing" in hit.matched
    return asked in matched or is_written_in_it


def _best_cut(is_strong: Bools) -> int:
    """The ranking need not follow these scores, so take the cut that misplaces the fewest."""
    return int(np.cumsum([0, *np.where(is_strong, 1, -1)]).argmax())


def verdicts(
    view: IndexView, clauses: list[QueryClause], items: Sequence[Item]
) -> list[bool | None]:
    """Say whether each item is a right answer, which is known only if the query is an item too.

    The query's own partner is right, and so is whatever shares a label with it.
    """
    query_items = _items_identical_to(view, clauses[0]) if len(clauses) == 1 else []
    partners = [partner for group in view.partners(query_items) for partner in group]
    partner_digests = {partner.digest for partner in partners if partner.digest}
    labels = {label for item in query_items for label in item.labels}

    def is_right(item: Item) -> bool | None:
        if item.digest in partner_digests:
            return True
        if labels:
            return bool(labels & item.labels) if item.labels else None
        if partner_digests and item.modality != clauses[0].modality:
            return False
        return None

    return [is_right(item) for item in items]


def _items_identical_to(view: IndexView, clause: QueryClause) -> list[Item]:
    content = clause.content
    if isinstance(content, str):
        condition = has(of_whole_text("text", spaced(content)), of_content("text", digest(content)))
        items = view.get(view.store.ids(condition, _MOST_IDENTICAL_TEXTS))
        return [item for item in items if item.listings and spaced(item.text) == spaced(content)]
    if isinstance(content, ImageFile | Item) and content.digest:
        items = view.find(has(of_content(clause.modality, content.digest)))
        return [item for item in items if item.listings]
    return []
