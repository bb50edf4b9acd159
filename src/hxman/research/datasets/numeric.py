"""Data sets that come as numbers: features or bags of words, in place of files or texts."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from hxman.util.arrays import Bools, Floats, Ints


class Split(NamedTuple):
    """Row numbers of a data set."""

    queries: Ints
    database: Ints
    training: Ints


@dataclass(frozen=True)
class PairArrays:
    """One pair a row. Only the bench can use them, because a model needs images and words."""

    path: Path
    images: Floats | list[Path]
    texts: Floats | list[str]
    labels: Bools
    split: Split | None = None
    """The one that the files themselves make."""
    image_of: Ints | None = None
    """A number for each row, which is the same where rows have the same image."""
