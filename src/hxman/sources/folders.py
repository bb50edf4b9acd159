"""The images in a folder, and the captions and tables that lie beside them."""

import os
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from hxman.core.items import Source
from hxman.media import file_kinds
from hxman.media.video import containers, subtitles
from hxman.messages.errors import HxmanError
from hxman.messages.notices import log
from hxman.sources import tables
from hxman.sources.inventory import FolderFingerprint, Inventory, Scan, Scope, entries_of, scan
from hxman.sources.pairs import Ending, Pair, Pairs
from hxman.util.text import normal

_MAX_CAPTION_BYTES = 100_000
_LIVE = "videos of Live Photos"
_THUMBNAILS = "folders of thumbnails or of the system"


@dataclass
class _Table:
    """A folder's metadata file, which may also describe the folders below it."""

    file: Path
    inside: str
    columns: dict[str, str]
    endings: dict[str, Ending]
    """It adds its own, once it has been read."""

    @cached_property
    def rows(self) -> dict[str, list[Pair]] | None:
        try:
            pairs = Pairs.read(self.file, self.columns)
        except (HxmanError, OSError) as error:
            log.warning("Skipped a table: %s", error)
            return None
        last = pairs.ending.last
        last = last and replace(last, image=self.inside + last.image)
        self.endings[self.inside + self.file.name] = replace(pairs.ending, last=last)
        found, lost = dict[str, list[Pair]](), []
        for row in pairs.rows:
            found.setdefault(path := self.inside + row.image, []).append(replace(row, image=path))
            if row.image.startswith(("/", "../")) or not os.path.isfile(
                self.file.parent / row.image
            ):
                lost.append(row.image)
        if lost:
            message = "%d rows of %s name no image below it, such as %r, and are left out."
            log.warning(message, len(lost), self.file, lost[0])
        return found


@dataclass
class Walk:
    """Links to folders are not followed, so none can lead in a circle."""

    source: Source
    is_excluded: Callable[[str], bool] = lambda _: False
    scope: Scope = field(default_factory=Scope)
    salt: str = ""
    """All else that decides what a folder gives."""

    def inventory(self) -> Inventory:
        self._found = Inventory(self.source, is_folder=True, focus=self.scope.focus)
        waiting = [("", self.salt, list[_Table]())]
        while waiting:
            waiting += reversed(self._visit(*waiting.pop()))
        return self._found

    def _visit(
        self, inside: str, salt: str, above: list[_Table]
    ) -> list[tuple[str, str, list[_Table]]]:
        """Returns the folders to visit next."""
        folder, key, found = self.source.root / inside, inside[:-1] or ".", self._found
        try:
            seen = scan(folder)
            own = [folder / name for name in tables.METADATA_FILES if name in seen.files]
            own = [file for file in own if not self.is_excluded(inside + file.name)]
            own = [file for file in own if file not in self.scope.other_sources]
        except OSError as error:
            log.warning("Skipped the folder %s: %s.", folder, error.strerror)
            found.unreadable.append(inside)
            return []
        if inside and file_kinds.holds_thumbnails(folder.name, seen.files):
            found.fingerprints[key] = FolderFingerprint("", {_THUMBNAILS: 1})
            return []
        if own:
            salt = f"{salt}{own}{seen.signatures}"
            columns = self.source.rules.columns
            above = [*above, *(_Table(file, inside, columns, found.endings) for file in own)]
        below = [n for n in seen.folders if n[0] != "." and not self.is_excluded(f"{inside}{n}/")]
        kept = [name for name in below if not file_kinds.is_system_folder(folder.name, name)]
        others = {_THUMBNAILS: len(below) - len(kept), "links to folders": len(seen.links)}
        if not found.note_folder(key, f"{salt}{seen.signatures}{others}", self.scope.known):
            before = len(found.unreadable)
            passed_over = self._list(inside, seen, above) + Counter(others)
            fingerprint = (
                found.fingerprints[key].fingerprint if len(found.unreadable) == before else ""
            )
            found.fingerprints[key] = FolderFingerprint(fingerprint, passed_over)
        if (focus := self.scope.focus) is not None:
            kept = [name for name in kept if any(p.startswith(f"{inside}{name}/") for p in focus)]
        return [(f"{inside}{name}/", salt, above) for name in kept]

    def _list(self, inside: str, seen: Scan, above: list[_Table]) -> Counter[str]:
        """Returns what was passed over."""
        folder, found = self.source.root / inside, self._found
        names, timed = self._in_focus(inside, seen.files), self.scope.timed
        shown = [n for n in names if not (n.startswith(".") or self.is_excluded(inside + n))]
        kinds, sidecars = self._kinds(folder, shown), subtitles.with_subtitles(names, timed)
        captions = {normal(n[:-4]).lower(): n for n in shown if n[-4:].lower() == ".txt"}
        rows, used = [], {table.file.name for table in above if table.inside == inside}
        wanted = file_kinds.IMAGE, *(f"{kind}s" for kind in timed)
        for name in (name for name, kind in kinds.items() if kind in wanted):
            path, lowered = inside + name, normal(name).lower()
            described = [row for table in above for row in (table.rows or {}).get(path, [])]
            bare = Pair(path, "", (), {}, described[0].key if described else "")
            rows += [bare, *described]
            if beside := captions.get(lowered) or captions.get(os.path.splitext(lowered)[0]):
                rows += [replace(bare, text=text) for text in self._captions(folder / beside, path)]
                used.add(beside)
            if own := sidecars(name):
                found.sidecars[path] = [folder / sidecar for sidecar in own]
                used.update(own)
        if rows and any(table.rows is None for table in above):
            found.unreadable += [row.image for row in rows]
        found.entries += entries_of(rows, timed)
        unused = (kind for name, kind in kinds.items() if name not in used)
        return Counter(kind for kind in unused if kind not in ("", *wanted))

    def _in_focus(self, inside: str, names: list[str]) -> list[str]:
        """With the files that may belong to those."""
        if self.scope.focus is None:
            return names
        own = (path.removeprefix(inside) for path in self.scope.focus if path.startswith(inside))
        stems = tuple(os.path.splitext(name)[0].lower() for name in own if "/" not in name)
        return [name for name in names if name.lower().startswith(stems)]

    def _kinds(self, folder: Path, names: list[str]) -> dict[str, str]:
        kinds = file_kinds.kinds_of(folder, names)
        stills = file_kinds.stills_in(names) if "video" in self.scope.timed else set()
        for name in (name for name, kind in kinds.items() if kind == file_kinds.VIDEO):
            if os.path.splitext(name.lower())[0] in stills and containers.is_a_moment(
                folder / name
            ):
                kinds[name] = _LIVE
        return kinds

    def _captions(self, file: Path, image: str) -> list[str]:
        try:
            text = tables.read_text(file, _MAX_CAPTION_BYTES)
        except (HxmanError, OSError) as error:
            log.warning("Skipped a caption: %s", error)
            self._found.unreadable.append(image)
            return []
        return list(dict.fromkeys(filter(None, map(str.strip, tables.lines(text)))))
