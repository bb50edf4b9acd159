"""Whether two pictures are one: resized, recompressed, mirrored, or cropped by up to a tenth."""

from itertools import product

import numpy as np

from hxman.arrays import Floats, Pixels, unit
from hxman.data.images import ImageFile

_SIDE, _VIEW_SIDE = 32, 20
_LEAST_CORRELATION, _WORTH_CROPPING = 0.98, 0.5
_MOST_TINT, _FAINTEST_PATTERN = 8, 2  # In steps of 255.


def _averaging(start: float, stop: float) -> Floats:
    """The matrix that makes a view's pixels of that share of a sketch's side."""
    centres = _SIDE * (start + (stop - start) * (np.arange(_VIEW_SIDE) + 0.5) / _VIEW_SIDE) - 0.5
    reach = _SIDE * (stop - start) / _VIEW_SIDE
    weights = (1 - np.abs(centres[:, None] - np.arange(_SIDE)) / reach).clip(0)
    return np.asarray(weights / weights.sum(axis=1, keepdims=True), np.float32)


_CROPS = np.array([_averaging(a, 1 - b) for a, b in product(np.linspace(0, 0.1, 5), repeat=2)])
"""The first crops nothing."""


def sketch(file: ImageFile) -> Pixels:
    return np.asarray(file.decode(_SIDE).resize((_SIDE, _SIDE)))


def are_one(first: Pixels, second: Pixels) -> bool:
    a, b = first.astype(np.float32), second.astype(np.float32)
    if min(x.mean(axis=2).std() for x in (a, b)) < _FAINTEST_PATTERN:
        return bool(np.abs(a - b).max() <= _FAINTEST_PATTERN)
    return any(
        _agree(a, other) or _holds(a, other) or _holds(other, a)
        for other in (b, b[:, ::-1])
        if _correlation(a, other) >= _WORTH_CROPPING
    )


def _holds(whole: Floats, part: Floats) -> bool:
    """Whether some crop of the one is the other."""
    wanted, every = _view(part, 0, 0), _CROPS.reshape(-1, _SIDE)
    views = (every @ whole.mean(axis=2) @ every.T).reshape(len(_CROPS), _VIEW_SIDE, len(_CROPS), -1)
    views = views.swapaxes(1, 2).reshape(len(_CROPS) ** 2, -1)
    fits = unit(views - views.mean(axis=1, keepdims=True)) @ _pattern(wanted)
    rows, columns = divmod(int(fits.argmax()), len(_CROPS))
    return bool(rows or columns) and _agree(_view(whole, rows, columns), wanted)


def _view(picture: Floats, rows: int, columns: int) -> Floats:
    bands: Floats = _CROPS[rows] @ picture.transpose(2, 0, 1) @ _CROPS[columns].T
    return bands.transpose(1, 2, 0)


def _agree(first: Floats, second: Floats) -> bool:
    """The same pattern in the same colours. One product in two colours is no duplicate."""
    if _correlation(first, second) < _LEAST_CORRELATION:
        return False
    difference = first - second
    tint = np.abs(difference - difference.mean(axis=2, keepdims=True)).max(axis=2)
    return bool(np.quantile(tint, 0.9) <= _MOST_TINT)


def _correlation(first: Floats, second: Floats) -> float:
    return float(_pattern(first) @ _pattern(second))


def _pattern(picture: Floats) -> Floats:
    grey = picture.sum(axis=2).ravel()
    return unit(grey - grey.mean())
