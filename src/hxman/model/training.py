"""A pairs file to a model file."""

import hashlib
import os
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from hxman import environment, methods
from hxman.data.layouts import read_pairs
from hxman.data.pairs import Pairs
from hxman.errors import HxmanError, one_of
from hxman.files import output_path, replace_file
from hxman.methods.base import Method
from hxman.methods.examples import MIN_IMAGES, Examples, check_enough
from hxman.methods.tuning import tuned
from hxman.model.examples import complete_rows, encode_pairs, label_names
from hxman.model.file import check_replaceable, to_bytes
from hxman.model.model import Model
from hxman.model.presets import Preset
from hxman.model.trial import Trial

CHECKPOINT_VERSION = 2


@dataclass(frozen=True)
class TrainingReport:
    """Validation mAP as (image to text, text to image), for each search mode."""

    relevance: str
    training_pairs: int
    validation_images: int
    trained: dict[str, tuple[float, float]]
    untrained: dict[str, tuple[float, float]]
    """Empty for preset paper, which has no untrained codes."""
    free_text: tuple[float, float] | None = None
    """How often a held-out text finds its own image first, among the held-out images and as many
    others, by the finer vectors: (untrained, trained)."""
    lengths: tuple[int, ...] = ()
    """The code lengths that the model serves."""
    chance: tuple[float, float] = (0.0, 0.0)
    """The mAP of a random ranking."""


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
    columns: Mapping[str, str] | None = None,
) -> TrainingReport:
    """Learn from a pairs file and write a model file. An interrupted call resumes when repeated.

    `relevance` is "labels" (items that share a label belong together; the default where there
    are labels) or "pairs" (only an image and its own texts do).
    """
    chosen = Preset(preset, backbone, image_size)
    fixed = chosen.settings(method, settings or {})
    learner = methods.create(method, bits, seed, **fixed)
    learner.check_binary()
    destination, listed = output_path(out, pairs), complete_rows(read_pairs(pairs, columns))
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
    trial = Trial(learner, validation)
    blend = trial.best_blend() if chosen.has_one_space else 1.0
    replace_file(destination, to_bytes(Model(pinned, learner, blend, vocabulary=vocabulary)))
    shutil.rmtree(checkpoints, ignore_errors=True)

    untrained_scores, free_text = {}, None
    if chosen.has_one_space:
        untrained = methods.create("itq", bits, seed)
        untrained.learn(training)
        untrained_scores = Trial(untrained, validation).scores(0)
        free_text = trial.free_text_recalls(blend)
    return TrainingReport(
        relevance,
        len(training),
        len(validation.query_images),
        trial.scores(blend),
        untrained_scores,
        free_text,
        tuple(learner.lengths()),
        trial.chance(),
    )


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


def _checkpoint_folder(method: Method, examples: Examples) -> Path:
    """A name for exactly this training: other pairs or settings never resume from it."""
    recipe = hashlib.sha256(repr((method.name, method.bits, method.seed, method.settings)).encode())
    for array in examples.images.pooled, examples.texts.pooled, examples.image_of, examples.labels:
        recipe.update(b"" if array is None else array.tobytes())
    name = f"{recipe.hexdigest()[:32]}-v{CHECKPOINT_VERSION}"
    return environment.cache_folder() / "checkpoints" / name
