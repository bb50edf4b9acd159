"""Playable copies of videos and recordings, made on demand and kept in a bounded cache."""

import os
import secrets
import shutil
from contextlib import suppress
from pathlib import Path

from hxman.core.items import TIMED, Item
from hxman.media.video.playable import OnProgress, PlayableFormat, write_playable
from hxman.messages.errors import HxmanError
from hxman.search.indexed_files import IndexedFile
from hxman.util import environment
from hxman.util.text import digest

_FOLDER = "playable-v1"


def playable_copy(
    location: str, item: Item, name: PlayableFormat, on_progress: OnProgress | None = None
) -> Path:
    """Return an item's playable copy, which is made now unless the cache has it."""
    if item.kind not in TIMED:
        raise HxmanError("shown_item.cannot_play", id=item.id)
    folder = environment.private_cache(_FOLDER) / digest(location)
    copy = folder / f"{digest(item.digest)}.{name}"
    with IndexedFile(item) as file:  # It refuses a file that has changed, even with a copy at hand.
        if copy.exists():
            copy.touch()
            return copy
        folder.mkdir(exist_ok=True)
        partial = copy.with_suffix(f".{secrets.token_hex(4)}.partial")
        try:
            file.read_with(lambda path: write_playable(path, partial, name, on_progress or _ignore))
            partial.replace(copy)
        finally:
            partial.unlink(missing_ok=True)
    _make_room(copy)
    return copy


def drop_playable_copies(location: str) -> None:
    """Delete all the copies that were made for a collection."""
    shutil.rmtree(environment.cache_folder() / _FOLDER / digest(location), ignore_errors=True)


def _make_room(newest: Path) -> None:
    """Delete the copies that were played longest ago. The newest stays, however large it is."""
    statuses: dict[Path, os.stat_result] = {}
    for file in newest.parent.parent.glob("*/*"):
        with suppress(OSError):  # Another process may be making room too.
            statuses[file] = file.stat()
    excess = (
        sum(status.st_size for status in statuses.values()) - environment.playable_cache_bytes()
    )
    for file in sorted(statuses.keys() - {newest}, key=lambda file: statuses[file].st_mtime):
        if excess <= 0:
            return
        with suppress(OSError):
            file.unlink()
            excess -= statuses[file].st_size


def _ignore(_second: float) -> None:
    pass
