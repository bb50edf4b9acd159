"""A preset: which backbone, and how texts are read."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from hxman.encoders.backbone import DEFAULT_BACKBONE, Backbone
from hxman.encoders.words import Vocabulary
from hxman.messages.errors import HxmanError, one_of

_BACKBONES = {"default": DEFAULT_BACKBONE, "paper": "microsoft/resnet-152"}


@dataclass(frozen=True)
class Preset:
    name: str
    backbone_name: str | None = None
    image_size: int | None = None

    def __post_init__(self) -> None:
        one_of("preset", self.name, _BACKBONES)

    @property
    def has_one_space(self) -> bool:
        """Whether an image's and a text's features can be compared before any training."""
        return self.name == "default"

    def backbone(self, tuned_blocks: int = 0) -> Backbone:
        backbone = Backbone.named(self.backbone_name or _BACKBONES[self.name], self.image_size)
        if self.has_one_space:
            backbone.check_reads_text()
        return replace(backbone, tuned_blocks=tuned_blocks)

    def vocabulary(self, training_texts: Iterable[str]) -> Vocabulary | None:
        """None where the backbone reads the texts."""
        return None if self.has_one_space else Vocabulary.of(training_texts)

    def settings(self, method: str, given: Mapping[str, object]) -> Mapping[str, object]:
        """To a baseline a preset only means other inputs; HX_MAN has a recipe for each."""
        for name in given.keys() & {"bits", "seed", "preset"}:
            raise HxmanError(f"{name} is not a setting; it has an option of its own.")
        if method == "itq" and not self.has_one_space:
            raise HxmanError("The method itq needs preset default; choose that or another method.")
        return {**given, "preset": self.name} if method == "hxman" else given
