"""One state of a collection, with the models that belong to it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hxman.core.features import Modality
from hxman.core.items import Item, Listing, Source
from hxman.core.records import SKIPS
from hxman.core.settings import FieldChoice
from hxman.index import progress
from hxman.index.click_model import NO_CLICKS, ClickModel
from hxman.index.feature_flags import FeatureFlags
from hxman.index.notes import CLICK_MODEL, TOKEN_SECRET, UNFINISHED_JOBS
from hxman.index.pair_space import pair_field
from hxman.index.reader import IndexReader
from hxman.index.shares import Share, share_called
from hxman.index.tokens import grant_in
from hxman.messages.errors import ChangedError, HxmanError, StoreError, TokenError
from hxman.messages.notices import collected_warnings, notice
from hxman.models.model import Model
from hxman.schema.columns import OF_ANY_TYPE
from hxman.schema.conditions import Condition, Not, all_of, beginning, has, holds
from hxman.schema.filters import CompiledFilter, Filter
from hxman.schema.known_fields import KnownFields
from hxman.schema.terms import ALBUM_COPY, HIDDEN, of_kind, of_source
from hxman.sources.arrivals import away_among, is_away
from hxman.store.protocol import BACKBONE, MAIN, Snapshot, Space, VectorField, sample
from hxman.util.arrays import Codes, Floats, Vectors, batches, quantise, restore

_FOLDERS_AT_ONCE = 12
"""How many folders one probe checks, before a slow drive is taken to hang."""
_SAMPLE_SIZE = 128
"""So many vectors give the distance between two quartiles to within about a tenth."""


class _Place(NamedTuple):
    """The folder of an item's file, and the root that must be there for it."""

    root: Path
    folder: Path


def _place_of(item: Item) -> _Place | None:
    source, entry = item.listings[0]
    if item.kind == "text" or not entry.path:
        return None
    folder = source.file(entry.folder)
    return _Place(source.root if source.root.is_absolute() else folder, folder)


@dataclass(frozen=True)
class SourceState:
    """A folder or a table that was indexed.

    Attributes:
        path: Where it lies.
        items: How many of its items are encoded.
        waiting: How many more are known, and yet to be encoded.
        unfinished: Whether its indexing is under way, or was stopped.
        offline: Whether its drive is away.
        skipped: Why each of some files could not be indexed.
    """

    path: str
    items: int
    waiting: int
    unfinished: bool
    offline: bool
    skipped: dict[str, str]


@dataclass
class ViewCache:
    """What is slow to read, and serves one view after another."""

    models: dict[Space, Model] = field(default_factory=dict)
    samples: dict[VectorField, Vectors] = field(default_factory=dict)
    clicks: dict[str, ClickModel] = field(default_factory=dict)
    """The latest one, under its blob's name."""


