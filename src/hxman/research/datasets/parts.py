"""Finding a download's parts. Archives unpack separately, so their places vary between users."""

from collections.abc import Sequence, Sized
from pathlib import Path, PurePosixPath

from hxman.messages.errors import HxmanError
from hxman.messages.notices import Notice, inform, notice
from hxman.sources import tables
from hxman.util.files import spelling_on_disk

# So many images, spread over the list, are looked for to tell where they all are.
_NAMES_TRIED = 50


class NoImagesError(HxmanError):
    """None of the images that a file lists is here."""


def nearby(folder: Path, pattern: str) -> list[Path]:
    """Return the nearest matches: in the folder, up to two levels below it, or beside it."""
    places = (
        (folder, ""),
        (folder, "*/"),
        (folder, "*/*/"),
        (folder.parent, ""),
        (folder.parent, "*/"),
    )
    for base, between in places:
        if found := sorted(base.glob(between + pattern)):
            return found
    return []


def part(folder: Path, pattern: str, layout: Notice) -> Path:
    """Return the nearest match, or say what the layout should be."""
    if found := nearby(folder, pattern):
        return found[0]
    raise HxmanError("data_set.part_missing", name=pattern, folder=folder, layout=layout)


def lines(path: Path) -> list[str]:
    """Return the stripped lines. Empty ones count, because the files align by line number."""
    return [line.strip() for line in tables.lines(tables.read_text(path))]


def check_aligned(parts: dict[Path, Sized]) -> None:
    """Refuse files that differ in their number of rows."""
    if len({len(rows) for rows in parts.values()}) <= 1:
        return
    counts, *others = [
        notice("data_set.row_count", path=path, count=len(rows)) for path, rows in parts.items()
    ]
    for other in others:
        counts = notice("data_set.and_next", first=counts, second=other)
    raise HxmanError("data_set.not_aligned", counts=counts)


def locate_images(folder: Path, names: Sequence[str], listed_in: Path) -> list[Path]:
    """Find listed images on this machine, whatever leading folders their author's had."""
    paths = [PurePosixPath(name.replace("\\", "/")).parts for name in names]
    roots = [folder, *sorted(folder.glob("*/")), folder.parent, *sorted(folder.parent.glob("*/"))]
    on_disk = spelling_on_disk(folder)

    def place(root: Path, parts: Sequence[str]) -> Path:
        return Path(on_disk(root.joinpath(*parts).as_posix()))

    distinct = list(dict.fromkeys(paths))
    tried = distinct[:: max(1, len(distinct) // _NAMES_TRIED)]
    for kept in range(max(map(len, paths), default=0), 0, -1):
        if len({path[-kept:] for path in distinct}) < len(distinct):
            break  # Any shorter, and different images would get one name.
        hits = [sum(place(root, path[-kept:]).is_file() for path in tried) for root in roots]
        if max(hits):
            root = roots[hits.index(max(hits))]
            if not root.is_relative_to(folder):
                inform("data_set.images_found", folder=root)
            return [place(root, path[-kept:]) for path in paths]
    example = names[0] if names else notice("data_set.no_example")
    raise NoImagesError("data_set.images_missing", path=listed_in, example=example, folder=folder)
