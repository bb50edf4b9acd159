"""Training a model on a pairs file."""

import hashlib
import os
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, TypeAlias

from hxman import methods
from hxman.core.features import Mode
from hxman.encoders.backbone import Backbone
from hxman.encoders.batches import BatchEncoder
from hxman.messages.errors import HxmanError, one_of
from hxman.messages.notices import inform, notice, warn
from hxman.methods import Method, MethodName
from hxman.methods.examples import MIN_IMAGES, Examples, check_enough
from hxman.methods.scorer.fitting import Fitting
from hxman.methods.scorer.scorer import Scorer
from hxman.methods.tuning import tuned
from hxman.models.examples import complete_rows, encode_pairs, label_names
from hxman.models.file import check_replaceable, to_bytes
from hxman.models.model import EmbeddingModel, Model, PaperModel, ScorerModel
from hxman.models.pair_codes import PairCodeTrial, learn_pair_coders
from hxman.models.presets import Preset, PresetName
from hxman.models.trial import Gain, SearchMetric, Trial
from hxman.research.datasets import read_pairs
from hxman.sources.clicks import holds_clicks
from hxman.sources.pairs import Pairs
from hxman.util import environment
from hxman.util.files import output_path, replace_file

RelevanceName: TypeAlias = Literal["labels", "pairs"]

CHECKPOINT_VERSION = 4
_CHECKPOINT_HEX_DIGITS = 32
_RELEVANCES: tuple[RelevanceName, ...] = ("labels", "pairs")
# One label alone cannot tell any two items apart.
_MIN_LABELS = 2


@dataclass(frozen=True)
class TrainingReport:
    """How well a newly trained model does on the pairs that were held out of its training.

    mAP is mean average precision, from 0 to 1. Unless stated otherwise, a pair of numbers is
    (image to text, text to image).

    Attributes:
        model_id: What the files of `encode` and `Collection.export` call this model.
        relevance: What counted as a right answer: an item that shares one of the query's
            `"labels"`, or only the query's own partner in the `"pairs"`.
        training_pairs: The number of pairs that the codes were learned from.
        validation_images: The number of images that were held out, each with all its texts.
        trained: The model's mAP in each search mode, `"hamming"` and `"best"`.
        untrained: The same for untrained codes of the same length. It is empty for preset
            `paper`, which has no untrained codes.
        free_text: How often a held-out text finds its own image first in default search, as
            (untrained, trained). It searches the held-out images and as many others. It is None
            for preset `paper`.
        lengths: The code lengths that the model serves: what `bits` may be beside this model.
        chance: The mAP of a random ranking.
        search: Default search without and with the model: `"recall@1"` of a query's own partner
            and, given labels, `"map"`. It is empty for preset `paper`.
        pair_codes: For each code length, whether an item's code is better for being made from both
            its picture and its text. It is empty where that was not tried.
    """

    model_id: str
    relevance: RelevanceName
    training_pairs: int
    validation_images: int
    trained: dict[Mode, tuple[float, float]]
    untrained: dict[Mode, tuple[float, float]]
    free_text: tuple[float, float] | None = None
    lengths: tuple[int, ...] = ()
    chance: tuple[float, float] = (0.0, 0.0)
    search: dict[SearchMetric, Gain] = field(default_factory=dict)
    pair_codes: dict[int, PairCodeTrial] = field(default_factory=dict)


