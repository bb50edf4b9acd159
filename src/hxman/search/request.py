"""What a search asks for, checked. Python, the command and the server all end up here."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import TYPE_CHECKING, Any, TypeAlias, Unpack

from hxman.core.features import MODES, Mode
from hxman.core.items import KINDS, TIMED, Item, Kind
from hxman.core.search_options import FilterOptions, SearchOptions, spellings, with_defaults
from hxman.messages.errors import HxmanError, one_of, several, whole_number
from hxman.messages.notices import Notice, notice
from hxman.models.queries import Picture, QueryClause
from hxman.schema.columns import value_term
from hxman.schema.conditions import Not, has
from hxman.schema.filters import Criterion, Filter
from hxman.schema.terms import of_key
from hxman.search.indexed_files import ItemClause
from hxman.util.text import caseless

if TYPE_CHECKING:
    from hxman.collection_reader import CollectionReader

_KINDS_BY_PLURAL = {f"{kind}s": kind for kind in (*TIMED, *KINDS)}
# Far beyond any use, and small enough that no sum of weighted vectors overflows.
_LARGEST_WEIGHT = 1000
_LARGEST_FACET = 10_000
_MOST_NAMES = 32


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
    collection: "CollectionReader | None" = None


QueryPart: TypeAlias = Picture | ItemQuery | tuple[float, Picture | ItemQuery]
"""A text, a picture or an item, perhaps after its weight. Here a string is always a text."""


@dataclass(frozen=True)
class SearchRequest:
    """One search: its query, its filter and its options."""

    clauses: list[QueryClause]
    """Without any, the request is a listing."""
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
    sort: tuple[str, ...] = ()
    facets: tuple[str, ...] = ()
    facet_size: int = 0
    is_for_what_fits: bool = False
    """Whether the hits end where they no longer fit the query."""
    typed: str = ""
    """The query's own text before it was parsed, in a hybrid search."""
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
        if terms:
            check_not_empty(terms)
        sort = _names("sort", values["sort"])
        facets = _names("facets", values["facets"])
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
            sort=sort,
            facets=facets,
            facet_size=whole_number("facet_size", values["facet_size"], 1, _LARGEST_FACET),
            is_for_what_fits=bool(values["fitting"] or sort or facets),
            typed=str(terms[0].content) if has_text and words else "",
            parse=has_text and words and values["parse"],
            literal=tuple(map(str, several(values["literal"]))),
        )

    def for_its_total(self) -> "SearchRequest":
        """Return the request that only counts what fits this one."""
        return replace(self, depth=0, offset=0, sort=(), facets=(), is_for_what_fits=True)

    def leaving_out(self, item: Item) -> "SearchRequest":
        """Return the request without an item that has a key, and without the rest of its group."""
        terms = [of_key(item.key)]
        if self.group_by and (group := value_term(self.group_by, item.fields)):
            terms.append(group)
        others = Criterion(notice("criterion.other_key", key=item.key), Not(has(*terms)))
        return replace(self, filter=replace(self.filter, criteria=(*self.filter.criteria, others)))


def _names(option: str, given: str | Iterable[str] | None) -> tuple[str, ...]:
    """One name needs no list around it."""
    names = (given,) if isinstance(given, str) else tuple(several(given or ()))
    if len(names) > _MOST_NAMES or not all(isinstance(name, str) for name in names):
        raise HxmanError("search_option.not_names", option=option, most=_MOST_NAMES)
    return tuple(name for name in names if name.strip())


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
