"""The shapes in which items pass between layers: features from a backbone, then codes."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hxman.messages.errors import HxmanError
from hxman.util.arrays import Bools, Codes, Floats, Ints

Modality = Literal["image", "text"]
"""The two sides of a model. A video's scenes are images, and what is said in it is text."""
MODALITIES: tuple[Modality, ...] = ("image", "text")
Mode = Literal["best", "hamming"]
"""How a search ranks: by re-ranking what the codes find, or by Hamming distance alone."""
MODES: tuple[Mode, ...] = ("best", "hamming")
Tokens = NDArray[Any]
"""A row for each region or word: a backbone's vector, or just the word's number in a vocabulary."""
REGION_GRID = 7
"""Patches are averaged to this many regions a side, which is the grid of the paper's ResNet."""
Blocks = dict[str, NDArray[Any]]
"""The weights of a backbone's last blocks."""


def region_weights(patches: int) -> Floats:
    """Return the matrix that averages a square of patches to 7 x 7, as adaptive pooling does."""
    side = round(patches**0.5)
    along = np.zeros((REGION_GRID, side), np.float32)
    for cell, row in enumerate(along):
        start = cell * side // REGION_GRID
        stop = math.ceil((cell + 1) * side / REGION_GRID)
        row[start:stop] = 1 / (stop - start)
    return np.asarray(np.kron(along, along), np.float32)


def opposite(modality: Modality) -> Modality:
    """Return the other modality."""
    return "text" if modality == "image" else "image"


class Coded(NamedTuple):
    """Items as a model represents them, one a row."""

    codes: Codes
    """The binary codes, packed into bytes."""
    vectors: Floats
    """The re-ranking vectors, of unit length, which score a shortlist more finely."""
    weights: Floats
    """What each bit of a stored code is worth when this item is the query."""
    least_shortlist: int
    """How many stored codes those weights must pick, to miss few of the best."""

    @staticmethod
    def joined(batches: Sequence["Coded"]) -> "Coded":
        """Return the items of several batches, in order."""
        return Coded(
            np.vstack([batch.codes for batch in batches]),
            np.vstack([batch.vectors for batch in batches]),
            np.vstack([batch.weights for batch in batches]),
            batches[0].least_shortlist,
        )

    def take(self, rows: Ints | slice) -> "Coded":
        """Select items."""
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
    """Reads the tokens of the items in these rows."""
    read_blocks: Callable[[], Blocks] | None = None
    """For fine-tuning: the blocks that the tokens have yet to pass, to become regions."""

    @staticmethod
    def of(features: "Features | ArrayLike") -> "Features":
        """Accept a plain array as pooled features."""
        if isinstance(features, Features):
            return features
        pooled = np.asarray(features, dtype=np.float32)
        if pooled.ndim != 2 or not np.isfinite(pooled).all():
            raise HxmanError("features.not_a_matrix")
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
        chosen = np.arange(len(self))[rows]
        pooled = self.pooled[chosen]
        read = self.read_tokens
        if read is None:
            return replace(self, pooled=pooled)
        return replace(self, pooled=pooled, read_tokens=lambda some: read(chosen[some]))

    def joined(self, more: "Features") -> "Features":
        """Return these items, and then those of `more`."""
        pooled = np.vstack([self.pooled, more.pooled])
        read_first = self.read_tokens
        read_second = more.read_tokens
        if read_first is None or read_second is None:
            return Features(pooled)

        def read(rows: Ints) -> list[Tokens]:
            in_first = rows < len(self)
            first = iter(read_first(rows[in_first]))
            second = iter(read_second(rows[~in_first] - len(self)))
            return [next(first if is_in_first else second) for is_in_first in in_first]

        return Features(pooled, read)

    def each_items_tokens(self) -> Sequence[Tokens]:
        """Read every item's tokens, which differ in number."""
        if self.read_tokens is None:
            raise HxmanError("features.needs_tokens")
        return self.read_tokens(np.arange(len(self)))

    def tokens(self) -> tuple[Tokens, Bools]:
        """Read every item's tokens, padded to one length, with a mask of the real ones."""
        items = self.each_items_tokens()
        lengths = np.array([len(item) for item in items])
        padded = np.zeros((len(items), lengths.max(), items[0].shape[1]), items[0].dtype)
        for row, item in zip(padded, items, strict=True):
            row[: len(item)] = item
        return padded, np.arange(lengths.max()) < lengths[:, None]
