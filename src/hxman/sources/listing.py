"""What a source holds: a folder of images, one image, a pairs file or a text file."""

import hashlib
import os
import posixpath
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import replace
from pathlib import Path

from hxman.core.items import EXTRA_FOR, Entry, Kind, Rules, Source, link_follower
from hxman.media import file_kinds, suffixes
from hxman.media.image.files import READER_VERSION
from hxman.media.video import containers
from hxman.media.video.subtitles import with_subtitles
from hxman.messages.errors import HxmanError
from hxman.messages.notices import inform
from hxman.research.datasets import holds_pairs, read_pairs
from hxman.sources import tables
from hxman.sources.cells import MAX_TEXT_LENGTH
from hxman.sources.columns import Columns
from hxman.sources.entries import entries_of
from hxman.sources.folders import FolderWalker
from hxman.sources.inventory import Exclusion, Inventory, Scope, scan, signature_of
from hxman.sources.pairs import Ending, FileState, Pair, has_line_end, parse_table, read_table
from hxman.util import text_files
from hxman.util.files import located, nearest_existing

_TABLE_SUFFIXES = suffixes.read_by("csv", "json", "parquet")
# A file with no suffix is taken for text, once it is known to be no image.
_TEXT_SUFFIXES = (*suffixes.of_kind("text"), "")
_LISTING_VERSION = 3
"""Raise it when the same files come to give other entries, so that they are listed again."""


def check_exists(path: Path) -> None:
    """Refuse a source that is not there."""
    if not os.path.exists(path):
        raise HxmanError("listing.missing", path=path)


def root_of(path: Path) -> Path:
    """Return the folder that a source's entries are relative to."""
    return path if path.is_dir() else path.parent


def list_source(
    path: Path, rules: Rules, scope: Scope | None = None, is_excluded: Exclusion | None = None
) -> Inventory:
    """List a source without reading any image."""
    check_exists(path)
    source = Source(path, root_of(path), rules)
    scope = scope or Scope()
    found = _inventory(source, scope, is_excluded or Exclusion(rules.exclude))
    entries = found.entries
    if found.focus is not None:
        entries = [entry for entry in entries if entry.path in found.focus]
    if "recording" in scope.timed:
        entries = [_with_true_kind(source, entry) for entry in entries]
    found.entries = list(map(link_follower(source), entries))
    return found


def _with_true_kind(source: Source, entry: Entry) -> Entry:
    is_a_memo = entry.kind == "video" and containers.is_sound_alone(source.file(entry.path))
    return replace(entry, kind="recording") if is_a_memo else entry


def _inventory(source: Source, scope: Scope, is_excluded: Exclusion) -> Inventory:
    path = source.path
    salt = repr((source.rules, READER_VERSION, _LISTING_VERSION, scope.timed))
    if holds_pairs(path):
        pairs = read_pairs(path)
        inform("listing.data_set", path=path, count=len(pairs.rows))
        return _NamedFiles(source, scope, is_excluded).inventory(entries_of(pairs.rows))
    if path.is_dir():
        return FolderWalker(source, is_excluded, scope, salt).inventory()
    kind = file_kinds.kind_of(path.name, scope.timed)
    if kind != "image" or file_kinds.is_image(path):
        return _NamedFiles(source, scope, is_excluded).inventory([Entry(kind, path.name)])

    _check_is_table_or_text(path)
    named = _NamedFiles(source, scope, is_excluded, salt + _content_signature(path))
    if unchanged := named.inventory_if_unchanged():
        return unchanged
    entries, ending = _read_entries(path, Columns(source.rules.columns), scope.timed)
    found = named.inventory(entries)
    found.endings[path.name] = ending
    return found


def _check_is_table_or_text(path: Path) -> None:
    if path.suffix.lower() in (*_TABLE_SUFFIXES, *_TEXT_SUFFIXES):
        return
    match suffixes.type_of(path).kind:
        case "video":
            raise HxmanError("listing.video_needs_flag", path=path, flag=EXTRA_FOR["video"])
        case "recording":
            raise HxmanError("listing.recording_needs_flag", path=path, flag=EXTRA_FOR["recording"])
    raise HxmanError("listing.unknown_kind", path=path)


