"""What a source holds: a folder of images, one image, a pairs file or a text file."""

import hashlib
import os
import posixpath
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from functools import cache
from pathlib import Path

from hxman.data import file_kinds, tables
from hxman.data.columns import Columns
from hxman.data.folders import Walk
from hxman.data.images import READER_VERSION
from hxman.data.inventory import Exclusion, Inventory, Survey, entries_of, scan
from hxman.data.layouts import holds_pairs, read_pairs
from hxman.data.metadata import sidecar_finder
from hxman.data.pairs import MAX_TEXT_LENGTH, Pairs
from hxman.errors import HxmanError
from hxman.files import nearest_existing
from hxman.items import Entry, Rules, Source, link_follower
from hxman.progress import log

_PAIRS_SUFFIXES = (".csv", ".tsv", *tables.JSON_SUFFIXES)
_TEXT_SUFFIXES = (".txt", "")


def check_exists(path: Path) -> None:
    if not os.path.exists(path):
        raise HxmanError(f"There is no file or folder {path}; check the path.")


def root_of(path: Path) -> Path:
    return path if path.is_dir() else path.parent


def list_source(
    path: Path,
    rules: Rules,
    known: Survey | None = None,
    others: Collection[Path] = (),
    is_excluded: Exclusion | None = None,
) -> Inventory:
    """List a source without reading any image. `known` is what an earlier listing saw."""
    check_exists(path)
    source = Source(path, root_of(path), rules)
    found = _inventory(source, known or {}, others, is_excluded or Exclusion(rules.exclude))
    found.entries = list(map(link_follower(source), found.entries))
    return found


def _inventory(
    source: Source, known: Survey, others: Collection[Path], is_excluded: Exclusion
) -> Inventory:
    path, rules = source.path, source.rules
    salt = repr((rules, READER_VERSION))
    if holds_pairs(path):
        pairs = read_pairs(path)
        log.info("Reading %s as a data set of %d pairs.", path, len(pairs.rows))
        return _of_list(source, iter(entries_of(pairs.rows)), is_excluded, {}, "")
    if path.is_dir():
        return Walk(source, is_excluded, known, salt, others).inventory()
    if file_kinds.is_image(path):
        return _of_list(source, iter([Entry("image", path.name)]), is_excluded, {}, "")
    if path.suffix.lower() not in (*_PAIRS_SUFFIXES, *_TEXT_SUFFIXES):
        raise HxmanError(
            f"Cannot index {path}; give a folder, an image, a pairs file (.csv, .tsv, .jsonl) "
            "or a text file (.txt)."
        )
    if path.is_file() and path.stat().st_size <= tables.MAX_FILE_BYTES:
        with path.open("rb") as file:
            salt += hashlib.file_digest(file, "sha256").hexdigest()
    return _of_list(source, _entries(path, Columns(rules.columns)), is_excluded, known, salt)


def _of_list(
    source: Source, entries: Iterator[Entry], is_excluded: Exclusion, known: Survey, salt: str
) -> Inventory:
    """The entries are not even read if the list and its images' folders are as they were."""
    found = Inventory(source, is_folder=False)

    @cache
    def is_as_it_was(folder: str) -> bool:
        state = _state(source.root / folder) if folder else "no folder"
        return found.note_folder(folder, salt and state and salt + state, known)

    @cache
    def sidecars_in(folder: str) -> Callable[[str], list[str]]:
        try:
            return sidecar_finder(os.listdir(source.root / folder))
        except OSError:
            return sidecar_finder([])

    if known and all(map(is_as_it_was, known)):
        return found
    wanted = (entry for entry in entries if not is_excluded(entry.path))
    found.entries = [entry for entry in wanted if not is_as_it_was(entry.folder)]
    for entry in (entry for entry in found.entries if entry.kind == "image"):
        if names := sidecars_in(entry.folder)(posixpath.basename(entry.path)):
            found.sidecars[entry.path] = [source.root / entry.folder / name for name in names]
    return found


def _state(folder: Path) -> str:
    """Empty where it cannot be told. An absent one may yet come, in another Unicode spelling."""
    try:
        nearest = nearest_existing(folder)
        return scan(folder).stamps if nearest == folder else repr(sorted(os.listdir(nearest)))
    except OSError:
        return ""


def _entries(path: Path, columns: Columns) -> Iterator[Entry]:
    text = tables.read_text(path)
    # Spreadsheets also save tables as .txt. Only the first line can make it one.
    is_table = path.suffix.lower() in _PAIRS_SUFFIXES
    if is_table or tables.has_header(next(tables.lines(text), ""), columns):
        yield from entries_of(Pairs.parse(path, text, columns).rows)
        return
    repeats: Counter[str] = Counter()
    for number, line in enumerate(map(str.strip, tables.lines(text)), 1):
        if len(line) > MAX_TEXT_LENGTH:
            raise HxmanError(
                f"Line {number} of {path} is over {MAX_TEXT_LENGTH:,} characters; split it."
            )
        if "\0" in line:
            raise HxmanError(f"Line {number} of {path} has a NUL character; save it as UTF-8.")
        if line:
            yield Entry("text", text=line, repeat=repeats[line])
            repeats[line] += 1
