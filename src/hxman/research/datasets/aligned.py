"""Three text files that align by line: image paths, comma-separated tags, and 0/1 labels."""

from pathlib import Path

from hxman.messages.errors import HxmanError
from hxman.research.datasets.parts import check_aligned, lines, locate_images, part
from hxman.sources.pairs import Pairs

_FILES = ("all_imgs.txt", "all_tags.txt", "all_labels.txt")


def matches(path: Path) -> bool:
    return (path / _FILES[0]).is_file()


def read(path: Path) -> Pairs:
    files = [part(path, name, " + ".join(_FILES)) for name in _FILES]
    names, tags, flags = parts = [lines(file) for file in files]
    while any(parts) and not any(rows and rows[-1] for rows in parts):  # Empty lines at the end.
        for rows in parts:
            del rows[-1:]
    check_aligned(dict(zip(files, parts, strict=True)))
    if any(set(row.split()) - {"0", "1"} for row in flags):
        raise HxmanError(f"{files[2]} should hold only 0 and 1, separated by spaces; mend it.")
    labels = [[str(i) for i, flag in enumerate(row.split()) if flag == "1"] for row in flags]
    texts = [row.replace(",", " ") for row in tags]
    return Pairs.of(path, zip(locate_images(path, names, files[0]), texts, labels, strict=True))
