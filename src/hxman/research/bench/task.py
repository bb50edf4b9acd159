"""A data set, split and encoded: what every method in a bench run is given and scored on."""

from dataclasses import asdict, dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from hxman.core.features import Features
from hxman.encoders.backbone import Backbone
from hxman.encoders.batches import BatchEncoder
from hxman.encoders.words import Vocabulary
from hxman.media.image.files import ImageFile, UnreadableImageError
from hxman.messages.errors import HxmanError
from hxman.methods.examples import Examples
from hxman.models.examples import label_names
from hxman.models.presets import Preset
from hxman.research.bench import splits
from hxman.research.bench.array_tokens import are_bags, with_one_token, with_words
from hxman.research.datasets import nuswide
from hxman.research.datasets.numeric import PairArrays, Split
from hxman.sources.pairs import Pairs, label_matrix
from hxman.util.arrays import Bools, Floats, Ints
from hxman.util.files import checked_path
from hxman.util.text import digest


@dataclass(frozen=True)
class BenchTask:
    """A data set with its split and its features, which all the entrants share."""

    size: int
    """How many rows the data set has."""
    rows: Ints
    """Which of them `examples` holds: those that the split names and that could be read."""
    examples: Examples
    split: Split
    label_columns: Ints
    setup: dict[str, Any]
    """What the reports say of it. Its `fingerprint` tells it from any other, on any machine."""

    def part(self, rows: Ints) -> Examples:
        """Return the examples of these rows of the data set."""
        return self.examples.take(np.searchsorted(self.rows, rows))

    def is_trained_on(self, rows: Ints) -> Bools:
        """Tell which of these rows of the data set are training pairs."""
        return np.isin(rows, self.split.training)


def prepare(
    dataset: Pairs | PairArrays,
    split: str,
    seed: int,
    preset: Preset,
    untagged: bool = True,
    tuned_blocks: int = 0,
) -> BenchTask:
    """Split a data set and encode the rows that the split names.

    `untagged` keeps NUS-WIDE's images that have no tag, as its published protocols do.
    """
    arrays = _as_arrays(dataset, untagged) if isinstance(dataset, Pairs) else dataset
    if arrays.labels.any(axis=0).sum() < 2:
        raise HxmanError("bench.no_labels", path=arrays.path)
    image_of = _number_images(arrays.images) if arrays.image_of is None else arrays.image_of
    chosen, columns, origin = _split(arrays, image_of, split, seed)

    words = arrays.texts if isinstance(arrays.texts, list) else None
    vocabulary = preset.vocabulary(words[row] for row in chosen.training) if words else None
    needs_backbone = isinstance(arrays.images, list) or (words and not vocabulary)
    pinned = replace(preset.backbone(tuned_blocks), bridged=False) if needs_backbone else None
    rows = np.unique(np.concatenate(chosen))
    distinct, first = np.unique(image_of[rows], return_index=True)
    images, image_digests = _read_images(arrays.images, rows[first], pinned)
    readable = distinct[[found is not None for found in image_digests]]
    rows = rows[np.isin(image_of[rows], readable)]
    chosen = Split(*(np.intersect1d(side, rows) for side in chosen))
    if not all(map(len, chosen)):
        raise HxmanError("bench.too_few_pairs", path=arrays.path)
    texts, text_digests = _read_texts(arrays.texts, rows, pinned, vocabulary)

    labels = arrays.labels[rows][:, columns]
    identity = (
        image_digests,
        text_digests,
        pinned.identity if pinned else None,
        splits.to_json(chosen, columns),
        *(vocabulary.words if vocabulary else ()),
    )
    has_bags = not isinstance(arrays.texts, list) and are_bags(arrays.texts)
    setup = {
        "dataset": str(arrays.path),
        "split": origin,
        "pairs": {side: len(rows) for side, rows in chosen._asdict().items()},
        "seen": len(np.intersect1d(chosen.database, chosen.training)),
        "labels": len(columns),
        "untagged": untagged,
        "inputs": {
            "images": _describe(arrays.images, pinned),
            "texts": _describe(arrays.texts, vocabulary or pinned, has_bags),
        },
        "backbone": asdict(pinned) if pinned else None,
        "fingerprint": digest(repr(identity).encode() + labels.tobytes()),
    }
    examples = Examples(images, texts, np.searchsorted(readable, image_of[rows]), labels)
    return BenchTask(len(image_of), rows, examples, chosen, columns, setup)


