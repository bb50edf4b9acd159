"""IAPR TC-12 (Grubinger et al., 2006), with the labels of the separate SAIAPR TC-12."""

import re
from collections import defaultdict
from pathlib import Path

from hxman.messages.notices import log
from hxman.research.datasets.parts import lines, locate_images, nearby
from hxman.sources import tables
from hxman.sources.pairs import Pairs

_ANNOTATIONS = "annotations_complete_eng"


def matches(path: Path) -> bool:
    return (path / _ANNOTATIONS).is_dir()


def read(path: Path) -> Pairs:
    """Each image with its description, and the labels of all its regions."""
    files = sorted((path / _ANNOTATIONS).glob("*/[0-9]*.eng"), key=lambda file: file.stem.zfill(9))
    names = [f"images/{file.parent.name}/{file.stem}.jpg" for file in files]
    images, labels = locate_images(path, names, path / _ANNOTATIONS), _labels(path)
    return Pairs.of(
        path,
        [(image, _description(f), labels[f.stem]) for image, f in zip(images, files, strict=True)],
    )


def _description(file: Path) -> str:
    # These look like XML, but have bare ampersands.
    text = tables.read_text(file, quiet=True)
    found = re.search(r"<DESCRIPTION>(.*?)</DESCRIPTION>", text, re.DOTALL)
    return found[1] if found else ""


def _labels(path: Path) -> dict[str, list[str]]:
    files = nearby(path, "saiapr_tc-12/*/labels.txt") or nearby(path, "*/saiapr_tc-12/*/labels.txt")
    if not files:
        log.warning("No labels: benchmark/saiapr_tc-12/NN/labels.txt is not in or beside %s.", path)
    labels: dict[str, list[str]] = defaultdict(list)
    for cells in (line.split() for file in files for line in lines(file)):
        if len(cells) == 3:
            labels[cells[0]].append(cells[2])
    return labels
