"""The images in a folder, and the captions and tables that lie beside them."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from hxman.core.items import Source
from hxman.media import file_kinds, suffixes, twins
from hxman.media.video import subtitles
from hxman.messages.errors import HxmanError
from hxman.messages.notices import Notice, warn
from hxman.sources import tables
from hxman.sources.columns import Columns
from hxman.sources.entries import entries_of
from hxman.sources.inventory import FolderFingerprint, FolderScan, Inventory, Scope, scan
from hxman.sources.pairs import Ending, Pair, read_table
from hxman.util import text_files
from hxman.util.files import located
from hxman.util.text import normal

# A larger text file beside an image is a document, and no caption.
_MAX_CAPTION_BYTES = 100_000
_CAPTION_SUFFIXES = suffixes.of_kind("text")

# What reports call the things that are not indexed, beside the kinds in the table of suffixes.
_RAW_TWINS = "RAW twins of other photos"
_LIVE_PHOTOS = "videos of Live Photos"
_THUMBNAILS = "folders of thumbnails or of the system"
_LINKS = "links to folders"


@dataclass
class _MetadataTable:
    """A folder's metadata file, which may also describe the folders below it."""

    file: Path
    prefix: str
    """The path of its folder within the source, with a closing slash unless it is empty."""
    rows: dict[str, list[Pair]] | None = None
    """Its rows by their images' paths within the source. It is read only once they are needed."""
    is_unreadable: bool = False


class _FolderVisit(NamedTuple):
    """A folder that is yet to be listed, with what it inherits from those above it."""

    prefix: str
    """Its path within the source, with a closing slash unless it is empty."""
    salt: str
    tables: list[_MetadataTable]


