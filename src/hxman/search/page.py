"""One page of results, with its total and its facets: by score, by fields, or as a listing."""

import heapq
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from typing import NamedTuple

from hxman.core.items import Hit, Item
from hxman.index.view import IndexView
from hxman.schema.columns import value_term
from hxman.schema.conditions import NOTHING, Not, all_of
from hxman.search.boosts import BoostedPart, Boosts
from hxman.search.confidence import strong_count
from hxman.search.faceting import facets_of
from hxman.search.fitting import Fitting, what_fits
from hxman.search.ranking import Found
from hxman.search.request import SearchRequest
from hxman.search.result_set import ResultSet
from hxman.search.searcher import Scope, Search
from hxman.search.sorting import SortedRow, SortKey, first_rows, sort_keys

_MOST_SCORED_FOR_TIES = 200
"""Among more results than these, a sort's ties go by age and not by score."""
_GROWTH = 4
"""When the rows that were read make too few groups, so many times more are read."""


class Result(NamedTuple):
    """A hit, with the item that it stands for."""

    item: Item
    hit: Hit


@dataclass
class Page:
    """What a request has found."""

    results: list[Result]
    searched: int
    """How many items passed the filter."""
    strong: int | None
    total: int | None = None
    """None if it has not been counted."""
    facets: dict[str, dict[str, int]] = field(default_factory=dict)


def page_for(view: IndexView, request: SearchRequest) -> Page:
    """Answer a request whose text has been parsed, and warn of whatever was left out."""
    if not request.clauses:
        return _listing(Scope(view, request))
    search = Search(view, request)
    if request.is_for_what_fits:
        page = _page_of_fitting_items(search)
        found_any = bool(search.passing)
    else:
        best = list(islice(_all_best_first(search), request.depth))
        found_any = bool(best)
        kept = [found for found in best if found.hit.score >= request.min_score]
        strong = strong_count(view, request, search.answer(kept))
        page = Page(_results(kept[request.offset :]), search.passing if best else 0, strong)
    search.warn_of_omissions(found_any=found_any, uses_words=bool(search.wanted))
    return page


def _listing(scope: Scope) -> Page:
    """Without a sort, the boosts decide, and then the order in which the items were added."""
    request = scope.request
    keys = sort_keys(request.sort, scope.view.fields)
    results = ResultSet.of(scope, scope.condition)
    parts = [results]
    if scope.view.settings.boosts and not keys:
        parts = [
            results.within(part.condition) for part in Boosts(scope.view).parts(scope.condition)
        ]
    rows = _first_of_their_groups(request, parts, keys)[request.offset :]
    scope.warn_of_omissions(found_any=results.size > 0)
    hits = [Result(item, replace(item.hit(0, 0, None, {}), fields=row)) for item, row in rows]
    return _counted(hits, results, request, searched=results.size)


def _page_of_fitting_items(search: Search) -> Page:
    request = search.request
    keys = sort_keys(request.sort, search.view.fields)
    fitting = what_fits(search)
    results = ResultSet.of(search, fitting.by_terms, (found.item for found in fitting.judged))
    if keys:
        hits = _sorted(search, results, keys)
    else:
        best = _one_for_each_group(request, _fitting_best_first(search, fitting))
        hits = _results(islice(best, request.offset, request.depth))
    return _counted(hits, results, request, searched=search.passing)


def _counted(hits: list[Result], results: ResultSet, request: SearchRequest, searched: int) -> Page:
    total = results.groups(request.group_by) if request.group_by else results.size
    facets = facets_of(results, request.facets, request.facet_size)
    return Page(hits, searched, strong=min(total, request.depth), total=total, facets=facets)


def _all_best_first(search: Search) -> Iterator[Found]:
    """With boosts, all that fits comes first, so that nothing sinks below what does not."""
    if not (search.view.settings.boosts and search.passing):
        return search.best_first()
    fitting = what_fits(search)

    def the_rest() -> Iterator[Found]:
        yield from search.ranking().best_first(all_of(search.condition, Not(fitting.by_terms)))

    in_turn = chain(_fitting_best_first(search, fitting), the_rest())
    return _one_for_each_group(search.request, in_turn)


def _fitting_best_first(search: Search, fitting: Fitting) -> Iterator[Found]:
    boosts = Boosts(search.view)

    def boosted(found: Found, weight: float) -> Found:
        return found._replace(merit=search.dense.merit_with(found.merit, weight))

    def ranked(part: BoostedPart) -> Iterator[Found]:
        for found in search.ranking().best_first(all_of(fitting.by_terms, part.condition)):
            yield boosted(found, part.weight)

    judged = [boosted(found, boosts.weight_of(found.item)) for found in fitting.judged]
    judged.sort(key=_cost)
    parts = [] if fitting.by_terms is NOTHING else boosts.parts(fitting.by_terms)
    return iter(heapq.merge(judged, *map(ranked, parts), key=_cost))


def _cost(found: Found) -> float:
    return -found.merit


def _one_for_each_group(request: SearchRequest, best: Iterable[Found]) -> Iterator[Found]:
    seen = set()
    for found in best:
        group = _group_of(request, SortedRow(found.item, found.hit.fields))
        if group not in seen:
            seen.add(group)
            yield found


def _group_of(request: SearchRequest, row: SortedRow) -> str | int | None:
    return value_term(request.group_by, row.fields) if request.group_by else row.item.id


def _sorted(search: Search, results: ResultSet, keys: Sequence[SortKey]) -> list[Result]:
    ranking = search.ranking(in_groups=False)
    merits = None
    if results.size <= _MOST_SCORED_FOR_TIES:
        items = [*search.view.find(results.in_store), *(member.item for member in results.read)]
        merits = {item_id: found.merit for item_id, found in ranking.scored(items).items()}
    rows = _first_of_their_groups(search.request, [results], keys, merits)[search.request.offset :]
    scored = ranking.scored([row.item for row in rows])
    hits = []
    for item, fields in rows:
        hit = scored[item.id].hit if item.id in scored else item.hit(0, 0, None, {})
        hits.append(Result(item, replace(hit, fields=fields)))
    return hits


def _first_of_their_groups(
    request: SearchRequest,
    parts: Sequence[ResultSet],
    keys: Sequence[SortKey],
    merits: dict[int, float] | None = None,
) -> list[SortedRow]:
    """Return the first row of each item or group, up to the page's end. The parts come in turn."""
    firsts: dict[str | int | None, SortedRow] = {}
    for part in parts:
        wanted = 0
        while len(firsts) < request.depth and wanted < part.size:
            wanted = max(_GROWTH * wanted, request.depth - len(firsts))
            for row in first_rows(part, keys, wanted, merits):
                firsts.setdefault(_group_of(request, row), row)
    return list(firsts.values())[: request.depth]


def _results(best: Iterable[Found]) -> list[Result]:
    return [Result(found.item, found.hit) for found in best]
