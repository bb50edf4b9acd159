"""Which pairs are queries, which are searched, and which are learned from."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hxman.messages.errors import HxmanError
from hxman.messages.notices import log
from hxman.research.datasets.numeric import Split
from hxman.util.arrays import Bools, Ints

FORMAT_VERSION = 1
NAMES = ("paper", "dcmh")


class Sizes(NamedTuple):
    queries: int
    training: int
    labels: int | None = None
    """How many of the commonest labels are kept."""


def protocol(name: str, images: int, labels: int) -> Sizes:
    """The sizes of HX_MAN's paper or of DCMH's. NUS-WIDE is known by its labels and its size."""
    if labels in (10, 21) and images > 100_000:
        return Sizes(images // 100, 10_500, 20) if name == "paper" else Sizes(2_100, 10_500)
    # MIRFLICKR-25K and IAPR TC-12 have about 20,000 pairs. Smaller sets keep their share.
    queries = 2_500 if name == "paper" else 2_000
    return Sizes(min(queries, max(1, round(queries * images / 19_900))), 10_000)


def commonest(labels: Bools, count: int | None) -> Ints:
    """The columns of the `count` commonest labels."""
    return np.sort(np.argsort(-labels.sum(axis=0), kind="stable")[:count])


def draw(image_of: Ints, usable: Bools, sizes: Sizes, seed: int) -> Split:
    """Random queries; the rest is the database, and the training pairs are drawn from it.

    Images are drawn, so that all the texts of one fall on the same side.
    """
    order = np.random.default_rng(seed).permutation(np.unique(image_of[usable]))
    queries, database = np.split(order, [sizes.queries])
    sides = queries, database, database[: sizes.training]
    return Split(*(np.flatnonzero(np.isin(image_of, side) & usable) for side in sides))


def to_json(split: Split, label_columns: Ints) -> dict[str, object]:
    lists = split._asdict() | {"labels": label_columns}
    return {"format": FORMAT_VERSION} | {name: rows.tolist() for name, rows in lists.items()}


def read(file: Path, image_of: Ints, labels: int) -> tuple[Split, Ints]:
    """A split, and the columns of the labels that it is scored by."""
    if not file.is_file():
        raise HxmanError(f"There is no split {file}; give paper, dcmh or a split.json file.")
    try:
        listed = json.loads(file.read_bytes())
        if listed.get("format", 1) > FORMAT_VERSION:
            raise HxmanError(f"{file} has split format {listed['format']}; upgrade hxman.")
        split = Split(*(_numbers(listed[side], len(image_of)) for side in Split._fields))
        columns = _numbers(listed.get("labels", range(labels)), labels)
    except (ValueError, KeyError, TypeError, AttributeError):
        raise HxmanError(
            f"{file} is not a split of these pairs; it needs JSON lists queries, database and "
            f"training, of row numbers from 0 to {len(image_of) - 1}."
        ) from None
    check(file, split, image_of)
    return split, columns


def check(file: Path, split: Split, image_of: Ints) -> None:
    if np.isin(image_of[split.queries], image_of[split.training]).any():
        raise HxmanError(f"{file} trains on the images of some queries; take them out of one list.")
    if np.isin(split.queries, split.database).any():
        log.warning(
            "In %s some queries are also in the database, and will find their partners.", file
        )


def _numbers(listed: Sequence[int], limit: int) -> Ints:
    numbers = np.unique(listed)
    if numbers.dtype.kind != "i" or numbers[0] < 0 or numbers[-1] >= limit:
        raise ValueError
    return numbers
