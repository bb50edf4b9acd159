"""A method's settings: frozen dataclasses whose fields know their range or their choices."""

from collections.abc import Mapping
from dataclasses import Field, dataclass, field, fields
from typing import Any, TypeVar

from hxman.errors import HxmanError, one_of

Number = TypeVar("Number", int, float)
Settings = TypeVar("Settings")


def setting(default: Number, least: Number, most: Number) -> Number:
    return field(default=default, metadata={"range": (least, most)})


def choice(default: str, *others: str) -> str:
    return field(default=default, metadata={"choices": (default, *others)})


@dataclass(frozen=True)
class LoopSettings:
    """What every neural method tells the training loop."""

    epochs: int = setting(20, 1, 1000)
    patience: int = setting(1000, 1, 1000)
    batch_size: int = setting(128, 2, 4096)
    learning_rate: float = setting(1e-3, 1e-7, 10.0)
    weight_decay: float = setting(0.05, 0.0, 10.0)
    optimiser: str = choice("adamw", "sgd")


def parse(kind: type[Settings], given: Mapping[str, object]) -> Settings:
    """Check settings given as values or, from a command line, as their text."""
    known = {spec.name: spec for spec in fields(kind)}  # type: ignore[arg-type]
    for name in given.keys() - known.keys():
        listed = ", ".join(key for key in known if key != "preset")  # It has its own option.
        raise HxmanError(f"There is no setting {name!r}; choose from {listed}.")
    return kind(**{name: _checked(known[name], value) for name, value in given.items()})


def _checked(spec: Field[Any], value: object) -> object:
    if "choices" in spec.metadata:
        return one_of(f"setting {spec.name}", str(value).lower(), spec.metadata["choices"])
    least, most = spec.metadata["range"]
    try:
        number = type(least)(str(value))
    except ValueError:
        number = float("nan")
    if not least <= number <= most:
        what = "a whole number" if isinstance(least, int) else "a number"
        raise HxmanError(f"Set {spec.name} to {what} from {least} to {most}, not {value!r}.")
    return number
