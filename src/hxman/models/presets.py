"""A preset: which backbone a model has, and how it reads texts."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

from hxman.encoders.backbone import DEFAULT_BACKBONE, Backbone
from hxman.encoders.words import Vocabulary
from hxman.messages.errors import HxmanError, one_of
from hxman.messages.notices import notice

PresetName: TypeAlias = Literal["default", "paper"]

_BACKBONES = {"default": DEFAULT_BACKBONE, "paper": "microsoft/resnet-152"}
# These are arguments of their own, so they are refused among the settings.
_NOT_SETTINGS = ("bits", "seed", "preset")


@dataclass(frozen=True)
class Preset:
    """The inputs that methods learn from. A backbone or an image size replaces the preset's own."""

    name: str
    backbone_name: str | None = None
    image_size: int | None = None

    def __post_init__(self) -> None:
        one_of(notice("method.preset"), self.name, _BACKBONES)

    @property
    def has_one_space(self) -> bool:
        """Whether an image's and a text's features can be compared before any training."""
        return self.name == "default"

    def backbone(self, tuned_blocks: int = 0) -> Backbone:
        """Pin the backbone, downloading it on first use."""
        backbone = Backbone.named(self.backbone_name or _BACKBONES[self.name], self.image_size)
        if self.has_one_space:
            backbone.check_reads_text()
        return replace(backbone, tuned_blocks=tuned_blocks)

    def vocabulary(self, training_texts: Iterable[str]) -> Vocabulary | None:
        """Build a vocabulary from the texts, unless the backbone reads them."""
        return None if self.has_one_space else Vocabulary.of(training_texts)

    def settings(self, method: str, given: Mapping[str, object]) -> Mapping[str, object]:
        """Check the user's settings for a method, and add the preset's.

        To a baseline a preset only means other inputs. HX_MAN has a recipe for each.
        """
        for name in _NOT_SETTINGS:
            if name in given:
                raise HxmanError("training.not_a_setting", name=name)
        if method == "itq" and not self.has_one_space:
            raise HxmanError("training.itq_needs_default_preset")
        if method == "hxman":
            return {**given, "preset": self.name}
        return given
