"""MS COCO's JSON (Lin et al., ECCV 2014): captions, with object categories as labels."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hxman.messages.errors import HxmanError
from hxman.messages.notices import log
from hxman.research.datasets.parts import NoImagesError, locate_images
from hxman.sources import tables
from hxman.sources.pairs import LabelledImage, Pairs

_CAPTIONS = re.compile(r"captions_((?:train|val)\d{4}).*\.json")


def matches(path: Path) -> bool:
    return bool(_caption_files(path))


def read(path: Path) -> Pairs:
    """A pair for each caption, of one file or of all the files in a folder that have images."""
    rows, missing = list[LabelledImage](), []
    for file, image_folder in _caption_files(path):
        try:
            rows += _rows(file, image_folder)
        except NoImagesError as error:  # The annotations of all splits come in one download.
            missing.append(error)
    if missing and not rows:
        raise missing[-1]
    for reason in missing:
        log.warning("Left out a split: %s", reason)
    return Pairs.of(path, rows)


def _caption_files(path: Path) -> list[tuple[Path, str]]:
    """Each with the name of its images' folder."""
    files = [path] if path.is_file() else sorted(path.glob("annotations/captions_*.json"))
    return [(file, found[1]) for file in files if (found := _CAPTIONS.fullmatch(file.name))]


def _rows(file: Path, image_folder: str) -> Iterator[LabelledImage]:
    listed = dict(_columns(file, document := _load(file), "images", "id", "file_name"))
    paths = locate_images(file.parent, [f"{image_folder}/{name}" for name in listed.values()], file)
    images = dict(zip(listed, paths, strict=True))
    labels = _labels(file.with_name(file.name.replace("captions", "instances", 1)))
    for image, caption in _columns(file, document, "annotations", "image_id", "caption"):
        if image in images:
            yield images[image], str(caption or ""), labels[image]


def _labels(file: Path) -> dict[int, list[str]]:
    labels: dict[int, list[str]] = defaultdict(list)
    if not file.is_file():
        log.warning("No labels: %s is missing.", file)
        return labels
    names = dict(_columns(file, document := _load(file), "categories", "id", "name"))
    for image, category in _columns(file, document, "annotations", "image_id", "category_id"):
        labels[image].append(names.get(category, str(category)))
    return labels


def _load(file: Path) -> Any:
    try:
        return json.loads(tables.read_text(file))
    except (ValueError, RecursionError) as error:
        raise HxmanError(f"{file} is not valid JSON ({error}); get it again.") from error


def _columns(
    file: Path, document: Any, table: str, first: str, second: str
) -> list[tuple[Any, Any]]:
    try:
        return [(row[first], row[second]) for row in document[table]]
    except (KeyError, TypeError):
        raise HxmanError(
            f"{file} is not in COCO's layout; it needs {table!r}, each with {first} and {second}."
        ) from None
