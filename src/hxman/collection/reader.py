"""Reading a collection: one state of its store, with the model that belongs to it."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

from hxman import environment
from hxman.collection.request import Request
from hxman.errors import ChangedError
from hxman.features import Coded, Modality
from hxman.items import Filter, Hit
from hxman.model.file import from_bytes
from hxman.model.model import Model
from hxman.model.queries import code_query
from hxman.progress import log
from hxman.store.location import open_store
from hxman.store.protocol import Snapshot

Result = TypeVar("Result")

_REPEATS = 5


class Answer(NamedTuple):
    hits: list[Hit]
    modality: Modality
    query: Coded
    searched: int
    """How many items passed the filter."""


@dataclass(frozen=True)
class View:
    location: str
    snapshot: Snapshot
    model: Model

    def search(self, request: Request) -> Answer:
        modality = request.find or self._usually_sought(request)
        query = code_query(self.model, request.terms, modality)
        if searched := self.snapshot.count(modality, request.only):
            hits = self.snapshot.search(
                modality, query, request.k, request.mode, request.only, exact=request.exact
            )
            return Answer(
                [h for h in hits if h.score >= request.min_score], modality, query, searched
            )
        if request.only and self.snapshot.count(modality):
            alone = [
                name for name, one in _each(request.only) if not self.snapshot.count(modality, one)
            ]
            log.warning(
                "No %s has %s.", modality, alone[0] if alone else "all that the filters ask"
            )
        else:
            log.warning("The collection has no %ss; index some, or change --find.", modality)
        return Answer([], modality, query, 0)

    def summary(self) -> dict[str, Any]:
        return {
            "images": self.snapshot.count("image"),
            "texts": self.snapshot.count("text"),
            "bits": self.model.bits,
            "model": self.model.method.name,
            "trained": not self.model.is_untrained,
        }

    def info(self) -> dict[str, Any]:
        sources = self.snapshot.sources()
        skipping = sources if self.snapshot.skipped_count() else []
        return {
            "collection": self.location,
            **self.summary(),
            "backbone": self.model.backbone.name,
            "fast": self.model.backbone.fast,
            "sources": [str(source.path) for source in sources],
            "excluded": {str(s.path): list(s.rules.exclude) for s in sources if s.rules.exclude},
            "skipped": {
                str(source.file(skip.entry)): skip.reason
                for source in skipping
                for skip in self.snapshot.skips(source)
            },
        }

    def _usually_sought(self, request: Request) -> Modality:
        """A picture that is mixed with other things describes a picture."""
        is_one_picture = [term.modality for term in request.terms] == ["image"]
        return "text" if is_one_picture and self.snapshot.count("text") else "image"


def _each(only: Filter) -> Iterator[tuple[str, Filter]]:
    if only.folder:
        yield f"the folder {only.folder}", Filter(folder=only.folder)
    for label in only.labels:
        yield f"the label {label!r}", Filter(labels=(label,))
    for field in only.fields:
        yield f"the field {'='.join(field)}", Filter(fields=(field,))
    if only.first_day or only.last_day:
        yield "a date in that time", Filter(first_day=only.first_day, last_day=only.last_day)


class Reader:
    """Keeps the parsed model between views. Safe to share between threads."""

    def __init__(self, location: str | os.PathLike[str] | None) -> None:
        self.store = open_store(location or environment.default_collection())
        self._loaded: tuple[str, Model] | None = None

    def ask(self, question: Callable[[View], Result]) -> Result:
        """If a writer replaces the generation meanwhile, the new one is asked."""
        for _ in range(_REPEATS):
            with suppress(ChangedError), self.view() as view:
                return question(view)
        with self.view() as view:
            return question(view)

    @contextmanager
    def view(self) -> Iterator[View]:
        with self.store.read() as snapshot:
            loaded = self._loaded  # Read once: another thread may replace it.
            if loaded is None or loaded[0] != snapshot.generation:
                loaded = self._loaded = snapshot.generation, self.parse(snapshot.model())
            yield View(self.store.location, snapshot, loaded[1])

    def parse(self, model: bytes) -> Model:
        return from_bytes(model, f"The model in {self.store.location}")
