"""Which model a collection should have, given the one that it has and what a job asks for."""

import os
from typing import NamedTuple

from hxman.messages.errors import HxmanError
from hxman.models.file import read_model, to_bytes
from hxman.models.model import Model

UNTRAINED = "untrained"
"""Given in place of a model file, it returns a collection to untrained codes."""


class ModelChoice(NamedTuple):
    """The flags that choose a model. What is None stays as it is."""

    file: str | os.PathLike[str] | None = None
    bits: int | None = None
    backbone: str | None = None
    fast: bool | None = None

    def applied(self, current: Model | None) -> Model:
        """The model that is wanted. If nothing changes, that is `current` itself."""
        if self.file is not None and self.file != UNTRAINED:
            model = self._from_file(self.file, current)
        elif self.file is None and current and not current.is_untrained:
            model = self._kept(current)
        else:
            return self._untrained(current)
        if self.fast:
            raise HxmanError("model_choice.trained_is_not_fast")
        return model

    def _from_file(self, file: str | os.PathLike[str], current: Model | None) -> Model:
        model = read_model(file, self.bits)
        if self.backbone and not model.backbone.is_called(self.backbone):
            model = model.with_backbone_at(self.backbone)
        if current and to_bytes(current) == to_bytes(model):
            return current
        return model

    def _kept(self, trained: Model) -> Model:
        asks_for_other_bits = self.bits not in (None, trained.bits)
        if asks_for_other_bits or (self.backbone and not trained.backbone.is_called(self.backbone)):
            raise HxmanError("model_choice.fixed_by_training", bits=trained.bits)
        return trained

    def _untrained(self, current: Model | None) -> Model:
        if current is None:
            return Model.untrained(self.backbone, self.bits, fast=bool(self.fast))
        backbone = current.backbone
        keeps_backbone = self.backbone is None or backbone.is_called(self.backbone)
        fast = backbone.fast if self.fast is None else self.fast
        bits = self.bits
        if current.is_untrained:
            if keeps_backbone and bits in (None, current.bits) and fast == backbone.fast:
                return current
            bits = current.bits if bits is None else bits
        if keeps_backbone and backbone.reads_text:
            return Model.untrained(backbone, bits, fast=fast)
        return Model.untrained(self.backbone, bits, fast=fast)
