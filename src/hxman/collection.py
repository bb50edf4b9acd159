"""`Collection`: all that a program, the command and the server ask of indexed items.

Its methods check their arguments and hand the work on. The reference is made from their docstrings.
"""

import os
import threading
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, cast

from hxman.background import BackgroundJobs
from hxman.collection_curator import CollectionCurator
from hxman.core.dictionaries import (
    CollectionInfo,
    CollectionSummary,
    ItemChange,
    KeyedItem,
)
from hxman.index import feature_flags
from hxman.index.feature_flags import FlagChanges
from hxman.index.reader import IndexReader
from hxman.index.view import IndexView, SourceState
from hxman.ingest import unpacked
from hxman.ingest.deletion import delete_keys, delete_passing
from hxman.ingest.jobs import IndexJob
from hxman.ingest.model_choice import ModelChoice
from hxman.ingest.sync.lister import RuleChanges
from hxman.ingest.sync.partitions import partition_of
from hxman.ingest.sync.sources import relocate_sources, remove_sources
from hxman.ingest.sync.synchronizer import IndexReport, SyncOptions
from hxman.ingest.upsert import Outcome, Upserter
from hxman.ingest.watch import Watcher
from hxman.maintenance.check import CheckReport, check
from hxman.maintenance.copy import copy_collection
from hxman.maintenance.duplicates import Duplicate, best_first, find_duplicates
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
from hxman.messages.notices import collected_warnings, warn
from hxman.models.coding import Coders
from hxman.schema.filters import Filter
from hxman.search.playback import drop_playable_copies
from hxman.search.request import (
    checked_min_score,
)
from hxman.search.service import SearchService
from hxman.sources.embeddings import read_embeddings
from hxman.sources.listing import check_exists
from hxman.sources.pairs import checked_key
from hxman.store.location import open_store
from hxman.util.files import located, output_path

if TYPE_CHECKING:
    from hxman.models.training import TrainingReport


class Deletion(NamedTuple):
    """What became of one key in `Collection.delete_each`.

    Attributes:
        key: The key, as a string.
        status: "deleted"; "absent" if no item had it; or "failed" if it cannot be a key.
        reason: Why it failed.
    """

    key: str | None
    status: Literal["deleted", "absent", "failed"]
    reason: str | None = None


