"""What readers keep in memory between searches."""

import threading
from dataclasses import replace

from hxman.arrays import Bools, Codes
from hxman.features import MODALITIES, Modality
from hxman.index.blocks import CodeBlocks
from hxman.items import Filter
from hxman.store.embedded.catalogue import Catalogue
from hxman.store.embedded.generation import Generation


class ScanLayouts:
    """The codes as the scan wants them. Only rows added since the last search are read again."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._loaded: dict[Modality, tuple[str, CodeBlocks]] = {}

    def blocks(self, origin: str, modality: Modality, codes: Codes) -> CodeBlocks:
        with self._lock:
            name, blocks = self._loaded.get(modality, ("", None))
            if blocks is None or name != origin:
                blocks = CodeBlocks.of(codes)
            blocks = blocks.extended(codes[blocks.count :])
            self._loaded[modality] = origin, blocks
        return replace(blocks, count=len(codes))  # A newer snapshot may have loaded more.


class Loaded:
    """One revision. A new map of a file would fault in every page of a shortlist again."""

    def __init__(
        self, catalogue: Catalogue, generation: Generation, revision: int, layouts: ScanLayouts
    ) -> None:
        self.generation, self.revision, self._layouts = generation, revision, layouts
        self._origin = f"{generation.name}/{catalogue.value('SELECT repairs FROM revision')}"
        # Mapped at once: the maps stay readable if a writer then deletes the files.
        self.codes = {m: generation.codes(m).map(generation.rows(m)) for m in MODALITIES}
        self.vectors = {m: generation.vectors(m).map(generation.rows(m)) for m in MODALITIES}
        self.live = {m: catalogue.live_rows(generation, m) for m in MODALITIES}
        self.passing: dict[tuple[Modality, Filter], Bools] = {}

    def blocks(self, modality: Modality) -> CodeBlocks:
        return self._layouts.blocks(self._origin, modality, self.codes[modality])
