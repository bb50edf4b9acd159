"""Research data sets, as they are distributed. docs/datasets.md shows each layout."""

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


class Layout(Protocol):
    def matches(self, path: Path) -> bool: ...

    def read(self, path: Path) -> Pairs | PairArrays: ...


_LAYOUTS: list[Layout] = [aligned, mirflickr, nuswide, iaprtc12, coco, flickr, wiki, matlab, npz]
_SURE_MARKS = (
    ("all_imgs.txt", "all_tags.txt", "all_labels.txt"),
    ("meta/tags", "doc/common_tags.txt"),
    ("ImageList/Imagelist.txt",),
    ("annotations_complete_eng",),
    ("annotations/captions_val20*.json",),
    ("Flickr8k.token.txt",),
)


def holds_pairs(path: Path) -> bool:
    """Whether exactly this path is a data set, so surely that it is not just a folder of photos."""
    if path.is_dir():
        return any(all(any(path.glob(mark)) for mark in marks) for marks in _SURE_MARKS)
    return any(layout.matches(path) for layout in _LAYOUTS)


def read_dataset(
    location: str | os.PathLike[str], columns: Mapping[str, str] | None = None
) -> Pairs | PairArrays:
    """Read a data set in any known layout, a pairs file, or a folder of captioned images."""
    path = located(location)
    # Archives often unpack into a folder of their own.
    for places in [path], sorted(path.glob("*/")):
        for layout in _LAYOUTS:
            found = [place for place in places if layout.matches(place)]
            if len(found) == 1:
                named = [columns] if layout in (matlab, npz) else []  # Their variables.
                return layout.read(found[0], *named)
    if not path.is_dir():
        return Pairs.read(path, columns)
    if described := metadata.read(path, columns):
        return described
    if captions := [
        entry
        for entry in folders.FolderWalker(Source(path, path)).inventory().entries
        if entry.text
    ]:
        return Pairs.of(path, [(path / entry.path, entry.text, []) for entry in captions])
    raise HxmanError(
        f"{path} is no data set that hxman knows; name a pairs file, or a folder that holds "
        "images with texts in metadata.jsonl, metadata.csv or same-name .txt captions, meta/tags, "
        "ImageList, annotations_complete_eng, all_imgs.txt, COCO or Flickr captions, or .mat files."
    )


def read_pairs(location: str | os.PathLike[str], columns: Mapping[str, str] | None = None) -> Pairs:
    """Read a data set that has both image files and words."""
    dataset = read_dataset(location, columns)
    if isinstance(dataset, PairArrays):
        raise HxmanError(
            f"{dataset.path} has numbers in place of images or words; only hxman bench can use it."
        )
    return dataset
