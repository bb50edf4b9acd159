"""What a source holds: a folder of images, one image, a pairs file or a text file."""

import hashlib
import os
import posixpath
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path

from hxman.core.items import EXTRA_FOR, TIMED, Entry, Kind, Rules, Source, link_follower
from hxman.media import file_kinds
from hxman.media.image.files import READER_VERSION
from hxman.media.video import containers
from hxman.media.video.subtitles import with_subtitles
from hxman.messages.errors import HxmanError
from hxman.messages.notices import log
from hxman.research.datasets import holds_pairs, read_pairs
from hxman.sources import parquet, tables
from hxman.sources.columns import Columns
from hxman.sources.folders import Walk
from hxman.sources.inventory import Exclusion, Inventory, Scope, entries_of, scan, signature_of
from hxman.sources.pairs import MAX_TEXT_LENGTH, Ending, Pair, Pairs
from hxman.util.files import nearest_existing

_PAIRS_SUFFIXES = (".csv", ".tsv", *tables.JSON_SUFFIXES)
_TEXT_SUFFIXES = (".txt", "")
_LISTING_VERSION = 2
"""Raise it when the same files come to give other entries, so that they are listed again."""


def check_exists(path: Path) -> None:
    if not os.path.exists(path):
        raise HxmanError(f"There is no file or folder {path}; check the path.")


def root_of(path: Path) -> Path:
    return path if path.is_dir() else path.parent


def list_source(
    path: Path, rules: Rules, scope: Scope | None = None, is_excluded: Exclusion | None = None
) -> Inventory:
    """List a source without reading any image."""
    check_exists(path)
    source = Source(path, root_of(path), rules)
    found = _inventory(source, scope or Scope(), is_excluded or Exclusion(rules.exclude))
    wanted = (entry for entry in found.entries if found.focus is None or entry.path in found.focus)
    if scope and "recording" in scope.timed:
        wanted = (_by_its_streams(source, entry) for entry in wanted)
    found.entries = list(map(link_follower(source), wanted))
    return found


def _by_its_streams(source: Source, entry: Entry) -> Entry:
    is_a_memo = entry.kind == "video" and containers.is_sound_alone(source.file(entry.path))
    return replace(entry, kind="recording") if is_a_memo else entry


def _inventory(source: Source, scope: Scope, is_excluded: Exclusion) -> Inventory:
    path, rules, in_full = source.path, source.rules, replace(scope, known={})
    salt = repr((rules, READER_VERSION, _LISTING_VERSION, scope.timed))
    if holds_pairs(path):
        pairs = read_pairs(path)
        log.info("Reading %s as a data set of %d pairs.", path, len(pairs.rows))
        return _of_list(source, iter(entries_of(pairs.rows)), is_excluded, in_full, "")
    if path.is_dir():
        return Walk(source, is_excluded, scope, salt).inventory()
    if (kind := file_kinds.kind_of(path.name, scope.timed)) != "image" or file_kinds.is_image(path):
        return _of_list(source, iter([Entry(kind, path.name)]), is_excluded, in_full, "")
    if path.suffix.lower() not in (*_PAIRS_SUFFIXES, *_TEXT_SUFFIXES, *parquet.SUFFIXES):
        if (kind := file_kinds.kind_of(path.name, TIMED)) != "image":
            raise HxmanError(f"{path} is a {kind}; add --with {EXTRA_FOR[kind]}.")
        raise HxmanError(
            f"Cannot index {path}; give a folder, an image, a pairs file (.csv, .tsv, .jsonl, "
            ".parquet) or a text file (.txt)."
        )
    if path.suffix.lower() in parquet.SUFFIXES:  # It may hold gigabytes of pictures.
        salt += signature_of(path)
    elif path.is_file() and path.stat().st_size <= tables.MAX_FILE_BYTES:
        with path.open("rb") as file:
            salt += hashlib.file_digest(file, "sha256").hexdigest()
    endings: dict[str, Ending] = {}
    found = _of_list(source, _entries(path, rules, scope.timed, endings), is_excluded, scope, salt)
    found.endings = endings
    return found


def _of_list(
    source: Source, entries: Iterator[Entry], is_excluded: Exclusion, scope: Scope, salt: str
) -> Inventory:
    """The entries are not even read if the list and its images' folders are as they were."""
    found, known = Inventory(source, is_folder=False), scope.known

    @cache
    def is_as_it_was(folder: str) -> bool:
        state = _state(source.root / folder) if folder else "no folder"
        return found.note_folder(folder, salt and state and salt + state, known)

    @cache
    def sidecars_in(folder: str) -> Callable[[str], list[str]]:
        try:
            return with_subtitles(os.listdir(source.root / folder), scope.timed)
        except OSError:
            return with_subtitles([], ())

    if known and all(map(is_as_it_was, known)):
        return found
    is_as_it_was.cache_clear()  # Reading a table may unpack pictures into its folders.
    found.unchanged.clear()
    wanted = [entry for entry in entries if not is_excluded(entry.path)]
    found.entries = [entry for entry in wanted if not is_as_it_was(entry.folder)]
    for entry in (entry for entry in found.entries if entry.kind != "text"):
        if names := sidecars_in(entry.folder)(posixpath.basename(entry.path)):
            found.sidecars[entry.path] = [source.root / entry.folder / name for name in names]
    return found


def _state(folder: Path) -> str:
    """Empty where it cannot be told. An absent one may yet come, in another Unicode spelling."""
    try:
        nearest = nearest_existing(folder)
        return scan(folder).signatures if nearest == folder else repr(sorted(os.listdir(nearest)))
    except OSError:
        return ""


def _entries(
    path: Path, rules: Rules, timed: Collection[Kind], endings: dict[str, Ending]
) -> Iterator[Entry]:
    """The file is read, and its end put in `endings`, only once an entry is asked for."""
    if path.suffix.lower() in (*parquet.SUFFIXES, *_PAIRS_SUFFIXES):
        pairs = Pairs.read(path, rules.columns)
    else:
        ending, columns = Ending.before_reading(path), Columns(rules.columns)
        text = tables.read_text(path)
        # Spreadsheets also save tables as .txt. Only the first line can make it one.
        if not tables.has_header(next(tables.lines(text), ""), columns):
            entries = list(_lines(path, text))
            last = Pair("", entries[-1].text, (), {}) if entries else None
            endings[path.name] = ending.of_text(text, last)
            yield from entries
            return
        pairs = Pairs.parse(path, text, columns, ending)
    endings[path.name] = pairs.ending
    yield from entries_of(pairs.rows, timed)


def _lines(path: Path, text: str) -> Iterator[Entry]:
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
