"""The contract that every hashing method keeps."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from hxman.core.features import MODALITIES, Features, Modality
from hxman.messages.errors import HxmanError, whole_number
from hxman.methods.examples import Examples, Validation
from hxman.methods.settings import MethodSettings
from hxman.methods.summaries import blurred
from hxman.util.arrays import Codes, Floats, multi_hot, pack_signs
from hxman.util.environment import on_gpu_or_else_cpu

MAX_BITS = 2048


@dataclass(frozen=True)
class Session:
    """What a caller may give a method beside its training pairs."""

    validation: Validation | None = None
    checkpoint: Path | None = None
    """Where a slow method keeps its progress, and resumes from."""

    def with_validation(self, examples: Examples, seed: int) -> tuple[Examples, Validation]:
        """For a method that needs validation pairs: if none were given, hold some out."""
        return (examples, self.validation) if self.validation else examples.split(seed)


class Method(ABC):
    """Learns to turn features into codes.

    A code depends on its own image or its own text alone: never on its partner, its labels
    or its neighbours in a batch. All that a method learns is in `state`.
    """

    name: ClassVar[str]
    Settings: ClassVar[type[MethodSettings]]
    candidates: ClassVar[tuple[Mapping[str, object], ...]] = ({},)
    """Changes to the default settings that are worth trying on validation pairs."""
    is_binary: ClassVar[bool] = True
    needs_tokens: ClassVar[bool] = False
    needs_labels: ClassVar[bool] = False
    needs_validation: ClassVar[bool] = False

    def __init__(self, bits: int, seed: int, settings: Mapping[str, object]) -> None:
        self.bits = whole_number("bits", bits, 1, MAX_BITS)
        self.seed = whole_number("The seed", seed, 0)
        self.settings: Any = self.settings_class(settings).parse(settings)
        self.state: dict[str, Floats] = {}
        self.learned_codes: Codes | None = None
        """The codes that training itself gave its pairs, if it did. Only the bench uses them."""

    @classmethod
    def settings_class(cls, given: Mapping[str, object]) -> type[MethodSettings]:
        return cls.Settings

    @property
    def tuned_blocks(self) -> int:
        """How many of the backbone's last image blocks it trains, and so needs the input of."""
        return 0

    def fit(
        self,
        images: Features | ArrayLike,
        texts: Features | ArrayLike,
        labels: ArrayLike | None = None,
    ) -> Self:
        """Learn from pairs, one a row. Labels are multi-hot, or one class a row."""
        images, texts = Features.of(images), Features.of(texts)
        hot = None if labels is None else multi_hot(labels)
        if not len(images) or {len(texts), len(texts if hot is None else hot)} != {len(images)}:
            raise HxmanError("Give images, texts and labels the same number of rows, at least one.")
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
        return self._encode("image", images)

    def encode_texts(self, texts: Features | ArrayLike) -> Codes:
        """Packed codes: uint8, `ceil(bits / 8)` bytes a row."""
        return self._encode("text", texts)

    def project(self, modality: Modality, features: Features) -> Floats:
        if not self.state:
            raise HxmanError(f"This {self.name} method has learned nothing yet; call fit first.")
        width = len(self.state[f"{modality}.mean"])
        if features.pooled.shape[1] != width:
            raise HxmanError(f"Give {modality} features {width} wide, as they were in training.")
        return self._project(modality, features)

    def lengths(self) -> list[int]:
        """The code lengths that this method serves once it is fitted."""
        return [self.bits]

    def shortened(self, bits: int) -> "Method":
        """A method that gives the first `bits` of these codes; for one of the shorter `lengths`."""
        raise NotImplementedError

    def query_weights(self, among: Modality, features: Features, values: Floats) -> Floats:
        """What a query, with its projected `values`, makes of each bit of the searched codes."""
        return values

    def least_shortlist(self, among: Modality) -> int:
        """Shorter codes rank more roughly, so more of them must be re-scored."""
        return 1000 if self.bits >= 128 else 4000

    def attention(self, modality: Modality, features: Features) -> Floats | None:
        """The weight of each item's regions or words, if the method weighs them."""
        return None

    def fused_codes(self, images: Features, texts: Features) -> Codes | None:
        """One code from both sides of each pair, if the method has such a rule; for the bench."""
        return None

    def learn(self, examples: Examples, session: Session | None = None) -> None:
        if self.needs_labels and examples.labels is None:
            raise HxmanError(f"The method {self.name} learns from labels; give it some.")
        on_gpu_or_else_cpu(lambda: self._learn(examples, session or Session()))

    def hide_examples(self, examples: Examples) -> None:
        """Before a fitted method is written to a file: see that no linear map is one example.

        The bench writes no model, so it scores the methods as they were published.
        """
        for modality in MODALITIES:
            points = examples.of(modality).pooled
            maps = "projection", f"{modality}.projection", f"{modality}.fuse"
            for name in maps:
                if name in self.state:
                    self.state[name] = blurred(self.state[name], points)

    def _encode(self, modality: Modality, features: Features | ArrayLike) -> Codes:
        self.check_binary()
        return pack_signs(self.project(modality, Features.of(features)))

    def check_binary(self) -> None:
        if not self.is_binary:
            raise HxmanError(f"{self.name} gives real vectors, not codes; use it in hxman bench.")

    @abstractmethod
    def _learn(self, examples: Examples, session: Session) -> None:
        """Fill `state`, with each modality's mean pooled vector as `image.mean` and `text.mean`."""

    @abstractmethod
    def _project(self, modality: Modality, features: Features) -> Floats: ...
