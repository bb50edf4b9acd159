"""What must change for a collection to mirror one source. No image is opened to find out."""

import errno
import os
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import NamedTuple, TypeAlias

from hxman.collection.catalogue import Catalogue, batches
from hxman.data.images import READER_VERSION
from hxman.data.inventory import Exclusion, Inventory
from hxman.data.pairs import is_web_address
from hxman.items import KINDS, Entry, Item, Kind, Listing, Skip, folder_of
from hxman.progress import log
from hxman.terms.conditions import all_of, has
from hxman.terms.describing import Describer, of_kind, of_source
from hxman.text import digest

Stored: TypeAlias = tuple[Item, Listing]

_MISSING, _UNREADABLE = "missing", "unreadable"
_LOST_UNQUESTIONED = 10
_MOST_FOLDERS_NAMED = 10_000


class Task(NamedTuple):
    """An entry whose content has to be read."""

    entry: Entry
    stamp: str
    id: int
    """Of the item that it is already, or 0."""


@dataclass
class Plan:
    deleted: list[Item] = field(default_factory=list)
    """Images whose file is gone."""
    unlisted: list[Stored] = field(default_factory=list)
    """Items that this source no longer names, though another may."""
    relisted: list[tuple[Entry, Item]] = field(default_factory=list)
    """The content is stored already; what is said of it, or the source that says it, is new."""
    to_read: list[Task] = field(default_factory=list)
    skips: list[Skip] = field(default_factory=list)
    """Images that do not exist, or that failed before and have not changed."""
    emptied: dict[Path, list[Stored]] = field(default_factory=dict)
    """What lay under folders that are now empty, as the mount point of an absent drive is."""
    unsettled: set[str] = field(default_factory=set)
    """Folders whose items are kept on trust."""


