"""OCR and speech recognition, and the choice of the pictures that are worth running OCR on."""

import numpy as np

from hxman.encoders.backbone import DEFAULT_BACKBONE
from hxman.encoders.ocr import GLANCE_SIDE, SIDE, LetteringDetector, WritingReader
from hxman.encoders.speech import Transcriber
from hxman.encoders.whisper import converted
from hxman.models.model import Model
from hxman.models.queries import query_encoder
from hxman.util.arrays import Bools, Floats

__all__ = [
    "GLANCE_SIDE",
    "SIDE",
    "LetteringDetector",
    "Transcriber",
    "WritingGate",
    "WritingReader",
    "converted",
]

_TEXT_PROMPTS = [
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
_PHOTO_PROMPTS = [
    "a photo",
    "a photo of people",
    "a photo of an animal",
    "a photo of a landscape",
    "a photo of a building",
    "a photo of food",
    "a photo of an object",
]
# By so much of the default backbone's cosine, the best text prompt must beat the best photo prompt.
_MIN_LEAD = 0.005


class WritingGate:
    """A zero-shot classifier of the pictures that probably show text.

    Only the default backbone's embeddings can tell. With any other, every picture passes.
    """

    def __init__(self, model: Model) -> None:
        self._prompts = None
        if model.keeps_embeddings and model.backbone.name == DEFAULT_BACKBONE:
            prompts = query_encoder(model.backbone).encode_texts(_TEXT_PROMPTS + _PHOTO_PROMPTS)
            self._prompts = np.stack([prompt.pooled for prompt in prompts])

    def lead(self, embeddings: Floats) -> Floats:
        """Measure how much more each picture is like a text than like a photo."""
        if self._prompts is None:
            return np.ones(len(embeddings))
        like_text, like_photo = np.hsplit(embeddings @ self._prompts.T, [len(_TEXT_PROMPTS)])
        return np.asarray(like_text.max(axis=1) - like_photo.max(axis=1))

    def passes(self, embeddings: Floats) -> Bools:
        """Say which pictures are worth running OCR on."""
        return self.lead(embeddings) > _MIN_LEAD
