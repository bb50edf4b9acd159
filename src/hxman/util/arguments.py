"""Small forms that people type, in the command and in a URL alike."""

import os
import re
import shlex
import subprocess
from collections.abc import Iterable

from hxman.messages.errors import HxmanError

_WEIGHTED = re.compile(r"(\d*\.?\d+):(\D.*)", re.DOTALL)  # Not "10:30", or "16:9".
_SUGGESTED = re.compile(r"\bhxman (index|check|info|remove|relocate|drop)\b(?! --collection)")


def weighted(part: str) -> tuple[float, str]:
    """`2:snow`, or just `snow`."""
    return (float(found[1]), found[2]) if (found := _WEIGHTED.fullmatch(part)) else (1, part)


def with_collection(message: str, location: str | None) -> str:
    """Completes each command that a message suggests."""
    if not location:
        return message
    quoted = subprocess.list2cmdline([location]) if os.name == "nt" else shlex.quote(location)
    return _SUGGESTED.sub(lambda command: f"{command[0]} --collection {quoted}", message)


def key_values(given: Iterable[str] | None, cure: str = "give one") -> dict[str, str]:
    """The values of a repeated NAME=VALUE option."""
    values: dict[str, str] = {}
    for option in given or []:
        name, equals, value = option.partition("=")
        if not equals:
            raise HxmanError(f"{option!r} has no = in it; write it as NAME=VALUE.")
        if values.setdefault(name, value) != value:
            raise HxmanError(f"{name} is given twice, as {values[name]!r} and {value!r}; {cure}.")
    return values


def field_values(given: Iterable[str] | None) -> dict[str, str]:
    return key_values(given, "for either value, use where with NAME=A|B")