def train(
    pairs: str | os.PathLike[str] | Pairs,
    out: str | os.PathLike[str],
    *,
    method: MethodName = "hxman",
    preset: PresetName = "default",
    relevance: RelevanceName | None = None,
    bits: int = 64,
    seed: int = 0,
    backbone: str | None = None,
    image_size: int | None = None,
    settings: Mapping[str, object] | None = None,
    columns: Mapping[str, str] | None = None,
) -> TrainingReport:
    """Learn from pairs of images and texts, and write a model file.

    About a tenth of the images are held out, to choose settings by and to report on. If the call
    is interrupted, repeating it resumes the training.

    Args:
        pairs: A table with an image, a text and optionally labels in each row, or the folder of
            a known data set. It needs at least 12 different images.
        out: The model file to write. It may replace an earlier model, and no other file.
        method: The hashing method. `"jfssl"` gives no binary codes, so it is refused.
        preset: `"default"` reads images and texts with one SigLIP or CLIP backbone. `"paper"`
            reads them as the HX_MAN paper does, with a ResNet and a vocabulary of words.
        relevance: By default, re-ranking learns from both the pairing and the labels, and the
            codes learn from the labels if there are enough. With `"labels"` or `"pairs"`, both
            learn from that alone.
        bits: The length of a code, from 1 to 2,048.
        seed: The seed of the held-out split and of the method's random choices.
        backbone: A Hugging Face name or a folder, in place of the preset's backbone.
        image_size: The side of a ResNet's input in pixels, by default 448. Other backbones have
            one size.
        settings: Changes to the method's default settings, such as `{"epochs": 20}`.
        columns: The table's own names for hxman's columns, such as `{"text": "caption"}`.

    Returns:
        The model's scores on the held-out pairs.

    Raises:
        HxmanError: If an argument is wrong, or the pairs are too few or cannot be read.
    """
    inputs = Preset(preset, backbone, image_size)
    fixed_settings = inputs.settings(method, settings or {})
    learner = methods.create(method, bits, seed, **fixed_settings)
    learner.check_binary()
    if not isinstance(pairs, Pairs) and holds_clicks(pairs, columns):
        raise HxmanError("clicks.need_a_collection", path=pairs)
    table = complete_rows(pairs if isinstance(pairs, Pairs) else read_pairs(pairs, columns))
    destination = output_path(out, table.path)
    check_replaceable(destination)
    check_enough(len(table.image_paths()))
    learns_pairing = relevance != "labels"
    relevance = _choose_relevance(relevance, table)
    if learner.needs_labels and relevance != "labels":
        raise HxmanError("training.method_needs_labels", method=method)

    vocabulary = inputs.vocabulary(row.text for row in table.rows)
    pinned = inputs.backbone(learner.tuned_blocks)
    encoded = encode_pairs(table, pinned, vocabulary)
    examples = encoded.examples
    label_features = None
    if relevance == "labels":
        examples = encoded.labelled(label_names(table))
        if inputs.has_one_space:
            label_features = BatchEncoder(pinned, keep=True).text_features(label_names(table))

    training, validation = examples.split(seed)
    checkpoints = _checkpoint_folder(learner, examples)
    augmented = training.with_names(label_features) if label_features else training
    learner = tuned(learner, fixed_settings, augmented, validation, checkpoints)
    learner.hide_examples(training)

    # The report is of a model that has not seen the held-out pairs. The saved scorer has.
    reported: Model
    saved: Model
    if vocabulary:
        reported = PaperModel(pinned, learner, vocabulary)
        saved = reported
    else:
        inform("training.learning_scorer")
        fitting = Fitting(learner, training, validation, label_features, learns_pairing)
        reported = ScorerModel(pinned, learner, fitting.scorer)
        saved = trained_model(pinned, learner, fitting.refitted(examples))
    pair_trials: dict[int, PairCodeTrial] = {}
    # Pair codes rank by label, so they suit only the neural methods' codes, which do that too.
    is_neural = learner.needs_validation
    if relevance == "labels" and is_neural and saved.keeps_embeddings:
        pair_coders, pair_trials = learn_pair_coders(learner, training, validation)
        saved = replace(saved, pair_coders=pair_coders)
    replace_file(destination, to_bytes(saved))
    shutil.rmtree(checkpoints, ignore_errors=True)
    report = _report(Trial(reported, validation), relevance, training)
    return replace(report, pair_codes=pair_trials)


def trained_model(backbone: Backbone, method: Method, scorer: Scorer | None) -> Model:
    """Make a model of preset `default`. It has no scorer if training found that none helps."""
    if scorer is None:
        return EmbeddingModel(backbone, method)
    return ScorerModel(backbone, method, scorer)


def _report(trial: Trial, relevance: RelevanceName, training: Examples) -> TrainingReport:
    model = trial.model
    report = TrainingReport(
        model_id=model.id,
        relevance=relevance,
        training_pairs=len(training),
        validation_images=len(trial.validation.query_images),
        trained=trial.scores(),
        untrained={},
        lengths=tuple(model.method.lengths()),
        chance=trial.chance(),
    )
    if not model.keeps_embeddings:
        return report
    itq = methods.create("itq", model.bits, model.method.seed)
    itq.learn(training)
    untrained = Trial(EmbeddingModel(model.backbone, itq), trial.validation)
    gains = trial.gains_over(untrained)
    for metric, gain in gains.items():
        if gain.mean < 0:
            warn("training.worse_than_untrained", metric=metric, loss=-gain.mean)
    recall = gains["recall@1"]
    text_to_image = recall.before[1], recall.after[1]
    return replace(report, untrained=untrained.scores(), free_text=text_to_image, search=gains)


def _choose_relevance(asked: RelevanceName | None, pairs: Pairs) -> RelevanceName:
    labelled_images = {row.image for row in pairs.rows if row.labels}
    has_enough_labels = (
        len(label_names(pairs)) >= _MIN_LABELS and len(labelled_images) >= MIN_IMAGES
    )
    if asked:
        one_of(notice("training.relevance"), asked, _RELEVANCES)
        if asked == "labels" and not has_enough_labels:
            raise HxmanError("training.too_few_labels", images=MIN_IMAGES, path=pairs.path)
        return asked
    if has_enough_labels:
        return "labels"
    if labelled_images:
        warn("training.labels_ignored")
    return "pairs"


def _checkpoint_folder(method: Method, examples: Examples) -> Path:
    """Name exactly this training, so that other pairs or settings never resume from it."""
    recipe = hashlib.sha256(repr((method.name, method.bits, method.seed, method.settings)).encode())
    for array in examples.images.pooled, examples.texts.pooled, examples.image_of, examples.labels:
        if array is not None:
            recipe.update(array.tobytes())
    name = f"{recipe.hexdigest()[:_CHECKPOINT_HEX_DIGITS]}-v{CHECKPOINT_VERSION}"
    return environment.cache_folder() / "checkpoints" / name
