"""What one write by key asks for, checked; and what it makes of an item."""

import io
import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import date
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from hxman.core.items import Fields, Item, OwnPicture, Written
from hxman.core.metadata import Metadata
from hxman.ingest import layers
from hxman.media.image import copies
from hxman.media.image.appearance import as_seen
from hxman.media.image.files import ImageFile
from hxman.media.metadata.reading import read_metadata
from hxman.messages.errors import HxmanError, one_of
from hxman.sources import tables
from hxman.sources.pairs import MAX_FIELD_BYTES, MAX_TEXT_LENGTH, checked_key, is_web_address
from hxman.util.files import located
from hxman.util.text import normal

_MEMBERS = "key", "image", "text", "fields", "labels"
_ONLY_READ = "id", "kind"
"""What `get` adds, so that its answer can be written back."""


@dataclass(frozen=True)
class NewPicture:
    file: ImageFile
    path: str
    """Empty, if the collection is to keep a copy."""
    metadata: Metadata
    thumbnail: bytes
    copy: bytes

    @staticmethod
    def of(image: object, key: str) -> "NewPicture":
        path, name = "", Path(f"the image of {key!r}")
        if isinstance(image, str | os.PathLike):
            if is_web_address(os.fspath(image)):
                raise HxmanError("hxman downloads no images; fetch it, and give its bytes.")
            if os.path.isdir(image):
                raise HxmanError(f"{image} is a folder; give one picture's path.")
            path = (file := ImageFile.read(located(image))).path.as_posix()
        elif isinstance(image, Image.Image):
            file = ImageFile(name, _lossless(image))
        elif isinstance(image, bytes | bytearray | memoryview | ImageFile):
            file = ImageFile(name, image.content if isinstance(image, ImageFile) else bytes(image))
        else:
            raise HxmanError("Give the image as a path, as bytes or as a Pillow image.")
        thumbnail = copies.thumbnail(file.decode(copies.THUMBNAIL_SIDE // 2))
        metadata = read_metadata(file if path else replace(file, path=Path("-")), ())
        return NewPicture(file, path, metadata, thumbnail, b"" if path else copies.kept_copy(file))


@dataclass(frozen=True)
class Patch:
    """What is None stays as it is."""

    key: str
    picture: NewPicture | None
    text: str | None
    fields: Fields
    """A value of None takes its field away."""
    labels: tuple[str, ...] | None

    @staticmethod
    def of(given: object) -> "Patch":
        if not isinstance(given, Mapping):
            raise HxmanError(
                'An item must be a dictionary, such as {"key": "A7", "text": "a mug"}.'
            )
        for name in (name for name in given if name not in _ONLY_READ):
            one_of("name of an item's member", name, _MEMBERS)
        key, image = checked_key(given.get("key")), given.get("image")
        text, labels = given.get("text"), given.get("labels")
        fields = _checked_fields({} if given.get("fields") is None else given["fields"])
        return Patch(
            key,
            None if image is None else NewPicture.of(image, key),
            None if text is None else _checked_text("text", text),
            fields,
            None if labels is None else _checked_labels(labels),
        )

    def applied(self, item: Item | None) -> Item:
        """To the item with its key, if there is one. Where the digest changes, it needs rows."""
        if item is None or not item.listings:
            item = layers.alone(item or Item("text", ""), self.key)
        picture = None
        if self.picture:
            picture = OwnPicture(self.picture.path, self.picture.file.digest, self.picture.metadata)
        item = layers.written_to(item, Written(picture, self.text, self.fields, self.labels))
        if item.kind == "text" and not item.text:
            raise HxmanError(f"The item {self.key!r} would have no image and no text; give one.")
        return item


def as_dictionary(item: Item) -> dict[str, Any]:
    entry = item.listings[0].entry
    return {
        "key": item.key,
        "id": item.id,
        "kind": item.kind,
        "image": str(item.file) if item.kind == "image" and item.file else None,
        "text": item.text or next(iter(entry.captions), None),
        "fields": item.fields,
        "labels": list(entry.labels),
    }


def _lossless(image: Image.Image) -> bytes:
    try:
        picture = as_seen(image, copies.KEPT_SIDE)
        picture.save(out := io.BytesIO(), "PNG", compress_level=1)
    except (OSError, ValueError, ZeroDivisionError) as error:
        raise HxmanError(f"The Pillow image cannot be read ({error}); open it again.") from error
    return out.getvalue()


def _checked_text(what: str, text: object) -> str:
    if not isinstance(text, str) or len(text) > MAX_TEXT_LENGTH or "\0" in text:
        raise HxmanError(
            f"The {what} must be a string of at most {MAX_TEXT_LENGTH:,} characters, with no NUL."
        )
    return normal(text.strip())


def _checked_labels(labels: object) -> tuple[str, ...]:
    each = labels.split("|") if isinstance(labels, str) else labels
    if not isinstance(each, list | tuple | set) or len(each) > 1000:
        raise HxmanError("The labels must be a list of at most 1,000 strings.")
    return tuple(sorted({normal(_checked_text("label", one).casefold()) for one in each} - {""}))


def _checked_fields(fields: object) -> Fields:
    if not isinstance(fields, Mapping) or not all(isinstance(n, str) and n.strip() for n in fields):
        raise HxmanError('The fields must be a dictionary with names, such as {"price": 10.9}.')
    try:
        if len(text := json.dumps(dict(fields), allow_nan=False, default=_plain)) > MAX_FIELD_BYTES:
            raise ValueError(f"they are over {MAX_FIELD_BYTES // 1000} kB")
        own: Fields = tables.normal_value(json.loads(text, parse_int=tables.number))
    except (TypeError, ValueError, RecursionError) as error:
        cause = str(error) or f"they are nested over {tables.MAX_DEPTH} deep"
        raise HxmanError(f"The fields cannot be kept ({cause}); give plain JSON values.") from None
    return {name.strip(): value for name, value in own.items()}


def _plain(value: object) -> object:
    match value:
        case np.generic() | np.ndarray():
            return value.tolist()
        case Decimal():
            return float(value)
        case date():
            return value.isoformat()
    raise TypeError(f"one is a {type(value).__name__}")
