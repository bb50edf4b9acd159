"""What must change for a store to mirror one source. No image is opened to find out."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from hxman.data.sources import Listing, exclusion
from hxman.features import Modality
from hxman.items import Entry, Item, Skip, Source
from hxman.progress import log

_MISSING = "missing"
_ROWS_LOST_UNQUESTIONED = 10


@dataclass(frozen=True, slots=True)
class Task:
    """An entry whose content has to be read."""

    entry: Entry
    stamp: str
    stored: Item | None


@dataclass
class Plan:
    deleted: list[Item] = field(default_factory=list)
    """Images whose file is gone."""
    unlisted: list[Item] = field(default_factory=list)
    """Items that this source no longer names, though another may."""
    relisted: list[tuple[Entry, Item]] = field(default_factory=list)
    """The content is stored already; the labels, the fields or the source that lists it are new."""
    to_read: list[Task] = field(default_factory=list)
    skips: list[Skip] = field(default_factory=list)
    """Images that do not exist, or that failed before and have not changed."""


def make_plan(
    listing: Listing,
    stored: list[Item],
    skips: list[Skip],
    elsewhere: Callable[[Entry], Item | None],
    *,
    prune: bool,
) -> Plan:
    """`elsewhere` finds the same file in another source, and is asked only about new images."""
    plan, unseen = Plan(), {item.entry.key: item for item in stored}
    failed, missing = {skip.entry.path: skip for skip in skips}, []
    present: set[Modality] = set()
    for entry in listing.entries:
        stamp = _stamp(listing.source, entry) if entry.modality == "image" else ""
        if stamp == _MISSING:
            missing.append(entry)
            continue
        present.add(entry.modality)
        own = item = unseen.pop(entry.key, None)
        if stamp and (skip := failed.get(entry.path)) and skip.stamp == stamp:
            plan.skips.append(skip)
            continue
        if stamp and item is None:
            item = elsewhere(entry)
        if item is None or item.content.stamp != stamp or item.content.taken is None:
            plan.to_read.append(Task(entry, stamp, item))
        elif own is None or own.entry != entry:
            plan.relisted.append((entry, item))

    plan.skips += [Skip(entry, "no such file") for entry in missing]
    _report_missing([*map(listing.source.file, missing)], listing, "image" not in present)
    _sort_out_absent(plan, listing, list(unseen.values()), None if prune else present)
    return plan


def _report_missing(files: list[Path], listing: Listing, all_of_them: bool) -> None:
    if all_of_them and len(files) > 1:
        log.warning(
            "No image named in %s exists, such as %s; paths must be absolute or relative to it.",
            listing.source.path,
            files[0],
        )
    elif files:
        more = f", and {len(files) - 1:,} more that hxman info lists" if files[1:] else ""
        log.warning("Skipped %s: no such file%s.", files[0], more)


def _sort_out_absent(
    plan: Plan, listing: Listing, absent: list[Item], present: set[Modality] | None
) -> None:
    """Without `present`, no loss is too suspicious to mirror."""
    is_excluded, hidden = exclusion(listing.source.rules), tuple(listing.unreadable_folders)
    plan.unlisted += [item for item in absent if is_excluded(item.entry.path)]
    gone = [i for i in absent if not (is_excluded(i.entry.path) or i.entry.path.startswith(hidden))]
    if present is not None:
        added = sum(task.stored is None for task in plan.to_read)
        gone = _unless_suspicious(gone, listing, present, added)
    for item in gone:
        is_deleted = item.entry.modality == "image" and not _exists(item)
        (plan.deleted if is_deleted else plan.unlisted).append(item)


def _unless_suspicious(
    gone: list[Item], listing: Listing, present: set[Modality], added: int
) -> list[Item]:
    """Spare what looks like an unmounted drive, or like an export that was cut off."""
    if listing.is_folder and "image" in present:
        return gone
    path = listing.source.path
    if kept := {item.entry.modality for item in gone} - present:
        log.warning(
            "Found no %s in %s, so those indexed are kept; hxman remove drops a source.",
            " or ".join(sorted(f"{modality}s" for modality in kept)),
            path,
        )
        gone = [item for item in gone if item.entry.modality not in kept]
    if len(gone) - added > max(len(listing.entries), _ROWS_LOST_UNQUESTIONED):
        log.warning(
            "%s has lost more than half of its rows, so %d items are kept; "
            "if it was not cut off, add --prune.",
            path,
            len(gone),
        )
        return []
    return gone


def _exists(item: Item) -> bool:
    return _stamp(item.source, item.entry) != _MISSING


def _stamp(source: Source, entry: Entry) -> str:
    try:
        status = os.stat(os.path.join(source.root, entry.path))
    except (FileNotFoundError, NotADirectoryError):
        return _MISSING
    except OSError:
        return "unreadable"
    return f"{status.st_size}:{status.st_mtime_ns}"
