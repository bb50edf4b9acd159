"""Folders of images that a metadata.jsonl or metadata.csv describes, often one for each split."""

import posixpath
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from hxman.messages.errors import HxmanError
from hxman.messages.notices import log
from hxman.sources.pairs import Pair, Pairs, is_web_address
from hxman.sources.tables import METADATA_FILES

_LEVELS = "", "[!.]*/", "[!.]*/[!.]*/"


def read(folder: Path, columns: Mapping[str, str] | None) -> Pairs | None:
    """The rows of all its tables together, if any has a text."""
    rows: list[Pair] = []
    for file in sorted(f for at in _LEVELS for n in METADATA_FILES for f in folder.glob(at + n)):
        try:
            listed = Pairs.read(file, columns).rows
        except HxmanError as error:
            if not any(file.parent.glob("*.txt")):
                raise
            log.warning("Skipped a table: %s", error)  # The captions may be in those files.
            continue
        log.info("Reading %d pairs from %s.", len(listed), file)
        inside = file.parent.relative_to(folder).as_posix()
        rows += [_seen_from_above(row, inside) for row in listed]
    return Pairs(folder, rows) if any(row.text for row in rows) else None


def _seen_from_above(row: Pair, inside: str) -> Pair:
    if not row.image or is_web_address(row.image):
        return row
    return replace(row, image=posixpath.normpath(posixpath.join(inside, row.image)))