def _content_signature(path: Path) -> str:
    """Return a text that changes when the file does."""
    if suffixes.type_of(path).reader == "parquet":  # It may hold gigabytes of pictures.
        return signature_of(path)
    if not path.is_file() or path.stat().st_size > text_files.MAX_FILE_BYTES:
        return ""  # Reading it will say what is wrong.
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class _NamedFiles:
    """Takes the inventory of a source that names its files, and is not a folder to walk.

    The `salt` stands for the source's own content. Without one, nothing counts as unchanged.
    """

    def __init__(
        self, source: Source, scope: Scope, is_excluded: Exclusion, salt: str = ""
    ) -> None:
        self._source = source
        self._scope = scope
        self._is_excluded = is_excluded
        self._salt = salt

    def inventory_if_unchanged(self) -> Inventory | None:
        """Return an inventory with no entries, if the source and its folders are as they were."""
        found = Inventory(self._source, is_folder=False)
        known = self._scope.known
        if known and all(self._note_folder(found, folder) for folder in known):
            return found
        return None

    def inventory(self, entries: list[Entry]) -> Inventory:
        """Return an inventory of those entries whose folders have changed."""
        found = Inventory(self._source, is_folder=False)
        wanted = [entry for entry in entries if not self._is_excluded(entry.path)]
        folders = [entry.folder for entry in wanted]
        for folder in dict.fromkeys(folders):
            self._note_folder(found, folder)
        finders: dict[str, Callable[[str], list[str]]] = {}
        for entry, folder in zip(wanted, folders, strict=True):
            if folder in found.unchanged:
                continue
            found.entries.append(entry)
            if entry.kind == "text":
                continue
            if folder not in finders:
                finders[folder] = self._sidecar_finder(folder)
            if names := finders[folder](posixpath.basename(entry.path)):
                found.sidecars[entry.path] = [self._source.root / folder / name for name in names]
        return found

    def _note_folder(self, found: Inventory, folder: str) -> bool:
        """Note a folder's fingerprint, and tell whether it is as it was."""
        state = _folder_state(self._source.root / folder) if folder else "no folder"
        salted = self._salt + state if self._salt and state else ""
        return found.note_folder(folder, salted, self._scope.known)

    def _sidecar_finder(self, folder: str) -> Callable[[str], list[str]]:
        try:
            names = os.listdir(self._source.root / folder)
        except OSError:
            names = []
        return with_subtitles(names, self._scope.timed)


def _folder_state(folder: Path) -> str:
    """Return a text that changes when the folder's files do, or "" if that cannot be told."""
    try:
        nearest = nearest_existing(folder)
        if nearest == folder:
            return scan(folder).signatures
        # An absent folder may yet come, in another Unicode spelling.
        return repr(sorted(os.listdir(nearest)))
    except OSError:
        return ""


def _read_entries(
    path: Path, columns: Columns, timed: Collection[Kind]
) -> tuple[list[Entry], Ending]:
    """Read a table or a list of texts, and note how it ends."""
    if path.suffix.lower() in _TABLE_SUFFIXES:
        pairs, ending = read_table(located(path), columns)
        return entries_of(pairs, timed), ending
    state = FileState.of(path)
    text = tables.read_text(path)
    # Spreadsheets also save tables as .txt. Only the first line can make it one.
    first_line = next(text_files.lines(text), "")
    if tables.has_header(first_line, columns):
        pairs, ending = parse_table(path, text, columns, state)
        return entries_of(pairs, timed), ending
    entries = _entries_of_lines(path, text)
    last = Pair("", entries[-1].text, (), {}) if entries else None
    return entries, Ending(state.size, state.changed_at, has_line_end(text), last)


def _entries_of_lines(path: Path, text: str) -> list[Entry]:
    entries = []
    repeats: Counter[str] = Counter()
    for number, line in enumerate(map(str.strip, text_files.lines(text)), 1):
        if len(line) > MAX_TEXT_LENGTH:
            raise HxmanError(
                "text_list.line_too_long", line=number, path=path, most=MAX_TEXT_LENGTH
            )
        if "\0" in line:
            raise HxmanError("text_list.has_nul", line=number, path=path)
        if line:
            entries.append(Entry("text", text=line, repeat=repeats[line]))
            repeats[line] += 1
    return entries
