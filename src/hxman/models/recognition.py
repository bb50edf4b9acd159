"""Words from pictures and from sound, and which pictures are worth the reading."""

import numpy as np

from hxman.encoders.backbone import DEFAULT_BACKBONE
from hxman.encoders.ocr import SIDE, WritingReader
from hxman.encoders.speech import Transcriber
from hxman.encoders.whisper import converted
from hxman.models.model import Model
from hxman.models.queries import query_encoder
from hxman.util.arrays import Bools, Floats

__all__ = ["SIDE", "Transcriber", "WritingGate", "WritingReader", "converted"]

_WITH_WRITING = [
    "a screenshot",
    "a screenshot of an app on a phone",
    "a screenshot of a web page",
    "a screenshot of a text message",
    "a receipt",
    "a scanned document with printed text",
    "a page of handwritten notes",
    "a sign with text on it",
    "a poster with text",
    "a presentation slide",
]
_WITHOUT = [
    "a photo",
    "a photo of people",
    "a photo of an animal",
    "a photo of a landscape",
    "a photo of a building",
    "a photo of food",
    "a photo of an object",
]
_LEAD = 0.005
"""For the default backbone. docs/media.md says what passes."""


class WritingGate:
    def __init__(self, model: Model) -> None:
        self._prompts = None
        if model.keeps_embeddings and model.backbone.name == DEFAULT_BACKBONE:
            encoded = query_encoder(model.backbone).encode_texts(_WITH_WRITING + _WITHOUT)
            self._prompts = np.stack([one.pooled for one in encoded])

    def lead(self, embeddings: Floats) -> Floats:
        """How much more each is like writing than like a photo. Other backbones cannot tell."""
        if self._prompts is None:
            return np.ones(len(embeddings))
        writing, photo = np.hsplit(embeddings @ self._prompts.T, [len(_WITH_WRITING)])
        return np.asarray(writing.max(axis=1) - photo.max(axis=1))

    def passes(self, embeddings: Floats) -> Bools:
        return self.lead(embeddings) > _LEAD
