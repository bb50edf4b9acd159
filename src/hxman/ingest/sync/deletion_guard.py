"""Whether what a source no longer shows is gone, or only out of reach."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TypeAlias

from hxman.core.items import Entry, Item, Kind, Listing
from hxman.messages.notices import log
from hxman.sources.arrivals import empty_folder_above
from hxman.sources.inventory import MISSING, Inventory, signature_of

Stored: TypeAlias = tuple[Item, Listing]

_LOST_UNQUESTIONED = 10


@dataclass
class Losses:
    gone: list[Stored]
    emptied: dict[Path, list[Stored]]
    """What lay under folders that are now empty, as the mount point of an absent drive is."""


def judged(
    lost: list[Stored], found: Inventory, present: set[Kind], gained: int, *, prune: bool
) -> Losses | None:
    """None for a list that looks cut off. `present` are the kinds that the source still has."""
    unreadable = set(found.unreadable)
    gone = [one for one in lost if not _is_hidden(one[1].entry, found, unreadable)]
    if prune:
        return Losses(gone, {})
    if not (found.is_folder and present - {"text"}):
        gone = _unless_unmounted(gone, found, present)
    if not found.is_folder and len(gone) - gained > max(len(found.entries), _LOST_UNQUESTIONED):
        log.warning(
            "%s has lost more than half of its rows, so its items stay as they were; "
            "if it was not cut off, add --prune.",
            found.source.path,
        )
        return None
    return _by_empty_folder(gone)


def _is_hidden(entry: Entry, found: Inventory, unreadable: set[str]) -> bool:
    """Whether it may still be there, behind something that could not be read."""
    if not unreadable:
        return False
    prefixes = "", entry.path, *(entry.path[: n + 1] for n, c in enumerate(entry.path) if c == "/")
    is_behind = not unreadable.isdisjoint(prefixes)
    return is_behind and signature_of(found.source.file(entry.path)) != MISSING


def _unless_unmounted(gone: list[Stored], found: Inventory, present: set[Kind]) -> list[Stored]:
    if kept := {item.kind for item, _ in gone} - present:
        log.warning(
            "Found no %s in %s, so those indexed are kept; hxman remove drops a source.",
            " or ".join(sorted(f"{kind}s" for kind in kept)),
            found.source.path,
        )
    return [one for one in gone if one[0].kind not in kept]


def _by_empty_folder(gone: list[Stored]) -> Losses:
    mount_point, under = cache(empty_folder_above), dict[Path | None, list[Stored]]()
    for item, listing in gone:
        folder = listing.entry.folder
        empty = mount_point(listing.source.file(folder)) if folder else None
        under.setdefault(empty, []).append((item, listing))
    losses = Losses([], {})
    for empty, held in under.items():
        if empty and sum(item.kind != "text" for item, _ in held) > _LOST_UNQUESTIONED:
            losses.emptied[empty] = held
        else:
            losses.gone += held
    return losses
