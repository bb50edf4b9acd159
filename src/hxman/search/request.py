"""What a search asks for, checked."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Real
from typing import TypeAlias

from hxman.core.features import MODES, Mode
from hxman.core.items import KINDS, TIMED, Kind
from hxman.messages.errors import HxmanError, one_of, several, whole_number
from hxman.models.queries import Picture, QueryClause
from hxman.schema.filters import Filter
from hxman.util.text import caseless

Weighted: TypeAlias = Picture | tuple[float, Picture]
"""A text, or any other kind of picture than a string; perhaps with a weight before it."""

_FINDABLE = {f"{kind}s": kind for kind in (*TIMED, *KINDS)}
_MOST_WEIGHT = 1000


@dataclass(frozen=True)
class SearchRequest:
    terms: list[QueryClause]
    find: Kind | None
    k: int
    mode: Mode
    only: Filter
    min_score: float
    exact: bool
    words: bool
    group_by: str | None

    @staticmethod
    def of(
        terms: list[QueryClause],
        only: Filter,
        *,
        find: str | None = None,
        k: int = 10,
        mode: str = "best",
        min_score: float | None = None,
        exact: bool = False,
        words: bool = True,
        group_by: str | None = None,
    ) -> "SearchRequest":
        if not any(term.weight for term in terms):
            raise HxmanError("The query is empty; give some words, or an image.")
        return SearchRequest(
            terms,
            None if find is None else kind_to_find(find),
            whole_number("k", k, 1),
            one_of("mode", mode, MODES),
            only,
            -math.inf if min_score is None else checked_number("The least score", min_score, 1),
            exact,
            words and mode == "best",
            caseless(str(group_by)) if group_by else None,
        )


def kind_to_find(plural: str) -> Kind:
    return _FINDABLE[one_of("kind to find", plural, _FINDABLE)]


def query_terms(
    text: str | None, image: Picture | None, add: Iterable[Weighted], subtract: Iterable[Weighted]
) -> list[QueryClause]:
    if not isinstance(text, str | None):
        raise HxmanError("The query must be one string; pass an image as image=.")
    if text is not None and image is not None:
        raise HxmanError("Search with either a text or an image; --add joins one to the other.")
    terms = (
        [QueryClause.text(text)] if text else [] if image is None else [QueryClause.picture(image)]
    )
    for sign, parts in (1, add), (-1, subtract):
        for part in several(parts):
            if isinstance(part, Real):
                raise HxmanError('A weight goes with its part, as in add=[(2, "snow")].')
            given, content = part if isinstance(part, tuple) else (1, part)
            weight = sign * checked_number("A weight", given, _MOST_WEIGHT)
            is_text = isinstance(content, str)
            terms.append(
                QueryClause.text(str(content), weight)
                if is_text
                else QueryClause.picture(content, weight)
            )
    return terms


def checked_number(name: str, value: object, most: float) -> float:
    if not isinstance(value, Real) or not abs(float(value)) <= most:
        raise HxmanError(f"{name} must be a number from -{most} to {most}, not {value!r}.")
    return float(value)
