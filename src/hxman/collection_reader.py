"""`CollectionReader`: the half of a collection that searches and lists, and changes nothing.

Its methods check their arguments and hand the work on. The reference is made from their docstrings.
"""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any, Literal, TypeVar, Unpack

from numpy.typing import ArrayLike

from hxman.core.dictionaries import KeyedItem
from hxman.core.items import LARGEST_ID, Item
from hxman.core.search_options import FilterOptions, SearchOptions, with_defaults
from hxman.index.view import IndexView
from hxman.messages.errors import AbsentError, HxmanError, one_of, several, whole_number
from hxman.models.queries import Embedding, Picture, QueryClause, features_of
from hxman.schema.filters import CompiledFilter
from hxman.search.browse import Browser
from hxman.search.details import item_details, keyed_details
from hxman.search.explain import Explanation, explain
from hxman.search.indexed_files import ItemClause
from hxman.search.item_files import Original, ThumbnailSize, original_of, thumbnail_of
from hxman.search.outline import field_summaries
from hxman.search.playback import playable_copy
from hxman.search.request import (
    ItemQuery,
    QueryPart,
    SearchRequest,
    check_not_empty,
    filter_of,
    kind_to_find,
    main_clauses,
    weighted_clauses,
)
from hxman.search.response import (
    Facets,
    FieldSummary,
    Folder,
    ItemDetails,
    Passage,
    SearchResults,
    ValueCount,
)
from hxman.search.searcher import Scope
from hxman.search.service import SearchService, keyed_item, listed_item
from hxman.search.suggestions import suggestions
from hxman.sources.pairs import checked_key
from hxman.util.arrays import Floats, batches

Result = TypeVar("Result")

_MOST_SUGGESTIONS = 100


