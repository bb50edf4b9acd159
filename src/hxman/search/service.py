"""The reading half of the facade: what Python, the command and the server all ask."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple, TypeVar

from hxman.core.items import Hit, Item
from hxman.index.stored_models import model_in
from hxman.index.view import IndexView
from hxman.messages.errors import ChangedError, HxmanError
from hxman.models.model import Model
from hxman.models.queries import QueryClause
from hxman.search import page as pages
from hxman.search.explain import Explanation, explain
from hxman.search.page import Shown
from hxman.search.ranking import Searcher
from hxman.search.request import SearchRequest
from hxman.store.location import open_store
from hxman.store.protocol import NEXT, Space
from hxman.util import environment

Result = TypeVar("Result")

_REPEATS = 5


class NoSuchItemError(HxmanError):
    pass


class Page(NamedTuple):
    results: list[tuple[Hit, Shown, bool | None]]
    """Each with whether it is right, where the collection can tell."""
    searched: int
    milliseconds: float
    strong: int | None


class SearchService:
    """Keeps the parsed models between views. Safe to share between threads."""

    def __init__(self, location: str | os.PathLike[str] | None) -> None:
        self.store = open_store(location or environment.default_collection())
        self.name = self.store.name
        self._models: dict[Space, Model] = {}

    def search(self, request: SearchRequest) -> list[Hit]:
        return self.ask(lambda view: Searcher(view, request).answer().hits)

    def page(self, request: SearchRequest, offset: int) -> Page:
        def page(view: IndexView) -> Page:
            started, answer = time.perf_counter(), Searcher(view, request).answer()
            milliseconds = 1000 * (time.perf_counter() - started)
            items, terms = [found.item for found in answer.found[offset:]], request.terms
            each = (
                answer.hits[offset:],
                pages.shown(view, items),
                pages.verdicts(view, terms, items),
            )
            strong = pages.strong_count(view, terms, answer)
            return Page(list(zip(*each, strict=True)), answer.searched, milliseconds, strong)

        return self.ask(page)

    def item(self, item_id: int) -> Item:
        for item in self.ask(lambda view: list(view.get([item_id]))):
            if item.listings:
                return item
        raise NoSuchItemError(f"There is no item {item_id}; it may have been removed.")

    def shown(self, item: Item) -> Shown:
        return self.ask(lambda view: pages.shown(view, [item])[0])

    def explain(self, terms: list[QueryClause], item: Item) -> Explanation:
        return self.ask(lambda view: explain(view, terms, item))

    def summary(self) -> dict[str, Any]:
        return self.ask(lambda view: view.summary() | {"skipped_count": view.skipped_count()})

    def info(self) -> dict[str, Any]:
        metadata = {"collection": self.store.location} | self.ask(IndexView.info)
        return metadata | {"earlier_copies": self.store.earlier_copies()}

    def ask(self, question: Callable[[IndexView], Result]) -> Result:
        """If a writer replaces a space meanwhile, the new one is asked."""
        for _ in range(_REPEATS):
            with suppress(ChangedError), self.view() as view:
                return question(view)
        with self.view() as view:
            return question(view)

    @contextmanager
    def view(self, *, every_space: bool = False) -> Iterator[IndexView]:
        """A search needs no space that is still being filled."""
        with self.store.read() as store:
            spaces, known = (
                {r: s for r, s in store.spaces.items() if r != NEXT or every_space},
                self._models,
            )
            models = {role: known.get(s) or model_in(store, role) for role, s in spaces.items()}
            kept = {space: known[space] for space in store.spaces.values() if space in known}
            self._models = kept | {spaces[role]: model for role, model in models.items()}
            yield IndexView(store, models)
