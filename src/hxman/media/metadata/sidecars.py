"""The files of metadata beside a photo: XMP, and the JSON of Google Takeout."""

import json
import os
import re
import unicodedata
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from hxman.core.metadata import Metadata
from hxman.media.metadata import dates, xmp
from hxman.media.metadata.places import on_earth
from hxman.messages.notices import log

_MAX_BYTES = 10_000_000
_TAKEOUT_ENDING, _TAKEOUT_NAME_LENGTH = "supplemental-metadata", 46
_EDITED = re.compile(
    "-(edited|effects|bearbeitet|bewerkt|edytowane|editado|editat|ha editado|modificato|modifié"
    "|redigerad|redigeret|redigert|muokattu|upraveno|изменено|編集済み|已修改|已編輯|수정됨)$"
)


def sidecar_finder(names: Iterable[str]) -> Callable[[str], list[str]]:
    """Given one folder's file names, a function from an image's name to its sidecars' names."""
    xmp: dict[str, str] = {}
    takeout: dict[tuple[str, str], str] = {}
    for name in sorted(n for n in names if n[-5:].lower().endswith((".xmp", ".json"))):
        stem, suffix = os.path.splitext(_folded(name))
        if suffix == ".xmp":
            xmp[stem] = name
        else:
            takeout[_takeout_key(*_without_copy_number(stem))] = name
    if not xmp and not takeout:
        return lambda _: []

    def sidecars(image: str) -> list[str]:
        name = _folded(image)
        stem, suffix = os.path.splitext(name)
        original, copy = _without_copy_number(stem)
        original = _EDITED.sub("", original)
        # A number may be the photo's own, or one that Takeout gave to it and to its sidecar.
        whole = [(name, ""), (original + suffix, copy), (original + copy + suffix, "")]
        cut = [(long[:_TAKEOUT_NAME_LENGTH], number) for long, number in whole[1:]]
        found = (takeout.get(_takeout_key(*key)) for key in (*whole, *cut, (original, copy)))
        beside = xmp.get(name), xmp.get(stem), next(filter(None, found), None)
        return list(dict.fromkeys(filter(None, beside)))

    return sidecars


def read_sidecar(path: Path) -> Metadata:
    """One that cannot be used costs a warning, and never the photo."""
    try:
        if not path.is_file():
            raise ValueError("no such file")
        if path.stat().st_size > _MAX_BYTES:
            raise ValueError(f"larger than {_MAX_BYTES // 10**6} MB")
        content = path.read_bytes()
        return xmp.metadata(content) if is_xmp(path) else _takeout_facts(json.loads(content))
    except (OSError, ValueError, RecursionError) as error:
        log.warning("Skipped the sidecar %s: %s.", path, getattr(error, "strerror", "") or error)
        return Metadata()


def is_xmp(path: Path) -> bool:
    return path.suffix.lower() == ".xmp"


def _takeout_facts(stated: object) -> Metadata:
    """Its title is only the file's name, and its creationTime that of the upload."""
    taken, people = "", _member(stated, "people")
    with suppress(TypeError, ValueError, OverflowError):
        taken = dates.of_timestamp(float(_member(_member(stated, "photoTakenTime"), "timestamp")))
    positions = (_takeout_position(_member(stated, key)) for key in ("geoData", "geoDataExif"))
    return Metadata(
        taken=taken,
        captions=_texts([_member(stated, "description")]),
        people=_texts(_member(one, "name") for one in people) if isinstance(people, list) else (),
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


def _takeout_key(name: str, copy: str) -> tuple[str, str]:
    """Takeout adds an ending to the image's name, cuts the whole short, then numbers copies."""
    image, dot, ending = name.rpartition(".")
    return image if dot and _TAKEOUT_ENDING.startswith(ending) else name, copy
