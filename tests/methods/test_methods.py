from itertools import cycle
from typing import get_args

import numpy as np
import pytest
import torch
from toy_features import CLASSES, IMAGES, TEXTS, create, held_out_map

from hxman import HxmanError, methods
from hxman.core.features import Features
from hxman.methods import losses
from hxman.methods.additive import best_signs, fit_decoder
from hxman.methods.base import Session
from hxman.methods.examples import Examples, Validation
from hxman.methods.itq import seeded_rotation
from hxman.methods.loop import Trainer
from hxman.methods.optimisers import one_cycle
from hxman.methods.settings import LoopSettings


@pytest.fixture(scope="module", params=[name for name in methods.names() if name != "jfssl"])
def fitted(request):
    return create(request.param).fit(IMAGES, TEXTS, CLASSES)


def test_codes_are_the_packed_signs_of_the_values(fitted):
    codes, values = fitted.encode_texts(TEXTS), fitted.project_texts(TEXTS)
    assert (codes.dtype, codes.shape) == (np.uint8, (120, -(-fitted.bits // 8)))
    np.testing.assert_array_equal(
        np.unpackbits(codes, 1, fitted.bits, bitorder="little"), values >= 0
    )


def test_a_code_depends_on_its_own_item_alone(fitted):
    for project, items in (fitted.project_images, IMAGES), (fitted.project_texts, TEXTS):
        alone = np.vstack([project(items.take(slice(i, i + 1))) for i in range(len(items))])
        np.testing.assert_allclose(project(items), alone, atol=1e-5)


def test_it_learns_what_holds_for_new_items(fitted):
    assert held_out_map(fitted) > 0.85


def test_the_seed_decides_the_result(fitted):
    same, other = (create(fitted.name, seed).fit(IMAGES, TEXTS, CLASSES) for seed in (0, 1))
    np.testing.assert_array_equal(same.project_images(IMAGES), fitted.project_images(IMAGES))
    is_random = fitted.name not in ("cca", "scm", "scm-orth")
    assert (other.encode_images(IMAGES) != fitted.encode_images(IMAGES)).any() == is_random


def test_its_state_is_all_that_it_needs(fitted):
    restored = create(fitted.name)
    restored.state = fitted.state
    np.testing.assert_array_equal(restored.encode_images(IMAGES), fitted.encode_images(IMAGES))
    np.testing.assert_array_equal(restored.encode_texts(TEXTS), fitted.encode_texts(TEXTS))


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda: methods.create("lsh"), "must be hxman, itq, "),
        (lambda: methods.create("itq", bits=0), "bits must be"),
        (lambda: methods.create("hxman", depth=3), "no setting 'depth'"),
        (lambda: methods.create("hxman", epochs="many"), "Set epochs to a whole number"),
        (lambda: methods.create("hxman", partner_share=1.1), "from 0.0 to 1.0"),
        (lambda: methods.create("hxman", gate="or"), "gate must be on, add or off"),
        (lambda: methods.create("hxman", image_rate=0.1), "no setting 'image_rate'"),
        (lambda: create("scm").fit(IMAGES, TEXTS), "learns from labels"),
        (lambda: create("jfssl").fit(IMAGES, TEXTS, CLASSES).encode_texts(TEXTS), "real vectors"),
        (lambda: methods.create("cca", bits=17).fit(IMAGES, TEXTS), "at most 16 bits"),
        (lambda: create("itq").encode_images(IMAGES), "call fit first"),
        (lambda: create("itq").fit(IMAGES, TEXTS.pooled[1:]), "same number of rows"),
        (lambda: create("itq").fit(IMAGES, TEXTS).encode_texts(np.ones((1, 3))), "16 wide"),
        (lambda: create("hxman").fit(IMAGES.pooled, TEXTS.pooled), "needs regions and words"),
    ],
)
def test_misuse_is_explained(misuse, message):
    with pytest.raises(HxmanError, match=message):
        misuse()


def test_itq_rounds_bring_values_nearer_to_bits():
    fits = [create("itq", rounds=rounds).fit(IMAGES, TEXTS) for rounds in (0, 20)]
    before, after = (np.abs(fit.project_images(IMAGES)).sum() for fit in fits)
    assert after > 1.05 * before


def test_itq_gives_more_bits_than_dimensions():
    assert held_out_map(methods.create("itq", bits=40).fit(IMAGES.pooled, TEXTS.pooled)) > 0.85


