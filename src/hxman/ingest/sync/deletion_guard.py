"""Whether what a source no longer shows is gone, or only out of reach."""

from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from hxman.core.items import Entry, Kind
from hxman.index.reader import ListedItem
from hxman.messages.notices import warn
from hxman.sources.arrivals import empty_folder_above
from hxman.sources.inventory import MISSING, Inventory, signature_of

_MOST_LOST_UNQUESTIONED = 10
"""People do delete a handful of files or rows, so that is never taken for an accident."""


@dataclass
class Losses:
    """The items that a source no longer shows, sorted by what is to become of them."""

    gone: list[ListedItem] = field(default_factory=list)
    emptied: dict[Path, list[ListedItem]] = field(default_factory=dict)
    """What lay under folders that are now empty, as the mount point of an absent drive is."""


def judge(
    lost: list[ListedItem], found: Inventory, present: set[Kind], gained: int, *, prune: bool
) -> Losses | None:
    """Returns None for a table that has lost too much to be believed.

    `present` are the kinds that the source still has, and `gained` counts its new entries.
    """
    unreadable = set(found.unreadable)
    gone = [listed for listed in lost if not _is_hidden(listed.listing.entry, found, unreadable)]
    if prune:
        return Losses(gone)
    is_a_folder_with_files = found.is_folder and present - {"text"}
    if not is_a_folder_with_files:
        gone = _without_vanished_kinds(gone, found, present)
    if not found.is_folder and len(gone) - gained > max(
        len(found.entries), _MOST_LOST_UNQUESTIONED
    ):
        warn("sync.lost_half_its_rows", file=found.source.path)
        return None
    return _by_empty_folder(gone)


def _is_hidden(entry: Entry, found: Inventory, unreadable: set[str]) -> bool:
    """Whether it may still be there, behind something that could not be read."""
    if not unreadable:
        return False
    path = entry.path
    folders = [path[: end + 1] for end, character in enumerate(path) if character == "/"]
    if unreadable.isdisjoint(["", path, *folders]):
        return False
    return signature_of(found.source.file(path)) != MISSING


def _without_vanished_kinds(
    gone: list[ListedItem], found: Inventory, present: set[Kind]
) -> list[ListedItem]:
    """A source that has lost every item of a kind most likely lies on a drive that is away."""
    vanished = {item.kind for item, _ in gone} - present
    if vanished:
        kinds = " or ".join(sorted(f"{kind}s" for kind in vanished))
        warn("sync.found_none", kinds=kinds, source=found.source.path)
    return [listed for listed in gone if listed.item.kind not in vanished]


def _by_empty_folder(gone: list[ListedItem]) -> Losses:
    mount_point_of = cache(empty_folder_above)
    by_mount_point: dict[Path | None, list[ListedItem]] = {}
    for listed in gone:
        source, entry = listed.listing
        mount_point = mount_point_of(source.file(entry.folder)) if entry.folder else None
        by_mount_point.setdefault(mount_point, []).append(listed)
    losses = Losses()
    for mount_point, held in by_mount_point.items():
        files = sum(item.kind != "text" for item, _ in held)
        if mount_point and files > _MOST_LOST_UNQUESTIONED:
            losses.emptied[mount_point] = held
        else:
            losses.gone += held
    return losses