def _number_images(images: Floats | list[Path]) -> Ints:
    """Number each row's image by its content: a copy of a query must not be trained on."""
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


def _as_arrays(pairs: Pairs, untagged: bool) -> PairArrays:
    is_nuswide = nuswide.matches(pairs.path)
    rows = [row for row in pairs.rows if row.text or untagged or not is_nuswide]
    labels = label_matrix([row.labels for row in rows], label_names(pairs))
    # A row that lacks a side keeps its number, but with no label it is never drawn.
    is_complete = np.array([bool(row.image and (row.text or is_nuswide)) for row in rows], bool)
    labels[~is_complete] = False
    images = [pairs.root / row.image for row in rows]
    return PairArrays(pairs.path, images, [row.text for row in rows], labels)


def _split(arrays: PairArrays, image_of: Ints, name: str, seed: int) -> tuple[Split, Ints, str]:
    """Return the split, the columns of the labels that count, and where it came from."""
    labels = arrays.labels
    if name not in splits.NAMES:
        listed, columns = splits.read(checked_path(name), image_of, labels.shape[1])
        return listed, columns, f"from {name}"
    if arrays.split:
        if (name, seed) != ("paper", 0):
            raise HxmanError("bench_split.comes_with_data", path=arrays.path)
        splits.check(arrays.path, arrays.split, image_of)
        return arrays.split, np.arange(labels.shape[1]), "the data set's own"
    sizes = splits.protocol(name, len(np.unique(image_of)), labels.shape[1])
    columns = splits.commonest(labels, sizes.labels)
    drawn = splits.draw(image_of, labels[:, columns].sum(axis=1) > 0, sizes, seed)
    return drawn, columns, f"{name}, seed {seed}"


def _read_images(
    images: Floats | list[Path], rows: Ints, backbone: Backbone | None
) -> tuple[Features, list[str | None]]:
    """Features, and for each row a hash of what they came from; None if it was unreadable."""
    if not isinstance(images, list):
        return with_one_token(images[rows]), [digest(images[row].tobytes()) for row in rows]
    assert backbone
    return BatchEncoder(backbone, keep=True).image_features([images[row] for row in rows])


def _read_texts(
    texts: Floats | list[str], rows: Ints, backbone: Backbone | None, vocabulary: Vocabulary | None
) -> tuple[Features, list[str]]:
    if not isinstance(texts, list):
        features = with_words(texts[rows]) if are_bags(texts) else with_one_token(texts[rows])
        return features, [digest(texts[row].tobytes()) for row in rows]
    chosen = [texts[row] for row in rows]
    if vocabulary:
        return vocabulary.features(chosen), list(map(digest, chosen))
    assert backbone
    return BatchEncoder(backbone, keep=True).text_features(chosen), list(map(digest, chosen))


def _describe(
    items: Floats | list[Any], reader: Backbone | Vocabulary | None, has_words: bool = False
) -> str:
    if not isinstance(items, list) or not reader:
        read = "their nonzero columns as words" if has_words else "each as a single token"
        return f"the data set's own features, {len(items[0]):,} wide (HX_MAN reads {read})"
    if isinstance(reader, Vocabulary):
        return f"bags of {len(reader.words):,} words (HX_MAN reads the words in order)"
    size = f" at {reader.image_size} pixels" if reader.image_size else ""
    return f"pooled features of {reader.name}{size} (HX_MAN also reads its tokens)"
