"""What a source holds: a folder of images, one image, a pairs file or a text file."""

import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hxman.data import tables
from hxman.data.layouts import holds_pairs, read_pairs
from hxman.data.pairs import MAX_TEXT_LENGTH, REQUIRED_COLUMNS, Pairs
from hxman.errors import HxmanError
from hxman.items import Entry, Source
from hxman.progress import log

IMAGE_SUFFIXES = frozenset(
    {".avif", ".bmp", ".gif", ".heic", ".heif", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"}
)
_PAIRS_SUFFIXES = (".csv", ".tsv", *tables.JSON_SUFFIXES)
_TEXT_SUFFIXES = (".txt", "")


@dataclass
class Listing:
    source: Source
    entries: list[Entry] = field(default_factory=list)
    unreadable_folders: list[str] = field(default_factory=list)
    """Path prefixes that could not be listed. What they held is not thereby deleted."""


def check_exists(path: Path) -> None:
    if not path.exists():
        raise HxmanError(f"There is no file or folder {path}; check the path.")


def list_source(path: Path) -> Listing:
    """List a source without opening any image."""
    if holds_pairs(path):
        pairs = read_pairs(path)
        log.info("Reading %s as a data set of %d pairs.", path, len(pairs.rows))
        return Listing(Source(path, pairs.root), list(_pair_entries(pairs)))
    if path.is_dir():
        return _list_folder(path)
    check_exists(path)
    suffix = path.suffix.lower()
    if suffix in IMAGE_SUFFIXES:
        return Listing(Source(path, path.parent), [Entry("image", path.name)])
    if suffix not in (*_PAIRS_SUFFIXES, *_TEXT_SUFFIXES):
        raise HxmanError(
            f"Cannot index {path}; give a folder, an image, a pairs file (.csv, .tsv, .jsonl) "
            "or a text file (.txt)."
        )
    text = tables.read_text(path)
    # Spreadsheets also save tables as .txt. Only the first line can make it one.
    if suffix in _PAIRS_SUFFIXES or tables.find_header(
        next(tables.lines(text), ""), REQUIRED_COLUMNS
    ):
        return Listing(Source(path, path.parent), list(_pair_entries(Pairs.parse(path, text))))
    return Listing(Source(path, path.parent), list(_line_entries(path, text)))


def _list_folder(root: Path) -> Listing:
    listing = Listing(Source(root, root))

    def prefix(folder: str) -> str:
        return "".join(f"{part}/" for part in Path(folder).relative_to(root).parts)

    def report(error: OSError) -> None:
        log.warning("Skipped the folder %s: %s.", error.filename, error.strerror)
        listing.unreadable_folders.append(prefix(error.filename))

    for folder, subfolders, names in os.walk(root, onerror=report):
        subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
        inside = prefix(folder)
        listing.entries += [
            Entry("image", inside + name)
            for name in sorted(names)
            if not name.startswith(".") and os.path.splitext(name)[1].lower() in IMAGE_SUFFIXES
        ]
    return listing


def _pair_entries(pairs: Pairs) -> Iterator[Entry]:
    """Each image once, with all its rows' labels and each field's first value; then each text."""
    labels: dict[str, set[str]] = {}
    fields: dict[str, dict[str, Any]] = {}
    for row in pairs.rows:
        if row.image:
            labels.setdefault(row.image, set()).update(row.labels)
            merged = fields.setdefault(row.image, {})
            merged |= {name: v for name, v in row.fields.items() if merged.get(name) in (None, "")}
    for image, image_labels in labels.items():
        yield Entry("image", image, labels=tuple(sorted(image_labels)), fields=fields[image])
    repeats: Counter[tuple[str, str]] = Counter()
    for row in pairs.rows:
        if row.text:
            repeat = repeats[row.image, row.text]
            yield Entry("text", row.image, row.text, repeat, row.labels, row.fields)
            repeats[row.image, row.text] += 1


def _line_entries(path: Path, text: str) -> Iterator[Entry]:
    repeats: Counter[str] = Counter()
    for number, line in enumerate(map(str.strip, tables.lines(text)), 1):
        if len(line) > MAX_TEXT_LENGTH:
            raise HxmanError(
                f"Line {number} of {path} is over {MAX_TEXT_LENGTH:,} characters; split it."
            )
        if line:
            yield Entry("text", text=line, repeat=repeats[line])
            repeats[line] += 1
