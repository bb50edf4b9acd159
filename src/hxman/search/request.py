"""What a search asks for, checked. Python, the command and the server all end up here."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import TYPE_CHECKING, Any, TypeAlias, Unpack

from hxman.core.features import MODES, Mode
from hxman.core.items import KINDS, TIMED, Item, Kind
from hxman.core.search_options import FilterOptions, SearchOptions, spellings, with_defaults
from hxman.messages.errors import HxmanError, one_of, several, whole_number
from hxman.messages.notices import Notice, notice
from hxman.models.queries import Picture, QueryClause
from hxman.schema.filters import Filter
from hxman.search.indexed_files import ItemClause
from hxman.util.text import caseless

if TYPE_CHECKING:
    from hxman.collection import Collection

_KINDS_BY_PLURAL = {f"{kind}s": kind for kind in (*TIMED, *KINDS)}
# Far beyond any use, and small enough that no sum of weighted vectors overflows.
_LARGEST_WEIGHT = 1000


@dataclass(frozen=True)
class ItemQuery:
    """An indexed item as a part of a query, for `add` and `subtract`.

    Attributes:
        id: The item's id, as in a hit.
        second: Which moment of it to search with, if it is a video or a recording.
        collection: The collection that holds it. By default it is the one that is searched.
    """

    id: int
    second: float = 0
    collection: "Collection | None" = None


QueryPart: TypeAlias = Picture | ItemQuery | tuple[float, Picture | ItemQuery]
"""A text, a picture or an item, perhaps after its weight. Here a string is always a text."""


@dataclass(frozen=True)
class SearchRequest:
    """One search: its query, its filter and its options."""

    clauses: list[QueryClause]
    find: Kind | None
    depth: int
    """How many hits to rank, including those that `offset` skips."""
    mode: Mode
    filter: Filter
    min_score: float
    exact: bool
    words: bool
    group_by: str | None
    offset: int = 0
    parse: bool = False
    """Whether the first clause is a typed text that the parser has yet to read."""
    literal: tuple[str, ...] = ()
    """The words of that text that the parser must leave alone."""
    has_scene: bool = True
    """False if only constraints and filler were typed. Then whatever passes is a right answer."""
    unmet_names: tuple[str, ...] = ()
    """The words of the first clause that name a place where no item was taken.

    Whatever looks like that place is then no answer, so no hit is strong.
    """

    @staticmethod
    def of(
        terms: list[QueryClause],
        only: Filter | None = None,
        /,
        *,
        has_text: bool = False,
        **options: Unpack[SearchOptions],
    ) -> "SearchRequest":
        """Check the options. A ready filter in `only` takes the place of the filters among them.

        `has_text` says that the first clause is the query's own text. Nothing else is parsed.
        """
        values = with_defaults(SearchOptions, options)
        check_not_empty(terms)
        offset = whole_number("offset", values["offset"], 0)
        mode = one_of("mode", values["mode"], MODES)
        words = values["words"] and mode == "best"
        return SearchRequest(
            clauses=terms,
            find=kind_to_find(values["find"]),
            depth=offset + whole_number("k", values["k"], 1),
            mode=mode,
            filter=only or filter_of(values),
            min_score=checked_min_score(values["min_score"]),
            exact=values["exact"],
            words=words,
            group_by=caseless(str(values["group_by"])) if values["group_by"] else None,
            offset=offset,
            parse=has_text and words and values["parse"],
            literal=tuple(map(str, several(values["literal"]))),
        )


def filter_of(values: Mapping[str, Any]) -> Filter:
    """Make the filter from the options' values, by their keywords."""
    filters = {keyword: values[keyword] for keyword in spellings(FilterOptions)}
    del filters["find"]  # It chooses the vectors to search, and is no condition on items.
    return Filter.of(**filters)


def kind_to_find(plural: str | None) -> Kind | None:
    """Return the kind of item that `find` names."""
    if plural is None:
        return None
    return _KINDS_BY_PLURAL[one_of(notice("search_option.find"), plural, _KINDS_BY_PLURAL)]


def checked_min_score(min_score: object) -> float:
    """Return the least score that a result may have, which is minus infinity for None."""
    if min_score is None:
        return -math.inf
    return _checked_number(notice("search_option.min_score"), min_score, 1)


def check_not_empty(clauses: Iterable[QueryClause]) -> None:
    """Refuse a query in which nothing counts."""
    if not any(clause.weight for clause in clauses):
        raise HxmanError("search_request.empty")


def main_clauses(text: str | None, image: Picture | None) -> list[QueryClause]:
    """Return the clause for a query's text or its image, or none if it has neither."""
    if not isinstance(text, str | None):
        raise HxmanError("search_request.not_a_string")
    if text is not None and image is not None:
        raise HxmanError("search_request.text_and_image")
    if text:
        return [QueryClause.text(text)]
    if image is not None:
        return [QueryClause.picture(image)]
    return []


def weighted_clauses(
    parts: Iterable[QueryPart], sign: int, look_up: Callable[[ItemQuery], Item]
) -> list[QueryClause]:
    """Return the clauses for `add`, whose sign is 1, or for `subtract`, whose sign is -1."""
    clauses = []
    for part in several(parts):
        if isinstance(part, Real):
            raise HxmanError("search_request.lone_weight")
        given_weight, content = part if isinstance(part, tuple) else (1, part)
        weight = sign * _checked_number(
            notice("search_option.weight"), given_weight, _LARGEST_WEIGHT
        )
        if isinstance(content, str):
            clauses.append(QueryClause.text(content, weight))
        elif isinstance(content, ItemQuery):
            clauses.append(ItemClause(look_up(content), weight, content.second))
        else:
            clauses.append(QueryClause.picture(content, weight))
    return clauses


def _checked_number(name: Notice, value: object, limit: float) -> float:
    # Written with `not`, so that NaN fails too.
    if not isinstance(value, Real) or not abs(float(value)) <= limit:
        raise HxmanError("search_option.out_of_range", name=name, limit=limit, value=value)
    return float(value)
