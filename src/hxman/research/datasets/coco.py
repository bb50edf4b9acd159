"""MS COCO's JSON (Lin et al., ECCV 2014): captions, with object categories as labels."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hxman.messages.errors import HxmanError
from hxman.messages.notices import warn
from hxman.research.datasets.parts import NoImagesError, locate_images
from hxman.sources import tables
from hxman.sources.pairs import LabelledImage, Pairs

_CAPTIONS = re.compile(r"captions_((?:train|val)\d{4}).*\.json")


def matches(path: Path) -> bool:
    """Tell whether this is a file of COCO's captions, or a folder with some."""
    return bool(_caption_files(path))


def read(path: Path) -> Pairs:
    """Read a pair for each caption, of one file or of all a folder's files that have images."""
    rows: list[LabelledImage] = []
    missing = []
    for file, image_folder in _caption_files(path):
        try:
            rows += _rows(file, image_folder)
        except NoImagesError as error:  # The annotations of all splits come in one download.
            missing.append(error)
    if missing and not rows:
        raise missing[-1]
    for absence in missing:
        warn("data_set.split_left_out", reason=absence.notice)
    return Pairs.of(path, rows)


def _caption_files(path: Path) -> list[tuple[Path, str]]:
    """Return each file of captions with the name of its images' folder."""
    files = [path] if path.is_file() else sorted(path.glob("annotations/captions_*.json"))
    matched = [(file, _CAPTIONS.fullmatch(file.name)) for file in files]
    return [(file, found[1]) for file, found in matched if found]


def _rows(file: Path, image_folder: str) -> Iterator[LabelledImage]:
    document = _load(file)
    listed = dict(_columns(file, document, "images", "id", "file_name"))
    paths = locate_images(file.parent, [f"{image_folder}/{name}" for name in listed.values()], file)
    images = dict(zip(listed, paths, strict=True))
    labels = _labels(file.with_name(file.name.replace("captions", "instances", 1)))
    for image, caption in _columns(file, document, "annotations", "image_id", "caption"):
        if image in images:
            yield images[image], str(caption or ""), labels[image]


def _labels(file: Path) -> dict[int, list[str]]:
    labels: dict[int, list[str]] = defaultdict(list)
    if not file.is_file():
        warn("data_set.no_coco_labels", path=file)
        return labels
    document = _load(file)
    names = dict(_columns(file, document, "categories", "id", "name"))
    for image, category in _columns(file, document, "annotations", "image_id", "category_id"):
        labels[image].append(names.get(category, str(category)))
    return labels


def _load(file: Path) -> Any:
    try:
        return json.loads(tables.read_text(file))
    except (ValueError, RecursionError) as error:
        raise HxmanError("data_set.not_json", path=file, detail=str(error)) from error


def _columns(
    file: Path, document: Any, table: str, first: str, second: str
) -> list[tuple[Any, Any]]:
    try:
        return [(row[first], row[second]) for row in document[table]]
    except (KeyError, TypeError):
        raise HxmanError(
            "data_set.not_coco", path=file, table=table, first=first, second=second
        ) from None