class FolderWalker:
    """Lists a folder and all below it. It follows no link to a folder, so it cannot go in circles.

    The `salt` stands for all that decides what a folder gives, other than its files.
    """

    def __init__(
        self,
        source: Source,
        is_excluded: Callable[[str], bool] = lambda _: False,
        scope: Scope | None = None,
        salt: str = "",
    ) -> None:
        self._source = source
        self._is_excluded = is_excluded
        self._scope = scope or Scope()
        self._salt = salt
        self._found = Inventory(source, is_folder=True, focus=self._scope.focus)

    def inventory(self) -> Inventory:
        """Walk the folders, depth first and in the order of their names. Call it only once."""
        stack = [_FolderVisit("", self._salt, [])]
        while stack:
            stack += reversed(self._visit(stack.pop()))
        return self._found

    def _visit(self, visit: _FolderVisit) -> list[_FolderVisit]:
        """List one folder, unless it is unchanged, and return its subfolders."""
        prefix = visit.prefix
        folder = self._source.root / prefix
        key = prefix.removesuffix("/") or "."
        found = self._found
        try:
            contents = scan(folder)
        except OSError as error:
            warn("listing.folder_skipped", folder=folder, reason=error.strerror)
            found.unreadable.append(prefix)
            return []
        table_files = self._table_files(folder, prefix, contents)
        if prefix and file_kinds.holds_thumbnails(folder.name, contents.files):
            found.fingerprints[key] = FolderFingerprint("", {_THUMBNAILS: 1})
            return []
        if table_files:
            new_tables = [_MetadataTable(file, prefix) for file in table_files]
            salt = f"{visit.salt}{table_files}{contents.signatures}"
            visit = _FolderVisit(prefix, salt, visit.tables + new_tables)

        shown = [
            name
            for name in contents.folders
            if not name.startswith(".") and not self._is_excluded(f"{prefix}{name}/")
        ]
        subfolders = [name for name in shown if not file_kinds.is_system_folder(folder.name, name)]
        ignored_folders = {_THUMBNAILS: len(shown) - len(subfolders), _LINKS: len(contents.links)}
        state = f"{visit.salt}{contents.signatures}{ignored_folders}"
        is_unchanged = found.note_folder(key, state, self._scope.known)
        if not is_unchanged:
            unreadable_before = len(found.unreadable)
            ignored = self._list_files(visit, contents.files) + Counter(ignored_folders)
            # A folder in which something could not be read must be listed again next time.
            is_complete = len(found.unreadable) == unreadable_before
            fingerprint = found.fingerprints[key].fingerprint if is_complete else ""
            found.fingerprints[key] = FolderFingerprint(fingerprint, ignored)

        prefixes = [f"{prefix}{name}/" for name in subfolders]
        return [visit._replace(prefix=below) for below in prefixes if self._leads_to_focus(below)]

    def _table_files(self, folder: Path, prefix: str, contents: FolderScan) -> list[Path]:
        """Return the folder's metadata files, but for those that are sources themselves."""
        return [
            folder / name
            for name in tables.METADATA_FILES
            if name in contents.files
            and not self._is_excluded(prefix + name)
            and folder / name not in self._scope.other_sources
        ]

    def _leads_to_focus(self, prefix: str) -> bool:
        focus = self._scope.focus
        return focus is None or any(path.startswith(prefix) for path in focus)

    def _list_files(self, visit: _FolderVisit, all_names: list[str]) -> Counter[str]:
        """Add the entries of one folder's files, and count the files that are ignored."""
        prefix = visit.prefix
        folder = self._source.root / prefix
        timed = self._scope.timed
        names = self._in_focus(prefix, all_names)
        shown = [
            name
            for name in names
            if not name.startswith(".") and not self._is_excluded(prefix + name)
        ]
        categories = file_kinds.categories_of(folder, shown)
        wanted = (suffixes.IMAGES, *(f"{kind}s" for kind in timed))
        twins_of = defaultdict(list)
        media = [name for name in shown if categories[name] in wanted]
        for twin, photo in twins.twins_in(folder, media).items():
            categories[twin] = _LIVE_PHOTOS if categories[twin] == suffixes.VIDEOS else _RAW_TWINS
            twins_of[photo].append(twin)
        raw_files = {twins.shot_of(name): name for name in media if _is_raw(name, categories)}
        photos = {twins.shot_of(n): n for n in media if categories[n] == suffixes.IMAGES}
        sidecars_of = subtitles.with_subtitles(names, timed)
        caption_files = _caption_files(shown)
        used = {table.file.name for table in visit.tables if table.prefix == prefix}

        rows = []
        for name, category in categories.items():
            if category not in wanted:
                continue
            path = prefix + name
            described = [row for table in visit.tables for row in self._rows(table).get(path, [])]
            bare = Pair(path, "", (), {}, key=described[0].key if described else "")
            rows += [bare, *described]
            if caption_file := _caption_file_of(name, caption_files):
                captions = self._read_captions(folder / caption_file, path)
                rows += [replace(bare, text=text) for text in captions]
                used.add(caption_file)
            sidecars = [found for file in (name, *twins_of[name]) for found in sidecars_of(file)]
            # If namesakes are no twins, a.xmp is the RAW file's before the photo's and the video's.
            owners = photos if category == suffixes.VIDEOS else raw_files
            if (owner := owners.get(twins.shot_of(name), name)) != name:
                sidecars = [found for found in sidecars if found not in sidecars_of(owner)]
            used.update(sidecars)
            if beside := dict.fromkeys([*sidecars, *twins_of[name]]):
                self._found.sidecars[path] = [folder / file for file in beside]
        if any(table.is_unreadable for table in visit.tables):
            self._found.unreadable += [row.image for row in rows]
        self._found.entries += entries_of(rows, timed)

        unused = (category for name, category in categories.items() if name not in used)
        uncounted = (suffixes.UNMENTIONED, *wanted)
        return Counter(category for category in unused if category not in uncounted)

    def _in_focus(self, prefix: str, names: list[str]) -> list[str]:
        """Return the files that are in focus, with those that may be their sidecars or twins."""
        focus = self._scope.focus
        if focus is None:
            return names
        below = (path.removeprefix(prefix) for path in focus if path.startswith(prefix))
        stems = tuple(twins.shot_of(name) for name in below if "/" not in name)
        return [name for name in names if name.lower().startswith(stems)]

    def _rows(self, table: _MetadataTable) -> dict[str, list[Pair]]:
        """Return a table's rows by their images, and read it if this is the first time."""
        if table.rows is not None:
            return table.rows
        try:
            pairs, ending = read_table(located(table.file), Columns(self._source.rules.columns))
        except (HxmanError, OSError) as error:
            warn("listing.table_skipped", reason=_reason_of(error))
            table.is_unreadable = True
            table.rows = {}
            return table.rows
        self._found.endings[table.prefix + table.file.name] = _prefixed(ending, table.prefix)
        _warn_of_absent_images(table.file, pairs)
        table.rows = {}
        for pair in pairs:
            path = table.prefix + pair.image
            table.rows.setdefault(path, []).append(replace(pair, image=path))
        return table.rows

    def _read_captions(self, file: Path, image: str) -> list[str]:
        """Return the distinct lines of the text file beside an image."""
        try:
            text = tables.read_text(file, _MAX_CAPTION_BYTES)
        except (HxmanError, OSError) as error:
            warn("listing.caption_skipped", reason=_reason_of(error))
            self._found.unreadable.append(image)
            return []
        # Exports of fixed width pad with NUL, which no stored text may hold.
        text = text.replace("\0", " ")
        stripped = (line.strip() for line in text_files.lines(text))
        return list(dict.fromkeys(line for line in stripped if line))


def _is_raw(name: str, categories: dict[str, str]) -> bool:
    """Tell whether a file is a RAW file that is a photo of its own, and no twin."""
    return categories[name] == suffixes.IMAGES and suffixes.type_of(name).reader == "raw"


def _caption_files(names: list[str]) -> dict[str, str]:
    """Return the text files' names, by their stems in lower case."""
    return {
        normal(os.path.splitext(name)[0]).lower(): name
        for name in names
        if name.lower().endswith(_CAPTION_SUFFIXES)
    }


def _caption_file_of(image: str, caption_files: dict[str, str]) -> str | None:
    """The captions of dog.jpg are in dog.jpg.txt, or else in dog.txt."""
    name = normal(image).lower()
    return caption_files.get(name) or caption_files.get(os.path.splitext(name)[0])


def _prefixed(ending: Ending, prefix: str) -> Ending:
    """Make the last row's image relative to the source, as the entries' paths are."""
    if ending.last is None:
        return ending
    return replace(ending, last=replace(ending.last, image=prefix + ending.last.image))


def _warn_of_absent_images(table: Path, pairs: list[Pair]) -> None:
    folder = table.parent
    absent = [
        pair.image
        for pair in pairs
        if pair.image.startswith(("/", "../")) or not os.path.isfile(folder / pair.image)
    ]
    if absent:
        warn("listing.rows_without_file", count=len(absent), path=table, example=absent[0])


def _reason_of(error: HxmanError | OSError) -> Notice | str:
    return error.notice if isinstance(error, HxmanError) else str(error)