def test_validation_holds_out_whole_images():
    examples = Examples(IMAGES.take(slice(40)), TEXTS, np.arange(120) // 3)
    training, validation = examples.split(seed=0)
    queries = validation.database.images.pooled[validation.query_images]
    assert (len(training), len(queries), len(validation.query_texts)) == (108, 4, 12)
    assert not np.isin(queries[:, 0], training.images.pooled[:, 0]).any()
    assert not np.isin(
        validation.database.texts.pooled[validation.query_texts, 0], training.texts.pooled[:, 0]
    ).any()


def test_soft_average_precision_tracks_the_real_one():
    relevant = torch.tensor([[1.0, 1, 0, 0]])
    first, last = torch.tensor([[1, 0.5, -0.5, -1]]), torch.tensor([[-1, -0.5, 0.5, 1]])
    assert losses.average_precision_loss(first, relevant, 16) == pytest.approx(0, abs=1e-3)
    assert losses.average_precision_loss(last, relevant, 16) == pytest.approx(
        1 - (0.5 / 2.5 + 1.5 / 3.5) / 2, abs=1e-3
    )


def test_the_best_epoch_is_kept_and_patience_ends_the_wait_for_a_better_one():
    network, scores, weights = torch.nn.Linear(1, 1), iter([0.1, 0.2, 0.9, 0.3, 0.8]), []

    def validate():
        weights.append(network.weight.item())
        return next(scores)

    settings = LoopSettings(epochs=9, patience=2)
    Trainer(
        network,
        one_cycle(network.parameters(), settings),
        lambda *_: network.weight.sum(),
        validate,
        4,
        settings,
        0,
        None,
    ).run()
    assert network.weight.item() == weights[2] != weights[3]
    assert len(weights) == 5


def lopsided_points(count, seed=0):
    """Like embeddings: a few strong directions and many faint ones."""
    points = np.random.default_rng(seed).normal(size=(count, 48)) / np.arange(1, 49) ** 0.7
    return points.astype("f4")


def test_additive_bits_are_those_of_a_plain_search_bit_by_bit():
    points = lopsided_points(400) @ seeded_rotation(48, 48, 0)
    decoder = fit_decoder(points)
    for point, found in zip(points[:20], best_signs(points[:20], decoder), strict=True):
        signs = np.sign(point)
        for bit in [*range(48)] * 2:
            flipped = np.where(np.arange(48) == bit, -signs, signs)
            signs = min(signs, flipped, key=lambda s: np.linalg.norm(point - s @ decoder))
        np.testing.assert_array_equal(found, signs)


def test_with_enough_images_itq_shortlists_better_than_plain_signs():
    images, texts = lopsided_points(2000), Features(lopsided_points(300, seed=1))
    method = methods.create("itq", 48).fit(images, images)
    best = (texts.pooled @ images.T).argmax(axis=1)

    def kept():
        weights = method.query_weights("image", texts, method.project_texts(texts))
        scores = weights @ np.sign(method.project_images(images)).T
        return (np.argsort(-scores)[:, :5] == best[:, None]).any(axis=1).mean()

    additive = kept()
    del method.state["image.decoder"], method.state["image.weights"]
    assert additive > kept() + 0.1


def test_only_long_additive_codes_get_a_short_shortlist():
    def least(bits, count, among):
        points = lopsided_points(count)
        return methods.create("itq", bits, rounds=1).fit(points, points).least_shortlist(among)

    precise = least(256, 2048, "image")
    assert (
        precise < least(256, 2047, "image") == least(256, 2048, "text") < least(64, 2048, "image")
    )


def test_the_type_of_a_methods_name_lists_every_method():
    assert list(get_args(methods.MethodName)) == methods.names()
    assert [methods.create(name).name for name in methods.names()] == methods.names()


@pytest.mark.parametrize("name", ["dcmh", "hxman"])
def test_stopping_at_the_kept_epochs_gives_the_kept_weights(name, monkeypatch):
    training, validation = Examples(IMAGES, TEXTS, np.arange(120), np.eye(4)[CLASSES] > 0).split(0)
    first, again = create(name), create(name)
    with monkeypatch.context() as patch:
        scores = cycle([0, 2, 1, 1])  # An early epoch is the best.
        patch.setattr(Validation, "score", lambda *_: next(scores))
        first.learn(training, Session(validation))
    monkeypatch.setattr(Validation, "score", None)
    again.learn(training, Session(validation, stop_after=first.kept_epochs))
    assert again.kept_epochs == first.kept_epochs
    for key, weights in first.state.items():
        np.testing.assert_array_equal(again.state[key], weights)


@pytest.mark.parametrize("name", ["dcmh", "sdch", "dsph"])
def test_a_deep_baseline_learns_from_the_ranking_loss(name):
    own, ranking = (
        create(name, loss=loss, batch_size=32).fit(IMAGES, TEXTS, CLASSES)
        for loss in ("own", "ranking")
    )
    assert held_out_map(ranking) > 0.8
    assert not np.allclose(own.project_texts(TEXTS), ranking.project_texts(TEXTS))
