"""The files of metadata beside a photo: XMP, and the JSON of Google Takeout."""

import json
import os
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from hxman.media import suffixes
from hxman.media.metadata import dates, xmp
from hxman.media.metadata.places import on_earth
from hxman.media.metadata.tags import Tags
from hxman.messages.notices import notice, warn

_SUFFIXES = suffixes.of_kind("sidecar")
# A real sidecar has a few kB, and it is parsed in memory.
_MAX_BYTES = 10_000_000
_TAKEOUT_ENDING = "supplemental-metadata"
_HIDING_FLAGS = "trashed", "archived", "inLockedFolder"
# Takeout cuts a sidecar's name to so many characters, before its suffix.
_TAKEOUT_NAME_LENGTH = 46
# What Google Photos adds, in each language, to the name of an edited copy.
_EDITED = re.compile(
    "-(edited|effects|bearbeitet|bewerkt|edytowane|editado|editat|ha editado|modificato|modifié"
    "|redigerad|redigeret|redigert|muokattu|upraveno|изменено|編集済み|已修改|已編輯|수정됨)$"
)


def sidecar_finder(names: Iterable[str]) -> Callable[[str], list[str]]:
    """Given one folder's file names, return a function from an image's name to its sidecars'."""
    xmp_by_stem: dict[str, str] = {}
    takeout_by_key: dict[tuple[str, str], str] = {}
    for name in sorted(name for name in names if name.lower().endswith(_SUFFIXES)):
        stem = os.path.splitext(_folded(name))[0]
        if is_xmp(name):
            xmp_by_stem[stem] = name
        else:
            takeout_by_key[_takeout_key(*_without_copy_number(stem))] = name
    if not xmp_by_stem and not takeout_by_key:
        return lambda _: []

    def sidecars(image: str) -> list[str]:
        name = _folded(image)
        stem = os.path.splitext(name)[0]
        found = [xmp_by_stem[key] for key in (name, stem) if key in xmp_by_stem]
        for key in _takeout_keys_for(name):
            if key in takeout_by_key:
                found.append(takeout_by_key[key])
                break
        return list(dict.fromkeys(found))

    return sidecars


def read_sidecar(path: Path) -> Tags:
    """Read a sidecar. One that cannot be used costs a warning, and never the photo."""
    reason: object
    try:
        if not path.is_file():
            reason = notice("unreadable.no_such_file")
        elif path.stat().st_size > _MAX_BYTES:
            reason = notice("unreadable.too_large", megabytes=_MAX_BYTES // 10**6)
        elif is_xmp(path):
            return xmp.tags_in(path.read_bytes())
        else:
            return _takeout_tags(json.loads(path.read_bytes()))
    except OSError as error:
        reason = error.strerror or str(error)
    except (ValueError, RecursionError) as error:
        reason = str(error)
    warn("sidecar.skipped", path=path, reason=reason)
    return Tags()


def is_xmp(path: Path | str) -> bool:
    """Tell whether a sidecar is XMP, and not Takeout's JSON."""
    return suffixes.type_of(path).reader == "xmp"


def _takeout_tags(stated: object) -> Tags:
    # Its title is only the file's name, and its creationTime that of the upload.
    taken = ""
    with suppress(TypeError, ValueError, OverflowError):
        taken = dates.of_timestamp(float(_member(_member(stated, "photoTakenTime"), "timestamp")))
    people = _member(stated, "people")
    if not isinstance(people, list):
        people = []
    positions = (_takeout_position(_member(stated, key)) for key in ("geoData", "geoDataExif"))
    # Other programs leave JSON beside pictures too, in which "archived" means something else.
    from_takeout = _member(stated, "photoTakenTime") is not None
    return Tags(
        taken_in_utc=taken,
        favourite=_member(stated, "favorited") is True,
        hidden=from_takeout and any(_member(stated, flag) is True for flag in _HIDING_FLAGS),
        from_takeout=from_takeout,
        captions=_texts([_member(stated, "description")]),
        people=_texts(_member(person, "name") for person in people),
        position=next(filter(None, positions), None),
    )


def _takeout_position(stated: object) -> tuple[float, float] | None:
    with suppress(TypeError, ValueError, OverflowError):
        return on_earth(float(_member(stated, "latitude")), float(_member(stated, "longitude")))
    return None


def _member(stated: object, key: str) -> Any:
    return stated.get(key) if isinstance(stated, dict) else None


def _texts(values: Iterable[object]) -> tuple[str, ...]:
    return tuple(value for value in values if isinstance(value, str))


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).lower()


def _without_copy_number(stem: str) -> tuple[str, str]:
    numbered = re.search(r"\(\d+\)$", stem)
    return (stem[: numbered.start()], numbered[0]) if numbered else (stem, "")


def _takeout_keys_for(image: str) -> Iterator[tuple[str, str]]:
    """Yield the keys under which an image's sidecar may be found, the likeliest first."""
    stem, suffix = os.path.splitext(image)
    original, copy = _without_copy_number(stem)
    original = _EDITED.sub("", original)
    # A number may be one that Takeout gave to the photo and its sidecar, or the photo's own.
    numbered_by_takeout = original + suffix
    numbered_before = original + copy + suffix
    yield _takeout_key(image, "")
    yield _takeout_key(numbered_by_takeout, copy)
    yield _takeout_key(numbered_before, "")
    yield _takeout_key(numbered_by_takeout[:_TAKEOUT_NAME_LENGTH], copy)
    yield _takeout_key(numbered_before[:_TAKEOUT_NAME_LENGTH], "")
    yield _takeout_key(original, copy)


def _takeout_key(name: str, copy: str) -> tuple[str, str]:
    """Takeout adds an ending to the image's name, cuts the whole short, then numbers copies."""
    image, dot, ending = name.rpartition(".")
    if dot and _TAKEOUT_ENDING.startswith(ending):
        return image, copy
    return name, copy
