"""What must change for a store to mirror one source. No image is opened to find out."""

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from hxman.data.sources import Listing
from hxman.features import Modality
from hxman.files import located
from hxman.items import Entry, Item
from hxman.progress import log

_MISSING = "missing"


@dataclass(frozen=True)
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
    missing: list[Path] = field(default_factory=list)
    """Images that are listed and do not exist."""


def make_plan(
    listing: Listing, stored: list[Item], elsewhere: Callable[[], Mapping[Path, Item]]
) -> Plan:
    """`elsewhere` gives other sources' images by file, and is asked only about new ones."""
    plan, unseen = Plan(), {item.entry.key: item for item in stored}
    present: set[Modality] = set()
    for entry in listing.entries:
        item, stamp = unseen.get(entry.key), ""
        if entry.modality == "image":
            file = listing.source.file(entry)
            stamp = _stamp(file)
            if stamp == _MISSING:
                plan.missing.append(file)
                continue
            if item is None and (others := elsewhere()):
                item = others.get(located(file))
        present.add(entry.modality)
        is_own = unseen.pop(entry.key, None) is not None
        if item is None or item.content.stamp != stamp:
            plan.to_read.append(Task(entry, stamp, item))
        elif not is_own or item.entry != entry:
            plan.relisted.append((entry, item))

    _report_missing(plan.missing, listing, all_of_them="image" not in present)
    _sort_out_absent(plan, listing, unseen.values(), present)
    return plan


def _report_missing(files: list[Path], listing: Listing, *, all_of_them: bool) -> None:
    if all_of_them and len(files) > 1:
        log.warning(
            "No image named in %s exists, such as %s; paths must be absolute or relative to it.",
            listing.source.path,
            files[0],
        )
    else:
        for file in files:
            log.warning("Skipped %s: no such file.", file)


def _sort_out_absent(
    plan: Plan, listing: Listing, absent: Iterable[Item], present: set[Modality]
) -> None:
    hidden, kept = tuple(listing.unreadable_folders), set()
    for item in absent:
        modality = item.entry.modality
        if modality not in present:  # An unmounted drive looks just like this.
            kept.add(f"{modality}s")
        elif not item.entry.path.startswith(hidden):
            is_deleted = modality == "image" and _stamp(item.file) == _MISSING
            (plan.deleted if is_deleted else plan.unlisted).append(item)
    if kept:
        log.warning(
            "Found no %s in %s, so those indexed are kept; hxman remove drops a source.",
            " or ".join(sorted(kept)),
            listing.source.path,
        )


def _stamp(file: Path) -> str:
    try:
        status = os.stat(file)
    except (FileNotFoundError, NotADirectoryError):
        return _MISSING
    except OSError:
        return "unreadable"
    return f"{status.st_size}:{status.st_mtime_ns}"
