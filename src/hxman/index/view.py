"""One state of a collection, with the models that belong to it."""

from collections import Counter
from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np

from hxman.core.features import Modality
from hxman.core.items import Item, Source
from hxman.core.records import SKIPS
from hxman.index import progress
from hxman.index.feature_flags import FeatureFlags
from hxman.index.reader import IndexReader
from hxman.messages.errors import ChangedError
from hxman.messages.notices import notice
from hxman.models.model import Model
from hxman.schema.conditions import has
from hxman.schema.terms import of_kind, of_source
from hxman.sources.arrivals import is_away
from hxman.store.protocol import MAIN, Snapshot, VectorField, sample
from hxman.util.arrays import Codes, Floats, Vectors, batches, quantise, restore

_SAMPLE_SIZE = 128
"""So many vectors give the distance between two quartiles to within about a tenth."""


class IndexView(IndexReader):
    """What a search reads: the items, their vectors, and the models that made them."""

    def __init__(
        self, store: Snapshot, models: Mapping[str, Model], samples: dict[VectorField, Vectors]
    ) -> None:
        """`models` has each space's model by its role. `samples` is a cache that outlives views."""
        super().__init__(store)
        self._samples = samples
        self.models = models
        self.model = models[MAIN]
        self._is_away = cache(is_away)

    def vector_field(self, modality: Modality, role: str = MAIN) -> VectorField:
        return self.store.spaces[role], modality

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
        rows = self.store.rows(self.vector_field(kind), list(set(ids)))
        if not rows.keys() >= set(ids):
            raise ChangedError(notice("changed.an_item"))
        vectors = np.array([rows[item_id].vectors[0] for item_id in ids], np.int8)
        vectors = vectors.reshape(-1, self.store.spaces[MAIN].vector_width)
        return self.model.embeddings(restore(vectors))

    def sample(self, modality: Modality) -> Vectors:
        """The vectors of the oldest items of a modality, which show what is usual."""
        vector_field = self.vector_field(modality)
        if vector_field in self._samples:
            return self._samples[vector_field]
        vectors = quantise(sample(self.store, vector_field, slice(_SAMPLE_SIZE)))
        if len(vectors) == _SAMPLE_SIZE:  # Later items cannot change it.
            self._samples[vector_field] = vectors
        return vectors

    def is_offline(self, item: Item) -> bool:
        """Whether the item's file lies on a drive that is away."""
        if item.kind == "text" or not item.file:
            return False
        root = item.listings[0].source.root
        folder = item.file.parent
        return self._is_away(root if root.is_absolute() else folder, folder)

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
            "with": list(FeatureFlags.of(self.store).on),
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
        if not is_away(source.root, source.root):
            return False
        return self.count_matching(has(of_source(source))) > 0
