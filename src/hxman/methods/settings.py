"""A method's settings, each of which knows its range or its choices."""

from collections.abc import Iterable, Mapping
from typing import Literal, Self, TypeVar, get_args

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from hxman.messages.errors import HxmanError, one_of

Number = TypeVar("Number", int, float)
LATER_SETTINGS = {"tuned_blocks", "tuning_rate", "schedule", "loss"}
"""Those that came with model format 3."""


def setting(default: Number, least: Number, most: Number) -> Number:
    what = "a whole number" if isinstance(least, int) else "a number"
    return Field(default, ge=least, le=most, description=f"{what} from {least} to {most}")


class MethodSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    @classmethod
    def parse(cls, given: Mapping[str, object]) -> Self:
        """Check settings given as values or, from a command line, as their text."""
        try:
            return cls.model_validate({name: str(value).lower() for name, value in given.items()})
        except ValidationError as error:
            name = str(error.errors()[0]["loc"][0])
        if not (field := cls.model_fields.get(name)):
            listed = ", ".join(key for key in cls.model_fields if key != "preset")  # An option.
            raise HxmanError(f"There is no setting {name!r}; choose from {listed}.")
        if choices := get_args(field.annotation):
            one_of(f"setting {name}", given[name], choices)
        raise HxmanError(f"Set {name} to {field.description}, not {given[name]!r}.")

    def as_recorded(self) -> dict[str, object]:
        """Without the later ones at their defaults: stored models and runs are known by these."""
        unused = LATER_SETTINGS - self.model_dump(exclude_defaults=True).keys()
        return {name: value for name, value in self if name not in unused}

    def __repr_args__(self) -> Iterable[tuple[str, object]]:
        return self.as_recorded().items()

    def but(self, **changes: object) -> Self:
        return self.model_copy(update=changes)


class LoopSettings(MethodSettings):
    """What every neural method tells the training loop."""

    epochs: int = setting(20, 1, 1000)
    patience: int = setting(1000, 1, 1000)
    batch_size: int = setting(128, 2, 4096)
    learning_rate: float = setting(1e-3, 1e-7, 10.0)
    weight_decay: float = setting(0.05, 0.0, 10.0)
    optimiser: Literal["adamw", "sgd"] = "adamw"
