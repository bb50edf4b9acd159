"""MIRFLICKR-25K as officially distributed (Huiskes and Lew, ACM MIR 2008)."""

from collections import defaultdict
from pathlib import Path

from hxman.messages.errors import HxmanError
from hxman.messages.notices import notice
from hxman.research.datasets.parts import lines, part
from hxman.sources import tables
from hxman.sources.pairs import Pairs
from hxman.util.text import normal

_LAYOUT = notice("data_set_layout.mirflickr")
_CONCEPTS = (
    *("animals", "baby", "bird", "car", "clouds", "dog", "female", "flower", "food", "indoor"),
    *("lake", "male", "night", "people", "plant_life", "portrait", "river", "sea", "sky"),
    *("structures", "sunset", "transport", "tree", "water"),
)


def matches(path: Path) -> bool:
    """Tell whether a folder holds MIRFLICKR's tags."""
    return (path / "meta" / "tags").is_dir()


def read(path: Path) -> Pairs:
    """Read the usual 20,015 pairs: the images with a common tag and a label, by number."""
    common = {line.split()[0] for line in lines(part(path, "common_tags.txt", _LAYOUT)) if line}
    labels: dict[int, list[str]] = defaultdict(list)
    for concept in _CONCEPTS:
        file = part(path, f"{concept}.txt", _LAYOUT)
        for number in filter(None, lines(file)):
            if not number.isdecimal():
                raise HxmanError("data_set.not_image_numbers", path=file, found=number)
            labels[int(number)].append(concept)

    def text(number: int) -> str:
        file = path / "meta" / "tags" / f"tags{number}.txt"
        if not file.is_file():
            raise HxmanError("data_set.file_missing", path=file, layout=_LAYOUT)
        tags = normal(tables.read_text(file, quiet=True)).split()
        return " ".join(tag for tag in tags if tag in common)

    rows = [(path / f"im{number}.jpg", text(number), labels[number]) for number in sorted(labels)]
    return Pairs.of(path, [(image, tags, concepts) for image, tags, concepts in rows if tags])
