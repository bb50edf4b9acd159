"""A method's settings: frozen dataclasses whose fields know their range."""

from collections.abc import Mapping
from dataclasses import field, fields
from typing import Any, TypeVar

from hxman.errors import HxmanError

Number = TypeVar("Number", int, float)
Settings = TypeVar("Settings")


def setting(default: Number, least: Number, most: Number) -> Number:
    return field(default=default, metadata={"range": (least, most)})


def parse(kind: type[Settings], given: Mapping[str, object]) -> Settings:
    """Check settings given as numbers or, from a command line, as their text."""
    known = {spec.name: spec for spec in fields(kind)}  # type: ignore[arg-type]
    values: dict[str, Any] = {}
    for name, value in given.items():
        if name not in known:
            raise HxmanError(f"There is no setting {name!r}; choose from {', '.join(known)}.")
        least, most = known[name].metadata["range"]
        try:
            values[name] = type(least)(str(value))
        except ValueError:
            values[name] = float("nan")
        if not least <= values[name] <= most:
            what = "a whole number" if isinstance(least, int) else "a number"
            raise HxmanError(f"Set {name} to {what} from {least} to {most}, not {value!r}.")
    return kind(**values)
