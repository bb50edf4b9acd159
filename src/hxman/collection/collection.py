"""`Collection`: what most programs need of hxman."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from hxman.collection import spaces
from hxman.collection.catalogue import Editor
from hxman.collection.copying import copy_collection
from hxman.collection.duplicates import find_duplicates
from hxman.collection.export import export_codes
from hxman.collection.indexer import Indexer, IndexReport
from hxman.collection.reader import Reader
from hxman.collection.repair import CheckReport, check_and_repair
from hxman.collection.request import Request, Weighted, query_terms
from hxman.collection.shares import share_of, warn_of_new_rules
from hxman.collection.sources import Amendment, Lister, relocate_sources, remove_sources
from hxman.collection.teaching import pairs_in
from hxman.data.embeddings import read_embeddings
from hxman.data.sources import check_exists
from hxman.errors import HxmanError, needing_full_install, whole_number
from hxman.files import located, output_path
from hxman.items import Hit, Share
from hxman.model.queries import Picture, Term
from hxman.store.location import open_store
from hxman.store.protocol import MAIN
from hxman.terms.filters import Filter

if TYPE_CHECKING:
    from hxman.model.training import TrainingReport


class Collection:
    """Indexed images and texts, kept in a folder or at an `opensearch://` URL.

    Without either it is the one that `HXMAN_COLLECTION` names, or else the user's own.
    Safe to share between threads and processes.
    """

    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        self._reader = Reader(path)
        self._store = self._reader.store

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
    ) -> IndexReport:
        """Index folders of images, pairs files and text files; with none, refresh them all.

        Only what changed is encoded. `model` (a file, or "untrained"), `bits`, `backbone` and
        `fast` move the whole collection, and are remembered. So are `exclude` and `columns`,
        for the sources that this call covers. `part` (2, 4) or "2/4" is the second of four parts.
        """
        share = None if part is None else share_of(part)
        given = [self._checked_source(path) for path in dict.fromkeys(map(located, sources))]
        amendment = Amendment.of(exclude, clear_excludes, columns or {})
        imported = read_embeddings(embeddings) if embeddings else {}
        if not given:
            self._check_exists()
        with self._editing(share) as editor:
            # Listed under the lock: a listing from before a long wait could undo newer work.
            lister = Lister(editor, given, in_full=prune or share is not None)
            found = lister.given(amendment)
            if MAIN not in editor.store.spaces:
                first = spaces.wanted_model(None, model, bits, backbone, fast)
                editor.store.add_space(MAIN, spaces.stored_form(first))
            current = spaces.model_in(editor.store)
            wanted = spaces.wanted_model(current, model, bits, backbone, fast)
            if share and wanted is not current:
                raise HxmanError(
                    "This part's --model, --bits, --backbone or --fast is not the collection's; "
                    "give all parts the same flags, or change the model in a run without --part."
                )
            if not found or wanted is not current:
                found += lister.others(None if given else amendment)
            lister.warn_of_idle(amendment)
            if share:
                warn_of_new_rules(editor.sources, [inventory.source for inventory in found])
            indexer = Indexer(editor, current, prune=prune, share=share)
            for inventory in lister.behind_links():
                indexer.update(inventory)
            indexer.use(wanted, found, imported)
            indexer.sync(found)
            return indexer.finish(given)

    def train(self, out: str | os.PathLike[str] | None = None, **options: Any) -> "TrainingReport":
        """Learn from its images' own captions, titles and keywords, and move to the new model.

        The options are those of `hxman.train`. `out` keeps a copy of the model file.
        """
        with needing_full_install():
            from hxman.model.training import train  # It loads torch; a search need not.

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
            return remove_sources(editor, [located(source) for source in sources])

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
    ) -> list[Hit]:
        """The `k` best matches for a text, or for an image (a path, bytes or a Pillow image).

        A text finds images, and an image finds texts (or images, where there are no texts),
        unless `find` is "images" or "texts". `mode` "hamming" ranks by the codes alone.
        In `add` and `subtract` a string is a text, and `(weight, part)` weighs a part.
        The filters from `folder` to `fields`, and `where` (such as "price<30"), apply before the
        best `k` are chosen. `group_by` gives the best hit for each value of a field.
        Without `words`, names, captions and keywords count for nothing. `like` is a hit's id.
        `exact` makes a cluster score every code, as a folder always does.
        """
        only = Filter.of(folder, since, until, labels, fields, where)
        terms = query_terms(text, image, add, subtract)
        if like is not None:
            terms.append(Term(self._reader.item(whole_number("like", like, 0, 2**63 - 1))))
        request = Request.of(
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

    def info(self) -> dict[str, Any]:
        """The counts of `images` and `texts`, `bits`, `model`, and where they all come from."""
        return self._reader.info()

    def duplicates(self, *, distance: int | None = None) -> list[list[str]]:
        """Groups of near-identical images' paths, whose codes differ by at most `distance`."""
        return self._reader.ask(lambda view: find_duplicates(view, distance))

    def export(self, out: str | os.PathLike[str]) -> int:
        """Write every item's id and code to an .npz file, and return how many there are."""
        destination = output_path(out)
        return self._reader.ask(lambda view: export_codes(view, destination))

    def copy(self, to: str | os.PathLike[str]) -> int:
        """Copy it to a new folder or URL, encoding nothing. Returns how many items it has."""
        target = open_store(to, in_own_folder=True)
        if target.location == self._store.location:
            raise HxmanError(f"{target.location} is the original; copy it to a new name.")
        with self._reader.view() as view:
            return copy_collection(view, target)

    def check(self) -> CheckReport:
        """Look for damage, and rebuild what the rest of the collection or your files can give."""
        with self._store.write(to_check=True) as writer:
            return check_and_repair(Editor(writer))

    @contextmanager
    def _editing(self, share: Share | None = None) -> Iterator[Editor]:
        with self._store.write(share=share) as writer, (editor := Editor(writer)).purging():
            yield editor

    def _check_exists(self) -> None:
        with self._store.read():
            pass

    def _checked_source(self, path: Path) -> Path:
        if str(path) == self._store.location:
            raise HxmanError(f"{path} is a source; give the collection a folder of its own.")
        check_exists(path)
        return path
