"""Encoding one query, which is made of texts and pictures."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from PIL.Image import Image

from hxman.core.features import Coded, Encoded, Features, Modality
from hxman.core.items import Item
from hxman.encoders.backbone import Backbone
from hxman.encoders.bridge import BridgeError, bridged
from hxman.encoders.encoder import Encoder
from hxman.media.image.appearance import as_seen
from hxman.media.image.files import ImageFile
from hxman.messages.errors import HxmanError
from hxman.messages.notices import warn
from hxman.models.model import Model
from hxman.sources.pairs import MAX_TEXT_LENGTH
from hxman.util.arrays import Floats, pack_signs, unit, unpack_signs
from hxman.util.files import checked_path
from hxman.util.text import normal

Picture: TypeAlias = str | os.PathLike[str] | bytes | Image | ImageFile

# The next page of results, and the next collection to compare, ask for the same query again.
_CACHED_QUERIES = 64
_CACHED_BACKBONES = 4
# Cosines within one modality vary about twice as much as those across the two.
_SAME_MODALITY_WEIGHT = 1 / 2


@dataclass(frozen=True, eq=False)
class Embedding:
    """A vector in the backbone's space, which a user gives in place of a text or a picture."""

    vector: Floats
    modality: Modality

    @staticmethod
    def of(given: ArrayLike, model: Model) -> "Embedding":
        """Check a vector. Pictures and texts lie far apart, so it shows which of them it is."""
        if not model.keeps_embeddings:
            raise HxmanError("search_request.takes_no_vector")
        mean_image, mean_text = query_encoder(model.backbone).guessed_means()
        width = mean_image.size
        try:
            vector = np.asarray(given, np.float64).reshape(1, width)
        except (TypeError, ValueError):
            raise HxmanError("query_clause.not_a_vector", width=width) from None
        if not (np.isfinite(vector).all() and vector.any()):
            raise HxmanError("query_clause.not_a_vector", width=width)
        vector = unit(vector / np.abs(vector).max()).astype(np.float32)
        is_a_picture = np.linalg.norm(vector - mean_image) < np.linalg.norm(vector - mean_text)
        return Embedding(vector, "image" if is_a_picture else "text")


class QueryClause(NamedTuple):
    """A text or a picture, and how much it counts. It may count against."""

    content: str | ImageFile | Image | Item | Embedding
    weight: float = 1
    second: float = 0
    """Which moment of a video or a recording."""
    has_words: bool = True
    """If not, a text counts only by its vector, and is not compared with the items' texts."""

    @staticmethod
    def text(text: str, weight: float = 1) -> "QueryClause":
        """Check and normalise the words of a query."""
        if len(text) > MAX_TEXT_LENGTH:
            raise HxmanError("query_clause.too_long", limit=MAX_TEXT_LENGTH)
        if not text.strip():
            raise HxmanError("query_clause.empty")
        return QueryClause(normal(text.strip()), weight)

    @staticmethod
    def picture(image: Picture, weight: float = 1) -> "QueryClause":
        """Take a picture in any of the forms that a caller may have it in."""
        if isinstance(image, str | os.PathLike):
            return QueryClause(ImageFile.read(checked_path(image)), weight)
        if isinstance(image, bytes):
            return QueryClause(ImageFile(Path("the query image"), image), weight)
        if isinstance(image, Image | ImageFile):
            return QueryClause(image, weight)
        raise HxmanError("query_clause.not_an_image")

    @property
    def modality(self) -> Modality:
        """Whether the clause is encoded as an image or as a text."""
        if isinstance(self.content, Item | Embedding):
            return self.content.modality
        return "text" if isinstance(self.content, str) else "image"

    def read(self) -> "QueryClause":
        """Give the clause in a form that can be encoded. That for a stored item overrides this."""
        return self


def mixed(
    model: Model, clauses: Sequence[QueryClause], coded: Sequence[Coded], among: Modality
) -> tuple[Coded, list[float]]:
    """Combine the coded clauses into one query. Also give each clause's share of its scores."""
    if len(clauses) == 1 and clauses[0].weight > 0:
        return coded[0], [1.0]
    shares = np.array([[_share_of(model, clause, among) for clause in clauses]], np.float32)
    codes, vectors, bit_weights, _ = Coded.joined(coded)
    signs = unpack_signs(codes, model.bits)
    summed_vectors = shares @ vectors
    query = coded[0]._replace(
        codes=pack_signs(shares @ (signs * np.abs(bit_weights))),
        vectors=unit(summed_vectors),
        weights=shares @ bit_weights,
    )
    # Clauses may cancel each other out.
    length = max(float(np.linalg.norm(summed_vectors)), 1e-12)
    return query, (shares[0] / length).tolist()


def features_of(model: Model, clause: QueryClause) -> Features:
    """Run the backbone, or the model's vocabulary, on one clause."""
    content = clause.read().content
    assert not isinstance(content, Item)
    if isinstance(content, Embedding):
        return Features(content.vector)
    if isinstance(content, str):
        return _text_features(model, content)
    return _picture_features(query_encoder(model.backbone), content)


def words_of(model: Model, text: str) -> list[str]:
    """Give the piece of the text that each of its tokens stands for."""
    if model.vocabulary:
        known = [model.vocabulary.words[number - 1] for number in model.vocabulary.numbers(text)]
        if not known:
            return [""]  # Such a text still has one token.
        return [f"{word} " for word in known]
    return query_encoder(model.backbone).pieces(text)


@lru_cache(maxsize=_CACHED_BACKBONES)
def query_encoder(backbone: Backbone) -> Encoder:
    """Give the encoder of queries. Collections that share a backbone share its loaded graphs."""
    return Encoder(backbone)


def _share_of(model: Model, clause: QueryClause, among: Modality) -> float:
    if clause.modality == among and model.keeps_embeddings:
        return clause.weight * _SAME_MODALITY_WEIGHT
    return clause.weight


def _picture_features(encoder: Encoder, picture: ImageFile | Image) -> Features:
    side = encoder.inputs.side
    decoded = as_seen(picture, 2 * side) if isinstance(picture, Image) else picture.decode(side)
    pixels = encoder.inputs.resize(decoded)
    return Features.stack([_encode_pixels(encoder, pixels.tobytes())])


def _text_features(model: Model, text: str) -> Features:
    if model.vocabulary:
        if not model.vocabulary.numbers(text):
            warn("query_clause.no_known_word")
        return model.vocabulary.features([text])
    encoder = query_encoder(model.backbone)
    encoded = _encode_text(encoder, text)
    if len(encoded.tokens) == encoder.inputs.window:
        encoder.warn_of_cut(text)
    return Features.stack([encoded])


def _encode_text(encoder: Encoder, text: str) -> Encoded:
    try:
        return _encode_text_with_bridge(encoder, text)
    except BridgeError as error:
        # A query is not stored, so it may do without the model for Chinese.
        warn("query_clause.without_bridge", cause=error.notice)
        return encoder.encode_texts([text])[0]


@lru_cache(maxsize=_CACHED_QUERIES)
def _encode_text_with_bridge(encoder: Encoder, text: str) -> Encoded:
    return bridged(encoder.backbone, [text], encoder.encode_texts([text]))[0]


@lru_cache(maxsize=_CACHED_QUERIES)
def _encode_pixels(encoder: Encoder, pixels: bytes) -> Encoded:
    side = encoder.inputs.side
    return encoder.encode_images([np.frombuffer(pixels, np.uint8).reshape(side, side, 3)])[0]
