"""Research data sets, as they are distributed. docs/reference/datasets.md shows each layout."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Protocol

from hxman.core.items import Source
from hxman.messages.errors import HxmanError
from hxman.research.datasets import (
    aligned,
    coco,
    flickr,
    iaprtc12,
    matlab,
    metadata,
    mirflickr,
    npz,
    nuswide,
    wiki,
)
from hxman.research.datasets.numeric import PairArrays
from hxman.sources import folders
from hxman.sources.pairs import Pairs
from hxman.util.files import located


class DatasetLayout(Protocol):
    """What the module of each layout offers."""

    def matches(self, path: Path) -> bool:
        """Tell whether a file or folder is in this layout."""

    def read(self, path: Path) -> Pairs | PairArrays:
        """Read the data set at a path that matches."""


_LAYOUTS: list[DatasetLayout] = [
    aligned,
    mirflickr,
    nuswide,
    iaprtc12,
    coco,
    flickr,
    wiki,
    matlab,
    npz,
]
# A folder that holds every pattern of one group is a data set, and no folder of photos.
_SURE_MARKS = (
    ("all_imgs.txt", "all_tags.txt", "all_labels.txt"),
    ("meta/tags", "doc/common_tags.txt"),
    ("ImageList/Imagelist.txt",),
    ("annotations_complete_eng",),
    ("annotations/captions_val20*.json",),
    ("Flickr8k.token.txt",),
)


def holds_pairs(path: Path) -> bool:
    """Tell whether exactly this path is a data set, and surely not just a folder of photos."""
    if path.is_dir():
        return any(all(any(path.glob(mark)) for mark in marks) for marks in _SURE_MARKS)
    return any(layout.matches(path) for layout in _LAYOUTS)


def read_dataset(
    location: str | os.PathLike[str], columns: Mapping[str, str] | None = None
) -> Pairs | PairArrays:
    """Read a data set in any known layout, a pairs file, or a folder of captioned images."""
    path = located(location)
    # Archives often unpack into a folder of their own.
    for places in ([path], sorted(path.glob("*/"))):
        for layout in _LAYOUTS:
            found = [place for place in places if layout.matches(place)]
            if len(found) == 1:
                return _read_layout(layout, found[0], columns)
    if not path.is_dir():
        return Pairs.read(path, columns)
    if described := metadata.read(path, columns):
        return described
    entries = folders.FolderWalker(Source(path, path)).inventory().entries
    captions = [entry for entry in entries if entry.text]
    if not captions:
        raise HxmanError("data_set.unknown_layout", path=path)
    return Pairs.of(path, [(path / entry.path, entry.text, []) for entry in captions])


def _read_layout(
    layout: DatasetLayout, path: Path, columns: Mapping[str, str] | None
) -> Pairs | PairArrays:
    # Only in files of arrays can the user choose, by naming variables.
    if layout is matlab:
        return matlab.read(path, columns)
    if layout is npz:
        return npz.read(path, columns)
    return layout.read(path)


def read_pairs(location: str | os.PathLike[str], columns: Mapping[str, str] | None = None) -> Pairs:
    """Read a data set that has both image files and words."""
    dataset = read_dataset(location, columns)
    if isinstance(dataset, PairArrays):
        raise HxmanError("data_set.only_numbers", path=dataset.path)
    return dataset
