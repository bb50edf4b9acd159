"""What must change for a store to mirror one source. No image is opened to find out."""

import errno
import os
from collections.abc import Callable
from dataclasses import dataclass, field

from hxman.data.sources import Listing, exclusion
from hxman.features import MODALITIES, Modality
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

    def note(self, entry: Entry, stamp: str, own: Item | None, item: Item | None) -> None:
        """`item` is what the entry is stored as; `own`, the same if this source listed it."""
        if item is None or item.content.stamp != stamp or item.content.taken is None:
            self.to_read.append(Task(entry, stamp, item))
        elif own is None or own.entry != entry:
            self.relisted.append((entry, item))


def make_plan(
    listing: Listing,
    stored: list[Item],
    skips: list[Skip],
    elsewhere: Callable[[Entry], Item | None],
    is_own: Callable[[Entry], bool],
    *,
    prune: bool,
) -> Plan:
    """`elsewhere` finds the same file in another source, and is asked only about new images.

    The plan touches only what `is_own`. Whether the source is unmounted or cut off is judged by
    all of it, or a small part would doubt every deletion.
    """
    plan, unseen = Plan(), {item.entry.key: item for item in stored}
    # A run that stalled may have added an item once more, after its successor did.
    plan.unlisted += [i for i in stored if unseen[i.entry.key] is not i and is_own(i.entry)]
    failed, missing = {skip.entry.path: skip for skip in skips}, []
    entries, others = list[Entry](), list[Entry]()
    for entry in listing.entries:
        (entries if is_own(entry) else others).append(entry)
    new_to_others = sum(unseen.pop(entry.key, None) is None for entry in others)
    present = _present(listing)
    for entry in entries:
        if (stamp := _stamp(listing.source, entry)) == _MISSING:
            missing.append(entry)
            continue
        own = unseen.pop(entry.key, None)
        if stamp and (skip := failed.get(entry.path)) and skip.stamp == stamp:
            plan.skips.append(skip)
        else:
            plan.note(entry, stamp, own, own or (elsewhere(entry) if stamp else None))

    new = [Skip(entry, _why_missing(listing.source, entry)) for entry in missing]
    plan.skips += new if listing.entries or prune or not stored else skips
    unreported = [skip for skip in new if failed.get(skip.entry.path) != skip]
    _report_missing(unreported, listing, "image" not in present)

    is_excluded, hidden = exclusion(listing.source.rules), tuple(listing.unreadable_folders)
    plan.unlisted += [
        item for item in unseen.values() if is_excluded(item.entry.path) and is_own(item.entry)
    ]
    gone = [
        item
        for item in unseen.values()
        if not (is_excluded(item.entry.path) or item.entry.path.startswith(hidden))
    ]
    if not (prune or (listing.is_folder and "image" in present)):
        gone = _unless_unmounted(gone, listing, present)
        gained = new_to_others + sum(task.stored is None for task in plan.to_read)
        if _looks_cut_off(listing, len(gone) - gained):
            return Plan(unlisted=plan.unlisted, skips=skips)
    for item in gone:
        if is_own(item.entry):
            is_deleted = _stamp(item.source, item.entry) == _MISSING
            (plan.deleted if is_deleted else plan.unlisted).append(item)
    return plan


def _present(listing: Listing) -> set[Modality]:
    source, entries = listing.source, listing.entries
    return {
        modality
        for modality in MODALITIES
        if any(e.modality == modality and _stamp(source, e) != _MISSING for e in entries)
    }


def _why_missing(source: Source, entry: Entry) -> str:
    return "a broken link" if os.path.islink(source.file(entry)) else "no such file"


def _report_missing(skips: list[Skip], listing: Listing, all_of_them: bool) -> None:
    if not skips:
        return
    first = listing.source.file(skips[0].entry)
    if all_of_them and len(skips) > 1:
        log.warning(
            "No image named in %s exists, such as %s; paths must be absolute or relative to it.",
            listing.source.path,
            first,
        )
    else:
        more = f", and {len(skips) - 1:,} more that hxman info lists" if skips[1:] else ""
        log.warning("Skipped %s: %s%s.", first, skips[0].reason, more)


def _unless_unmounted(gone: list[Item], listing: Listing, present: set[Modality]) -> list[Item]:
    if kept := {item.entry.modality for item in gone} - present:
        log.warning(
            "Found no %s in %s, so those indexed are kept; hxman remove drops a source.",
            " or ".join(sorted(f"{modality}s" for modality in kept)),
            listing.source.path,
        )
    return [item for item in gone if item.entry.modality not in kept]


def _looks_cut_off(listing: Listing, net_loss: int) -> bool:
    if is_cut := net_loss > max(len(listing.entries), _ROWS_LOST_UNQUESTIONED):
        log.warning(
            "%s has lost more than half of its rows, so its items stay as they were; "
            "if it was not cut off, add --prune.",
            listing.source.path,
        )
    return is_cut


def _stamp(source: Source, entry: Entry) -> str:
    if entry.modality == "text":
        return ""
    try:
        status = os.stat(os.path.join(source.root, entry.path))
    except (FileNotFoundError, NotADirectoryError):
        return _MISSING
    except OSError as error:
        return _MISSING if error.errno == errno.ELOOP else "unreadable"
    return f"{status.st_size}:{status.st_mtime_ns}"
