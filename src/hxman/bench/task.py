"""A data set, split and encoded: what every method in a bench run is given and scored on."""

from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from hxman.arrays import Floats, Ints
from hxman.bench import splits
from hxman.data.content import digest
from hxman.data.images import ImageFile, UnreadableImageError
from hxman.data.numeric import PairArrays, Split
from hxman.data.pairs import Pairs, label_matrix
from hxman.encoders.backbone import Backbone
from hxman.encoders.batches import BatchEncoder
from hxman.errors import HxmanError
from hxman.features import Features
from hxman.methods.examples import Examples
from hxman.model.examples import label_names


@dataclass(frozen=True)
class Task:
    size: int
    """How many rows the data set has."""
    rows: Ints
    """Which of them `examples` holds: those that the split names and that could be read."""
    examples: Examples
    split: Split
    label_columns: Ints
    facts: dict[str, Any]
    """For the record. Its `fingerprint` tells this task from any other, on any machine."""

    def part(self, rows: Ints) -> Examples:
        return self.examples.take(np.searchsorted(self.rows, rows))


def prepare(dataset: Pairs | PairArrays, split: str, seed: int, backbone: str | None) -> Task:
    arrays = _as_arrays(dataset) if isinstance(dataset, Pairs) else dataset
    if arrays.labels.any(axis=0).sum() < 2:
        raise HxmanError(
            f"{arrays.path} has no labels, which the bench scores by; add some, or use evaluate."
        )
    image_of = _number_images(arrays.images)
    chosen, columns, origin = _split(arrays, image_of, split, seed)

    needs_backbone = isinstance(arrays.images, list) or isinstance(arrays.texts, list)
    pinned = Backbone.named(backbone) if needs_backbone else None
    rows = np.unique(np.concatenate(chosen))
    distinct, first = np.unique(image_of[rows], return_index=True)
    images, image_digests = _features(arrays.images, rows[first], pinned)
    readable = distinct[[found is not None for found in image_digests]]
    rows = rows[np.isin(image_of[rows], readable)]
    chosen = Split(*(np.intersect1d(side, rows) for side in chosen))
    if not all(map(len, chosen)):
        raise HxmanError(f"{arrays.path} has too few readable pairs to split; check its images.")
    texts, text_digests = _features(arrays.texts, rows, pinned)

    labels = arrays.labels[rows][:, columns]
    identity = (
        image_digests,
        text_digests,
        pinned and pinned.revision,
        splits.to_json(chosen, columns),
    )
    facts = {
        "dataset": str(arrays.path),
        "split": origin,
        "pairs": {side: len(rows) for side, rows in chosen._asdict().items()},
        "labels": len(columns),
        "inputs": {"images": _input(arrays.images, pinned), "texts": _input(arrays.texts, pinned)},
        "backbone": asdict(pinned) if pinned else None,
        "fingerprint": digest(repr(identity).encode() + labels.tobytes()),
    }
    examples = Examples(images, texts, np.searchsorted(readable, image_of[rows]), labels)
    return Task(len(image_of), rows, examples, chosen, columns, facts)


def _number_images(images: Floats | list[Path]) -> Ints:
    """Each row's image, by content: a copy of a query must not be trained on."""
    if not isinstance(images, list):
        return np.arange(len(images))

    @cache
    def identity(path: Path) -> str:
        try:
            return ImageFile.read(path).digest
        except UnreadableImageError:  # Encoding reports it.
            return str(path)

    numbers: dict[str, int] = {}
    return np.array([numbers.setdefault(identity(path), len(numbers)) for path in images])


def _as_arrays(pairs: Pairs) -> PairArrays:
    labels = label_matrix([row.labels for row in pairs.rows], label_names(pairs))
    labels[[not (row.image and row.text) for row in pairs.rows]] = False
    images = [pairs.root / row.image for row in pairs.rows]
    return PairArrays(pairs.path, images, [row.text for row in pairs.rows], labels)


def _split(arrays: PairArrays, image_of: Ints, name: str, seed: int) -> tuple[Split, Ints, str]:
    """The split, the columns of the labels that count, and where it came from."""
    labels = arrays.labels
    if name not in splits.NAMES:
        return *splits.read(Path(name).expanduser(), image_of, labels.shape[1]), f"from {name}"
    if arrays.split:
        if (name, seed) != ("paper", 0):
            raise HxmanError(f"{arrays.path} has its own split; use that, or give --split a file.")
        return arrays.split, np.arange(labels.shape[1]), "the data set's own"
    sizes = splits.protocol(name, len(np.unique(image_of)), labels.shape[1])
    columns = splits.commonest(labels, sizes.labels)
    drawn = splits.draw(image_of, labels[:, columns].sum(axis=1) > 0, sizes, seed)
    return drawn, columns, f"{name}, seed {seed}"


def _features(
    items: Floats | list[Any], rows: Ints, backbone: Backbone | None
) -> tuple[Features, list[str | None]]:
    """Features, and for each row a hash of what they came from; None if it was unreadable."""
    if not isinstance(items, list):
        return Features(items[rows]), [digest(items[row].tobytes()) for row in rows]
    assert backbone
    encoder, chosen = BatchEncoder(backbone, keep=True), [items[row] for row in rows]
    return encoder.features(
        encoder.texts(chosen) if isinstance(items[0], str) else encoder.images(chosen)
    )


def _input(items: Floats | list[Any], backbone: Backbone | None) -> str:
    if isinstance(items, list) and backbone:
        return f"pooled embeddings of {backbone.name} (HX_MAN also reads its tokens)"
    return f"the data set's own features, {len(items[0]):,} wide"
