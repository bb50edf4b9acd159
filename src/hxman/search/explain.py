"""Why an item was found: its code beside the query's, and what the network attended to."""

import math
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from hxman.core.items import Item
from hxman.index.view import IndexView
from hxman.media.image.files import UnreadableImageError
from hxman.models.model import Model
from hxman.models.queries import QueryClause, features_of, words_of
from hxman.search.vector import VectorScorer
from hxman.util.arrays import Codes


@dataclass
class Side:
    """The query, or the item."""

    bits: str
    """Its code in zeros and ones, first bit first."""
    regions: list[list[float]] | None = None
    """HX_MAN's attention over a picture, row by row."""
    words: list[tuple[str, float]] | None = None
    """HX_MAN's attention over a text. A token that stands for none of the text is empty."""


@dataclass
class Explanation:
    query: Side
    item: Side
    model_id: str
    """Of the model that made both codes."""


def explain(view: IndexView, terms: list[QueryClause], item: Item) -> Explanation:
    model = view.model
    query, own = (
        VectorScorer(view, each, item.modality).query for each in (terms, [QueryClause(item)])
    )
    asked, found = (Side(_spelled(coded.codes, model.bits)) for coded in (query, own))
    if model.method.needs_tokens:
        for side, term in [(found, QueryClause(item)), (asked, terms[0])][: 1 + (len(terms) == 1)]:
            with suppress(UnreadableImageError):  # Its drive may be away; the codes still tell.
                _attend(side, model, term.read())
    return Explanation(asked, found, model.id)


def _spelled(codes: Codes, bits: int) -> str:
    return "".join(map(str, np.unpackbits(codes[0], count=bits, bitorder="little")))


def _attend(side: Side, model: Model, term: QueryClause) -> None:
    weights = model.method.attention(term.modality, features_of(model, term))
    if weights is None:
        return
    if isinstance(term.content, str):
        side.words = list(zip(words_of(model, term.content), weights[0].tolist(), strict=True))
    else:
        side.regions = weights.reshape(math.isqrt(weights.size), -1).tolist()
