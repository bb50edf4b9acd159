"""IAPR TC-12 (Grubinger et al., 2006), with the labels of the separate SAIAPR TC-12."""

import re
from collections import defaultdict
from pathlib import Path

from hxman.messages.notices import warn
from hxman.research.datasets.parts import lines, locate_images, nearby
from hxman.sources import tables
from hxman.sources.pairs import Pairs

_ANNOTATIONS = "annotations_complete_eng"


def matches(path: Path) -> bool:
    """Tell whether a folder holds the English annotations."""
    return (path / _ANNOTATIONS).is_dir()


def read(path: Path) -> Pairs:
    """Read each image with its description, and the labels of all its regions."""
    files = sorted((path / _ANNOTATIONS).glob("*/[0-9]*.eng"), key=lambda file: file.stem.zfill(9))
    names = [f"images/{file.parent.name}/{file.stem}.jpg" for file in files]
    images = locate_images(path, names, path / _ANNOTATIONS)
    labels = _labels(path)
    found = [
        (image, _description(file), labels[file.stem])
        for image, file in zip(images, files, strict=True)
    ]
    return Pairs.of(path, found)


def _description(file: Path) -> str:
    # These look like XML, but have bare ampersands.
    text = tables.read_text(file, quiet=True)
    found = re.search(r"<DESCRIPTION>(.*?)</DESCRIPTION>", text, re.DOTALL)
    return found[1] if found else ""


def _labels(path: Path) -> dict[str, list[str]]:
    files = nearby(path, "saiapr_tc-12/*/labels.txt") or nearby(path, "*/saiapr_tc-12/*/labels.txt")
    if not files:
        warn("data_set.no_iapr_labels", path=path)
    labels: dict[str, list[str]] = defaultdict(list)
    for cells in (line.split() for file in files for line in lines(file)):
        if len(cells) == 3:
            image, _region, label = cells
            labels[image].append(label)
    return labels
