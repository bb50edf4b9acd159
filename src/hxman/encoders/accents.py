"""Erasing the accents from a line of writing.

The recogniser lacks most of Vietnamese's accented vowels, and drops them or puts others in their
place. It reads the bare letters well, and a search ignores accents anyway.
"""

from statistics import median
from typing import NamedTuple

import numpy as np

from hxman.util.arrays import Pixels

# These are shares of the height of a small letter.
_TALLEST_ACCENT = 0.55
_SMALLEST_ACCENT = 0.08
_WIDEST_STEM = 0.55
"""A narrower letter is an i or a j, whose dot must stay."""


class _Blot(NamedTuple):
    """A connected patch of ink."""

    number: int
    left: int
    top: int
    width: int
    height: int

    @property
    def middle(self) -> float:
        return self.top + self.height / 2


def without_accents(line: Pixels) -> tuple[Pixels, int]:
    """Return a line's picture without the marks over and under its letters, and their number."""
    import cv2

    grey = cv2.cvtColor(line, cv2.COLOR_BGR2GRAY)
    is_light = cv2.threshold(grey, 0, 1, cv2.THRESH_OTSU)[1].astype(bool)
    ink = ~is_light if is_light.mean() > 0.5 else is_light
    _, numbers, boxes, _ = cv2.connectedComponentsWithStats(ink.astype(np.uint8))
    blots = [_Blot(number, *box[:4]) for number, box in enumerate(boxes.tolist()) if number]
    accents = _accents_among(blots)
    if not accents:
        return line, 0
    erased = np.isin(numbers, [accent.number for accent in accents])
    with_its_blur = cv2.dilate(erased.astype(np.uint8), np.ones((3, 3), np.uint8)).astype(bool)
    cleaned = line.copy()
    cleaned[with_its_blur & (erased | ~ink)] = np.median(line[~ink], axis=0)
    return cleaned, len(accents)


def _accents_among(blots: list[_Blot]) -> list[_Blot]:
    tallest = max((blot.height for blot in blots), default=0)
    letters = [blot for blot in blots if blot.height > tallest / 2]
    if not letters:
        return []
    small_letter = min(letter.height for letter in letters)
    marks = [
        blot
        for blot in blots
        if blot.height < _TALLEST_ACCENT * small_letter
        and max(blot.width, blot.height) > _SMALLEST_ACCENT * small_letter
    ]
    baseline = median(letter.top + letter.height for letter in letters)
    # The dot of a ! or a ? stands on the line.
    marks = [mark for mark in marks if not baseline - small_letter / 2 < mark.middle < baseline]
    return [mark for mark in marks if any(_is_accent_of(letter, mark) for letter in letters)]


def _is_accent_of(letter: _Blot, mark: _Blot) -> bool:
    overlaps = mark.left < letter.left + letter.width and letter.left < mark.left + mark.width
    if not overlaps:
        return False
    is_stem = letter.width < _WIDEST_STEM * letter.height
    is_round = abs(mark.width - mark.height) <= 1
    if mark.middle < letter.top:
        return not (is_stem and is_round)
    return mark.top >= letter.top + letter.height
