"""Which of a folder's files are photos, what the others are, and which folders hold none."""

import os
from collections.abc import Collection
from pathlib import Path

from hxman.core.items import Kind
from hxman.media.image.camera_raw import RAW_SUFFIXES
from hxman.media.image.files import IMAGE_SUFFIXES, may_be_an_image

_FROM_CAMERAS = frozenset({".jpg", ".jpeg", ".heic", ".heif", ".hif"})
_SUFFIXES_BY_KIND = {
    "videos": "3g2 3gp avi flv m2ts m4v mkv mov mp4 mpeg mpg mts webm wmv",
    "recordings": "aac aif aiff amr flac m4a mp3 ogg opus wav wma",
    "PDFs": "pdf",
    "text files and tables": "txt csv tsv jsonl",
    # Nobody misses these. Closing a catalogue, after a look at it, would also drop its locks.
    "": "xmp json aae thm part tmp ini db sqlite sqlite-shm sqlite-wal codes vectors crc lock",
}
_KINDS = {f".{one}": kind for kind, listed in _SUFFIXES_BY_KIND.items() for one in listed.split()}
_SYSTEM_FOLDERS = frozenset(
    {"@eadir", "@recycle", "@recently-snapshot", "#recycle", "#snapshot", "__macosx"}
    | {"$recycle.bin", "system volume information", "lost+found"}
)
# Of Apple Photos, iPhoto, Aperture and Capture One.
_LIBRARIES = ".photoslibrary", ".photolibrary", ".migratedphotolibrary", ".aplibrary", ".cocatalog"
IMAGE, VIDEO = "images", "videos"


def is_image(path: Path) -> bool:
    return _kind(path.parent, path.name, path.suffix.lower()) == IMAGE


def kind_of(name: str, timed: Collection[Kind]) -> Kind:
    """Of a file that is to be indexed. It is an image, unless it is of one of these kinds."""
    plural = timed and _KINDS.get(os.path.splitext(name)[1].lower())
    return next((kind for kind in timed if plural == f"{kind}s"), "image")


def stills_in(names: Collection[str]) -> set[str]:
    """The stems of the photos that a camera may have made."""
    parts = (os.path.splitext(name.lower()) for name in names)
    return {stem for stem, suffix in parts if suffix in _FROM_CAMERAS}


def kinds_of(folder: Path, names: list[str]) -> dict[str, str]:
    """What to call each file, in the plural. Empty for one that is not worth a mention."""
    parts = [os.path.splitext(name.lower()) for name in names]
    developed = stills_in(names)
    return {
        name: "RAW twins of other photos"
        if suffix in RAW_SUFFIXES and stem in developed
        else _kind(folder, name, suffix)
        for name, (stem, suffix) in zip(names, parts, strict=True)
    }


def is_system_folder(parent: str, name: str) -> bool:
    if parent.lower().endswith(_LIBRARIES):
        return name.lower() not in ("originals", "masters")
    return name.lower() in _SYSTEM_FOLDERS or name.endswith(".lrdata")


def is_litter(name: str) -> bool:
    """What systems leave in a folder that is otherwise empty."""
    return name[0] == "." or name.lower() in {"thumbs.db", "desktop.ini", *_SYSTEM_FOLDERS}


def holds_thumbnails(name: str, files: Collection[str]) -> bool:
    """By the marks that PhotoPrism, Immich and other programs leave in their caches."""
    is_of_immich = name in ("thumbs", "encoded-video") and ".immich" in files
    return is_of_immich or ".ppstorage" in files or "CACHEDIR.TAG" in files


def _kind(folder: Path, name: str, suffix: str) -> str:
    if suffix in IMAGE_SUFFIXES:
        return IMAGE
    if suffix in _KINDS:
        return _KINDS[suffix]
    if os.path.isfile(folder / name) and may_be_an_image(folder / name):
        return IMAGE
    return f"{suffix} files" if suffix[1:].isalnum() and len(suffix) <= 6 else "other files"
