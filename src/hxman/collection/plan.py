"""What must change for a store to mirror one source. No image is opened to find out."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from hxman.data.sources import Listing
from hxman.features import MODALITIES, Modality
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
    gone: list[Item] = field(default_factory=list)
    relisted: list[tuple[Entry, Item]] = field(default_factory=list)
    """The content is stored already; the labels, the fields or the source that lists it are new."""
    to_read: list[Task] = field(default_factory=list)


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
                plan.to_read.append(Task(entry, stamp, None))  # Reading it is what reports it.
                continue
            item = item or elsewhere().get(located(file))
        present.add(entry.modality)
        is_own = unseen.pop(entry.key, None) is not None
        if item is None or item.content.stamp != stamp:
            plan.to_read.append(Task(entry, stamp, item))
        elif not is_own or item.entry != entry:
            plan.relisted.append((entry, item))

    hidden = tuple(listing.unreadable_folders)
    for modality in MODALITIES:
        gone = [
            item
            for item in unseen.values()
            if item.entry.modality == modality and not item.entry.path.startswith(hidden)
        ]
        if modality in present:
            plan.gone += gone
        elif gone:  # An unmounted drive looks just like this.
            log.warning(
                "Found no %ss in %s, so those indexed are kept.", modality, listing.source.path
            )
    return plan


def _stamp(file: Path) -> str:
    try:
        status = os.stat(file)
    except (FileNotFoundError, NotADirectoryError):
        return _MISSING
    except OSError:
        return "unreadable"
    return f"{status.st_size}:{status.st_mtime_ns}"
