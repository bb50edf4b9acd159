"""Which of a folder's files are photos, what the others are, and which folders hold none."""

import os
from collections.abc import Collection
from pathlib import Path

from hxman.core.items import Kind
from hxman.media import suffixes
from hxman.media.image.files import may_be_an_image

_RAW_TWINS = "RAW twins of other photos"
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


def stills_in(names: Collection[str]) -> set[str]:
    """Return the stems, in lower case, of the photos that a camera may have made."""
    parts = (os.path.splitext(name.lower()) for name in names)
    return {
        stem
        for stem, suffix in parts
        if suffixes.BY_SUFFIX.get(suffix, suffixes.UNKNOWN).is_camera_still
    }


def categories_of(folder: Path, names: list[str]) -> dict[str, str]:
    """Return what reports call each file, in the plural; empty if it is not worth a mention."""
    stills = stills_in(names)
    categories = {}
    for name in names:
        stem, suffix = os.path.splitext(name.lower())
        is_raw = suffixes.BY_SUFFIX.get(suffix, suffixes.UNKNOWN).reader == "raw"
        if is_raw and stem in stills:
            categories[name] = _RAW_TWINS
        else:
            categories[name] = _category(folder, name, suffix)
    return categories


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
    if os.path.isfile(folder / name) and may_be_an_image(folder / name):
        return suffixes.IMAGES
    if suffix[1:].isalnum() and len(suffix) <= _LONGEST_NAMED_SUFFIX:
        return f"{suffix} files"
    return "other files"
