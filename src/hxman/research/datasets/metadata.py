"""Folders of images that a metadata.jsonl or metadata.csv describes, often one for each split."""

import posixpath
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from hxman.messages.errors import HxmanError
from hxman.messages.notices import inform, warn
from hxman.sources.pairs import Pair, Pairs, is_web_address
from hxman.sources.tables import METADATA_FILES

# Tables are sought in the folder and two levels below it, but not in hidden folders.
_LEVELS = ("", "[!.]*/", "[!.]*/[!.]*/")


def read(folder: Path, columns: Mapping[str, str] | None) -> Pairs | None:
    """Return the rows of all a folder's tables together, or None if none has a text."""
    rows: list[Pair] = []
    patterns = [level + name for level in _LEVELS for name in METADATA_FILES]
    for file in sorted(file for pattern in patterns for file in folder.glob(pattern)):
        try:
            listed = Pairs.read(file, columns).rows
        except HxmanError as error:
            if not any(file.parent.glob("*.txt")):
                raise
            # The captions may be in those text files.
            warn("listing.table_skipped", reason=error.notice)
            continue
        inform("data_set.table_read", count=len(listed), path=file)
        inside = file.parent.relative_to(folder).as_posix()
        rows += [_seen_from_above(row, inside) for row in listed]
    return Pairs(folder, rows) if any(row.text for row in rows) else None


def _seen_from_above(row: Pair, inside: str) -> Pair:
    if not row.image or is_web_address(row.image):
        return row
    return replace(row, image=posixpath.normpath(posixpath.join(inside, row.image)))
