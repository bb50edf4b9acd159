"""Which of a folder's files are photos, what the others are, and which folders hold none."""

import os
import re
from collections.abc import Collection
from pathlib import Path

from hxman.core.items import Kind
from hxman.media import suffixes
from hxman.media.image.files import may_be_an_image

# A program stream's first header, or three packets of a transport stream, with or without times.
_MPEG = re.compile(rb"\A\0*\0\0\x01\xba|G.{187}G.{187}G|G.{191}G.{191}G", re.DOTALL)
_MPEG_BYTES = 4096
# With its dot. Anything longer is likelier the end of a name than a format.
_LONGEST_NAMED_SUFFIX = 6

_SYSTEM_FOLDERS = frozenset(
    {"@eadir", "@recycle", "@recently-snapshot", "#recycle", "#snapshot", "__macosx"}
    | {"$recycle.bin", "system volume information", "lost+found"}
)
_LITTER = _SYSTEM_FOLDERS | {"thumbs.db", "desktop.ini"}
# The bundles of Apple Photos, iPhoto, Aperture and Capture One.
_LIBRARIES = (
    ".photoslibrary",
    ".photolibrary",
    ".migratedphotolibrary",
    ".aplibrary",
    ".cocatalog",
)
_ORIGINALS_IN_LIBRARIES = ("originals", "masters")


def is_image(path: Path) -> bool:
    """Tell whether a file is an image, by its suffix or else by its first bytes."""
    return _category(path.parent, path.name, path.suffix.lower()) == suffixes.IMAGES


def kind_of(name: str, timed: Collection[Kind]) -> Kind:
    """Return the kind of item that a file becomes: one of the `timed` kinds, or else an image."""
    for kind in timed:
        if kind == suffixes.type_of(name).kind:
            return kind
    return "image"


def categories_of(folder: Path, names: list[str]) -> dict[str, str]:
    """Return what reports call each file, in the plural; empty if it is not worth a mention."""
    return {name: _category(folder, name, os.path.splitext(name)[1].lower()) for name in names}


def is_system_folder(parent: str, name: str) -> bool:
    """Tell whether a folder belongs to the system or to a photo manager, and not to the user."""
    if parent.lower().endswith(_LIBRARIES):
        return name.lower() not in _ORIGINALS_IN_LIBRARIES
    return name.lower() in _SYSTEM_FOLDERS or name.endswith(".lrdata")


def is_litter(name: str) -> bool:
    """Tell whether this is what systems leave in a folder that is otherwise empty."""
    return name.startswith(".") or name.lower() in _LITTER


def holds_thumbnails(name: str, files: Collection[str]) -> bool:
    """Tell a cache by the marks that PhotoPrism, Immich and other programs leave in theirs."""
    is_of_immich = name in ("thumbs", "encoded-video") and ".immich" in files
    return is_of_immich or ".ppstorage" in files or "CACHEDIR.TAG" in files


def _category(folder: Path, name: str, suffix: str) -> str:
    counted_as = suffixes.BY_SUFFIX.get(suffix, suffixes.UNKNOWN).counted_as
    if counted_as is not None:
        return counted_as
    if suffixes.type_of(name).kind == "video" and _may_be_mpeg(folder / name):
        return suffixes.VIDEOS
    if os.path.isfile(folder / name) and may_be_an_image(folder / name):
        return suffixes.IMAGES
    if suffix[1:].isalnum() and len(suffix) <= _LONGEST_NAMED_SUFFIX:
        return f"{suffix} files"
    return "other files"


def _may_be_mpeg(path: Path) -> bool:
    """A file that cannot be read just now is not ruled out, or its item would be deleted."""
    if not os.path.isfile(path):
        return False
    try:
        with path.open("rb") as file:
            start = file.read(_MPEG_BYTES)
    except OSError:
        return True
    is_binary = b"\0" in start
    return is_binary and _MPEG.search(start) is not None
