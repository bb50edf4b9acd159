"""Which hits are known to be right, because the query is itself an item."""

from collections.abc import Sequence

from hxman.core.items import Item
from hxman.index.view import IndexView
from hxman.media.image.files import ImageFile
from hxman.models.queries import QueryClause
from hxman.schema.conditions import has
from hxman.schema.terms import of_content, of_whole_text
from hxman.schema.words import spaced
from hxman.util.text import caseless, digest

# So many items with the query's very text are looked at, at most.
_MOST_IDENTICAL_TEXTS = 100


def verdicts(
    view: IndexView, clauses: list[QueryClause], items: Sequence[Item]
) -> list[bool | None]:
    """Say whether each item is a right answer, which is known only if the query is an item too.

    The query's own partner is right, and so is whatever shares a label with it.
    """
    query_items = (
        _items_identical_to(view, clauses[0]) if len(clauses) == 1 and not view.grant else []
    )
    partners = [partner for group in view.partners(query_items) for partner in group]
    partner_digests = {partner.digest for partner in partners if partner.digest}
    labels = {caseless(label) for item in query_items for label in item.labels}

    def is_right(item: Item) -> bool | None:
        if item.digest in partner_digests:
            return True
        if labels:
            return not labels.isdisjoint(map(caseless, item.labels)) if item.labels else None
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
