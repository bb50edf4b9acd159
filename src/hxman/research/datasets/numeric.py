"""Data sets that come as numbers: features or bags of words, in place of files or texts."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from hxman.util.arrays import Bools, Floats, Ints


class Split(NamedTuple):
    """The row numbers of a data set's queries, its database and its training pairs."""

    queries: Ints
    database: Ints
    training: Ints


@dataclass(frozen=True)
class PairArrays:
    """A data set with a pair in each row. Only the bench can use one that holds numbers."""

    path: Path
    images: Floats | list[Path]
    texts: Floats | list[str]
    labels: Bools
    split: Split | None = None
    """The split that comes with the files, if any does."""
    image_of: Ints | None = None
    """A number for each row, which is the same where rows have the same image."""
