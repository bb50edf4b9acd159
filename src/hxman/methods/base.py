"""The contract that every hashing method keeps."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from hxman.arrays import Bools, Codes, Floats, pack_signs
from hxman.errors import HxmanError, whole_number
from hxman.features import Features, Modality
from hxman.methods.examples import Examples, Validation
from hxman.methods.settings import parse

MAX_BITS = 2048


class Method(ABC):
    """Learns to turn features into codes.

    A code depends on its own image or its own text alone: never on its partner, its labels
    or its neighbours in a batch. All that a method learns is in `state`.
    """

    name: ClassVar[str]
    Settings: ClassVar[type]
    needs_tokens: ClassVar[bool] = False
    needs_labels: ClassVar[bool] = False

    def __init__(self, bits: int, seed: int, settings: Mapping[str, object]) -> None:
        self.bits = whole_number("bits", bits, 1, MAX_BITS)
        self.seed = whole_number("The seed", seed, 0)
        self.settings: Any = parse(self.Settings, settings)
        self.state: dict[str, Floats] = {}

    def fit(
        self,
        images: Features | ArrayLike,
        texts: Features | ArrayLike,
        labels: ArrayLike | None = None,
    ) -> Self:
        """Learn from pairs, one a row. Labels are multi-hot, or one class a row."""
        images, texts = Features.of(images), Features.of(texts)
        hot = None if labels is None else _multi_hot(labels)
        if not len(images) or {len(texts), len(texts if hot is None else hot)} != {len(images)}:
            raise HxmanError("Give images, texts and labels the same number of rows, at least one.")
        if hot is None and self.needs_labels:
            raise HxmanError(f"The method {self.name} learns from labels; give it some.")
        examples = Examples(images, texts, np.arange(len(images)), hot)
        self.learn(examples)
        return self

    def project_images(self, images: Features | ArrayLike) -> Floats:
        """The real values whose signs are the images' codes."""
        return self.project("image", Features.of(images))

    def project_texts(self, texts: Features | ArrayLike) -> Floats:
        """The real values whose signs are the texts' codes."""
        return self.project("text", Features.of(texts))

    def encode_images(self, images: Features | ArrayLike) -> Codes:
        """Packed codes: uint8, `ceil(bits / 8)` bytes a row."""
        return pack_signs(self.project_images(images))

    def encode_texts(self, texts: Features | ArrayLike) -> Codes:
        """Packed codes: uint8, `ceil(bits / 8)` bytes a row."""
        return pack_signs(self.project_texts(texts))

    def project(self, modality: Modality, features: Features) -> Floats:
        if not self.state:
            raise HxmanError(f"This {self.name} method has learned nothing yet; call fit first.")
        width = len(self.state[f"{modality}.mean"])
        if features.pooled.shape[1] != width:
            raise HxmanError(f"Give {modality} features {width} wide, as they were in training.")
        return self._project(modality, features)

    def query_weights(self, modality: Modality, values: Floats) -> Floats:
        """What a query with these projected values makes of each bit of a stored code."""
        return values

    @abstractmethod
    def learn(
        self,
        examples: Examples,
        validation: Validation | None = None,
        checkpoint: Path | None = None,
    ) -> None:
        """Fill `state`, with each modality's mean pooled vector as `image.mean` and `text.mean`.

        A method that needs `validation` and is given none holds it out of the examples.
        A slow method keeps its progress in `checkpoint`, and resumes from it.
        """

    @abstractmethod
    def _project(self, modality: Modality, features: Features) -> Floats: ...


def _multi_hot(labels: ArrayLike) -> Bools:
    array = np.asarray(labels)
    if array.ndim == 2 and array.shape[1] > 1:
        return np.asarray(array > 0)
    return np.asarray(array.reshape(-1, 1) == np.unique(array))
