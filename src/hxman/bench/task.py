"""A data set, split and encoded: what every method in a bench run is given and scored on."""

import hashlib
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from hxman.arrays import Bools, Floats, Ints
from hxman.bench import splits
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
    path: Path
    size: int
    """How many rows the data set has."""
    rows: Ints
    """Which of them `examples` holds: those that the split names and that could be read."""
    examples: Examples
    split: Split
    inputs: dict[str, str]
    """What the methods are given for images and for texts, in words."""
    backbone: Backbone | None

    def part(self, rows: Ints) -> Examples:
        return self.examples.take(np.searchsorted(self.rows, rows))

    def describe(self) -> dict[str, Any]:
        return {
            "dataset": str(self.path),
            "pairs": {side: len(rows) for side, rows in self.split._asdict().items()},
            "labels": self.examples.label_matrix().shape[1],
            "inputs": self.inputs,
            "backbone": asdict(self.backbone) if self.backbone else None,
        }


def prepare(
    dataset: Pairs | PairArrays, split: str, seed: int, backbone: str | None
) -> tuple[Task, str]:
    """The task, and a fingerprint of it that does not depend on the machine's arithmetic."""
    arrays = _as_arrays(dataset) if isinstance(dataset, Pairs) else dataset
    image_of = np.arange(len(arrays.labels))
    if isinstance(arrays.images, list):
        numbers = {path: number for number, path in enumerate(dict.fromkeys(arrays.images))}
        image_of = np.array([numbers[path] for path in arrays.images])
    labels, chosen = _split(arrays, image_of, split, seed)

    needs_backbone = isinstance(arrays.images, list) or isinstance(arrays.texts, list)
    pinned = Backbone.named(backbone) if needs_backbone else None
    rows = np.unique(np.concatenate(chosen))
    distinct, first = np.unique(image_of[rows], return_index=True)
    images, image_digests = _features(arrays.images, rows[first], pinned)
    readable = distinct[[digest is not None for digest in image_digests]]
    rows = rows[np.isin(image_of[rows], readable)]
    chosen = Split(*(np.intersect1d(side, rows) for side in chosen))
    if not all(map(len, chosen)):
        raise HxmanError(f"{arrays.path} has too few readable pairs to split; check its images.")
    texts, text_digests = _features(arrays.texts, rows, pinned)

    examples = Examples(images, texts, np.searchsorted(readable, image_of[rows]), labels[rows])
    inputs = {"images": _input(arrays.images, pinned), "texts": _input(arrays.texts, pinned)}
    facts = image_digests, text_digests, pinned and pinned.revision, splits.to_json(chosen)
    fingerprint = hashlib.sha256(repr(facts).encode() + labels[rows].tobytes()).hexdigest()
    return Task(arrays.path, len(labels), rows, examples, chosen, inputs, pinned), fingerprint


def _as_arrays(pairs: Pairs) -> PairArrays:
    labels = label_matrix([row.labels for row in pairs.rows], label_names(pairs))
    labels[[not (row.image and row.text) for row in pairs.rows]] = False
    images = [pairs.root / row.image for row in pairs.rows]
    return PairArrays(pairs.path, images, [row.text for row in pairs.rows], labels)


def _split(arrays: PairArrays, image_of: Ints, name: str, seed: int) -> tuple[Bools, Split]:
    labels = arrays.labels
    if labels.any(axis=0).sum() < 2:
        raise HxmanError(
            f"{arrays.path} has no labels, which the bench scores by; add some, or use evaluate."
        )
    if name not in splits.NAMES:
        return labels, splits.read(Path(name).expanduser(), image_of)
    if arrays.split:
        return labels, arrays.split
    sizes = splits.protocol(name, len(np.unique(image_of)), labels.shape[1])
    labels = splits.commonest(labels, sizes.labels)
    return labels, splits.draw(image_of, labels.sum(axis=1) > 0, sizes, seed)


def _features(
    items: Floats | list[Any], rows: Ints, backbone: Backbone | None
) -> tuple[Features, list[str | None]]:
    """Features, and for each row a hash of what they came from; None if it was unreadable."""
    if not isinstance(items, list):
        return Features(items[rows]), [
            hashlib.sha256(items[row].tobytes()).hexdigest() for row in rows
        ]
    assert backbone
    encoder, chosen = BatchEncoder(backbone, keep=True), [items[row] for row in rows]
    return encoder.features(
        encoder.texts(chosen) if isinstance(items[0], str) else encoder.images(chosen)
    )


def _input(items: Floats | list[Any], backbone: Backbone | None) -> str:
    if isinstance(items, list) and backbone:
        return f"pooled embeddings of {backbone.name} (HX_MAN also reads its tokens)"
    return f"the data set's own features, {len(items[0]):,} wide"
