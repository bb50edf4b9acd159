"""Flickr8k and Flickr30k captions: the official token files, and their usual CSV copies."""

import csv
import re
from contextlib import suppress
from pathlib import Path

from hxman.messages.errors import HxmanError
from hxman.research.datasets.parts import lines, locate_images
from hxman.sources import tables
from hxman.sources.pairs import Pairs

_TOKEN_FILES = ("Flickr8k.token*", "results_*.token")
# These names are common, so such a file must also begin with its header.
_HEADERS = {"captions.txt": r"image,caption *[\r\n]", "results.csv": r"image_name\| comment_number"}
_TOKEN_LINE = re.compile(r"(\S+)#\d+\s+(.*)")
_RESULTS_LINE = re.compile(r"(\S+)\| *\d+\|? *(.*)")


def matches(path: Path) -> bool:
    """Tell whether this is a file of Flickr's captions, or a folder with one."""
    return _captions_file(path) is not None


def read(path: Path) -> Pairs:
    """Read a pair for each caption. There are no labels."""
    file = _captions_file(path)
    assert file
    rows = list(filter(None, lines(file)))
    if file.name == "captions.txt":
        captions = [(name, ",".join(text)) for name, *text in csv.reader(rows[1:])]
    elif file.name == "results.csv":
        captions = [_parse(file, _RESULTS_LINE, row) for row in rows[1:]]
    else:
        captions = [_parse(file, _TOKEN_LINE, row) for row in rows]
    names = [name for name, _ in captions]
    images = locate_images(file.parent, names, file)
    found = [(image, text, ()) for image, (_, text) in zip(images, captions, strict=True)]
    return Pairs.of(path, found)


def _captions_file(path: Path) -> Path | None:
    if path.is_dir():
        patterns = (*_TOKEN_FILES, *_HEADERS)
        files = [file for pattern in patterns for file in sorted(path.glob(pattern))]
    else:
        files = [path]
    for file in filter(Path.is_file, files):
        if any(map(file.match, _TOKEN_FILES)):
            return file
        if header := _HEADERS.get(file.name):
            with suppress(HxmanError):
                if re.match(header, tables.read_text(file, quiet=True)):
                    return file
    return None


def _parse(file: Path, pattern: re.Pattern[str], line: str) -> tuple[str, str]:
    if found := pattern.fullmatch(line):
        return found[1], found[2]
    raise HxmanError("data_set.bad_flickr_line", path=file, line=line[:60])
