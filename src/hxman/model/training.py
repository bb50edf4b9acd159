"""A pairs file to a model file."""

import hashlib
import os
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hxman import environment, methods
from hxman.arrays import pack_signs
from hxman.data.layouts import read_pairs
from hxman.data.pairs import Pairs
from hxman.errors import HxmanError, one_of
from hxman.files import output_path, replace_file
from hxman.methods.base import Method
from hxman.methods.examples import MIN_IMAGES, Examples, Validation, check_enough
from hxman.methods.tuning import tuned
from hxman.model.examples import complete_rows, encode_pairs, label_names
from hxman.model.file import check_replaceable, to_bytes
from hxman.model.model import Model, blended
from hxman.model.presets import Preset

CHECKPOINT_VERSION = 2
# The backbone's cosines span about a tenth of the values' range, so small shares already count.
_BLENDS = (0.0, 0.01, 0.02, 0.05, 0.1, 0.2, 0.4, 0.8)
# The backbone also knows what the pairs do not cover, so it keeps any share that costs this little.
_NEGLIGIBLE_MAP = 0.002


@dataclass(frozen=True)
class TrainingReport:
    """Validation mAP as (image to text, text to image), for each search mode."""

    relevance: str
    training_pairs: int
    validation_images: int
    trained: dict[str, tuple[float, float]]
    untrained: dict[str, tuple[float, float]]
    """Empty for preset paper, which has no untrained codes."""


def train(
    pairs: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    method: str = "hxman",
    preset: str = "default",
    relevance: str | None = None,
    bits: int = 64,
    seed: int = 0,
    backbone: str | None = None,
    image_size: int | None = None,
    settings: Mapping[str, object] | None = None,
) -> TrainingReport:
    """Learn from a pairs file and write a model file. An interrupted call resumes when repeated.

    `relevance` is "labels" (items that share a label belong together; the default where there
    are labels) or "pairs" (only an image and its own texts do).
    """
    chosen = Preset(preset, backbone, image_size)
    fixed = chosen.settings(method, settings or {})
    learner = methods.create(method, bits, seed, **fixed)
    learner.check_binary()
    destination, listed = output_path(out, pairs), complete_rows(read_pairs(pairs))
    check_replaceable(destination)
    check_enough(len(listed.image_paths()))
    relevance = _choose_relevance(relevance, listed)
    if learner.needs_labels and relevance != "labels":
        raise HxmanError(f"The method {method} learns from labels; give it some, or choose hxman.")

    vocabulary, pinned = chosen.vocabulary(row.text for row in listed.rows), chosen.backbone()
    encoded = encode_pairs(listed, pinned, vocabulary)
    examples = encoded.labelled(label_names(listed)) if relevance == "labels" else encoded.examples
    training, validation = examples.split(seed)
    checkpoints = _checkpoint_folder(learner, examples)
    learner = tuned(learner, fixed, training, validation, checkpoints)
    blend, scores = _validate(learner, validation, _BLENDS if chosen.has_one_space else (1.0,))
    replace_file(destination, to_bytes(Model(pinned, learner, blend, vocabulary=vocabulary)))
    shutil.rmtree(checkpoints, ignore_errors=True)

    baseline: dict[str, tuple[float, float]] = {}
    if chosen.has_one_space:
        untrained = methods.create("itq", bits, seed)
        untrained.learn(training)
        _, baseline = _validate(untrained, validation, (0.0,))
    return TrainingReport(relevance, len(training), len(validation.query_images), scores, baseline)


def _choose_relevance(asked: str | None, pairs: Pairs) -> str:
    labelled = {row.image for row in pairs.rows if row.labels}
    default = "labels" if labelled else "pairs"
    relevance = one_of("relevance", asked or default, ["labels", "pairs"])
    if relevance == "labels" and (len(label_names(pairs)) < 2 or len(labelled) < MIN_IMAGES):
        raise HxmanError(
            f"Learning from labels needs two different ones and {MIN_IMAGES} labelled images; "
            f"add labels to {pairs.path}, or pass --relevance pairs."
        )
    return relevance


def _validate(
    method: Method, validation: Validation, blends: tuple[float, ...]
) -> tuple[float, dict[str, tuple[float, float]]]:
    """The best of the blends, and the mAP of each search mode."""
    images, texts = validation.database.images, validation.database.texts
    image_values, text_values = method.project_images(images), method.project_texts(texts)
    scores = {
        blend: validation.map_of_vectors(
            blended(images.pooled, image_values, blend), blended(texts.pooled, text_values, blend)
        )
        for blend in blends
    }
    good_enough = max(map(np.mean, scores.values())) - _NEGLIGIBLE_MAP
    blend = min(blend for blend in blends if np.mean(scores[blend]) >= good_enough)
    hamming = validation.map_of_codes(pack_signs(image_values), pack_signs(text_values))
    return blend, {"hamming": hamming, "best": scores[blend]}


def _checkpoint_folder(method: Method, examples: Examples) -> Path:
    """A name for exactly this training: other pairs or settings never resume from it."""
    recipe = hashlib.sha256(repr((method.name, method.bits, method.seed, method.settings)).encode())
    for array in examples.images.pooled, examples.texts.pooled, examples.image_of, examples.labels:
        recipe.update(b"" if array is None else array.tobytes())
    name = f"{recipe.hexdigest()[:32]}-v{CHECKPOINT_VERSION}"
    return environment.cache_folder() / "checkpoints" / name
