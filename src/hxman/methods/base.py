"""The contract that every hashing method keeps."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from hxman.core.features import MODALITIES, Features, Modality
from hxman.messages.errors import HxmanError, whole_number
from hxman.messages.notices import notice
from hxman.methods.examples import Examples, Validation
from hxman.methods.settings import MethodSettings
from hxman.methods.summaries import blurred
from hxman.util.arrays import Codes, Floats, multi_hot, pack_signs
from hxman.util.environment import on_gpu_or_else_cpu

if TYPE_CHECKING:
    from hxman.methods import MethodName

MAX_BITS = 2048
# How many of the nearest codes are re-ranked, for codes of `_LONG_CODE_BITS` and for shorter ones.
_LONG_CODE_BITS = 128
_LONG_CODE_SHORTLIST = 1000
_SHORT_CODE_SHORTLIST = 4000


@dataclass(frozen=True)
class Session:
    """What a caller may give a method beside its training pairs."""

    validation: Validation | None = None
    checkpoint: Path | None = None
    """The start of the names of the files in which a slow method keeps its progress.

    Trainings that differ only in the code's length may be given the same, and then share the
    stages that do not depend on it.
    """
    stop_after: Mapping[str, int] = field(default_factory=dict)
    """An earlier training's `kept_epochs`. With them, no epoch is chosen by the validation."""

    def with_validation(self, examples: Examples, seed: int) -> tuple[Examples, Validation]:
        """Give training and validation pairs. If the session has no validation, hold some out."""
        if self.validation:
            return examples, self.validation
        return examples.split(seed)


