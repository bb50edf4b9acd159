"""Three text files that align by line: image paths, comma-separated tags, and 0/1 labels."""

from pathlib import Path

from hxman.messages.errors import HxmanError
from hxman.messages.notices import notice
from hxman.research.datasets.parts import check_aligned, lines, locate_images, part
from hxman.sources.pairs import Pairs

_FILES = ("all_imgs.txt", "all_tags.txt", "all_labels.txt")
_LAYOUT = notice("data_set_layout.aligned")


def matches(path: Path) -> bool:
    """Tell whether a folder holds the list of images."""
    return (path / _FILES[0]).is_file()


def read(path: Path) -> Pairs:
    """Read a pair from each line. A label is named by its column's number."""
    files = [part(path, name, _LAYOUT) for name in _FILES]
    columns = [lines(file) for file in files]
    _drop_empty_last_lines(columns)
    check_aligned(dict(zip(files, columns, strict=True)))
    names, tags, flags = columns
    image_list, _, label_list = files
    if any(set(row.split()) - {"0", "1"} for row in flags):
        raise HxmanError("data_set.not_flags", path=label_list)
    labels = [[str(i) for i, flag in enumerate(row.split()) if flag == "1"] for row in flags]
    texts = [row.replace(",", " ") for row in tags]
    return Pairs.of(path, zip(locate_images(path, names, image_list), texts, labels, strict=True))


def _drop_empty_last_lines(columns: list[list[str]]) -> None:
    """Drop them only while all files have one: in a single file it is a pair with no tags."""
    while any(columns) and not any(rows[-1] for rows in columns if rows):
        for rows in columns:
            del rows[-1:]
