"""The reading half of `Collection`: views of a store, and the questions that are asked of them."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from copy import copy
from dataclasses import replace
from datetime import date
from functools import partial
from typing import TypeVar

from hxman.core.items import TIMED, Item
from hxman.index.stored_models import content_spaces, model_in
from hxman.index.view import IndexView, ViewCache
from hxman.messages.errors import ChangedError, HxmanError
from hxman.messages.notices import Notice, collected_warnings, pass_on
from hxman.messages.visitors import is_public
from hxman.models.model import Model
from hxman.models.queries import Embedding, QueryClause
from hxman.search.details import as_shown, item_details
from hxman.search.judging import verdicts
from hxman.search.page import page_for
from hxman.search.parsing.named import with_names_shown
from hxman.search.parsing.parser import parsed
from hxman.search.request import SearchRequest
from hxman.search.response import HitDetails, SearchResults
from hxman.search.searcher import Search
from hxman.store.location import open_store
from hxman.store.protocol import NEXT, Snapshot
from hxman.util import environment

Result = TypeVar("Result")

# How often a question is asked again because a writer has replaced what it was reading.
_RETRIES = 5


class SearchService:
    """Opens views of one store, and keeps the parsed models between them.

    It is safe to share between threads.
    """

    def __init__(self, location: str | os.PathLike[str] | None) -> None:
        self.store = open_store(location or environment.default_collection())
        self.name = self.store.name
        self._cache = ViewCache()
        self._token: str | None = None
        self.today: Callable[[], date] = date.today
        """Tells the day from which "last summer" is counted."""

    def for_visitor(self, token: str) -> "SearchService":
        """Return a service whose views check a token, and show only what it grants."""
        service = copy(self)
        service._token = token
        return service

    def search(self, request: SearchRequest, *, details: bool = False) -> SearchResults:
        """Answer a request. Its warnings are both passed on and kept with the results."""
        answer = partial(self._parse_and_answer, asked=request, details=details)
        return self._with_warnings(lambda: self.ask(answer))

    def answer(
        self, view: IndexView, request: SearchRequest, *, details: bool = False
    ) -> SearchResults:
        """Do the same in a view that is open already."""
        return self._with_warnings(lambda: self._parse_and_answer(view, request, details))

    def _with_warnings(self, search: Callable[[], SearchResults]) -> SearchResults:
        warnings: list[Notice] = []
        try:
            with collected_warnings() as warnings:
                results = search()
        finally:
            distinct = list(dict.fromkeys(warnings))
            if self._token is not None:
                distinct = list(filter(is_public, distinct))
            for warning in distinct:
                pass_on(warning)
        results.notices = distinct
        return results

    def clauses_sought(self, view: IndexView, request: SearchRequest) -> list[QueryClause]:
        """Return the clauses that a search encodes, once it has parsed the request's text."""
        with collected_warnings():  # The search has given them.
            return parsed(view, request, self.today()).request.clauses

    def moment_found(self, view: IndexView, request: SearchRequest, item: Item) -> float:
        """Return the second at which a search finds a video or a recording."""
        if item.kind not in TIMED:
            return 0
        with collected_warnings():  # The search has given them.
            request = parsed(view, request, self.today()).request
            search = Search(view, replace(request, find=item.kind))
            found = search.ranking(in_groups=False).scored([item]).get(item.id)
        return (found.hit.start or 0) if found else 0

    def item(self, item_id: int) -> Item:
        """Return the item with this id."""
        return self.ask(lambda view: listed_item(view, item_id))

    def ask(self, question: Callable[[IndexView], Result]) -> Result:
        """Put a question to a view. If a writer replaces a space meanwhile, ask the new one."""
        for _ in range(_RETRIES):
            with suppress(ChangedError), self.view() as view:
                return question(view)
        with self.view() as view:
            return question(view)

    @contextmanager
    def view(self, *, every_space: bool = False) -> Iterator[IndexView]:
        """Open one state of the collection. A space that is being filled needs `every_space`."""
        with self.store.read() as snapshot:
            models = self._models_in(snapshot, every_space)
            yield IndexView(snapshot, models, self._cache, self._token)

    def _models_in(self, snapshot: Snapshot, every_space: bool) -> dict[str, Model]:
        # Other threads may be reading the cache, so it is replaced and never changed.
        earlier = self._cache.models
        cache = {space: earlier[space] for space in snapshot.spaces.values() if space in earlier}
        models_by_role = {}
        for role, space in content_spaces(snapshot).items():
            if role == NEXT and not every_space:
                continue
            if space not in cache:
                cache[space] = model_in(snapshot, role)
            models_by_role[role] = cache[space]
        self._cache.models = cache
        return models_by_role

    def _parse_and_answer(
        self, view: IndexView, asked: SearchRequest, details: bool
    ) -> SearchResults:
        started = time.perf_counter()
        if any(isinstance(clause.content, Embedding) for clause in asked.clauses):
            view = view.for_embeddings()
        if view.grant and asked.group_by and not view.fields.has_column(asked.group_by):
            raise HxmanError("filter.no_field", name=asked.group_by, fields=view.fields.listed(()))
        request, understood, names = parsed(view, asked, self.today())
        page = page_for(view, request)
        items = [item for item, _ in page.results]
        hits = [
            as_shown(view, item, with_names_shown(hit, item, names, view.searched), is_offline)
            for (item, hit), is_offline in zip(page.results, view.are_offline(items), strict=True)
        ]
        results: SearchResults = SearchResults(
            hits,
            searched=page.searched,
            milliseconds=1000 * (time.perf_counter() - started),
            strong=page.strong,
            count_total=lambda: self._total(asked, page.total, results.notices),
        )
        results.understood = understood
        results.facets = page.facets
        if details:
            rights = verdicts(view, request.clauses, items)
            results.details = list(map(HitDetails, item_details(view, items), rights))
        return results

    def _total(self, request: SearchRequest, counted: int | None, notices: list[Notice]) -> int:
        """Count what fits, and add to the search's notices what only the counting has found."""
        if counted is not None:
            return counted
        with collected_warnings():
            counting = self.search(request.for_its_total())
        for warning in counting.notices:
            if warning.code == "omission.counted_in_part" and warning not in notices:
                notices.append(warning)
                pass_on(warning)
        return counting.total


def listed_item(view: IndexView, item_id: int) -> Item:
    """Return the item with this id, unless it has been deleted or is not the visitor's to see."""
    items = list(filter(view.may_show, view.get([item_id])))
    if not items:
        raise HxmanError("shown_item.absent", id=item_id)
    return items[0]


def keyed_item(view: IndexView, key: str) -> Item:
    """Do the same for a key."""
    items = list(filter(view.may_show, view.with_keys([key])))
    if not items:
        raise HxmanError("shown_item.no_such_key", key=key)
    return items[-1]
