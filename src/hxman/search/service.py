"""The reading half of `Collection`: views of a store, and the questions that are asked of them."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import date
from functools import partial
from typing import TypeVar

from hxman.core.items import Item
from hxman.index.stored_models import content_spaces, model_in
from hxman.index.view import IndexView
from hxman.messages.errors import ChangedError, HxmanError
from hxman.messages.notices import Notice, collected_warnings, pass_on
from hxman.models.model import Model
from hxman.models.queries import QueryClause
from hxman.search.confidence import strong_count
from hxman.search.details import item_details
from hxman.search.judging import verdicts
from hxman.search.parsing.named import with_names_shown
from hxman.search.parsing.parser import parsed
from hxman.search.request import SearchRequest
from hxman.search.response import HitDetails, SearchResults
from hxman.search.searcher import find_hits
from hxman.store.location import open_store
from hxman.store.protocol import NEXT, Snapshot, Space, VectorField
from hxman.util import environment
from hxman.util.arrays import Vectors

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
        self._models: dict[Space, Model] = {}
        self._samples: dict[VectorField, Vectors] = {}
        self.today: Callable[[], date] = date.today
        """Tells the day from which "last summer" is counted."""

    def search(self, request: SearchRequest, *, details: bool = False) -> SearchResults:
        """Answer a request. Its warnings are both passed on and kept with the results."""
        warnings: list[Notice] = []
        try:
            with collected_warnings() as warnings:
                results = self.ask(partial(self._parse_and_answer, request, details))
        finally:
            distinct = list(dict.fromkeys(warnings))
            for warning in distinct:
                pass_on(warning)
        results.notices = distinct
        return results

    def clauses_sought(self, view: IndexView, request: SearchRequest) -> list[QueryClause]:
        """Return the clauses that a search encodes, once it has parsed the request's text."""
        with collected_warnings():  # The search has given them.
            return parsed(view, request, self.today()).request.clauses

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
            yield IndexView(snapshot, self._models_in(snapshot, every_space), self._samples)

    def _models_in(self, snapshot: Snapshot, every_space: bool) -> dict[str, Model]:
        # Other threads may be reading the cache, so it is replaced and never changed.
        earlier = self._models
        cache = {space: earlier[space] for space in snapshot.spaces.values() if space in earlier}
        models_by_role = {}
        for role, space in content_spaces(snapshot).items():
            if role == NEXT and not every_space:
                continue
            if space not in cache:
                cache[space] = model_in(snapshot, role)
            models_by_role[role] = cache[space]
        self._models = cache
        return models_by_role

    def _parse_and_answer(
        self, request: SearchRequest, details: bool, view: IndexView
    ) -> SearchResults:
        started = time.perf_counter()
        request, understood, names = parsed(view, request, self.today())
        answer = find_hits(view, request)
        page = answer.found[request.offset :]
        results = SearchResults(
            [with_names_shown(found.hit, found.item, names) for found in page],
            searched=answer.searched,
            milliseconds=1000 * (time.perf_counter() - started),
            strong=strong_count(view, request, answer),
        )
        results.understood = understood
        if details:
            items = [found.item for found in page]
            rights = verdicts(view, request.clauses, items)
            results.details = list(map(HitDetails, item_details(view, items), rights))
        return results


def listed_item(view: IndexView, item_id: int) -> Item:
    """Return the item with this id, unless it has been deleted."""
    items = [item for item in view.get([item_id]) if item.listings]
    if not items:
        raise HxmanError("shown_item.absent", id=item_id)
    return items[0]
