"""`Collection`: what most programs need of hxman."""

import os
from pathlib import Path
from typing import Any

from hxman import environment
from hxman.collection import generations
from hxman.collection.indexer import Indexer, IndexReport
from hxman.data.sources import Listing, check_exists, list_source
from hxman.errors import HxmanError, one_of, whole_number
from hxman.features import MODALITIES, MODES, Modality
from hxman.files import located
from hxman.items import Hit, Source
from hxman.model.coding import Picture, code_image_query, code_text_query
from hxman.model.file import from_bytes
from hxman.model.model import Model
from hxman.progress import log
from hxman.store.embedded.store import EmbeddedStore
from hxman.store.protocol import Snapshot, Store

_FINDABLE: dict[str, Modality] = {"images": "image", "texts": "text"}


class Collection:
    """Indexed images and texts, kept in a folder. Safe to share between threads and processes.

    Without a path it is the one that `HXMAN_COLLECTION` names, or else the user's own.
    """

    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        location = path or environment.default_collection()
        if "://" in str(location):
            raise HxmanError("A collection is a folder, not a URL; give a folder's path.")
        self._folder = located(location)
        self._store: Store = EmbeddedStore(self._folder)
        self._loaded: tuple[str, Model] | None = None

    def add(
        self,
        *sources: str | os.PathLike[str],
        model: str | os.PathLike[str] | None = None,
        bits: int | None = None,
        backbone: str | None = None,
    ) -> IndexReport:
        """Index folders of images, pairs files and text files; with none, refresh them all.

        Only what changed is encoded. `model` (a file, or "untrained"), `bits` and `backbone`
        move the whole collection, and are remembered.
        """
        given = [self._checked_source(path) for path in dict.fromkeys(map(located, sources))]
        if not given:
            self.info()  # There must be something to refresh.
        with self._store.write() as writer:
            # Listed under the lock: a listing from before a long wait could undo newer work.
            listings = [_list_given(path) for path in given]
            stored = writer.model()
            current = self._parse(stored) if stored else None
            wanted = generations.wanted_model(current, model, bits, backbone)
            if current is None:
                generations.start(writer, current := wanted)
            if not listings or wanted is not current:
                listings += _list_again([s for s in writer.sources() if s.path not in given])
            indexer = Indexer(writer, current)
            if wanted is not current:
                indexer.change_model(wanted, listings)
            for listing in listings:
                indexer.sync(listing)
        return indexer.report

    def remove(self, *sources: str | os.PathLike[str]) -> int:
        """Forget sources, and return how many items went with them. No file of yours is touched."""
        self.info()  # There must be something to remove from.
        with self._store.write() as writer:
            known = {source.path: source for source in writer.sources()}
            paths = [located(source) for source in sources]
            if unknown := [path for path in paths if path not in known]:
                raise HxmanError(f"{unknown[0]} is not a source here; hxman info lists them.")
            before = sum(map(writer.count, MODALITIES))
            for path in paths:
                writer.forget(known[path])
            return before - sum(map(writer.count, MODALITIES))

    def search(
        self,
        text: str | None = None,
        *,
        image: Picture | None = None,
        find: str | None = None,
        k: int = 10,
        mode: str = "best",
    ) -> list[Hit]:
        """The `k` best matches for a text, or for an image (a path, bytes or a Pillow image).

        A text finds images, and an image finds texts (or images, where there are no texts),
        unless `find` is "images" or "texts". `mode` "hamming" ranks by the codes alone.
        """
        if not isinstance(text, str | None):
            raise HxmanError("The query must be one string; pass an image as image=.")
        if text is not None and image is not None:
            raise HxmanError("Search with either a text or an image; give one of them.")
        if image is None and not (text and text.strip()):
            raise HxmanError("The query is empty; give some words, or an image.")
        k, ranking = whole_number("k", k, 1), one_of("mode", mode, MODES)
        with self._store.read() as snapshot:
            if find is None:
                find = "texts" if image is not None and snapshot.count("text") else "images"
            modality = _FINDABLE[one_of("kind to find", find, _FINDABLE)]
            model = self._model(snapshot)
            query = (
                code_text_query(model, text or "", modality)
                if image is None
                else code_image_query(model, image, modality)
            )
            if not snapshot.count(modality):
                log.warning("The collection has no %s; index some, or change --find.", find)
                return []
            return snapshot.search(modality, query, k, ranking)

    def info(self) -> dict[str, Any]:
        """The counts of `images` and `texts`, `bits`, `model`, and where they all come from."""
        with self._store.read() as snapshot:
            model = self._model(snapshot)
            return {
                "collection": str(self._folder),
                "images": snapshot.count("image"),
                "texts": snapshot.count("text"),
                "bits": model.bits,
                "model": model.method.name,
                "trained": not model.is_untrained,
                "backbone": model.backbone.name,
                "sources": [str(source.path) for source in snapshot.sources()],
            }

    def _model(self, snapshot: Snapshot) -> Model:
        loaded = self._loaded  # Read once: another thread may replace it.
        if loaded is None or loaded[0] != snapshot.generation:
            loaded = self._loaded = snapshot.generation, self._parse(snapshot.model())
        return loaded[1]

    def _parse(self, model: bytes) -> Model:
        return from_bytes(model, f"The model in {self._folder}")

    def _checked_source(self, path: Path) -> Path:
        if path == self._folder:
            raise HxmanError(f"{path} is a source; give the collection a folder of its own.")
        check_exists(path)
        return path


def _list_given(path: Path) -> Listing:
    listing = list_source(path)
    if not listing.entries:
        log.warning("%s holds nothing to index.", path)
    return listing


def _list_again(sources: list[Source]) -> list[Listing]:
    """List what can be listed. One absent drive or broken file must not stop a refresh."""
    listings = []
    for source in sources:
        try:
            listings.append(list_source(source.path))
        except (HxmanError, OSError) as error:
            log.warning("%s Its items are kept; hxman remove drops a source.", error)
    return listings
