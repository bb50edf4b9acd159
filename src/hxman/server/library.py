"""The served collections. Each method turns a request into a call, and its result into JSON.

Any of them may take a while, so the routes run them in threads.
"""

import os
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import asdict
from typing import NamedTuple, TypeVar

from prometheus_client import Counter

from hxman import (
    Collection,
    CollectionReader,
    Facets,
    FieldSummary,
    Folder,
    ItemDetails,
    ItemQuery,
    KeyedItem,
    Original,
    SearchResults,
    ValueCount,
)
from hxman.core.search_options import FilterOptions, SearchOptions, as_keywords
from hxman.media.image.files import ImageFile, UnreadableImageError
from hxman.messages.errors import AbsentError, HxmanError, TokenError
from hxman.messages.notices import Notice, collected_warnings, recognised
from hxman.messages.visitors import for_a_visitor
from hxman.server import answers
from hxman.server.answers import JsonObject, UrlParameters
from hxman.server.refusals import RefusalError, status_of
from hxman.server.request_schemas import (
    ExplainBody,
    FacetParameters,
    FilterParameters,
    FolderParameters,
    ListParameters,
    MonthParameters,
    PartBody,
    QueryBody,
    RankingParameters,
    SearchParameters,
    SuggestionParameters,
)
from hxman.server.served import ServedCollection
from hxman.server.uploads import Uploads, checked_upload
from hxman.util.arguments import weighted

Result = TypeVar("Result")
WeightedPart = tuple[float, str | ImageFile | ItemQuery]

_TRIAL_QUERY = "photo"
_SUMMARY_OF_NOTHING = {
    "images": 0,
    "texts": 0,
    "videos": 0,
    "recordings": 0,
    "bits": 0,
    "model": "",
    "trained": False,
    "waiting": 0,
    "unfinished": 0,
    "with": [],
    "seconds_left": None,
    "skipped_count": 0,
}


class _Visit(NamedTuple):
    """A visitor's token, and its collection as the token shows it."""

    token: str
    reader: CollectionReader


