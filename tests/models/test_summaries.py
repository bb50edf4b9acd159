"""A model file holds summaries of its training examples, and none of the examples."""

from dataclasses import replace

import numpy as np
import pytest
from locations import STORED
from safetensors.numpy import load

from hxman import methods
from hxman.core.features import MODALITIES, Features
from hxman.encoders.backbone import Backbone
from hxman.methods.examples import Examples
from hxman.methods.scorer.fitting import Fitting
from hxman.methods.summaries import blurred, groups_of, means_of
from hxman.models.file import read_model, to_bytes
from hxman.models.model import ScorerModel
from hxman.util.arrays import restore, unit

# The highest cosine with an example, measured from the examples' centre. A copy has 1.
NEARLY_THE_SAME = 0.93


def real_examples(data, count):
    """MIRFLICKR's embeddings, with two common labels, and some that one or two pictures have."""
    stored = np.load(data / "embeddings/mirflickr.npz")
    sides = []
    for side in "images", "texts":
        whole = stored[side][:count] * stored[f"{side}_scale"] + stored[f"{side}_mean"]
        pooled = unit(whole.astype("f4"))
        sides.append(Features(pooled, lambda rows, x=pooled: [np.tile(x[r], (4, 1)) for r in rows]))
    row = np.arange(count)
    labels = [row % 2 == 0, row % 2 == 1, row == 0, row == 1, row // 2 == 1, row != 5]
    return Examples(*sides, row, np.column_stack(labels))


def nearest_example(tensors, examples):
    """The highest cosine of any row or column with an example, and the name of its tensor."""
    found = []
    for name, tensor in tensors.items():
        matrix = restore(tensor) if tensor.dtype == np.int8 else np.atleast_2d(tensor).astype("f4")
        for modality in MODALITIES:
            points = examples.of(modality).pooled
            centre = points.mean(axis=0)
            directions = unit(points - centre)
            for rows in matrix, matrix.T:
                if len(rows) and rows.shape[1] >= len(centre):
                    rows = rows[:, : len(centre)]
                    as_points = unit(rows - centre) @ directions.T
                    as_directions = np.abs(unit(rows) @ directions.T)
                    found.append((max(as_points.max(), as_directions.max()), name))
    return max(found)


@pytest.mark.parametrize("name", [name for name in methods.names() if name != "jfssl"])
def test_no_method_keeps_one_of_a_dozen_examples(data, name):
    examples = real_examples(data, 12)
    settings = {"epochs": 1, "width": 16} if name in ("hxman", "dcmh", "sdch", "dsph") else {}
    method = methods.create(name, 2 if name in ("itq", "cca", "scm-orth") else 16, **settings)
    method.learn(examples)
    method.hide_examples(examples)
    cosine, tensor = nearest_example(method.state, examples)
    assert cosine < NEARLY_THE_SAME, tensor


def test_the_network_for_pairs_keeps_none_of_a_dozen_examples(data):
    examples = replace(real_examples(data, 12), labels=None)
    method = methods.create("hxman", 16, epochs=1, width=16)
    method.learn(examples)
    cosine, tensor = nearest_example(method.state, examples)
    assert cosine < NEARLY_THE_SAME, tensor


@pytest.mark.parametrize("count", [12, 60])
def test_a_scorers_file_holds_no_example_even_of_a_rare_label(data, count):
    examples = real_examples(data, count)
    training, validation = examples.split(0)
    codes = methods.create("itq", 16)
    codes.learn(training)
    names = Features(examples.texts.pooled[:6])  # A keyword may be both a text and a label.
    scorer = Fitting(codes, training, validation, names, learns_pairing=True).scorer
    tensors = load(to_bytes(ScorerModel(Backbone("made-up", "0"), codes, scorer=scorer)))
    cosine, tensor = nearest_example(tensors, examples)
    assert cosine < NEARLY_THE_SAME, tensor


def test_a_group_has_three_pictures_and_no_row_is_in_two():
    random = np.random.default_rng(0)
    picture_of = np.arange(40).repeat(5)
    captions = random.normal(size=(40, 64))[picture_of] + random.normal(size=(200, 64))
    groups = groups_of(captions, picture_of)
    assert {len(set(picture_of[group])) for group in groups} == {3}
    rows = np.concatenate(groups)
    assert len(set(rows)) == len(rows) > 190


@pytest.mark.parametrize("copies", [3, 60])
def test_copies_of_one_example_are_not_taken_for_a_summary(copies):
    points = np.random.default_rng(0).normal(size=(100, 64))
    points[:copies] = points[0]
    means = means_of(points, groups_of(points, np.arange(100)))
    assert np.linalg.norm(means[:, None] - points, axis=2).min() > 1


def test_blurring_changes_only_a_column_that_is_one_example():
    random = np.random.default_rng(0)
    points, projection = random.normal(size=(12, 64)), random.normal(size=(64, 3))
    example = unit(points[0] - points.mean(axis=0))
    projection[:, 1] -= 100 * example
    result = blurred(projection, points)
    assert unit(result[:, 1]) @ example == pytest.approx(-0.8)
    np.testing.assert_array_equal(result[:, [0, 2]], projection[:, [0, 2]])


def test_labels_that_are_all_rare_leave_a_scorer_of_the_pairing_alone(data):
    examples = replace(real_examples(data, 20), labels=np.eye(20, dtype=bool))
    training, validation = examples.split(0)
    codes = methods.create("itq", 16)
    codes.learn(training)
    scorer = Fitting(codes, training, validation, None, learns_pairing=True).scorer
    assert scorer.weights.label_score is None
    assert scorer.state["image.labels"].shape[1] == 0


@pytest.mark.parametrize("name", ["v3/scorer", "model-4/scorer"])
def test_a_stored_scorer_is_written_as_it_was_read(name):
    """A collection knows its model by these bytes."""
    file = STORED / f"{name}.model"
    assert to_bytes(read_model(file)) == file.read_bytes()


def test_a_version_4_model_gives_the_scores_that_it_gave():
    model = read_model(STORED / "model-4/scorer.model")
    texts, images = (
        Features(unit(model.scorer.state[f"{modality}.summaries"][:4, :32].astype("f4")))
        for modality in ("text", "image")
    )
    scores = model.scores(model.code("text", texts).vectors, model.code("image", images).vectors)
    assert scores[0] == pytest.approx([0.1301, 0.1411, 0.1369, 0.1309], abs=1e-3)
