"""What one write by key asks for, checked."""

import io
import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from pathlib import Path

import numpy as np
from PIL import Image

from hxman.core.items import Fields
from hxman.media.image import copies
from hxman.media.image.appearance import as_seen
from hxman.media.image.files import ImageFile
from hxman.messages.errors import HxmanError, one_of
from hxman.messages.notices import Notice, notice
from hxman.sources import tables
from hxman.sources.pairs import MAX_FIELD_BYTES, MAX_TEXT_LENGTH, checked_key, is_web_address
from hxman.util.files import located
from hxman.util.text import distinct, normal

_MEMBERS = "key", "image", "text", "fields", "labels"
_IGNORED_MEMBERS = "id", "kind"
"""What `get` adds, so that its answer can be written back."""
_MOST_LABELS = 1000


@dataclass(frozen=True)
class GivenPicture:
    """The `image` of a write, read but not yet decoded."""

    file: ImageFile
    path: str
    """Empty if it was given as bytes. Then the collection keeps a copy."""
    copy: bytes

    @staticmethod
    def of(image: object, key: str) -> "GivenPicture":
        if isinstance(image, str | os.PathLike):
            file = _file_at(image)
            file.size()  # What does not even begin as an image is refused at once.
            return GivenPicture(file, file.path.as_posix(), b"")
        file = ImageFile(Path(f"the image of {key!r}"), _content_of(image))
        file.size()
        return GivenPicture(file, "", copies.kept_copy(file))


@dataclass(frozen=True)
class Patch:
    """One item of an `upsert`. What is None stays as it is."""

    key: str
    picture: GivenPicture | None
    text: str | None
    fields: Fields
    """A value of None takes its field away."""
    labels: tuple[str, ...] | None

    @staticmethod
    def of(given: object) -> "Patch":
        """Check an item as a user has given it."""
        if not isinstance(given, Mapping):
            raise HxmanError("upsert.not_a_dictionary")
        for name in given:
            if name not in _IGNORED_MEMBERS:
                one_of("name of an item's member", name, _MEMBERS)
        key = checked_key(given.get("key"))
        image = given.get("image")
        text = given.get("text")
        fields = given.get("fields")
        labels = given.get("labels")
        return Patch(
            key=key,
            fields={} if fields is None else _checked_fields(fields),
            picture=None if image is None else GivenPicture.of(image, key),
            text=None if text is None else _checked_text(text, "upsert.bad_text"),
            labels=None if labels is None else _checked_labels(labels),
        )


def _file_at(path: str | os.PathLike[str]) -> ImageFile:
    if is_web_address(os.fspath(path)):
        raise HxmanError("upsert.image_is_a_url")
    if os.path.isdir(path):
        raise HxmanError("upsert.image_is_a_folder", path=os.fspath(path))
    return ImageFile.read(located(path))


def _content_of(image: object) -> bytes:
    if isinstance(image, ImageFile):
        return image.content
    if isinstance(image, bytes | bytearray | memoryview):
        return bytes(image)
    if not isinstance(image, Image.Image):
        raise HxmanError("upsert.bad_image")
    lossless = io.BytesIO()
    try:
        as_seen(image, copies.KEPT_SIDE).save(lossless, "PNG", compress_level=1)
    except (OSError, ValueError, ZeroDivisionError) as error:
        raise HxmanError("upsert.bad_pillow_image", cause=str(error)) from error
    return lossless.getvalue()


def _checked_text(text: object, code_of_refusal: str) -> str:
    if not isinstance(text, str) or len(text) > MAX_TEXT_LENGTH or "\0" in text:
        raise HxmanError(code_of_refusal, most=MAX_TEXT_LENGTH)
    return normal(text.strip())


def _checked_labels(labels: object) -> tuple[str, ...]:
    if isinstance(labels, str):
        labels = labels.split("|")
    if not isinstance(labels, list | tuple | set) or len(labels) > _MOST_LABELS:
        raise HxmanError("upsert.bad_labels", most=_MOST_LABELS)
    checked = [_checked_text(label, "upsert.bad_label") for label in labels]
    return distinct(sorted(checked) if isinstance(labels, set) else checked)


def _checked_fields(fields: object) -> Fields:
    if not isinstance(fields, Mapping) or not all(map(_is_a_name, fields)):
        raise HxmanError("upsert.bad_fields")
    cause: Notice | str
    try:
        text = json.dumps(dict(fields), allow_nan=False, default=_as_json_value)
        if len(text) <= MAX_FIELD_BYTES:
            plain = tables.normal_value(json.loads(text, parse_int=tables.number))
            return {name.strip(): value for name, value in plain.items()}
        cause = notice("upsert.fields_too_large", kilobytes=MAX_FIELD_BYTES // 1000)
    except RecursionError:
        cause = notice("upsert.fields_too_deep", depth=tables.MAX_DEPTH)
    except (TypeError, ValueError) as error:
        cause = str(error)
    raise HxmanError("upsert.fields_cannot_be_kept", cause=cause)


def _is_a_name(name: object) -> bool:
    return isinstance(name, str) and bool(name.strip())


def _as_json_value(value: object) -> object:
    match value:
        case np.generic() | np.ndarray():
            return value.tolist()
        case Decimal():
            return float(value)
        case date():
            return value.isoformat()
    raise TypeError(f"one is a {type(value).__name__}")
