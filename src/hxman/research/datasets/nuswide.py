"""NUS-WIDE as officially distributed (Chua et al., CIVR 2009). Its files align by line number."""

from pathlib import Path

import numpy as np

from hxman.messages.errors import HxmanError
from hxman.messages.notices import notice
from hxman.research.datasets.parts import check_aligned, lines, locate_images, part
from hxman.sources.pairs import Pairs

_LAYOUT = notice("data_set_layout.nuswide")
# The commonest of its 81 concepts, which the literature keeps.
_CONCEPTS = (
    *("sky", "clouds", "person", "water", "animal", "grass", "buildings", "window", "plants"),
    *("lake", "ocean", "road", "flowers", "sunset", "reflection", "rocks", "vehicle", "snow"),
    *("tree", "beach", "mountain"),
)


def matches(path: Path) -> bool:
    """Tell whether a folder holds NUS-WIDE's list of images."""
    return (path / "ImageList" / "Imagelist.txt").is_file() or (path / "Imagelist.txt").is_file()


def read(path: Path) -> Pairs:
    """Read the 195,834 images that have one of the 21 labels, as in DCMH's paper.

    Those with none of the 1,000 tags come last, so that the others' row numbers serve either way.
    """
    image_list = part(path, "Imagelist.txt", _LAYOUT)
    tag_list = part(path, "All_Tags.txt", _LAYOUT)
    names = _filled(image_list)
    tags = _filled(tag_list)
    check_aligned({image_list: names, tag_list: tags})
    vocabulary = set(_filled(part(path, "TagList1k.txt", _LAYOUT)))
    columns = []
    for concept in _CONCEPTS:
        file = part(path, f"Labels_{concept}.txt", _LAYOUT)
        column = [line == "1" for line in _filled(file)]
        check_aligned({image_list: names, file: column})
        columns.append(column)

    images = locate_images(path, names, image_list)
    concepts = np.array(_CONCEPTS)
    tagged = []
    untagged = []
    for image, line, flags in zip(images, tags, np.array(columns).T, strict=True):
        labels = concepts[flags].tolist()
        if not labels:
            continue
        # A line begins with the image's id.
        text = " ".join(tag for tag in line.split()[1:] if tag in vocabulary)
        if text:
            tagged.append((image, text, labels))
        else:
            untagged.append((image, text, labels))
    return Pairs.of(path, tagged + untagged)


def _filled(file: Path) -> list[str]:
    """No row of these files is blank: even an untagged image has its id."""
    if rows := [line for line in lines(file) if line]:
        return rows
    raise HxmanError("data_set.file_empty", path=file)
