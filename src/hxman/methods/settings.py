"""A method's settings, each of which knows its range or its choices."""

from collections.abc import Iterable, Mapping
from typing import Literal, Self, TypeVar, get_args

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from hxman.messages.errors import HxmanError, one_of
from hxman.messages.notices import notice

Number = TypeVar("Number", int, float)
OPTIONAL_SETTINGS = {"tuned_blocks", "tuning_rate", "schedule", "loss", "head"}
"""These are recorded only where they differ from their defaults.

A model's id and a bench run's name are digests of the recorded settings. So every new setting
belongs here, or it would change them all.
"""


def setting(default: Number, least: Number, most: Number) -> Number:
    """Declare a numeric setting with its default and its range, both ends included."""
    return Field(default, ge=least, le=most, json_schema_extra={"least": least, "most": most})


class MethodSettings(BaseModel):
    """The base of each method's settings, which cannot be changed once they are checked."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    @classmethod
    def parse(cls, given: Mapping[str, object]) -> Self:
        """Check settings given as values or, from a command line, as their text."""
        defaults = {(name, str(field.default)) for name, field in cls.model_fields.items()}
        if all((name, str(value)) in defaults for name, value in given.items()):
            # A search need not wait while pydantic builds a validator and looks for its plugins.
            return cls.model_construct()
        try:
            return cls.model_validate({name: str(value).lower() for name, value in given.items()})
        except ValidationError as error:
            name = str(error.errors()[0]["loc"][0])
        field = cls.model_fields.get(name)
        if field is None:
            # The preset is an option of its own.
            choices = ", ".join(key for key in cls.model_fields if key != "preset")
            raise HxmanError("method_setting.unknown", name=name, choices=choices)
        if words := get_args(field.annotation):
            one_of(notice("method_setting.noun", name=name), given[name], words)
        bounds = field.json_schema_extra
        assert isinstance(bounds, dict)
        is_whole = field.annotation is int
        code = "method_setting.not_a_whole_number" if is_whole else "method_setting.not_a_number"
        raise HxmanError(code, name=name, value=given[name], **bounds)

    def as_recorded(self) -> dict[str, object]:
        """Give the settings by which stored models and bench runs are known."""
        unused = OPTIONAL_SETTINGS - self.model_dump(exclude_defaults=True).keys()
        return {name: value for name, value in self if name not in unused}

    def __repr_args__(self) -> Iterable[tuple[str, object]]:
        return self.as_recorded().items()

    def but(self, **changes: object) -> Self:
        """Copy the settings with some changes, which are not checked."""
        return self.model_copy(update=changes)


LOOP_LIBRARIES = ("hxman.methods.loop", "torch._dynamo")
"""What the training loop needs. Torch imports the second when it makes its first optimiser."""


class LoopSettings(MethodSettings):
    """What every neural method tells the training loop."""

    epochs: int = setting(20, 1, 1000)
    patience: int = setting(1000, 1, 1000)
    batch_size: int = setting(128, 2, 4096)
    learning_rate: float = setting(1e-3, 1e-7, 10.0)
    weight_decay: float = setting(0.05, 0.0, 10.0)
    optimiser: Literal["adamw", "sgd"] = "adamw"
