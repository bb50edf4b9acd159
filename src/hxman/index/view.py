"""One state of a collection, with the models that belong to it."""

from collections import Counter
from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np

from hxman.core.features import Modality
from hxman.core.items import Item, Source
from hxman.core.records import SKIPS
from hxman.index.feature_flags import FeatureFlags
from hxman.index.progress import missing_parts, progress
from hxman.index.reader import IndexReader
from hxman.messages.errors import ChangedError
from hxman.models.model import Model
from hxman.schema.conditions import has
from hxman.schema.terms import of_kind, of_source
from hxman.sources.arrivals import is_away
from hxman.store.protocol import MAIN, Snapshot, VectorField
from hxman.util.arrays import Codes, Floats, batches, restore


class IndexView(IndexReader):
    def __init__(self, store: Snapshot, models: Mapping[str, Model]) -> None:
        super().__init__(store)
        self.models = models
        """By role."""
        self.model = models[MAIN]
        self._is_away = cache(is_away)

    def vector_field(self, modality: Modality, role: str = MAIN) -> VectorField:
        return self.store.spaces[role], modality

    def codes(self, kind: Modality) -> tuple[list[int], Codes]:
        """All ids of the images or of the texts, in the order added, and their codes."""
        vector_field, ids, codes = self.vector_field(kind), list[int](), bytearray()
        for batch in batches(self.store.ids(has(of_kind(kind)))):
            rows = self.store.rows(vector_field, batch)
            ids += rows
            codes += b"".join(own.codes[0].tobytes() for own in rows.values())
        return ids, np.frombuffer(codes, np.uint8).reshape(-1, vector_field[0].code_bytes)

    def embeddings(self, kind: Modality, ids: list[int]) -> Floats:
        """The backbone's, of each one's first part."""
        rows = self.store.rows(vector_field := self.vector_field(kind), list(set(ids)))
        if not rows.keys() >= set(ids):
            raise ChangedError("An item")
        vectors = np.array([rows[item].vectors[0] for item in ids], np.int8)
        return self.model.embeddings(restore(vectors.reshape(-1, vector_field[0].vector_width)))

    def summary(self) -> dict[str, Any]:
        return {
            "images": self.count("image"),
            "texts": self.count("text"),
            "videos": self.count("video"),
            "recordings": self.count("recording"),
            "bits": self.model.bits,
            "model": self.model.method.name,
            "trained": not self.model.is_untrained,
            **progress(self),
        }

    def is_offline(self, item: Item) -> bool:
        """Whether its file lies on a drive that is away."""
        if item.kind == "text" or not item.file:
            return False
        root, folder = item.listings[0].source.root, item.file.parent
        return self._is_away(root if root.is_absolute() else folder, folder)

    def unexamined(self) -> dict[str, int]:
        """How many items wait for the passes for writing and for speech."""
        passes = FeatureFlags.of(self.store).unexamined
        counts = self.store.count([*passes.values()]) if passes else []
        return {name: count for name, count in zip(passes, counts, strict=True) if count}

    def skipped_count(self) -> int:
        return len(self.store.notes(SKIPS))

    def info(self) -> dict[str, Any]:
        sources = self.sources
        skipping = sources if self.skipped_count() else []
        return {
            **self.summary(),
            "model_id": self.model.id,
            "backbone": self.model.backbone.name,
            "fast": self.model.backbone.fast,
            "sources": [str(source.path) for source in sources],
            "offline": [str(source.path) for source in sources if self._is_source_away(source)],
            "with": list(FeatureFlags.of(self.store).on),
            "unexamined": self.unexamined(),
            "missing_parts": missing_parts(self.store, sources),
            "unfinished_copy_of": self.unfinished_copy()[0],
            "excluded": {str(s.path): list(s.rules.exclude) for s in sources if s.rules.exclude},
            "skipped": {
                s.shown(skip.path): skip.reason for s in skipping for skip in self.skips(s)
            },
            "passed_over": dict(sum(map(Counter, self.passed_over()), Counter()).most_common()),
        }

    def _is_source_away(self, source: Source) -> bool:
        return is_away(source.root, source.root) and any(self.store.count([has(of_source(source))]))
