"""What a search asks for, checked."""

import math
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date
from numbers import Real
from pathlib import Path
from typing import TypeAlias, TypeVar

from hxman.errors import HxmanError, one_of, whole_number
from hxman.features import MODES, Modality, Mode
from hxman.items import Filter
from hxman.model.queries import Picture, Term

Part: TypeAlias = Picture | tuple[float, Picture]
"""A text, or any other kind of picture than a string; perhaps with a weight before it."""

Value = TypeVar("Value")

_FINDABLE: dict[str, Modality] = {"images": "image", "texts": "text"}
_MOST_WEIGHT = 1000
_DAY = re.compile(r"(\d{4})(?:[-/.](\d\d?)(?:[-/.](\d\d?))?)?")


@dataclass(frozen=True)
class Request:
    terms: list[Term]
    find: Modality | None
    k: int
    mode: Mode
    only: Filter | None
    min_score: float
    exact: bool

    @staticmethod
    def of(
        terms: list[Term],
        find: str | None,
        k: int,
        mode: str,
        only: Filter | None,
        min_score: float | None,
        exact: bool,
    ) -> "Request":
        if not any(term.weight for term in terms):
            raise HxmanError("The query is empty; give some words, or an image.")
        return Request(
            terms,
            None if find is None else _FINDABLE[one_of("kind to find", find, _FINDABLE)],
            whole_number("k", k, 1),
            one_of("mode", mode, MODES),
            only,
            -math.inf if min_score is None else _number("The least score", min_score, 1),
            exact,
        )


def terms_of(
    text: str | None, image: Picture | None, add: Iterable[Part], subtract: Iterable[Part]
) -> list[Term]:
    if not isinstance(text, str | None):
        raise HxmanError("The query must be one string; pass an image as image=.")
    if text is not None and image is not None:
        raise HxmanError("Search with either a text or an image; --add joins one to the other.")
    terms = [Term.text(text)] if text else [] if image is None else [Term.picture(image)]
    for sign, parts in (1, add), (-1, subtract):
        for part in _several(parts):
            if isinstance(part, Real):
                raise HxmanError('A weight goes with its part, as in add=[(2, "snow")].')
            given, content = part if isinstance(part, tuple) else (1, part)
            weight = sign * _number("A weight", given, _MOST_WEIGHT)
            is_text = isinstance(content, str)
            terms.append(
                Term.text(str(content), weight) if is_text else Term.picture(content, weight)
            )
    return terms


def filter_of(
    folder: str | os.PathLike[str] | None,
    since: str | date | None,
    until: str | date | None,
    labels: Iterable[str],
    fields: Mapping[str, object],
) -> Filter | None:
    only = Filter(
        _folder(os.fspath(folder)) if folder else None,
        _day(since),
        _day(until),
        tuple(_folded(label) for label in _several(labels)),
        tuple((_folded(name), _folded(value)) for name, value in fields.items()),
    )
    if only.last_day and only.first_day[: len(only.last_day)] > only.last_day:
        raise HxmanError(f"The dates run backwards, from {since} to {until}; swap them.")
    return None if only == Filter() else only


def _several(values: Iterable[Value]) -> Iterable[Value]:
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        raise HxmanError(f"Give a list, not one {type(values).__name__}; put [ ] around it.")
    return values


def _number(name: str, value: object, most: float) -> float:
    if not isinstance(value, Real) or not abs(float(value)) <= most:
        raise HxmanError(f"{name} must be a number from -{most} to {most}, not {value!r}.")
    return float(value)


def _folded(value: object) -> str:
    return str(value).strip().casefold().encode(errors="replace").decode()


def _folder(name: str) -> Path:
    path = Path(os.path.expanduser(name))
    return Path(os.path.realpath(path)) if path.is_absolute() or name.startswith(".") else path


def _day(given: str | date | None) -> str:
    if not given:
        return ""
    text = f"{given:%Y-%m-%d}" if isinstance(given, date) else str(given).strip()
    parts = (
        [int(part) for part in found.groups() if part] if (found := _DAY.fullmatch(text)) else []
    )
    try:
        return date(*[*parts, 1, 1][:3]).isoformat()[: 1 + 3 * len(parts)]
    except (ValueError, TypeError):
        raise HxmanError(f"{text!r} is no date; write 2024, 2024-06 or 2024-06-30.") from None
