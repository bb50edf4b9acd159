"""The served collections. Each method turns a request into a call, and its result into JSON.

Any of them may take a while, so the routes run them in threads.
"""

import os
from collections.abc import Callable, Sequence
from dataclasses import asdict
from typing import TypeVar

from hxman import Collection, Facets, ItemDetails, ItemQuery, Original, SearchResults, ValueCount
from hxman.core.search_options import FilterOptions, SearchOptions, as_keywords
from hxman.media.image.files import ImageFile, UnreadableImageError
from hxman.messages.errors import AbsentError, HxmanError
from hxman.messages.notices import Notice, collected_warnings, recognised
from hxman.server import answers
from hxman.server.answers import JsonObject
from hxman.server.refusals import RefusalError, status_of
from hxman.server.request_schemas import (
    ExplainBody,
    FacetParameters,
    FilterParameters,
    ListParameters,
    MonthParameters,
    PartBody,
    QueryBody,
    RankingParameters,
    SearchParameters,
)
from hxman.server.served import ServedCollection
from hxman.server.uploads import Uploads, checked_upload
from hxman.util.arguments import weighted

Result = TypeVar("Result")
WeightedPart = tuple[float, str | ImageFile | ItemQuery]

_TRIAL_QUERY = [PartBody(text="photo")]
_SUMMARY_OF_NOTHING = {
    "images": 0,
    "texts": 0,
    "videos": 0,
    "recordings": 0,
    "bits": 0,
    "model": "",
    "trained": False,
    "waiting": 0,
    "seconds_left": None,
    "skipped_count": 0,
}


class Library:
    """The collections of one server, by their names. A name of None stands for the first."""

    def __init__(self, locations: Sequence[str | os.PathLike[str] | None]) -> None:
        self.uploads = Uploads()
        self.is_warm = True
        self.takes_writes = False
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

    def flag_for(self, notice: Notice, name: str | None) -> str:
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
            self.page(QueryBody(collection=name, parts=_TRIAL_QUERY))
        except (HxmanError, OSError):
            return False
        return True

    def info(self, name: str | None) -> JsonObject:
        """Describe a collection in full."""
        info = self[name].collection.info()
        reasons = {
            path: answers.sentence(recognised(reason, "unreadable"))
            for path, reason in info["skipped"].items()
        }
        return {"name": name or self.names[0], **info, "skipped": reasons}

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
        return [hit.as_json() for hit in self._search(asked.q, parts, asked, details=False)]

    def page(self, query: QueryBody) -> JsonObject:
        """Answer one search of a batch."""
        name = query.collection
        text, others = _text_and_others(self._parts(query.parts, name))
        results = self._search(text, others, query, details=True)
        notices = [answers.notice_json(note, self.flag_for(note, name)) for note in results.notices]
        return {
            "results": [
                answers.result_json(hit, details, name)
                for hit, details in zip(results, results.details, strict=True)
            ],
            "understood": [answers.reading_json(reading) for reading in results.understood],
            "searched": results.searched,
            "milliseconds": results.milliseconds,
            "strong": results.strong,
            "notes": [notice["detail"] for notice in notices],
            "notices": notices,
        }

    def explain(self, asked: ExplainBody) -> JsonObject:
        """Explain why an item answers a query."""
        parts = self._parts(asked.parts, asked.collection)
        collection = self.holder_of(asked.item, asked.collection)
        text, others = _text_and_others(parts)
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
        return [answers.item_json(item, asked.collection) for item in items]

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
        return [answers.item_json(item, asked.collection) for item in items]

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

    def item(self, name: str | None, item_id: int) -> JsonObject:
        """Describe one item."""
        return answers.item_json(self.holder_of(item_id, name).item(item_id), name)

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

    def holder_of(self, item_id: int, name: str | None) -> Collection:
        """Return the collection in which to look for an item. A new one has none."""
        if self.awaits_first_write(name):
            raise RefusalError("http.nothing_written_yet", 404, id=item_id)
        return self[name].collection

    def _search(
        self,
        text: str | None,
        parts: list[WeightedPart],
        asked: RankingParameters,
        *,
        details: bool,
    ) -> SearchResults:
        options = as_keywords(SearchOptions, vars(asked))
        return self._ask(
            asked.collection,
            lambda collection: collection.search(text, add=parts, details=details, **options),
            if_new=SearchResults(),
        )

    def _ask(
        self, name: str | None, question: Callable[[Collection], Result], if_new: Result
    ) -> Result:
        """A new collection is asked too, so that it refuses a bad request as any other would."""
        is_new = self.awaits_first_write(name)
        try:
            with collected_warnings():  # They are for the client, and not for the server's log.
                return question(self[name].collection)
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


def _text_and_others(parts: list[WeightedPart]) -> tuple[str | None, list[WeightedPart]]:
    """A first part that is a text of weight 1 is the query's own text, which is parsed."""
    weight, content = parts[0]
    if weight == 1 and isinstance(content, str) and content:
        return content, parts[1:]
    return None, parts
