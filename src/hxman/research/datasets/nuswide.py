"""NUS-WIDE as officially distributed (Chua et al., CIVR 2009). Its files align by line number."""

from pathlib import Path

import numpy as np

from hxman.messages.errors import HxmanError
from hxman.research.datasets.parts import check_aligned, lines, locate_images, part
from hxman.sources.pairs import Pairs

_LAYOUT = (
    "ImageList/Imagelist.txt, Groundtruth/AllLabels/Labels_sky.txt and the like, "
    "NUS_WID_Tags/All_Tags.txt and TagList1k.txt, and Flickr/"
)
# The commonest of its 81 concepts, which the literature keeps.
_CONCEPTS = (
    *("sky", "clouds", "person", "water", "animal", "grass", "buildings", "window", "plants"),
    *("lake", "ocean", "road", "flowers", "sunset", "reflection", "rocks", "vehicle", "snow"),
    *("tree", "beach", "mountain"),
)


def matches(path: Path) -> bool:
    return (path / "ImageList" / "Imagelist.txt").is_file() or (path / "Imagelist.txt").is_file()


def read(path: Path) -> Pairs:
    """The 195,834 images that have one of the 21 labels, as in DCMH's paper.

    Those with none of the 1,000 tags come last, so that the others' row numbers serve either way.
    """
    image_list, tag_list = (part(path, name, _LAYOUT) for name in ("Imagelist.txt", "All_Tags.txt"))
    names, tags = _filled(image_list), _filled(tag_list)
    check_aligned({image_list: names, tag_list: tags})
    vocabulary, columns = set(_filled(part(path, "TagList1k.txt", _LAYOUT))), []
    for concept in _CONCEPTS:
        file = part(path, f"Labels_{concept}.txt", _LAYOUT)
        columns.append([line == "1" for line in _filled(file)])
        check_aligned({image_list: names, file: columns[-1]})

    images, concepts = locate_images(path, names, image_list), np.array(_CONCEPTS)
    texts = [" ".join(tag for tag in line.split()[1:] if tag in vocabulary) for line in tags]
    rows = zip(images, texts, (concepts[row].tolist() for row in np.array(columns).T), strict=True)
    return Pairs.of(path, sorted((row for row in rows if row[2]), key=lambda row: not row[1]))


def _filled(file: Path) -> list[str]:
    """No row of these files is blank: even an untagged image has its id."""
    if rows := [line for line in lines(file) if line]:
        return rows
    raise HxmanError(f"{file} is empty; get it again.")
