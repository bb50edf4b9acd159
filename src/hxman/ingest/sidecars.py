"""The sidecars of pictures that were written by key, which no listing has come across."""

import os
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path

from hxman.media.metadata.sidecars import sidecar_finder


def sidecars_of(files: Iterable[Path]) -> dict[Path, list[Path]]:
    """For each of these files that has any. It lists each folder once."""

    @cache
    def finder_in(folder: Path) -> Callable[[str], list[str]]:
        try:
            return sidecar_finder(os.listdir(folder))
        except OSError:
            return sidecar_finder([])

    found = {}
    for file in files:
        if names := finder_in(file.parent)(file.name):
            found[file] = [file.with_name(name) for name in names]
    return found
