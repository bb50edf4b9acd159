"""The shapes in which items pass between layers: features from a backbone, then codes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hxman.messages.errors import HxmanError
from hxman.util.arrays import Bools, Codes, Floats, Ints

Modality = Literal["image", "text"]
MODALITIES: tuple[Modality, ...] = ("image", "text")
Mode = Literal["best", "hamming"]
MODES: tuple[Mode, ...] = ("best", "hamming")
Tokens = NDArray[Any]
"""A row for each region or word: a backbone's vector, or just the word's number in a vocabulary."""
REGION_GRID = 7
"""Patches are averaged to this many regions a side."""
Blocks = dict[str, NDArray[Any]]
"""The weights of a backbone's last blocks."""


def region_weights(patches: int) -> Floats:
    """The matrix that averages a square of patches to 7 x 7, as adaptive pooling does."""
    side = round(patches**0.5)
    along = np.zeros((REGION_GRID, side), np.float32)
    for cell, row in enumerate(along):
        start, stop = cell * side // REGION_GRID, -(-(cell + 1) * side // REGION_GRID)
        row[start:stop] = 1 / (stop - start)
    return np.asarray(np.kron(along, along), np.float32)


def opposite(modality: Modality) -> Modality:
    return "text" if modality == "image" else "image"


class Coded(NamedTuple):
    """Items as a model represents them, one a row."""

    codes: Codes
    vectors: Floats
    """The finer vectors, of unit length, whose cosine re-scores a shortlist."""
    weights: Floats
    """What each bit of a stored code is worth when this item is the query."""
    least_shortlist: int
    """How many stored codes those weights must pick, to miss few of the best."""

    @staticmethod
    def joined(each: Sequence["Coded"]) -> "Coded":
        codes, vectors, weights = (np.vstack([one[part] for one in each]) for part in range(3))
        return Coded(codes, vectors, weights, each[0].least_shortlist)

    def take(self, rows: Ints | slice) -> "Coded":
        return Coded(self.codes[rows], self.vectors[rows], self.weights[rows], self.least_shortlist)


class Encoded(NamedTuple):
    """One item's pooled vector, and its tokens."""

    pooled: Floats
    tokens: Tokens


@dataclass(frozen=True)
class Features:
    """A pooled vector for each item and, where there are any, a way to read its tokens.

    Tokens are too large to hold for a whole data set, so they are read a batch at a time.
    """

    pooled: Floats
    read_tokens: Callable[[Ints], Sequence[Tokens]] | None = None
    read_blocks: Callable[[], Blocks] | None = None
    """For fine-tuning: the blocks that the tokens have yet to pass, to become regions."""

    @staticmethod
    def of(features: "Features | ArrayLike") -> "Features":
        """Accept a plain array as pooled features."""
        if isinstance(features, Features):
            return features
        pooled = np.asarray(features, dtype=np.float32)
        if pooled.ndim != 2 or not np.isfinite(pooled).all():
            raise HxmanError("Features must be a 2-D array of finite numbers, one row an item.")
        return Features(pooled)

    @staticmethod
    def stack(items: Sequence[Encoded]) -> "Features":
        """Hold a batch of encoded items in memory."""
        pooled = np.stack([item.pooled for item in items])
        return Features(pooled, lambda rows: [items[row].tokens for row in rows])

    def __len__(self) -> int:
        return len(self.pooled)

    def take(self, rows: Ints | slice) -> "Features":
        """Select items without reading their tokens."""
        chosen, read = np.arange(len(self))[rows], self.read_tokens
        return replace(
            self, pooled=self.pooled[chosen], read_tokens=read and (lambda some: read(chosen[some]))
        )

    def joined(self, more: "Features") -> "Features":
        """These items, and then those."""
        pooled, own, other = (
            np.vstack([self.pooled, more.pooled]),
            self.read_tokens,
            more.read_tokens,
        )
        if not (own and other):
            return Features(pooled)

        def read(rows: Ints) -> list[Tokens]:
            are_own = rows < len(self)
            first, second = iter(own(rows[are_own])), iter(other(rows[~are_own] - len(self)))
            return [next(first if is_own else second) for is_own in are_own]

        return Features(pooled, read)

    def each_items_tokens(self) -> Sequence[Tokens]:
        if self.read_tokens is None:
            raise HxmanError("This method needs regions and words; give it image files and texts.")
        return self.read_tokens(np.arange(len(self)))

    def tokens(self) -> tuple[Tokens, Bools]:
        """Read every item's tokens, padded to one length, with a mask of the real ones."""
        items = self.each_items_tokens()
        lengths = np.array([len(item) for item in items])
        padded = np.zeros((len(items), lengths.max(), items[0].shape[1]), items[0].dtype)
        for row, item in zip(padded, items, strict=True):
            row[: len(item)] = item
        return padded, np.arange(lengths.max()) < lengths[:, None]
