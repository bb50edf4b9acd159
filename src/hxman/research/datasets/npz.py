"""Features in an .npz file: a researcher's own, or those that the bench exports."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hxman.media import suffixes
from hxman.messages.errors import HxmanError
from hxman.research.datasets import matlab
from hxman.research.datasets.numeric import PairArrays, Split
from hxman.research.datasets.variables import Variables
from hxman.sources.pairs import Pairs

FORMAT_VERSION = 2
# It bounds the arrays that a file's row numbers can make us allocate.
_MAX_ROWS = 100_000_000


def matches(path: Path) -> bool:
    """Tell whether this is an .npz file."""
    return suffixes.type_of(path).reader == "numpy" and path.is_file()


def read(path: Path, columns: Mapping[str, str] | None = None) -> Pairs | PairArrays:
    """Read the variables as those of a .mat file, with any split that the file lists."""
    variables = Variables.read(path)
    variables.check_format(FORMAT_VERSION)
    pairs = matlab.pairs_in(variables, columns or {})
    if isinstance(pairs, Pairs):
        return pairs
    count = len(pairs.labels)
    if variables.find("queries"):
        pairs = replace(pairs, split=matlab.listed_split(variables, count, Split._fields, first=0))
    if variables.find("image_of"):
        pairs = replace(pairs, image_of=variables.row_numbers("image_of", count))
    for name in "image_of", "rows":
        if variables.find(name) and np.size(variables.get(name)) != count:
            raise HxmanError("array_file.wrong_length", name=name, path=path, count=count)
    are_numbers = not any(isinstance(side, list) for side in (pairs.images, pairs.texts))
    is_export = are_numbers and variables.values.keys() >= {"format", "rows"}
    return _as_exported(pairs, variables) if is_export else pairs


def _as_exported(pairs: PairArrays, variables: Variables) -> PairArrays:
    """Each pair goes back to the row that it had, so that splits and codes fit both data sets."""
    rows = variables.row_numbers("rows", _MAX_ROWS)
    image_of = pairs.image_of
    if image_of is None:  # Format 1 only repeated an image for each of its texts.
        numbers: dict[bytes, int] = {}
        images = np.asarray(pairs.images)
        image_of = np.array([numbers.setdefault(row.tobytes(), len(numbers)) for row in images])

    def placed(array: Any) -> NDArray[Any]:
        whole = np.zeros((rows.max() + 1, *array.shape[1:]), array.dtype)
        whole[rows] = array
        return whole

    images, texts, labels = map(placed, (pairs.images, pairs.texts, pairs.labels))
    split = Split(*(rows[side] for side in pairs.split)) if pairs.split else None
    return PairArrays(pairs.path, images, texts, labels, split, placed(image_of))