class Library:
    """The collections of one server, by their names. A name of None stands for the first."""

    def __init__(self, locations: Sequence[str | os.PathLike[str] | None]) -> None:
        self.uploads = Uploads()
        self.is_warm = True
        self.takes_writes = False
        self.searches = Counter(
            "hxman_searches", "Searches by what they found", ["collection", "found"], registry=None
        )
        self._visit: _Visit | None = None
        self._served: dict[str, ServedCollection] = {}
        for location in locations:
            collection = Collection(location)
            name = os.fsencode(collection.name).decode(errors="replace")
            while name in self._served:
                name = f"{name}-{len(self._served) + 1}"
            self._served[name] = ServedCollection(collection)

    def __getitem__(self, name: str | None) -> ServedCollection:
        served = self._served.get(name or self.names[0])
        if served is None:
            raise RefusalError("http.no_such_collection", 404, names=", ".join(self.names))
        return served

    @property
    def names(self) -> list[str]:
        """The collections' names, in the order in which they were given."""
        return list(self._served)

    def for_visitor(self, token: str) -> "Library":
        """Return a library of only the collection that made this token, as its holder sees it."""
        for name, served in self._served.items():
            try:
                reader = served.collection.for_visitor(token)
            except HxmanError as error:
                if error.code == "visitor.bad_token" or isinstance(error, AbsentError):
                    continue
                raise
            library = copy(self)
            library._served = {name: served}
            library._visit = _Visit(token, reader)
            return library
        raise TokenError("visitor.bad_token")

    def told(self, message: Notice, name: str | None) -> JsonObject:
        """Return a warning or a refusal as this request may read it."""
        if self._visit:
            return answers.notice_json(for_a_visitor(message))
        return answers.notice_json(message, self._flag_for(message, name))

    def _flag_for(self, notice: Notice, name: str | None) -> str:
        """Return the flag of the collection that a notice names, or else of the one asked."""
        english = notice.sentence()
        for served in self._served.values():
            if served.collection.location in english:
                return served.flag
        asked = self._served.get(name or self.names[0])
        return asked.flag if asked else ""

    def awaits_first_write(self, name: str | None) -> bool:
        """Say whether it answers as an empty one, so that a load balancer sends that write."""
        return self.takes_writes and self[name].is_new()

    def answers_a_search(self, name: str) -> bool:
        """Try one, since only that touches all that may be missing: store, files and model."""
        try:
            self._ask(name, lambda reader: reader.search(_TRIAL_QUERY, details=True), if_new=None)
        except (HxmanError, OSError):
            return False
        return True

    def info(self, name: str | None) -> JsonObject:
        """Describe a collection in full."""
        info = self[name].collection.info()
        return {"name": name or self.names[0], **info, "skipped": self.reasons(info["skipped"])}

    def reasons(self, skipped: Mapping[str, str]) -> dict[str, str]:
        """Say why files were skipped, in the language of the request."""
        return {path: answers.sentence(recognised(skipped[path], "unreadable")) for path in skipped}

    def summary(self, name: str) -> JsonObject:
        """Describe a collection in short."""
        served = self[name]
        summary = served.summary()
        return {
            "name": name,
            **(summary or _SUMMARY_OF_NOTHING),
            "exists": summary is not None,
            "command": f"hxman index{served.flag}",
            "activity": self.activity(name),
        }

    def activity(self, name: str | None) -> JsonObject:
        """Describe a collection's work in the background."""
        served = self[name]
        return answers.activity_json(served.collection.background.activity(), served.flag)

    def hits(self, asked: SearchParameters, image: bytes | None = None) -> list[JsonObject]:
        """Answer a search in a URL, perhaps with an uploaded picture."""
        parts: list[WeightedPart] = []
        if image is not None:
            parts.append((1, checked_upload(image)))
        if asked.like is not None:
            parts.append(
                (1, ItemQuery(asked.like, 0, self.holder_of(asked.like, asked.collection)))
            )
        parts += map(weighted, asked.add)
        parts += [(-weight, text) for weight, text in map(weighted, asked.subtract)]
        return [hit.as_json() for hit in self._search(asked, asked.q, parts)]

    def page(self, query: QueryBody) -> JsonObject:
        """Answer one search of a batch."""
        name = query.collection
        text, others = _text_and_others(query.q, self._parts(query.parts, name))
        results = self._search(query, text, others, query.vector, details=True)
        total = results.total if query.total else None  # Counting may add a notice.
        notices = [self.told(note, name) for note in results.notices]
        return {
            "results": [
                answers.result_json(hit, details, self._in_url(name))
                for hit, details in zip(results, results.details, strict=True)
            ],
            "total": total,
            "facets": results.facets,
            "understood": [answers.reading_json(reading) for reading in results.understood],
            "searched": results.searched,
            "milliseconds": results.milliseconds,
            "strong": results.strong,
            "notes": [notice["detail"] for notice in notices],
            "notices": notices,
        }

    def suggestions(self, asked: SuggestionParameters) -> list[JsonObject]:
        """Complete a query that is being typed."""
        filters = as_keywords(FilterOptions, vars(asked))
        suggested = self._ask(
            asked.collection,
            lambda collection: collection.suggest(asked.q, k=asked.k, **filters),
            if_new=list[ValueCount](),
        )
        return answers.counts_json(suggested)

    def get(self, name: str | None, key: str) -> KeyedItem | None:
        """Return the item with this key."""
        return self._reader(name).get(key) if self._visit else self[name].get(key)

    def explain(self, asked: ExplainBody) -> JsonObject:
        """Explain why an item answers a query."""
        parts = self._parts(asked.parts, asked.collection)
        collection = self.holder_of(asked.item, asked.collection)
        text, others = _text_and_others(asked.q, parts)
        options = as_keywords(SearchOptions, vars(asked))
        with collected_warnings():  # The search has given them.
            return asdict(collection.explain(asked.item, text, add=others, **options))

    def newest(self, asked: ListParameters) -> list[JsonObject]:
        """List the items that were added last."""
        filters = as_keywords(FilterOptions, vars(asked))
        items = self._ask(
            asked.collection,
            lambda collection: collection.newest(k=asked.k, offset=asked.offset, **filters),
            if_new=list[ItemDetails](),
        )
        return [answers.item_json(item, self._in_url(asked.collection)) for item in items]

    def months(self, asked: FilterParameters) -> list[JsonObject]:
        """Count each month's items."""
        filters = as_keywords(FilterOptions, vars(asked))
        months = self._ask(
            asked.collection,
            lambda collection: collection.months(**filters),
            if_new=list[ValueCount](),
        )
        return answers.counts_json(months)

    def in_month(self, month: str, asked: MonthParameters) -> list[JsonObject]:
        """List one month's items."""
        filters = as_keywords(FilterOptions, vars(asked))
        items = self._ask(
            asked.collection,
            lambda collection: collection.in_month(
                month, k=asked.k, offset=asked.offset, **filters
            ),
            if_new=list[ItemDetails](),
        )
        return [answers.item_json(item, self._in_url(asked.collection)) for item in items]

    def facets(self, asked: FacetParameters) -> JsonObject:
        """Count the commonest folders, places and keywords."""
        filters = as_keywords(FilterOptions, vars(asked))
        facets = self._ask(
            asked.collection,
            lambda collection: collection.facets(asked.q, k=asked.k, **filters),
            if_new=Facets(kinds={}, folders=[], places=[], keywords=[], unmet=[]),
        )
        return {
            "kinds": facets.kinds,
            "folders": answers.counts_json(facets.folders),
            "places": answers.counts_json(facets.places),
            "keywords": answers.counts_json(facets.keywords),
            "unmet": [answers.sentence(unmet) for unmet in facets.unmet],
        }

    def fields(self, asked: FilterParameters) -> list[JsonObject]:
        """Describe the fields that are worth choosing from."""
        filters = as_keywords(FilterOptions, vars(asked))
        fields = self._ask(asked.collection, lambda c: c.fields(**filters), list[FieldSummary]())
        return [
            {**field._asdict(), "values": answers.counts_json(field.values)} for field in fields
        ]

    def folders(self, asked: FolderParameters) -> list[JsonObject]:
        """List one level of the tree of folders."""
        filters = as_keywords(FilterOptions, vars(asked))
        folders = self._ask(
            asked.collection, lambda c: c.folders(asked.parent, **filters), list[Folder]()
        )
        return [folder._asdict() for folder in folders]

    def ids(self, asked: FilterParameters) -> list[int]:
        """List the ids of all that passes some filters."""
        filters = as_keywords(FilterOptions, vars(asked))
        return self._ask(asked.collection, lambda c: c.ids(**filters), list[int]())

    def shared_as(self) -> str | None:
        """Return the name of the visitor's shared link."""
        return self._visit.reader.shared_as() if self._visit else None

    def missing(self, name: str | None, ids: Sequence[int]) -> list[str]:
        """Name the items that have gone, or whose files are not there."""
        missing = []
        for item_id in dict.fromkeys(ids):
            try:
                path = self.holder_of(item_id, name).item(item_id).path
            except HxmanError as error:
                if status_of(error) != 404:
                    raise
                missing.append(str(item_id))
                continue
            if path and not os.path.exists(path):
                missing.append(path)
        return missing

    def item(self, name: str | None, item_id: int) -> JsonObject:
        """Describe one item."""
        return answers.item_json(self.holder_of(item_id, name).item(item_id), self._in_url(name))

    def originals(self, name: str | None, ids: Sequence[int]) -> tuple[list[Original], list[str]]:
        """Return the originals that the collection has, and a reason for each of the others."""
        originals = []
        reasons = []
        for item_id in dict.fromkeys(ids):
            try:
                originals.append(self.holder_of(item_id, name).original(item_id))
            except HxmanError as error:
                if status_of(error) != 404 and not isinstance(error, UnreadableImageError):
                    raise
                reasons.append(str(error))
        return originals, reasons

    def holder_of(self, item_id: int, name: str | None) -> CollectionReader:
        """Return the collection in which to look for an item. A new one has none."""
        if self.awaits_first_write(name):
            raise RefusalError("http.nothing_written_yet", 404, id=item_id)
        return self._reader(name)

    def _reader(self, name: str | None) -> CollectionReader:
        served = self[name]  # It refuses the name of any other collection.
        return self._visit.reader if self._visit else served.collection

    def _in_url(self, name: str | None) -> UrlParameters:
        return {"collection": name, "token": self._visit.token if self._visit else None}

    def _search(
        self,
        asked: RankingParameters,
        text: str | None,
        parts: list[WeightedPart],
        vector: list[float] | None = None,
        *,
        details: bool = False,
    ) -> SearchResults:
        options = {"details": details, **as_keywords(SearchOptions, vars(asked))}
        text = text.strip() if text else None  # A box that holds only spaces is an empty one.
        has_a_query = bool(text or parts or vector is not None)
        if has_a_query and asked.similar is not None:
            raise RefusalError("http.similar_and_query", 422)

        def search(collection: CollectionReader) -> SearchResults:
            if asked.similar is not None:
                return collection.similar(asked.similar, **options)
            return collection.search(text, vector=vector, add=parts, **options)

        results = self._ask(asked.collection, search, if_new=SearchResults())
        if has_a_query and not asked.offset:  # A later page is no new search.
            found = "something" if results and results.strong != 0 else "nothing"
            self.searches.labels(asked.collection or self.names[0], found).inc()
        return results

    def _ask(
        self, name: str | None, question: Callable[[CollectionReader], Result], if_new: Result
    ) -> Result:
        """A new collection is asked too, so that it refuses a bad request as any other would."""
        is_new = self.awaits_first_write(name)
        try:
            with collected_warnings():  # They are for the client, and not for the server's log.
                return question(self._reader(name))
        except AbsentError:
            if is_new:
                return if_new
            raise

    def _parts(self, parts: list[PartBody], name: str | None) -> list[WeightedPart]:
        return [(part.weight, self._content(part, name)) for part in parts]

    def _content(self, part: PartBody, name: str | None) -> str | ImageFile | ItemQuery:
        if part.item is not None:
            holder = self.holder_of(part.item, part.collection or name)
            return ItemQuery(part.item, part.second, holder)
        if part.upload is not None:
            return self.uploads[part.upload]
        return part.text or ""


def _text_and_others(
    text: str | None, parts: list[WeightedPart]
) -> tuple[str | None, list[WeightedPart]]:
    """Without a text, a first part that is a text of weight 1 is the one that is parsed."""
    if text or not parts:
        return text, parts
    weight, content = parts[0]
    if weight == 1 and isinstance(content, str) and content.strip():
        return content, parts[1:]
    return None, parts
