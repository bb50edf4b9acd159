"""The images in a folder, and the captions that lie beside them."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from hxman.data import tables
from hxman.data.camera_raw import RAW_SUFFIXES
from hxman.data.images import IMAGE_SUFFIXES, begins_like_an_image
from hxman.errors import HxmanError
from hxman.items import Entry
from hxman.progress import log

_FROM_CAMERAS = frozenset({".jpg", ".jpeg", ".heic", ".heif", ".hif"})
# Other files are judged by their first bytes. These are common, or are pictures but not photos;
# or may be a collection's catalogue, whose locks this process would lose by closing the file.
_NEVER_PHOTOS = frozenset(
    {".txt", ".xmp", ".json", ".aae", ".mov", ".mp4", ".thm", ".part", ".tmp"}
    | {".sqlite", ".sqlite-shm", ".sqlite-wal"}
)
_SYSTEM_FOLDERS = frozenset(
    {"@eadir", "@recycle", "@recently-snapshot", "#recycle", "#snapshot", "__macosx"}
    | {"$recycle.bin", "system volume information", "lost+found"}
)
_MAX_CAPTION_BYTES = 100_000


@dataclass
class Found:
    entries: list[Entry] = field(default_factory=list)
    unreadable_folders: list[str] = field(default_factory=list)
    """Path prefixes that could not be listed. What they held is not thereby deleted."""


def walk(root: Path, is_excluded: Callable[[str], bool] = lambda _: False) -> Found:
    """Links to folders are not followed, so none can lead in a circle."""
    found = Found()

    def prefix(folder: str) -> str:
        return "".join(f"{part}/" for part in Path(folder).relative_to(root).parts)

    def report(error: OSError) -> None:
        log.warning("Skipped the folder %s: %s.", error.filename, error.strerror)
        found.unreadable_folders.append(prefix(error.filename))

    for folder, subfolders, names in os.walk(root, onerror=report):
        inside = prefix(folder)
        subfolders[:] = [
            name
            for name in sorted(subfolders)
            if not (_is_system_folder(name) or is_excluded(f"{inside}{name}/"))
        ]
        shown = [n for n in sorted(names) if not (n.startswith(".") or is_excluded(inside + n))]
        captions = {name[:-4].lower(): name for name in shown if name[-4:].lower() == ".txt"}
        for name in _image_names(Path(folder), shown):
            found.entries.append(Entry("image", inside + name))
            if beside := captions.get(name.lower()) or captions.get(_stem_and_suffix(name)[0]):
                texts = _captions(Path(folder, beside))
                found.entries += [Entry("text", inside + name, text) for text in texts]
    return found


def is_image(path: Path) -> bool:
    return _is_image(path.parent, path.name, path.suffix.lower())


def _is_system_folder(name: str) -> bool:
    return name.startswith(".") or name.lower() in _SYSTEM_FOLDERS or name.endswith(".lrdata")


def _stem_and_suffix(name: str) -> tuple[str, str]:
    return os.path.splitext(name.lower())


def _is_image(folder: Path, name: str, suffix: str) -> bool:
    if suffix in IMAGE_SUFFIXES or suffix in _NEVER_PHOTOS:
        return suffix in IMAGE_SUFFIXES
    return os.path.isfile(folder / name) and begins_like_an_image(folder / name)


def _image_names(folder: Path, names: list[str]) -> Iterator[str]:
    parts = list(map(_stem_and_suffix, names))
    developed = {stem for stem, suffix in parts if suffix in _FROM_CAMERAS}
    for name, (stem, suffix) in zip(names, parts, strict=True):
        if _is_image(folder, name, suffix) and not (suffix in RAW_SUFFIXES and stem in developed):
            yield name


def _captions(file: Path) -> list[str]:
    try:
        text = tables.read_text(file, _MAX_CAPTION_BYTES)
    except (HxmanError, OSError) as error:
        log.warning("Skipped a caption: %s", error)
        return []
    return list(dict.fromkeys(filter(None, map(str.strip, tables.lines(text)))))