class IndexView(IndexReader):
    """What a search reads: the items, their vectors, and the models that made them."""

    def __init__(
        self,
        store: Snapshot,
        models: Mapping[str, Model],
        shared: ViewCache,
        token: str | None = None,
    ) -> None:
        """`models` has each space's model by its role. With a `token`, it is a visitor's view."""
        super().__init__(store)
        self._shared = shared
        self.models = models
        self.model = models[MAIN]
        self._role = MAIN
        self._is_away: dict[_Place, bool] = {}
        self.grant = None if token is None else grant_in(token, self.setting(TOKEN_SECRET))
        """What the visitor may see. It is None for the collection's owner."""
        self.share: Share | None = None
        if self.grant and self.grant.share:
            self.share = share_called(self.notes, self.grant.share)
            if self.share is None:
                raise TokenError("visitor.bad_token")

    @cached_property
    def fields(self) -> KnownFields:
        """The fields that a request may name."""
        if self.grant is None:
            return self.known_fields()
        return self.known_fields(FieldChoice.of(self.settings.public or ()))

    @cached_property
    def allowed(self) -> CompiledFilter:
        """The filter that a visitor's token forces. One that no longer parses is refused."""
        filters = {"where": self.grant.where} if self.grant else {}
        try:
            with collected_warnings():  # They may name a private field.
                forced = Filter.of_options(self.share.filters if self.share else filters)
                return forced.compiled(self.known_fields())
        except StoreError:
            raise
        except HxmanError as error:
            raise TokenError("visitor.outdated") from error

    def compiled(self, only: Filter) -> CompiledFilter:
        """Settle what a request's filter means here, and add the one that a token forces."""
        if self.grant is None:
            return only.compiled(self.fields)
        if any(criterion.is_private for criterion in only.criteria):
            raise HxmanError("visitor.private_filter")
        compiled = only.compiled(self.fields)
        conditions = {notice("criterion.allowed"): self.allowed.condition, **compiled.conditions}
        return CompiledFilter(conditions, self.allowed.on_a_row + compiled.on_a_row)

    def shown(self, only: Filter) -> Condition | None:
        """The condition that leaves out hidden items, album copies and what a token forbids.

        It is None if there is nothing to leave out.
        """
        conditions = [self.allowed.condition] if self.grant else []
        left_out = [ALBUM_COPY] if only.hidden and not self.grant else [ALBUM_COPY, HIDDEN]
        if self.count_matching(has(*left_out)):  # Most collections need no such test.
            conditions.append(Not(has(*left_out)))
        return all_of(*conditions) if conditions else None

    def check_has_public_fields(self) -> None:
        """Until the owner has chosen, the words of every field would answer a visitor's guesses."""
        if self.settings.public is None and self.count_matching(beginning(OF_ANY_TYPE)):
            raise TokenError("visitor.needs_public")

    def may_show(self, item: Item) -> bool:
        """Whether an item is listed, and passes the filter that a token forces."""
        if self.grant is None or not item.listings:
            return bool(item.listings)
        if item.is_hidden or item.is_album_copy:
            return False
        return holds(self.allowed.condition, self.terms_of(item)) and bool(self.allowed.rows(item))

    def visible_part(self, item: Item) -> Item:
        """Return an item without the titles and labels of the rows that a token keeps back."""
        if self.grant is None or len(item.variants) == 1:
            return item
        passing = self.allowed.rows(item)
        shown: set[str] = set()
        kept_back: set[str] = set()
        for row in item.table_rows:
            (shown if row.fields in passing else kept_back).update(row.captions, row.labels)
        kept_back -= shown
        listings = []
        for source, entry in item.listings:
            captions = tuple(text for text in entry.captions if text not in kept_back)
            labels = tuple(text for text in entry.labels if text not in kept_back)
            listings.append(Listing(source, replace(entry, captions=captions, labels=labels)))
        return replace(item, listings=tuple(listings))

    @cached_property
    def clicks(self) -> ClickModel:
        """What the collection has learned from clicks."""
        name = self.setting(CLICK_MODEL)
        if name is None:
            return NO_CLICKS
        model = self._shared.clicks.get(name) or ClickModel.read(self.store, name)
        self._shared.clicks = {name: model}
        return model

    def with_clicks(self, clicks: ClickModel) -> "IndexView":
        """The same state, as it would be searched with other clicks."""
        view = copy(self)
        view.clicks = clicks
        return view

    def for_embeddings(self) -> "IndexView":
        """The same state, with a model that can code a bare embedding. HX_MAN needs its tokens."""
        if not self.model.method.needs_tokens and self.model.keeps_embeddings:
            return self
        if BACKBONE not in self.models:
            raise HxmanError("search_request.takes_no_vector")
        view = copy(self)
        view.model = self.models[BACKBONE]
        view.models = {MAIN: view.model}
        view._role = BACKBONE
        return view

    @property
    def pair_field(self) -> VectorField | None:
        """Where the pair codes of `model` lie, if it makes any."""
        return pair_field(self.store) if self._role == MAIN else None

    def vector_field(self, modality: Modality, role: str | None = None) -> VectorField:
        return self.store.spaces[role or self._role], modality

    def codes(self, kind: Modality) -> tuple[list[int], Codes]:
        """The ids of all images or of all texts, in the order added, and their codes."""
        ids: list[int] = []
        codes = bytearray()
        for batch in batches(self.store.ids(has(of_kind(kind)))):
            for item_id, rows in self.store.rows(self.vector_field(kind), batch).items():
                ids.append(item_id)
                codes += rows.codes[0].tobytes()
        return ids, np.frombuffer(codes, np.uint8).reshape(-1, self.store.spaces[MAIN].code_bytes)

    def embeddings(self, kind: Modality, ids: list[int]) -> Floats:
        """The backbone's embedding of each of these items' first segment."""
        return self.model.embeddings(restore(self._first_vectors(kind, ids)))

    def rounded_embeddings(self, kind: Modality, ids: list[int]) -> Vectors:
        """The same in int8, which is how an untrained model's are stored."""
        if self.model.is_untrained:
            return self._first_vectors(kind, ids)
        return quantise(self.embeddings(kind, ids))

    def _first_vectors(self, kind: Modality, ids: list[int]) -> Vectors:
        rows = self.store.rows(self.vector_field(kind), list(set(ids)))
        if not rows.keys() >= set(ids):
            raise ChangedError(notice("changed.an_item"))
        vectors = np.array([rows[item_id].vectors[0] for item_id in ids], np.int8)
        return vectors.reshape(-1, self.store.spaces[MAIN].vector_width)

    def sample(self, modality: Modality) -> Vectors:
        """The vectors of the oldest items of a modality, which show what is usual."""
        vector_field = self.vector_field(modality)
        if vector_field in self._shared.samples:
            return self._shared.samples[vector_field]
        vectors = quantise(sample(self.store, vector_field, slice(_SAMPLE_SIZE)))
        if len(vectors) == _SAMPLE_SIZE:  # Later items cannot change it.
            self._shared.samples[vector_field] = vectors
        return vectors

    def is_offline(self, item: Item) -> bool:
        """Whether the item's file lies on a drive that is away."""
        return self.are_offline([item])[0]

    def are_offline(self, items: Sequence[Item]) -> list[bool]:
        """The same for several items, which is quicker than asking for each."""
        places = [_place_of(item) for item in items]
        unknown = sorted({place for place in places if place} - self._is_away.keys())
        for root, of_root in groupby(unknown, key=lambda place: place.root):
            for batch in batches(of_root, _FOLDERS_AT_ONCE):
                away = away_among(root, {place.folder for place in batch})
                self._is_away |= {place: place.folder in away for place in batch}
        return [place is not None and self._is_away[place] for place in places]

    def unexamined(self) -> dict[str, int]:
        """How many items wait for each of `writing`, `speech` and `meaning`, if any do."""
        conditions = FeatureFlags.of(self.store).unexamined
        if not conditions:
            return {}
        counts = self.store.count(list(conditions.values()))
        return {name: count for name, count in zip(conditions, counts, strict=True) if count}

    def skipped_count(self) -> int:
        return len(self.store.notes(SKIPS))

    def summary(self) -> dict[str, Any]:
        """The part of `info` that is quick to find."""
        waiting = progress.waiting_count(self)
        return {
            "images": self.count("image"),
            "texts": self.count("text"),
            "videos": self.count("video"),
            "recordings": self.count("recording"),
            "bits": self.model.bits,
            "model": self.model.method.name,
            "trained": not self.model.is_untrained,
            "waiting": waiting,
            "unfinished": len(self.store.notes(UNFINISHED_JOBS)),
            "with": list(FeatureFlags.of(self.store).on),
            "seconds_left": progress.seconds_left(self, waiting),
        }

    def info(self) -> dict[str, Any]:
        sources = self.sources
        return {
            **self.summary(),
            "model_id": self.model.id,
            "pair_codes": self.model.pair_coder is not None,
            "backbone": self.model.backbone.name,
            "fast": self.model.backbone.fast,
            "sources": [str(source.path) for source in sources],
            "offline": [str(source.path) for source in sources if self._is_source_away(source)],
            "unexamined": self.unexamined(),
            "missing_parts": progress.missing_parts(self),
            "unfinished_copy_of": self.unfinished_copy().original,
            "excluded": {
                str(source.path): list(source.rules.exclude)
                for source in sources
                if source.rules.exclude
            },
            "skipped": self._skipped(),
            "passed_over": self._passed_over(),
        }

    def source_states(self) -> list[SourceState]:
        """Describe each source, and how far it is indexed."""
        unfinished = self.notes.values(UNFINISHED_JOBS)
        states = []
        for source in self.sources:
            of_the_source = has(of_source(source))
            items, waiting = self.store.count(
                [of_the_source, all_of(of_the_source, progress.WAITING_FILES)]
            )
            states.append(
                SourceState(
                    path=str(source.path),
                    items=items - waiting,
                    waiting=waiting,
                    unfinished=UNFINISHED_JOBS + source.key in unfinished,
                    offline=self._is_source_away(source),
                    skipped={source.shown(s.path): s.reason for s in self.notes.skips(source)},
                )
            )
        return states

    def _skipped(self) -> dict[str, str]:
        if not self.skipped_count():  # One question, where there may be many sources.
            return {}
        return {
            source.shown(skip.path): skip.reason
            for source in self.sources
            for skip in self.notes.skips(source)
        }

    def _passed_over(self) -> dict[str, int]:
        total: Counter[str] = Counter()
        for counts in self.notes.passed_over():
            total.update(counts)
        return dict(total.most_common())

    def _is_source_away(self, source: Source) -> bool:
        if not is_away(source.root):
            return False
        return self.count_matching(has(of_source(source))) > 0