class CollectionReader:
    """Searches and lists the items of a collection.

    Every `Collection` is one. That of `Collection.for_visitor` shows only what a token grants.
    """

    def __init__(self, service: SearchService) -> None:
        self._service = service

    # Searching

    def search(
        self,
        text: str | None = None,
        *,
        image: Picture | None = None,
        like: int | None = None,
        vector: ArrayLike | None = None,
        add: Iterable[QueryPart] = (),
        subtract: Iterable[QueryPart] = (),
        details: bool = False,
        **options: Unpack[SearchOptions],
    ) -> SearchResults:
        """Find the best matches for a text, an image, an indexed item or a vector.

        A text finds files. An image finds texts, or files where there are no texts. Without any
        query, it lists the items that pass the filters.

        Args:
            text: What to look for. Dates, places, prices and the like in it become filters,
                unless `parse=False` is given.
            image: A picture to search with instead: a path, bytes or a Pillow image.
            like: The id of an item to search with. Its stored vector is used.
            vector: An embedding to search with, as `embed` gives one.
            add: More of these. A string is a text, so give a picture's path as a `Path`.
                An `ItemQuery` is an item, and `(2, "snow")` doubles a part's weight.
            subtract: Less of these, in the same forms.
            details: Also fetch each hit's captions and metadata, as the results' `details`.
            options: `k`, `offset`, `sort`, `facets`, `group_by` and others; and the filters, such
                as `find`, `folder`, `since` and `where`. See `SearchOptions`.

        Returns:
            A list of at most `k` hits, the best first, which also has `total`, `facets`,
            `notices`, `understood`, `searched` and `strong`.
        """
        request = self._request(text, image, like, vector, add, subtract, **options)
        return self._service.search(request, details=details)

    def search_many(
        self, queries: Iterable[str | Mapping[str, Any]], **options: Unpack[SearchOptions]
    ) -> list[SearchResults]:
        """Answer several searches from one state of the collection.

        Args:
            queries: Each is a text, or a dictionary with the keywords of `search`.
            options: For every query that does not give them itself.
        """
        requests = []
        for query in several(queries):
            keywords = {**options, **(query if isinstance(query, Mapping) else {"text": query})}
            details = bool(keywords.pop("details", False))
            requests.append((self._request(**keywords), details))

        def answers(view: IndexView) -> list[SearchResults]:
            return [self._service.answer(view, asked, details=more) for asked, more in requests]

        return self._service.ask(answers)

    def similar(
        self, key: str | int, *, details: bool = False, **options: Unpack[SearchOptions]
    ) -> SearchResults:
        """Find the items most like the one with this key: by its picture, or else by its text.

        The item itself is left out and, with `group_by`, so is the rest of its group. The other
        arguments are as for `search`.
        """
        item = self._service.ask(partial(keyed_item, key=checked_key(key)))
        clause = QueryClause(item.text) if item.kind == "text" else ItemClause(item)
        request = SearchRequest.of([clause], **options).leaving_out(item)
        return self._service.search(request, details=details)

    def count(self, text: str | None = None, **options: Unpack[SearchOptions]) -> int:
        """Count the items that pass the filters and, with a text, fit it, as `total` does."""
        return self._service.search(self._request(text, **options).for_its_total()).total

    def suggest(
        self, text: str, *, k: int = 5, **filters: Unpack[FilterOptions]
    ) -> list[ValueCount]:
        """Complete a query that is being typed, from the words of the items that pass the filters.

        Returns:
            At most `k` queries, each with the number of items that have its words.
        """
        if not isinstance(text, str):
            raise HxmanError("browsing.not_a_text", value=text)
        k = whole_number("k", k, 1, _MOST_SUGGESTIONS)
        request = SearchRequest.of([], **filters)
        return self._service.ask(lambda view: suggestions(Scope(view, request), text, k))

    def explain(
        self,
        id: int,
        text: str | None = None,
        *,
        image: Picture | None = None,
        like: int | None = None,
        add: Iterable[QueryPart] = (),
        subtract: Iterable[QueryPart] = (),
        **options: Unpack[SearchOptions],
    ) -> Explanation:
        """Show why the item `id` answers a query, which is given as for `search`.

        With the same `options`, the text is parsed as it was for the search.

        Returns:
            The codes of both and, with an HX_MAN model, the regions and words that it attended to.
        """
        request = self._request(text, image, like, None, add, subtract, **options)
        check_not_empty(request.clauses)

        def explained(view: IndexView, item: Item) -> Explanation:
            second = self._service.moment_found(view, request, item)
            return explain(view, self._service.clauses_sought(view, request), item, second)

        return self._ask_about(id, explained)

    def embed(self, text: str | None = None, *, image: Picture | None = None) -> Floats:
        """Return the backbone's unit vector for a text or an image, as `export` writes them."""
        clauses = main_clauses(text, image)
        if not clauses:
            raise HxmanError("facade.nothing_to_embed")
        model = self._service.ask(lambda view: view.model)
        coded = model.code(clauses[0].modality, features_of(model, clauses[0]))
        return model.embeddings(coded.vectors).ravel().astype("f4")

    # Browsing

    def items(self, **filters: Unpack[FilterOptions]) -> Iterator[ItemDetails]:
        """Go through all the items that a search without a query would list, the oldest first.

        They are read a batch at a time, and you may write meanwhile. An item that is added after
        the call is not among them.
        """
        request = SearchRequest.of([], **filters)

        def ids_and_filter(view: IndexView) -> tuple[list[int], CompiledFilter]:
            scope = Scope(view, request)
            return view.store.ids(scope.condition), scope.filter

        def read(batch: list[int], view: IndexView) -> list[ItemDetails]:
            passing = [item for item in view.get(batch) if view.may_show(item) and only.rows(item)]
            return item_details(view, passing)

        ids, only = self._service.ask(ids_and_filter)
        return (item for batch in batches(ids) for item in self._service.ask(partial(read, batch)))

    def newest(
        self, *, k: int = 10, offset: int = 0, **filters: Unpack[FilterOptions]
    ) -> list[ItemDetails]:
        """List the items that were added last.

        Args:
            k: How many to return.
            offset: How many to skip first.
            filters: As for `search`. Without `find`, everything but texts is listed.
        """
        offset = whole_number("offset", offset, 0)
        k = whole_number("k", k, 1)
        return self._browse(filters, lambda browser: browser.newest(offset, k))

    def months(self, **filters: Unpack[FilterOptions]) -> list[ValueCount]:
        """Count the items that were taken in each month. The filters are as for `newest`.

        Returns:
            Months such as "2024-06", the latest first; and then "undated", if any item is.
        """
        return self._browse(filters, Browser.months)

    def in_month(
        self, month: str, *, k: int = 100, offset: int = 0, **filters: Unpack[FilterOptions]
    ) -> list[ItemDetails]:
        """List the items of a month such as "2024-06", the latest first. See also `newest`."""
        offset = whole_number("offset", offset, 0)
        k = whole_number("k", k, 1)
        return self._browse(filters, lambda browser: browser.in_month(month, offset, k))

    def facets(
        self, containing: str = "", *, k: int = 10, **filters: Unpack[FilterOptions]
    ) -> Facets:
        """Count the commonest folders, places and keywords of the items that pass the filters.

        Args:
            containing: Count only the names that hold this text.
            k: How many of each to return.
            filters: As for `newest`.
        """
        k = whole_number("k", k, 1)
        return self._browse(filters, lambda browser: browser.facets(containing, k))

    def fields(self, **filters: Unpack[FilterOptions]) -> list[FieldSummary]:
        """Describe the labels and the fields that are worth choosing from, with their values."""
        request = SearchRequest.of([], **filters)
        return self._service.ask(lambda view: field_summaries(Scope(view, request)))

    def folders(self, parent: str | None = None, **filters: Unpack[FilterOptions]) -> list[Folder]:
        """List the folders directly below `parent` that hold items; by default, the topmost."""
        return self._browse(filters, lambda browser: browser.folders(parent))

    def ids(self, **filters: Unpack[FilterOptions]) -> list[int]:
        """List the ids of all the items that pass the filters, which are as for `newest`."""
        return self._browse(filters, Browser.ids)

    def shared_as(self) -> str | None:
        """Return the name of the shared link through which the collection is seen, if any."""
        return self._service.ask(lambda view: view.share.name if view.share else None)

    def item(self, id: int) -> ItemDetails:
        """Return all that is known of the item with this id."""
        return self._ask_about(id, lambda view, item: item_details(view, [item])[0])

    def get(self, key: str | int) -> KeyedItem | None:
        """Return the item with this key, in a form that `upsert` takes. None if there is none."""
        wanted = checked_key(key)
        try:
            return self._service.ask(lambda view: keyed_details(view, wanted))
        except AbsentError:
            return None

    def thumbnail(
        self, id: int, *, size: ThumbnailSize = "small", at: float | None = None
    ) -> bytes:
        """Return a JPEG of an image or a video.

        Args:
            id: The item's id.
            size: "small" is at most 360 pixels long, and is usually kept in the collection.
                "large" is at most 2,000, and is made from the file.
            at: Which second of a video to show. By default it is its first scene.
        """
        return self._ask_about(id, lambda view, item: thumbnail_of(view, item, size, at))

    def original(self, id: int) -> Original:
        """Return an item's own file, in a form that can be read only while it is as indexed."""
        return self._ask_about(id, original_of)

    def transcript(self, id: int) -> list[Passage]:
        """Return the subtitles of a video or a recording, or else what was heard in it."""
        item = self._ask_about(id, lambda _, item: item)
        heard = [(segment.start or 0, segment.text) for segment in item.segments_in("text")]
        return [Passage(*passage) for passage in item.metadata.subtitles or heard]

    def playable(
        self,
        id: int,
        *,
        format: Literal["mp4", "webm"] = "mp4",
        on_progress: Callable[[float], None] | None = None,
    ) -> Path:
        """Return a copy of a video or a recording that browsers play. It lies in the cache.

        Args:
            id: The item's id.
            format: "mp4" has H.264 and AAC, and "webm" has VP8 or VP9 and Opus or Vorbis.
            on_progress: While the copy is made, it gets the second that has been reached.
        """
        one_of("format", format, ("mp4", "webm"))
        item = self._ask_about(id, lambda _, item: item)
        return playable_copy(self._service.store.location, item, format, on_progress)

    def _request(
        self,
        text: str | None = None,
        image: Picture | None = None,
        like: int | None = None,
        vector: ArrayLike | None = None,
        add: Iterable[QueryPart] = (),
        subtract: Iterable[QueryPart] = (),
        **options: Any,
    ) -> SearchRequest:
        clauses = main_clauses(text, image)
        if vector is not None:
            model = self._service.ask(lambda view: view.model)
            clauses.append(QueryClause(Embedding.of(vector, model)))
        clauses += weighted_clauses(add, 1, self._look_up)
        clauses += weighted_clauses(subtract, -1, self._look_up)
        if like is not None:
            item_id = whole_number("like", like, 0, LARGEST_ID)
            clauses.append(ItemClause(self._service.item(item_id)))
        return SearchRequest.of(clauses, has_text=bool(text), **options)

    def _look_up(self, part: ItemQuery) -> Item:
        holder = part.collection or self
        return holder._ask_about(part.id, lambda _, item: item)

    def _ask_about(self, id: int, question: Callable[[IndexView, Item], Result]) -> Result:
        item_id = whole_number("id", id, 0, LARGEST_ID)
        return self._service.ask(lambda view: question(view, listed_item(view, item_id)))

    def _browse(self, filters: FilterOptions, question: Callable[[Browser], Result]) -> Result:
        values = with_defaults(FilterOptions, filters)
        kind = kind_to_find(values["find"])
        only = filter_of(values)
        return self._service.ask(lambda view: question(Browser(view, kind, only)))


def open_for_reading(path: str | os.PathLike[str] | None = None) -> CollectionReader:
    """Open a collection only to search and list it. A short script starts sooner this way."""
    return CollectionReader(SearchService(path))
