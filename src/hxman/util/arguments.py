"""Small forms that people type, in the command and in a URL alike."""

import os
import re
import shlex
import subprocess
from collections.abc import Iterable

from hxman.messages.errors import HxmanError

# No digit may follow the colon, so that "10:30" and "16:9" stay texts.
_WEIGHTED = re.compile(r"(\d*\.?\d+):(\D.*)", re.DOTALL)


def weighted(part: str) -> tuple[float, str]:
    """Split `2:snow` into its weight and its text. Plain `snow` has the weight 1."""
    match = _WEIGHTED.fullmatch(part)
    if match is None:
        return 1, part
    return float(match[1]), match[2]


def collection_flag(location: str | None) -> str:
    """Return what a command needs after its name to reach this collection, quoted for the shell."""
    if not location:
        return ""
    quoted = subprocess.list2cmdline([location]) if os.name == "nt" else shlex.quote(location)
    return f" --collection {quoted}"


def key_values(
    given: Iterable[str] | None, if_repeated: str = "pair.given_twice"
) -> dict[str, str]:
    """Return the values of a repeated NAME=VALUE option.

    `if_repeated` is the code of the error for a name that has two different values.
    """
    values: dict[str, str] = {}
    for option in given or []:
        name, equals, value = option.partition("=")
        if not equals:
            raise HxmanError("pair.no_equals_sign", option=option)
        first = values.setdefault(name, value)
        if first != value:
            raise HxmanError(if_repeated, name=name, first=first, second=value)
    return values


def field_values(given: Iterable[str] | None) -> dict[str, str]:
    """Return the values that `--field` or `field=` asks for."""
    return key_values(given, "pair.field_given_twice")