class Planner:
    """The plan touches only what `is_own`. Whether the source is unmounted or cut off is judged by
    all of it, or a small part would doubt every deletion.
    """

    def __init__(
        self, catalogue: Catalogue, found: Inventory, is_own: Callable[[str, str], bool]
    ) -> None:
        self._catalogue, self._found, self._source = catalogue, found, found.source
        self._is_own: Callable[[Entry], bool] = lambda entry: is_own(entry.path, entry.text)
        self._unreadable = set(found.unreadable)

    def plan(self, skips: list[Skip], *, prune: bool) -> Plan:
        stored, found = self._stored(), self._found
        plan, unseen = Plan(), {one[1].entry.key: one for one in stored}
        # A run that stalled may have added an item once more, after its successor did.
        twice = [one for one in stored if unseen[one[1].entry.key] is not one]
        present = self._kinds_elsewhere(stored)
        failed, missing, gained = {skip.path: skip for skip in skips}, [], 0
        plan.skips = [skip for skip in skips if folder_of(skip.path) in found.unchanged]
        for entry in found.entries:
            if (stamp := self.stamp(entry)) == _MISSING:
                missing += [Skip(entry.path, self._why_missing(entry))] * self._is_own(entry)
                continue
            present.add(entry.kind)
            gained += (own := unseen.pop(entry.key, None)) is None
            if self._is_own(entry):
                self._note(plan, entry, stamp, own, failed.get(entry.path) if stamp else None)
        plan.skips += missing if found.entries or found.unchanged or prune or not stored else skips
        self._report_missing(
            [s for s in missing if failed.get(s.path) != s], "image" not in present
        )

        is_excluded = Exclusion(self._source.rules.exclude)
        excluded = [one for one in unseen.values() if is_excluded(one[1].entry.path)]
        plan.unlisted = [one for one in (*twice, *excluded) if self._is_own(one[1].entry)]
        lost = [one for one in unseen.values() if not is_excluded(one[1].entry.path)]
        gone = [one for one in lost if not self._is_hidden(one[1].entry)]
        if not (prune or (found.is_folder and "image" in present)):
            gone = self._unless_unmounted(gone, present)
            if self._looks_cut_off(len(gone) - gained):
                return Plan(unlisted=plan.unlisted, skips=skips, unsettled={*found.survey})
        gone = gone if prune else self._unless_emptied(gone, plan)
        plan.unsettled = {listing.entry.folder for _, listing in lost if len(gone) < len(lost)}
        for item, listing in (one for one in gone if self._is_own(one[1].entry)):
            if self.stamp(listing.entry) == _MISSING:
                plan.deleted.append(item)
            else:
                plan.unlisted.append((item, listing))
        self._join_other_sources(plan)
        return plan

    def stamp(self, entry: Entry) -> str:
        if entry.kind == "text":
            return ""
        if (own := _stamp(os.path.join(self._source.root, entry.path))) == _MISSING:
            return own
        beside = [(file.name, _stamp(file)) for file in self._found.sidecars.get(entry.path, [])]
        return f"{own} {READER_VERSION}" + (f" {digest(repr(beside))[:12]}" if beside else "")

    def _stored(self) -> list[Stored]:
        """All but those of unchanged folders."""
        source, found = self._source, self._found
        folders = {*found.survey, *self._catalogue.survey(source)} - found.unchanged
        few = found.unchanged and len(folders) <= _MOST_FOLDERS_NAMED
        only = has(*(of_source(source, folder) for folder in folders)) if few else None
        listed = self._catalogue.listed_by(source, only)
        return [one for one in listed if one[1].entry.folder not in found.unchanged]

    def _kinds_elsewhere(self, stored: list[Stored]) -> set[Kind]:
        """Those that the unchanged folders hold."""
        if not self._found.unchanged:
            return set()
        own, here = has(of_source(self._source)), Counter(item.kind for item, _ in stored)
        counts = self._catalogue.store.count([all_of(own, has(of_kind(kind))) for kind in KINDS])
        return {kind for kind, count in zip(KINDS, counts, strict=True) if count > here[kind]}

    def _note(
        self, plan: Plan, entry: Entry, stamp: str, own: Stored | None, skip: Skip | None
    ) -> None:
        if skip and skip.stamp == stamp:
            plan.skips.append(skip)
        elif own is None:
            plan.to_read.append(Task(entry, stamp, 0))
        elif own[0].stamp != stamp:
            is_partial = entry.path in self._unreadable
            plan.to_read.append(Task(own[1].entry if is_partial else entry, stamp, own[0].id))
        elif own[1].entry != entry and entry.path not in self._unreadable:
            plan.relisted.append((entry, own[0]))

    def _join_other_sources(self, plan: Plan) -> None:
        """A new image may be an item already, through another source."""
        if not self._catalogue.sources[1:]:
            return
        tasks, plan.to_read, describer = plan.to_read, [], Describer()
        for batch in batches(tasks):
            new = [task.entry for task in batch if task.entry.kind == "image" and not task.id]
            files = {e.path: describer.of_file("image", Listing(self._source, e)) for e in new}
            known = {
                describer.of_file("image", listing): item
                for item in (self._catalogue.find(has(*files.values())) if files else ())
                for listing in item.listings
            }
            for task in batch:
                item = known.get(files.get(task.entry.path, "")) if task.stamp else None
                if item and item.stamp == task.stamp:
                    plan.relisted.append((task.entry, item))
                else:
                    plan.to_read.append(task._replace(id=item.id) if item else task)

    def _is_hidden(self, entry: Entry) -> bool:
        """Whether it may still be there, behind something that could not be read."""
        path, prefixes = entry.path, self._unreadable
        is_below = any(path[: n + 1] in prefixes for n, c in enumerate(path) if c == "/")
        if not prefixes or not (is_below or "" in prefixes or path in prefixes):
            return False
        return _stamp(self._source.file(path)) != _MISSING

    def _why_missing(self, entry: Entry) -> str:
        if is_web_address(entry.path):
            return "a web address, and hxman downloads no images"
        return "a broken link" if os.path.islink(self._source.file(entry.path)) else "no such file"

    def _report_missing(self, skips: list[Skip], all_of_them: bool) -> None:
        if not skips:
            return
        first, reason = self._source.shown(skips[0].path), skips[0].reason
        if all_of_them and len(skips) > 1 and not is_web_address(first):
            message = (
                "No image named in %s exists, such as %s; paths must be absolute or relative to it."
            )
            log.warning(message, self._source.path, first)
        else:
            more = f"; and {len(skips) - 1:,} more that hxman info lists" if skips[1:] else ""
            log.warning("Skipped %s: %s%s.", first, reason, more)

    def _unless_unmounted(self, gone: list[Stored], present: set[Kind]) -> list[Stored]:
        if kept := {item.kind for item, _ in gone} - present:
            log.warning(
                "Found no %s in %s, so those indexed are kept; hxman remove drops a source.",
                " or ".join(sorted(f"{kind}s" for kind in kept)),
                self._source.path,
            )
        return [one for one in gone if one[0].kind not in kept]

    def _looks_cut_off(self, net_loss: int) -> bool:
        is_cut = net_loss > max(len(self._found.entries), _LOST_UNQUESTIONED)
        if is_cut := is_cut and not self._found.is_folder:
            log.warning(
                "%s has lost more than half of its rows, so its items stay as they were; "
                "if it was not cut off, add --prune.",
                self._source.path,
            )
        return is_cut

    def _unless_emptied(self, gone: list[Stored], plan: Plan) -> list[Stored]:
        mount_point, under = cache(_empty_folder_above), dict[Path | None, list[Stored]]()
        for one in gone:
            folder = one[1].entry.folder
            under.setdefault(mount_point(self._source.file(folder)) if folder else None, []).append(
                one
            )
        for empty, held in list(under.items()):
            if empty and sum(item.kind == "image" for item, _ in held) > _LOST_UNQUESTIONED:
                plan.emptied[empty] = [one for one in held if self._is_own(one[1].entry)]
                del under[empty]
        return [one for held in under.values() for one in held]


def _empty_folder_above(folder: Path) -> Path | None:
    """The nearest that exists, if it is empty or a broken link."""
    nearest = next(one for one in (folder, *folder.parents) if os.path.lexists(one))
    try:
        return None if any(not name.startswith(".") for name in os.listdir(nearest)) else nearest
    except NotADirectoryError:
        return None
    except OSError:
        return nearest


def _stamp(file: str | Path) -> str:
    try:
        status = os.stat(file)
    except OSError as error:
        is_absent = error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ELOOP, errno.ENAMETOOLONG)
        return _MISSING if is_absent else _UNREADABLE
    return f"{status.st_size}:{status.st_mtime_ns}"
