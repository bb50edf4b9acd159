"""Reading: one state of the catalogue, with the files that belong to it."""

import threading
from dataclasses import replace

from hxman.arrays import Codes
from hxman.features import MODALITIES, Coded, Modality, Mode
from hxman.index.blocks import CodeBlocks
from hxman.index.search import Searchable
from hxman.items import Hit, Source
from hxman.store.embedded.catalogue import Catalogue
from hxman.store.embedded.generation import Generation


class LoadedCodes:
    """The codes in scan layout, kept between searches. Only rows added since are read again."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._loaded: dict[Modality, tuple[str, CodeBlocks]] = {}

    def blocks(self, generation: str, modality: Modality, codes: Codes) -> CodeBlocks:
        with self._lock:
            name, blocks = self._loaded.get(modality, ("", None))
            if blocks is None or name != generation:
                blocks = CodeBlocks.of(codes)
            blocks = blocks.extended(codes[blocks.count :])
            self._loaded[modality] = generation, blocks
        return replace(blocks, count=len(codes))  # A newer snapshot may have loaded more.


class EmbeddedSnapshot:
    def __init__(self, catalogue: Catalogue, generation: Generation, loaded: LoadedCodes) -> None:
        self._catalogue, self._generation, self._loaded = catalogue, generation, loaded
        # Mapped at once: the maps stay readable if a writer then deletes the files.
        self._codes = {m: generation.codes(m).map(generation.rows(m)) for m in MODALITIES}
        self._vectors = {m: generation.vectors(m).map(generation.rows(m)) for m in MODALITIES}

    @property
    def generation(self) -> str:
        return self._generation.name

    def model(self) -> bytes:
        return self._catalogue.model(self._generation)

    def count(self, modality: Modality) -> int:
        return self._catalogue.count(self._generation, modality)

    def sources(self) -> list[Source]:
        return self._catalogue.sources()

    def search(self, modality: Modality, query: Coded, k: int, mode: Mode) -> list[Hit]:
        codes = self._codes[modality]
        blocks = self._loaded.blocks(self.generation, modality, codes)
        live = self._catalogue.live_rows(self._generation, modality)
        ranked = Searchable(blocks, codes, self._vectors[modality], live).search(query, k, mode)
        found = zip(*(column.tolist() for column in ranked), strict=True)
        return [self._hit(modality, *result) for result in found]

    def _hit(self, modality: Modality, row: int, score: float, distance: int) -> Hit:
        listed = self._catalogue.items(
            "WHERE modality = ? AND row = ? ORDER BY source", modality, row
        )
        item = listed[0]
        fields = {name: value for other in listed for name, value in other.entry.fields.items()}
        path, text = (str(item.file), None) if modality == "image" else (None, item.entry.text)
        return Hit(item.id, path, text, score, distance, fields)