class Collection(CollectionCurator):
    """Indexed photos, videos, recordings and texts, kept in a folder or on an OpenSearch cluster.

    A collection is safe to share between threads, and sees what other processes write to it.
    Bad input raises `HxmanError`. Warnings go to the `hxman` logger.

    Args:
        path: A folder or an `opensearch://` URL. By default it is the one that the environment
            variable `HXMAN_COLLECTION` names, or else the user's own. Nothing is read or made yet.

    Attributes:
        name: A short name for it, such as its folder's.
        location: Its folder's absolute path, or its URL.
        background: Indexes, watches and tidies up in other threads, as a server needs.
    """

    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        super().__init__(SearchService(path))
        self._upserter = Upserter(self._service)
        self.name: str = self._store.name
        self.location: str = self._store.location
        self.background = BackgroundJobs(self._service, self._upserter)

    # Indexing folders and files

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
        """Index folders, pairs files and text files, and keep them as the collection's sources.

        Only what has changed is encoded, and a call that was interrupted goes on where it was.
        `model`, `bits`, `backbone` and `fast` apply to the whole collection, and are remembered.

        Args:
            sources: What to index. With none, every source is brought up to date.
            model: A model file that `train` wrote, or "untrained".
            bits: The length of a code. A trained model serves only certain lengths.
            backbone: The network that reads pictures and texts: a hub name or a folder.
            fast: Whether to encode about twice as quickly, and less accurately.
            exclude: Patterns of files to leave out, as in a .gitignore file. They are remembered
                for the sources that this call covers.
            clear_excludes: Forget those sources' earlier patterns.
            columns: What your tables call `image`, `text`, `labels` or `key`. It is remembered.
            embeddings: An .npz file of images' embeddings, to use in place of encoding them.
            prune: Mirror a source even if most of it has gone, which may be a missing drive.
            part: Do one share of the work. `(2, 4)` or "2/4" is the second of four.
            with_: What to turn on from now on: "videos", "writing" (OCR), "speech"
                (transcription), "thumbnails" or "meaning" (of captions, titles and transcripts).
            without: Which of those to turn off.
            speech_model: The Whisper checkpoint that transcribes speech.
            watch: Go on following all sources: until interrupted, or until this event is set.
            on_change: While watching, it gets the first report and each that changed something.

        Returns:
            What was added, updated, removed and skipped; with `watch`, in the first pass.
        """
        if watch and part is not None:
            raise HxmanError("facade.part_cannot_watch")
        paths = [self._checked_source(path) for path in dict.fromkeys(map(located, sources))]
        job = IndexJob(
            paths,
            ModelChoice(model, bits, backbone, fast),
            RuleChanges.of(exclude, clear_excludes, columns or {}),
            FlagChanges.of(with_, without, speech_model),
            read_embeddings(embeddings) if embeddings else {},
            SyncOptions(prune, None if part is None else partition_of(part)),
        )
        if not (paths or model or backbone):
            with collected_warnings():  # Reading an earlier format would advise this very call.
                self._check_exists()
        if not watch:
            return job.on(self._store, Coders())

        stop = watch if isinstance(watch, threading.Event) else threading.Event()
        tell = on_change or (lambda _: None)
        watcher = Watcher(self._service, stop, tell)
        report = watcher.first(job)
        tell(report)
        watcher.follow()
        return report

    def remove(self, *sources: str | os.PathLike[str]) -> int:
        """Forget sources, and return how many items went with them. No file of yours is touched."""
        self._check_exists()
        drop_playable_copies(self.location)
        with self._editing() as writer:
            return remove_sources(writer, [located(source) for source in sources], self.location)

    def relocate(self, old: str | os.PathLike[str], new: str | os.PathLike[str]) -> int:
        """Follow sources to another path without reading them again, and return how many moved.

        Args:
            old: A source, or a folder above some.
            new: Where that now lies.
        """
        self._check_exists()
        with self._editing() as writer:
            return relocate_sources(writer, located(old), located(new))

    @staticmethod
    def installed_features() -> list[str]:
        """Return those of "videos", "writing" and "speech" whose libraries are installed."""
        return feature_flags.installed()

    # Writing by key

    def upsert(
        self, items: Iterable[ItemChange | KeyedItem], *, tidy_up: bool = True
    ) -> list[Outcome]:
        """Add or change items by their keys. They can be found as soon as this returns.

        Args:
            items: Each has a `key`, and may have `image`, `text`, `fields` and `labels`.
                What is left out stays as it is, also among the fields. A field set to None goes.
            tidy_up: Whether to do any upkeep that falls due, which may take a pass over all items.
                Without it, call `background.tidy_up_soon()`.

        Returns:
            One outcome for each item, in order. A bad item fails alone, and raises nothing.
        """
        if isinstance(items, Mapping):
            raise HxmanError("facade.one_item_for_a_list")
        outcomes = self._upserter.upsert(several(items))
        failed = [outcome for outcome in outcomes if outcome.reason]
        if failed:
            warn(
                "facade.items_not_written",
                failed=len(failed),
                total=len(outcomes),
                key=failed[0].key,
                reason=failed[0].reason,
            )
        if tidy_up:
            self._upserter.tidy_up()
        return outcomes

    def delete(self, keys: Iterable[str | int] | None = None, *, where: Iterable[str] = ()) -> int:
        """Delete items by their keys or by a filter, and return how many there were.

        Args:
            keys: The items' keys.
            where: Filter expressions, in place of keys. Only items that have a key are deleted.
        """
        if keys is None or where:
            return len(self.delete_each(keys, where=where))
        deleted = delete_keys(self._store, several(keys))
        self._upserter.tidy_up()
        return len(deleted)

    def delete_each(
        self,
        keys: Iterable[str | int] | None = None,
        *,
        where: Iterable[str] = (),
        tidy_up: bool = True,
    ) -> list[Deletion]:
        """Delete items as `delete` does, and say what became of each. A bad key fails alone.

        `tidy_up` is as for `upsert`.
        """
        only = Filter.of(where=where)
        if (keys is None) != bool(only.expressions):
            raise HxmanError("deletion.keys_or_filter")
        if keys is None:
            deletions = [Deletion(key, "deleted") for key in delete_passing(self._service, only)]
        else:
            deletions = self._delete_keys(several(keys))
        if tidy_up:
            self._upserter.tidy_up()
        return deletions

    def _delete_keys(self, keys: Iterable[str | int]) -> list[Deletion]:
        deletions = [_not_yet_deleted(key) for key in keys]
        valid_keys = [deletion.key for deletion in deletions if deletion.status != "failed"]
        deleted = set(delete_keys(self._store, valid_keys))
        for position, (key, status, _) in enumerate(deletions):
            if status == "absent" and key in deleted:
                deletions[position] = Deletion(key, "deleted")
                deleted.remove(key)  # If it is given again, it is absent by then.
        return deletions

    # What it holds

    def info(self) -> CollectionInfo:
        """Say what the collection holds, where that comes from, and what could not be indexed."""
        info = {
            "collection": self.location,
            **self._service.ask(IndexView.info),
            "earlier_copies": self._store.earlier_copies(),
        }
        return cast(CollectionInfo, info)

    def sources(self) -> list[SourceState]:
        """List the folders and tables that were indexed, and say how far each is."""
        return self._service.ask(IndexView.source_states)

    def summary(self) -> CollectionSummary:
        """Return the counts and the model alone. Unlike `info`, it looks at no source's drive."""
        summary = self._service.ask(
            lambda view: {**view.summary(), "skipped_count": view.skipped_count()}
        )
        return cast(CollectionSummary, summary)

    def duplicates(self, *, distance: int | None = None) -> list[list[str]]:
        """Find groups of near-identical images, and return their paths. Nothing is deleted.

        Args:
            distance: How many bits of their codes may differ. By default it is a third.
        """
        groups = self._service.ask(lambda view: find_duplicates(view, distance))
        return [[image.name for image in group] for group in groups]

    def review_duplicates(self, *, distance: int | None = None) -> list[list[Duplicate]]:
        """Find the same groups, with each photo's details and size, and the best of each first."""
        return self._service.ask(
            lambda view: [best_first(view, group) for group in find_duplicates(view, distance)]
        )

    def tag(
        self,
        labels: Iterable[str],
        *,
        k: int = 1,
        min_score: float | None = None,
        save: bool = False,
    ) -> list[Tagged]:
        """Choose the labels that suit each image best, from the stored vectors.

        Args:
            labels: What to choose among.
            k: How many labels each image gets.
            min_score: Leave out labels with a lower score.
            save: Keep them as the images' labels, in place of those that an earlier call saved.
        """
        least_score = checked_min_score(min_score)
        choices = checked_labels(labels)
        k = whole_number("k", k, 1)
        tagged = self._service.ask(lambda view: list(tags(view, choices, k, least_score)))
        if save:
            with self._editing() as writer:
                save_tags(writer, tagged)
        return tagged

    # Training and upkeep

    def train(self, out: str | os.PathLike[str] | None = None, **options: Any) -> "TrainingReport":
        """Learn from the images' own captions, titles and keywords, and move to the new model.

        Args:
            out: Where to keep a copy of the model file.
            options: The keywords of `hxman.train`.
        """
        with needing_full_install():
            from hxman.models.training import train  # It loads torch; a search need not.

        with self._service.view() as view:
            pairs = pairs_in(view, self.location)
            backbone = view.model.backbone
        may_keep_backbone = backbone.reads_text and options.get("preset") != "paper"
        if may_keep_backbone and not options.get("backbone"):
            options["backbone"] = backbone.name
        with TemporaryDirectory() as scratch:
            model_file = out or Path(scratch, "model")
            report = train(pairs, model_file, **options)
            self.add(model=model_file)
        return report

    def export(self, out: str | os.PathLike[str]) -> int:
        """Write the items to a file, and return how many there are.

        Args:
            out: An .npz file gets ids and codes. A .parquet file gets fields and vectors too.
        """
        destination = output_path(out)
        return self._service.ask(lambda view: export(view, destination))

    def copy(self, to: str | os.PathLike[str], *, merge: bool = False) -> int:
        """Copy the collection without encoding anything, and return how many items it has.

        Args:
            to: A new folder or URL; or an earlier copy, which is brought up to date.
            merge: Add the items to the collection that is there, which must have the same model.
        """
        target = open_store(to, in_own_folder=True)
        if target.location == self.location:
            raise HxmanError("facade.copy_onto_itself", location=target.location)
        with self._service.view() as view:
            return copy_collection(view, self.location, target, merge=merge)

    def check(self) -> CheckReport:
        """Look for damage, and rebuild what the rest of the collection or your files can give."""
        return check(self._store)

    def drop(self) -> None:
        """Delete the whole collection, for good. No file of yours is touched."""
        pictures: set[str] = set()
        with suppress(StoreError), self._store.read() as snapshot:  # A damaged one is dropped too.
            pictures = unpacked.pictures_in(IndexReader(snapshot))
        self._store.drop()
        unpacked.release(self.location, pictures)
        drop_playable_copies(self.location)

    def _checked_source(self, path: Path) -> Path:
        if str(path) == self.location:
            raise HxmanError("facade.source_is_the_collection", path=path)
        check_exists(path)
        return path


def _not_yet_deleted(key: object) -> Deletion:
    try:
        return Deletion(checked_key(key), "absent")
    except HxmanError as error:
        refused = Outcome.refusing({"key": key}, str(error))
        return Deletion(refused.key, "failed", str(error))
