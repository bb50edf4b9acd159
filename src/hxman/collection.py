"""`Collection`: what most programs need of hxman."""

import math
import os
import threading
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager, suppress
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from hxman.core.items import Hit
from hxman.index.feature_flags import FlagChanges
from hxman.index.reader import IndexReader
from hxman.ingest import pending, unpacked
from hxman.ingest.jobs import IndexJob, ModelChoice, editing
from hxman.ingest.sync.partitions import partition_of
from hxman.ingest.sync.sources import RuleChanges, relocate_sources, remove_sources
from hxman.ingest.sync.synchronizer import IndexReport, SyncOptions
from hxman.ingest.upsert import Outcome, Upserter
from hxman.ingest.watch import Watcher
from hxman.ingest.writer import IndexWriter
from hxman.maintenance.check import CheckReport, check_and_repair
from hxman.maintenance.copy import copy_collection
from hxman.maintenance.duplicates import find_duplicates
from hxman.maintenance.export import export
from hxman.maintenance.tag import Tagged, checked_labels, save_tags, tags
from hxman.maintenance.training_pairs import pairs_in
from hxman.messages.errors import (
    HxmanError,
    StoreError,
    needing_full_install,
    several,
    whole_number,
)
from hxman.messages.notices import log
from hxman.models.coding import Coders
from hxman.models.queries import Picture, QueryClause, features_of
from hxman.schema.filters import Filter
from hxman.search.request import SearchRequest, Weighted, checked_number, query_terms
from hxman.search.service import SearchService
from hxman.sources.embeddings import read_embeddings
from hxman.sources.listing import check_exists
from hxman.store.location import open_store
from hxman.util.arrays import Floats
from hxman.util.files import located, output_path

if TYPE_CHECKING:
    from hxman.models.training import TrainingReport


