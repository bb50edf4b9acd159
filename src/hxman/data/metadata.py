"""A photo's date, words and place, from its own metadata and from the files beside it."""

import os
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from hxman.data.images import ImageFile
from hxman.facts import Facts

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
        keys = (name, ""), (original + copy + suffix, ""), (original + suffix, copy)
        found = (takeout.get(_takeout_key(*key)) for key in (*keys, (original, copy)))
        beside = xmp.get(name), xmp.get(stem), next(filter(None, found), None)
        return list(dict.fromkeys(filter(None, beside)))

    return sidecars


def read_facts(file: ImageFile, sidecars: Sequence[Path]) -> Facts:
    """Decodes no pixels, and raises nothing for bad content."""
    return Facts(taken=file.taken())


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).lower()


def _without_copy_number(stem: str) -> tuple[str, str]:
    numbered = re.search(r"\(\d+\)$", stem)
    return (stem[: numbered.start()], numbered[0]) if numbered else (stem, "")


def _takeout_key(name: str, copy: str) -> tuple[str, str]:
    """Takeout adds an ending to the image's name, cuts the whole short, then numbers copies."""
    name = name[:_TAKEOUT_NAME_LENGTH]
    image, dot, ending = name.rpartition(".")
    return image if dot and _TAKEOUT_ENDING.startswith(ending) else name, copy
