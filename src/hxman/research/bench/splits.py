"""Which pairs are queries, which are searched, and which are learned from."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hxman.messages.errors import HxmanError
from hxman.messages.notices import warn
from hxman.research.datasets.numeric import Split
from hxman.util.arrays import Bools, Ints

FORMAT_VERSION = 1
NAMES = ("paper", "dcmh", "5000")

# NUS-WIDE is known by its size, and by one of the numbers of labels that the literature keeps.
_NUSWIDE_MIN_IMAGES = 100_000
_NUSWIDE_LABEL_COUNTS = (10, 21)
_NUSWIDE_TRAINING = 10_500
_NUSWIDE_DCMH_QUERIES = 2_100
_NUSWIDE_PAPER_IMAGES_PER_QUERY = 100
_NUSWIDE_PAPER_LABELS = 20

# The papers' sizes for MIRFLICKR-25K and IAPR TC-12, which both have just over so many images.
_USUAL_IMAGES = 19_900
_USUAL_QUERIES = {"paper": 2_500, "dcmh": 2_000}
_USUAL_TRAINING = 10_000
# The papers that build on CLIP take so many queries from every data set.
_MANY_QUERIES = 5_000


class SplitSizes(NamedTuple):
    """How many images a protocol takes as queries, and how many it trains on."""

    queries: int
    training: int
    labels: int | None = None
    """How many of the commonest labels are kept."""


def protocol(name: str, images: int, labels: int) -> SplitSizes:
    """Return the sizes that a protocol of `NAMES` has for such a data set."""
    if name == "5000":
        return SplitSizes(_scaled(_MANY_QUERIES, images), _USUAL_TRAINING)
    if labels in _NUSWIDE_LABEL_COUNTS and images > _NUSWIDE_MIN_IMAGES:
        if name == "paper":
            queries = images // _NUSWIDE_PAPER_IMAGES_PER_QUERY
            return SplitSizes(queries, _NUSWIDE_TRAINING, _NUSWIDE_PAPER_LABELS)
        return SplitSizes(_NUSWIDE_DCMH_QUERIES, _NUSWIDE_TRAINING)
    return SplitSizes(_scaled(_USUAL_QUERIES[name], images), _USUAL_TRAINING)


def _scaled(queries: int, images: int) -> int:
    """A smaller data set keeps the same share of queries."""
    return min(queries, max(1, round(queries * images / _USUAL_IMAGES)))


def commonest(labels: Bools, count: int | None) -> Ints:
    """Return the columns of the `count` commonest labels."""
    return np.sort(np.argsort(-labels.sum(axis=0), kind="stable")[:count])


def draw(image_of: Ints, usable: Bools, sizes: SplitSizes, seed: int) -> Split:
    """Draw random queries; the rest is the database, and the training pairs are drawn from it.

    Images are drawn, so that all the texts of one fall on the same side.
    """
    order = np.random.default_rng(seed).permutation(np.unique(image_of[usable]))
    queries, database = np.split(order, [sizes.queries])
    sides = queries, database, database[: sizes.training]
    return Split(*(np.flatnonzero(np.isin(image_of, side) & usable) for side in sides))


def to_json(split: Split, label_columns: Ints) -> dict[str, object]:
    """Return a split in the form of split.json."""
    lists = split._asdict() | {"labels": label_columns}
    return {"format": FORMAT_VERSION} | {name: rows.tolist() for name, rows in lists.items()}


def read(file: Path, image_of: Ints, labels: int) -> tuple[Split, Ints]:
    """Read a split, and the columns of the labels that it is scored by."""
    if not file.is_file():
        raise HxmanError("bench_split.missing", path=file)
    try:
        listed = json.loads(file.read_bytes())
        if listed.get("format", 1) > FORMAT_VERSION:
            raise HxmanError("bench_split.newer_format", path=file, version=listed["format"])
        split = Split(*(_numbers(listed[side], len(image_of)) for side in Split._fields))
        columns = _numbers(listed.get("labels", range(labels)), labels)
    except (ValueError, KeyError, TypeError, AttributeError):
        raise HxmanError("bench_split.malformed", path=file, last=len(image_of) - 1) from None
    check(file, split, image_of)
    return split, columns


def check(file: Path, split: Split, image_of: Ints) -> None:
    """Refuse a split that trains on its queries, and warn of one that searches among them."""
    if np.isin(image_of[split.queries], image_of[split.training]).any():
        raise HxmanError("bench_split.trains_on_queries", path=file)
    if np.isin(split.queries, split.database).any():
        warn("bench_split.queries_in_database", path=file)


def _numbers(listed: Sequence[int], limit: int) -> Ints:
    numbers = np.unique(listed)
    if numbers.dtype.kind != "i" or numbers[0] < 0 or numbers[-1] >= limit:
        raise ValueError
    return numbers
