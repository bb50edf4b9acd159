"""A pairs file to a model file."""

import hashlib
import os
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from hxman import methods
from hxman.encoders.batches import BatchEncoder
from hxman.messages.errors import HxmanError, one_of
from hxman.messages.notices import log
from hxman.methods.base import Method
from hxman.methods.examples import MIN_IMAGES, Examples, check_enough
from hxman.methods.scorer.fitting import Fitting
from hxman.methods.tuning import tuned
from hxman.models.examples import complete_rows, encode_pairs, label_names
from hxman.models.file import check_replaceable, to_bytes
from hxman.models.model import Model
from hxman.models.presets import Preset
from hxman.models.trial import Gain, Trial
from hxman.research.datasets import read_pairs
from hxman.sources.pairs import Pairs
from hxman.util import environment
from hxman.util.files import output_path, replace_file

CHECKPOINT_VERSION = 3


@dataclass(frozen=True)
class TrainingReport:
    """Validation mAP as (image to text, text to image), for each search mode."""

    model_id: str
    """What the files of `encode` and `export` call this model."""
    relevance: str
    training_pairs: int
    validation_images: int
    trained: dict[str, tuple[float, float]]
    untrained: dict[str, tuple[float, float]]
    """Empty for preset paper, which has no untrained codes."""
    free_text: tuple[float, float] | None = None
    """How often a held-out text finds its own image first, among the held-out images and as many
    others, in default search: (untrained, trained)."""
    lengths: tuple[int, ...] = ()
    """The code lengths that the model serves."""
    chance: tuple[float, float] = (0.0, 0.0)
    """The mAP of a random ranking."""
    search: dict[str, Gain] = field(default_factory=dict)
    """Default search without and with the model: `recall@1` of a query's own partner and, given
    labels, `map`. Empty for preset paper."""


def train(
    pairs: str | os.PathLike[str] | Pairs,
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

    Search learns from both the pairing and the labels, and the codes from the labels if there are
    any. A `relevance` of "labels" or "pairs" has both learn from that alone.
    """
    chosen = Preset(preset, backbone, image_size)
    fixed = chosen.settings(method, settings or {})
    learner = methods.create(method, bits, seed, **fixed)
    learner.check_binary()
    listed = complete_rows(pairs if isinstance(pairs, Pairs) else read_pairs(pairs, columns))
    destination = output_path(out, listed.path)
    check_replaceable(destination)
    check_enough(len(listed.image_paths()))
    learns_pairing, relevance = relevance != "labels", _choose_relevance(relevance, listed)
    if learner.needs_labels and relevance != "labels":
        raise HxmanError(f"The method {method} learns from labels; give it some, or choose hxman.")

    vocabulary = chosen.vocabulary(row.text for row in listed.rows)
    pinned = chosen.backbone(learner.tuned_blocks)
    encoded = encode_pairs(listed, pinned, vocabulary)
    examples, names = encoded.examples, None
    if relevance == "labels":
        examples = encoded.labelled(label_names(listed))
        if chosen.has_one_space:
            names = BatchEncoder(pinned, keep=True).text_features(label_names(listed))
    training, validation = examples.split(seed)
    checkpoints = _checkpoint_folder(learner, examples)
    taught = training.with_names(names) if names else training
    learner = tuned(learner, fixed, taught, validation, checkpoints)
    learner.hide_examples(training)

    if chosen.has_one_space:
        log.info("Learning what to add to the backbone's scores.")
        fitting = Fitting(learner, training, validation, names, learns_pairing)
        model = Model(pinned, learner, scorer=fitting.scorer)
        final = replace(model, scorer=fitting.refitted(examples))
    else:
        model = final = Model(pinned, learner, blend=1.0, vocabulary=vocabulary)
    replace_file(destination, to_bytes(final))
    shutil.rmtree(checkpoints, ignore_errors=True)
    return _report(Trial(model, validation), relevance, training)


def _report(trial: Trial, relevance: str, training: Examples) -> TrainingReport:
    model, held_out = trial.model, len(trial.validation.query_images)
    lengths, chance = tuple(model.method.lengths()), trial.chance()
    report = TrainingReport(
        model_id=model.id,
        relevance=relevance,
        training_pairs=len(training),
        validation_images=held_out,
        trained=trial.scores(),
        untrained={},
        lengths=lengths,
        chance=chance,
    )
    if model.vocabulary:
        return report
    codes = methods.create("itq", model.bits, model.method.seed)
    codes.learn(training)
    untrained = Trial(Model(model.backbone, codes), trial.validation)
    gains = trial.gains_over(untrained)
    for name, gain in gains.items():
        if gain.mean < 0:
            message = "On held-out pairs, search's %s is %.3f lower with this model than with none."
            log.warning(message, name, -gain.mean)
    free_text = gains["recall@1"].before[1], gains["recall@1"].after[1]
    return replace(report, untrained=untrained.scores(), free_text=free_text, search=gains)


def _choose_relevance(asked: str | None, pairs: Pairs) -> str:
    labelled = {row.image for row in pairs.rows if row.labels}
    are_enough = len(label_names(pairs)) >= 2 and len(labelled) >= MIN_IMAGES
    relevance = one_of(
        "relevance", asked or ("labels" if are_enough else "pairs"), ["labels", "pairs"]
    )
    if labelled and not (asked or are_enough):
        log.warning("The labels are too few to learn from, so only the pairing is learned.")
    if relevance == "labels" and not are_enough:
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