class Collection:
    """Indexed items, kept in a folder or at an `opensearch://` URL.

    Without either it is the one that `HXMAN_COLLECTION` names, or else the user's own.
    Safe to share between threads and processes.
    """

    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        self._reader = SearchService(path)
        self._store, self._keys = self._reader.store, Upserter(self._reader)

    def add(
        self,
        *sources: str | os.PathLike[str],
        model: str | os.PathLike[str] | None = None,
        bits: int | None = None,
        backbone: str | None = None,
        fast: bool | None = None,
        exclude: Iterable[str] = (),
        clear_excludes: bool = False,
        columns: Mapping[str, str] | None = None,
        embeddings: str | os.PathLike[str] | None = None,
        prune: bool = False,
        part: str | tuple[int, int] | None = None,
        with_: Iterable[str] = (),
        without: Iterable[str] = (),
        speech_model: str | None = None,
        watch: bool | threading.Event = False,
        on_change: Callable[[IndexReport], object] | None = None,
    ) -> IndexReport:
        """Index folders, pairs files and text files; with none, refresh them all.

        Only what changed is encoded. `model` (a file, or "untrained"), `bits`, `backbone` and
        `fast` move the whole collection, and are remembered. So are `exclude` and `columns`,
        for the sources that this call covers. `part` (2, 4) or "2/4" is the second of four parts.
        `with_` and `without` turn "videos", "writing", "speech" and "thumbnails" on and off.
        With `watch` it goes on following all sources, until interrupted or until that event is
        set. `on_change` then gets the first report, and each later one that changed something.
        """
        if watch and part is not None:
            raise HxmanError("A part cannot watch; run --watch without --part.")
        run = IndexJob(
            [self._checked_source(path) for path in dict.fromkeys(map(located, sources))],
            ModelChoice(model, bits, backbone, fast),
            RuleChanges.of(exclude, clear_excludes, columns or {}),
            FlagChanges.of(with_, without, speech_model),
            read_embeddings(embeddings) if embeddings else {},
            SyncOptions(prune, None if part is None else partition_of(part)),
        )
        if not (run.given or model or backbone):
            self._check_exists()
        if not watch:
            return run.on(self._store, Coders())
        stop = watch if isinstance(watch, threading.Event) else threading.Event()
        watcher = Watcher(self._reader, stop, told := on_change or (lambda _: None))
        told(report := watcher.first(run))
        watcher.follow()
        return report

    def upsert(self, items: Iterable[Mapping[str, Any]]) -> list[Outcome]:
        """Add or change items by their `key`. Each may have `image`, `text`, `fields` and `labels`.

        What is left out stays as it is, also among the fields; a field set to None goes.
        Returns each one's `key`, `status` and `reason`: a bad item fails alone.
        """
        if isinstance(items, Mapping):
            raise HxmanError("Give a list of items, not one; put [ ] around it.")
        outcomes = self._keys.upsert(several(items))
        if failed := [outcome for outcome in outcomes if outcome.reason]:
            message = "%d of %d items were not written, such as %r: %s"
            log.warning(message, len(failed), len(outcomes), failed[0].key, failed[0].reason)
        self._keys.tidy_up()
        return outcomes

    def get(self, key: str | int) -> dict[str, Any] | None:
        """The item with this key, as `upsert` takes it, with its `id` and `kind`."""
        return self._keys.get(key)

    def delete(self, keys: Iterable[str | int]) -> int:
        """Delete items by their keys, and return how many there were."""
        gone = self._keys.delete(several(keys))
        self._keys.tidy_up()
        return len(gone)

    def train(self, out: str | os.PathLike[str] | None = None, **options: Any) -> "TrainingReport":
        """Learn from its images' own captions, titles and keywords, and move to the new model.

        The options are those of `hxman.train`. `out` keeps a copy of the model file.
        """
        with needing_full_install():
            from hxman.models.training import train  # It loads torch; a search need not.

        with self._reader.view() as view:
            pairs, backbone = pairs_in(view, self._store.location), view.model.backbone
        if backbone.reads_text and options.get("preset") != "paper":
            options["backbone"] = options.get("backbone") or backbone.name
        with TemporaryDirectory() as scratch:
            report = train(pairs, file := out or Path(scratch, "model"), **options)
            self.add(model=file)
        return report

    def remove(self, *sources: str | os.PathLike[str]) -> int:
        """Forget sources, and return how many items went with them. No file of yours is touched."""
        self._check_exists()
        with self._editing() as editor:
            earlier = unpacked.pictures_in(editor)
            gone = remove_sources(editor, [located(source) for source in sources])
            pending.encode_in_every_space(editor)
            unpacked.hold(editor, self._store.location, earlier)
        return gone

    def relocate(self, old: str | os.PathLike[str], new: str | os.PathLike[str]) -> int:
        """Say that what lay at or under `old` now lies at `new`. Returns how many sources moved."""
        self._check_exists()
        with self._editing() as editor:
            return relocate_sources(editor, located(old), located(new))

    def search(
        self,
        text: str | None = None,
        *,
        image: Picture | None = None,
        find: str | None = None,
        k: int = 10,
        mode: str = "best",
        add: Iterable[Weighted] = (),
        subtract: Iterable[Weighted] = (),
        folder: str | os.PathLike[str] | None = None,
        since: str | date | None = None,
        until: str | date | None = None,
        labels: Iterable[str] = (),
        fields: Mapping[str, object] | None = None,
        min_score: float | None = None,
        exact: bool = False,
        where: Iterable[str] = (),
        group_by: str | None = None,
        words: bool = True,
        like: int | None = None,
        places: Iterable[str] = (),
        keywords: Iterable[str] = (),
    ) -> list[Hit]:
        """The `k` best matches for a text, or for an image (a path, bytes or a Pillow image).

        A text finds files, and an image finds texts (or files, where there are no texts), unless
        `find` is "images", "videos", "recordings" or "texts". `mode` "hamming" ranks by codes.
        In `add` and `subtract` a string is a text, and `(weight, part)` weighs a part.
        The filters from `folder` to `fields`, and `where` (such as "price<30"), apply before the
        best `k` are chosen. `group_by` gives the best hit for each value of a field.
        Without `words`, names, captions and keywords count for nothing. `like` is a hit's id.
        `exact` makes a cluster score every code, as a folder always does.
        """
        only = Filter.of(folder, since, until, labels, fields, where, places, keywords)
        terms = query_terms(text, image, add, subtract)
        if like is not None:
            terms.append(QueryClause(self._reader.item(whole_number("like", like, 0, 2**63 - 1))))
        request = SearchRequest.of(
            terms,
            only,
            find=find,
            k=k,
            mode=mode,
            min_score=min_score,
            exact=exact,
            words=words,
            group_by=group_by,
        )
        return self._reader.search(request)

    def embed(self, text: str | None = None, *, image: Picture | None = None) -> Floats:
        """The backbone's unit vector for a text or an image, comparable with those of `export`."""
        if not (terms := query_terms(text, image, (), ())):
            raise HxmanError("There is nothing to embed; give a text, or an image.")
        model = self._reader.ask(lambda view: view.model)
        coded = model.code(terms[0].modality, features_of(model, terms[0]))
        return model.embeddings(coded.vectors).ravel().astype("f4")

    def tag(
        self,
        labels: Iterable[str],
        *,
        k: int = 1,
        min_score: float | None = None,
        save: bool = False,
    ) -> list[Tagged]:
        """Each image's `k` best of these labels. With `save` they count as its labels."""
        least = -math.inf if min_score is None else checked_number("The least score", min_score, 1)
        asked = checked_labels(labels), whole_number("k", k, 1), least
        tagged = self._reader.ask(lambda view: list(tags(view, *asked)))
        if save:
            with self._editing() as editor:
                save_tags(editor, tagged)
        return tagged

    def info(self) -> dict[str, Any]:
        """The counts of `images` and `texts`, `bits`, `model`, and where they all come from."""
        return self._reader.info()

    def duplicates(self, *, distance: int | None = None) -> list[list[str]]:
        """Groups of near-identical images' paths, whose codes differ by at most `distance`."""
        return self._reader.ask(lambda view: find_duplicates(view, distance))

    def export(self, out: str | os.PathLike[str]) -> int:
        """Write ids and codes to an .npz file, or all to a .parquet. Returns how many items."""
        destination = output_path(out)
        return self._reader.ask(lambda view: export(view, destination))

    def copy(self, to: str | os.PathLike[str], *, merge: bool = False) -> int:
        """Copy it to a folder or URL, encoding nothing. Returns how many items it has.

        The place must be new; or with `merge`, a collection of the same model.
        """
        target = open_store(to, in_own_folder=True)
        if target.location == self._store.location:
            raise HxmanError(f"{target.location} is the original; copy it to a new name.")
        with self._reader.view() as view:
            return copy_collection(view, self._store.location, target, merge=merge)

    def check(self) -> CheckReport:
        """Look for damage, and rebuild what the rest of the collection or your files can give."""
        with self._store.write(to_check=True) as writer:
            return check_and_repair(IndexWriter(writer))

    def drop(self) -> None:
        """Delete the whole collection, for good. No file of yours is touched."""
        pictures: set[str] = set()
        with suppress(StoreError), self._store.read() as store:  # A damaged one is dropped too.
            pictures = unpacked.pictures_in(IndexReader(store))
        self._store.drop()
        unpacked.release(self._store.location, pictures)

    def _editing(self) -> AbstractContextManager[IndexWriter]:
        return editing(self._store)

    def _check_exists(self) -> None:
        with self._store.read():
            pass

    def _checked_source(self, path: Path) -> Path:
        if str(path) == self._store.location:
            raise HxmanError(f"{path} is a source; give the collection a folder of its own.")
        check_exists(path)
        return path