class Method(ABC):
    """A hashing method, which learns to turn features into codes. `create` makes one.

    Call `fit`, and then `encode_images` and `encode_texts`. A code depends on its own image or its
    own text alone: never on its partner, its labels or its neighbours in a batch.

    Attributes:
        name: What `create` calls this method.
        bits: The length of a code.
        seed: The seed of the method's random choices.
        settings: The method's settings, each an attribute.
        state: All that the method has learned, as named arrays. It is empty until `fit`.
        needs_labels: Whether `fit` must be given labels.
        is_binary: Whether it gives codes. `"jfssl"` gives real vectors only.
    """

    name: ClassVar["MethodName"]
    Settings: ClassVar[type[MethodSettings]]
    candidates: ClassVar[tuple[Mapping[str, object], ...]] = ({},)
    """Changes to the default settings that are worth trying on validation pairs."""
    is_binary: ClassVar[bool] = True
    needs_tokens: ClassVar[bool] = False
    """Whether it reads a backbone's regions and words, beside the pooled vectors."""
    needs_labels: ClassVar[bool] = False
    needs_validation: ClassVar[bool] = False
    """Whether it holds out some pairs, to choose its best epoch by."""
    libraries: ClassVar[tuple[str, ...]] = ()
    """The heavy modules that it imports only to learn."""

    def __init__(self, bits: int, seed: int, settings: Mapping[str, object]) -> None:
        self.bits = whole_number("bits", bits, 1, MAX_BITS)
        self.seed = whole_number(notice("method.seed"), seed, 0)
        self.settings: Any = self.settings_class(settings).parse(settings)
        self.state: dict[str, Floats] = {}
        self.learned_codes: Codes | None = None
        """The codes that training itself gave its pairs, if it did. Only the bench uses them."""
        self.kept_epochs: dict[str, int] = {}
        """The epoch whose weights each stage of its training kept."""

    @classmethod
    def settings_class(cls, given: Mapping[str, object]) -> type[MethodSettings]:
        """Choose the class that checks these settings."""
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
        """Learn from pairs of features.

        Args:
            images: A 2-D array with the image features of one pair in each row.
            texts: The same for the texts. For most methods the two may differ in width.
            labels: Each pair's labels, as a multi-hot row or as one class. Methods without
                `needs_labels` can do without.

        Returns:
            This method, fitted.

        Raises:
            HxmanError: If the arrays differ in length, or labels are needed and not given.
        """
        images = Features.of(images)
        texts = Features.of(texts)
        label_matrix = None if labels is None else multi_hot(labels)
        row_counts = {len(images), len(texts)}
        if label_matrix is not None:
            row_counts.add(len(label_matrix))
        if len(row_counts) > 1 or len(images) == 0:
            raise HxmanError("method.unequal_rows")
        self.learn(Examples(images, texts, np.arange(len(images)), label_matrix))
        return self

    def project_images(self, images: Features | ArrayLike) -> Floats:
        """Compute the real values whose signs are the images' codes.

        Args:
            images: Features of the width that `fit` was given, one image a row.

        Returns:
            A row for each image, with a column for each bit.
        """
        return self.project("image", Features.of(images))

    def project_texts(self, texts: Features | ArrayLike) -> Floats:
        """Compute the real values whose signs are the texts' codes.

        Args:
            texts: Features of the width that `fit` was given, one text a row.

        Returns:
            A row for each text, with a column for each bit.
        """
        return self.project("text", Features.of(texts))

    def encode_images(self, images: Features | ArrayLike) -> Codes:
        """Compute the images' binary codes.

        Args:
            images: Features of the width that `fit` was given, one image a row.

        Returns:
            Packed bits as `uint8`, `ceil(bits / 8)` bytes a row, as `HammingIndex` takes them.
        """
        return self._encode("image", images)

    def encode_texts(self, texts: Features | ArrayLike) -> Codes:
        """Compute the texts' binary codes.

        Args:
            texts: Features of the width that `fit` was given, one text a row.

        Returns:
            Packed bits as `uint8`, `ceil(bits / 8)` bytes a row, as `HammingIndex` takes them.
        """
        return self._encode("text", texts)

    def project(self, modality: Modality, features: Features) -> Floats:
        """Compute the real values of either modality."""
        if not self.state:
            raise HxmanError("method.not_fitted", method=self.name)
        width = len(self.state[f"{modality}.mean"])
        if features.pooled.shape[1] != width:
            code = "method.image_width" if modality == "image" else "method.text_width"
            raise HxmanError(code, width=width)
        return self._project(modality, features)

    def lengths(self) -> list[int]:
        """List the code lengths that this method serves once it is fitted."""
        return [self.bits]

    def shortened(self, bits: int) -> "Method":
        """Make a method that gives the first `bits` of these codes, for a shorter of `lengths`."""
        raise NotImplementedError

    def query_weights(self, among: Modality, features: Features, values: Floats) -> Floats:
        """Say what each bit of the searched codes is worth to a query with these `values`."""
        return values

    def least_shortlist(self, among: Modality) -> int:
        """Say how many of the nearest codes to re-rank. Shorter codes rank more roughly."""
        return _LONG_CODE_SHORTLIST if self.bits >= _LONG_CODE_BITS else _SHORT_CODE_SHORTLIST

    def attention(self, modality: Modality, features: Features) -> Floats | None:
        """Give the weight of each item's regions or words, if the method weighs them."""
        return None

    def fused_codes(self, images: Features, texts: Features) -> Codes | None:
        """Make one code from both sides of each pair, if the method has a rule for that."""
        return None

    def learn(self, examples: Examples, session: Session | None = None) -> None:
        """Learn from examples, in which an image may have several texts."""
        if self.needs_labels and examples.labels is None:
            raise HxmanError("method.needs_labels", method=self.name)
        on_gpu_or_else_cpu(lambda: self._learn(examples, session or Session()))

    def load_libraries(self) -> None:
        """Import what `learn` would, so that a timed training is not charged for that."""
        for name in self.libraries:
            import_module(name)

    def hide_examples(self, examples: Examples) -> None:
        """See that no linear map is just one example, before the method is written to a file.

        The bench writes no model, so it scores the methods as they were published.
        """
        for modality in MODALITIES:
            points = examples.of(modality).pooled
            maps = "projection", f"{modality}.projection", f"{modality}.fuse"
            for name in maps:
                if name in self.state:
                    self.state[name] = blurred(self.state[name], points)

    def check_binary(self) -> None:
        """Refuse a method that gives real vectors and no codes."""
        if not self.is_binary:
            raise HxmanError("method.not_binary", method=self.name)

    def _encode(self, modality: Modality, features: Features | ArrayLike) -> Codes:
        self.check_binary()
        return pack_signs(self.project(modality, Features.of(features)))

    @abstractmethod
    def _learn(self, examples: Examples, session: Session) -> None:
        """Fill `state`, with each modality's mean pooled vector as `image.mean` and `text.mean`."""

    @abstractmethod
    def _project(self, modality: Modality, features: Features) -> Floats:
        """Compute real values from `state`, for features that have been checked."""
