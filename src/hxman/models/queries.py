"""One query, made of texts and pictures, all the way to its code."""

import os
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np
from PIL.Image import Image

from hxman.core.features import Coded, Encoded, Features, Modality
from hxman.core.items import Item
from hxman.encoders.backbone import Backbone
from hxman.encoders.bridge import BridgeError, bridged
from hxman.encoders.encoder import Encoder
from hxman.media.image.appearance import as_seen
from hxman.media.image.files import ImageFile, UnreadableImageError
from hxman.media.video.scenes import frame_at
from hxman.messages.errors import HxmanError
from hxman.messages.notices import log
from hxman.models.model import Model
from hxman.sources.pairs import MAX_TEXT_LENGTH
from hxman.util.arrays import pack_signs, unit
from hxman.util.files import checked_path
from hxman.util.text import normal

Picture: TypeAlias = str | os.PathLike[str] | bytes | Image | ImageFile

_QUERIES_KEPT = 64
# Cosines within one modality vary about twice as much as those across the two.
_WEIGHT_OF_OWN_KIND = 1 / 2


class QueryClause(NamedTuple):
    """A text or a picture, and how much it counts. It may count against."""

    content: str | ImageFile | Image | Item
    weight: float = 1
    second: float = 0
    """Which moment of a video or a recording."""

    @staticmethod
    def text(text: str, weight: float = 1) -> "QueryClause":
        if len(text) > MAX_TEXT_LENGTH:
            raise HxmanError(f"The query is over {MAX_TEXT_LENGTH:,} characters; shorten it.")
        if not text.strip():
            raise HxmanError("The query is empty; give some words, or an image.")
        return QueryClause(normal(text.strip()), weight)

    @staticmethod
    def picture(image: Picture, weight: float = 1) -> "QueryClause":
        if isinstance(image, str | os.PathLike):
            return QueryClause(ImageFile.read(checked_path(image)), weight)
        if isinstance(image, bytes):
            return QueryClause(ImageFile(Path("the query image"), image), weight)
        if isinstance(image, Image | ImageFile):
            return QueryClause(image, weight)
        raise HxmanError("Give the image as a path, as bytes or as a Pillow image.")

    @property
    def modality(self) -> Modality:
        if isinstance(self.content, Item):
            return self.content.modality
        return "text" if isinstance(self.content, str) else "image"

    def read(self) -> "QueryClause":
        """With an item's text or file in the item's place."""
        if not isinstance(item := self.content, Item):
            return self
        if item.kind == "text":
            return QueryClause.text(item.text)
        if item.kind == "recording" or not item.file:
            raise UnreadableImageError(Path(item.name), "it has no picture to search with here")
        if item.kind == "video":
            return QueryClause(
                frame_at(item.file, 480, item.parts[0].start or 0 if item.parts else 0)
            )
        return QueryClause.picture(item.file)


def mixed(
    model: Model, terms: Sequence[QueryClause], each: Sequence[Coded], among: Modality
) -> tuple[Coded, list[float]]:
    """One query from those of its terms, and the share that each has in its scores."""
    if len(terms) == 1 and terms[0].weight > 0:
        return each[0], [1.0]
    own_kind = _WEIGHT_OF_OWN_KIND if model.blend < 1 else 1
    shares = np.array([[t.weight * (own_kind if t.modality == among else 1) for t in terms]], "f4")
    codes, vectors, weights, _ = Coded.joined(each)
    signs = 2.0 * np.unpackbits(codes, axis=1, count=model.bits, bitorder="little") - 1
    query = each[0]._replace(
        codes=pack_signs(shares @ (signs * np.abs(weights))),
        vectors=unit(shares @ vectors),
        weights=shares @ weights,
    )
    return query, (shares[0] / max(float(np.linalg.norm(shares @ vectors)), 1e-12)).tolist()


def features_of(model: Model, term: QueryClause) -> Features:
    content, encoder = term.read().content, query_encoder(model.backbone)
    assert not isinstance(content, Item)
    if not isinstance(content, str):
        side = encoder.inputs.side
        seen = as_seen(content, 2 * side) if isinstance(content, Image) else content.decode(side)
        return Features.stack([_encode_pixels(encoder, encoder.inputs.resize(seen).tobytes())])
    if model.vocabulary:
        if not model.vocabulary.numbers(content):
            log.warning("The model knows none of these words, so the results mean nothing.")
        return model.vocabulary.features([content])
    encoded = _encode_text(encoder, content)
    if len(encoded.tokens) == encoder.inputs.window:
        encoder.warn_of_cut(content)
    return Features.stack([encoded])


def words_of(model: Model, text: str) -> list[str]:
    """What each of the text's tokens stands for."""
    if model.vocabulary:
        known = [model.vocabulary.words[number - 1] for number in model.vocabulary.numbers(text)]
        return [f"{word} " for word in known] or [""]
    return query_encoder(model.backbone).pieces(text)


@lru_cache(maxsize=4)
def query_encoder(backbone: Backbone) -> Encoder:
    """Collections that share a backbone share its loaded graphs."""
    return Encoder(backbone)


def _encode_text(encoder: Encoder, text: str) -> Encoded:
    """A query is not stored, so it may do without the model for Chinese."""
    try:
        return _encode_text_in_full(encoder, text)
    except BridgeError as error:
        log.warning("This query is read by the backbone alone, which is less accurate. %s", error)
        return encoder.encode_texts([text])[0]


# The next page of results, and the next collection to compare, ask for the same query again.
@lru_cache(maxsize=_QUERIES_KEPT)
def _encode_text_in_full(encoder: Encoder, text: str) -> Encoded:
    return bridged(encoder.backbone, [text], encoder.encode_texts([text]))[0]


@lru_cache(maxsize=_QUERIES_KEPT)
def _encode_pixels(encoder: Encoder, pixels: bytes) -> Encoded:
    side = encoder.inputs.side
    return encoder.encode_images([np.frombuffer(pixels, np.uint8).reshape(side, side, 3)])[0]
