"""Why an item was found: its code beside the query's, and what the network attended to."""

import math
from dataclasses import dataclass

import numpy as np

from hxman.core.items import Item
from hxman.index.pair_space import pair_field
from hxman.index.view import IndexView
from hxman.media.image.files import UnreadableImageError
from hxman.messages.errors import HxmanError
from hxman.models.model import Model
from hxman.models.queries import QueryClause, features_of, words_of
from hxman.search.indexed_files import ItemClause
from hxman.search.vector import VectorScorer
from hxman.util.arrays import Codes


@dataclass
class ExplainedSide:
    """The query or the item, as the model sees it.

    Only an HX_MAN model has attention. It is left out for a query of several parts, and for a
    file that is away or has changed since it was indexed.

    Attributes:
        bits: Its code in zeros and ones, first bit first.
        model_id: The id of the model that made the code.
        regions: The attention over a picture, row by row.
        words: The attention over a text. A token that stands for none of the text is empty.
    """

    bits: str
    model_id: str
    regions: list[list[float]] | None = None
    words: list[tuple[str, float]] | None = None


@dataclass
class Explanation:
    """The codes of a query and of an item. Their Hamming distance is the hit's `distance`.

    Attributes:
        query: The query's side.
        item: The item's side.
    """

    query: ExplainedSide
    item: ExplainedSide


def explain(view: IndexView, clauses: list[QueryClause], item: Item, second: float) -> Explanation:
    """Explain an item as an answer to a query. Its file is read only if it is what was indexed."""
    if item.is_waiting and item.modality != "text":
        raise HxmanError("shown_item.not_encoded", id=item.id)
    return Explanation(
        query=_side(view, clauses, item),
        item=_side(view, [ItemClause(item, 1, second)], item, _pair_code(view, item)),
    )


def _pair_code(view: IndexView, item: Item) -> Codes | None:
    vector_field = pair_field(view.store)
    rows = view.store.rows(vector_field, [item.id]) if vector_field else {}
    return rows[item.id].codes[0] if rows else None


def _side(
    view: IndexView, clauses: list[QueryClause], item: Item, code: Codes | None = None
) -> ExplainedSide:
    model = view.model
    if code is None:
        code = VectorScorer(view, clauses, item.modality).query.codes[0]
    bits = np.unpackbits(code, count=model.bits, bitorder="little")
    side = ExplainedSide("".join(map(str, bits)), model.id)
    if model.method.needs_tokens and len(clauses) == 1:
        _add_attention(side, model, clauses[0])
    return side


def _add_attention(side: ExplainedSide, model: Model, clause: QueryClause) -> None:
    try:
        clause = clause.read()
        features = features_of(model, clause)
    except UnreadableImageError:  # Its drive may be away, and the codes still tell something.
        return
    weights = model.method.attention(clause.modality, features)
    if weights is None:
        return
    if isinstance(clause.content, str):
        side.words = list(zip(words_of(model, clause.content), weights[0].tolist(), strict=True))
    else:
        side.regions = weights.reshape(math.isqrt(weights.size), -1).tolist()
