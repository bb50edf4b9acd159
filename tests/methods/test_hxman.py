"""HX_MAN under preset `default`."""

from itertools import count

import numpy as np
import pytest
import torch
from networks import network_of
from toy_features import CLASSES, IMAGES, QUICK, TEXTS, create, features, held_out_map

from hxman import methods
from hxman.core.features import Features
from hxman.methods.base import Session
from hxman.methods.examples import Examples, Validation
from hxman.methods.hxman import label_codes
from hxman.methods.hxman.feedback import fit_feedback, with_feedback
from hxman.methods.hxman.runtime import ForwardPass
from hxman.research.metrics.evaluator import score_codes
from hxman.research.metrics.relevance import Relevance


@pytest.fixture(scope="module")
def hx_man():
    return create("hxman").fit(IMAGES, TEXTS, CLASSES)


@pytest.fixture
def last_epoch_wins(monkeypatch):
    """Without labels the start may validate best, and there the hash layer is still zero."""
    scores = count()
    monkeypatch.setattr(Validation, "score", lambda *_: next(scores))


@pytest.mark.usefixtures("last_epoch_wins")
@pytest.mark.parametrize(
    ("ablation", "labels"),
    [
        ({}, CLASSES),
        ({}, None),
        ({"gate": "add"}, CLASSES),
        ({"gate": "off", "gru": "off"}, CLASSES),
    ],
)
def test_numpy_and_torch_code_alike(ablation, labels):
    method = create("hxman", **ablation).fit(IMAGES, TEXTS, labels)
    network = network_of(method)
    for modality, items in ("image", IMAGES), ("text", TEXTS):
        in_numpy = ForwardPass(method.state, method.settings, modality, items).values()
        in_torch = network.project(getattr(network, modality), items)
        np.testing.assert_allclose(in_numpy, in_torch, atol=1e-5)


def test_the_image_branch_follows_the_equations(hx_man):
    """Equations 1 to 3, 6 to 8 and 10 for one image, written with plain loops."""
    w, item = hx_man.state, IMAGES.take(slice(1))

    def linear(name, x):
        return w[f"{name}.weight"] @ x + w.get(f"{name}.bias", 0)

    def sigmoid(x):
        return 1 / (1 + np.exp(-x))

    tokens = item.tokens()[0][0].astype(float)
    normalised = [(t - t.mean()) / np.sqrt(t.var() + 1e-5) for t in tokens]
    regions = [linear("image.embed", t) for t in normalised]
    states = [np.zeros(8)]
    for region in regions:
        x = np.split(w["image.gru.weight_ih_l0"] @ region + w["image.gru.bias_ih_l0"], 3)
        h = np.split(w["image.gru.weight_hh_l0"] @ states[-1] + w["image.gru.bias_hh_l0"], 3)
        reset, update = sigmoid(x[0] + h[0]), sigmoid(x[1] + h[1])
        states.append((1 - update) * np.tanh(x[2] + reset * h[2]) + update * states[-1])
    context = np.tanh(linear("image.context", np.mean(regions, 0))) + np.mean(states[1:], 0)
    stand_in = linear("image.stand_in.2", np.tanh(linear("image.stand_in.0", context)))
    gate = sigmoid(0.7 * linear("image.gate", context) + 0.3 * linear("text.gate", stand_in))
    query = np.tanh(linear("image.attention.query", gate))
    hidden = [np.tanh(linear("image.attention.part", region)) * query for region in regions]
    alpha = np.exp([linear("image.attention.score", h).item() for h in hidden])
    attended = np.tanh(linear("image.summary", alpha @ regions / alpha.sum()))
    pooled = (item.pooled[0] - w["image.mean"]) / w["image.deviation"]
    overview = np.concatenate([pooled, np.mean(normalised, 0)]) - w["image.head.centre"]
    wide = linear("image.head.expand", overview @ w["image.head.whitener"]).clip(0)
    first = linear("image.head.from_attended", np.concatenate([attended, pooled]))
    x = sigmoid((first + linear("image.head.from_pooled", wide)) / 2)
    x = (x - w["image.head.usual"]) / w["image.head.deviation"]
    for layer in "coder.0", "coder.2":
        x = linear(f"image.head.{layer}", x).clip(0)
    expected = np.tanh(linear("image.head.hash", x))
    np.testing.assert_allclose(hx_man.project_images(item)[0], expected, atol=1e-5)


@pytest.mark.usefixtures("last_epoch_wins")
@pytest.mark.parametrize(
    ("labels", "ablation", "absent"),
    [
        (CLASSES, {}, set()),
        (None, {}, set()),
        (CLASSES, {"gru": "off"}, {"gru"}),
        (CLASSES, {"gate": "add"}, {"gate"}),
        (CLASSES, {"gate": "off"}, {"gate", "stand_in"}),
    ],
)
def test_every_part_is_in_the_path_to_the_codes_unless_it_is_ablated(labels, ablation, absent):
    whole, network = (
        network_of(create("hxman", **x).fit(IMAGES, TEXTS, labels)) for x in ({}, ablation)
    )
    network.zero_grad()
    for branch, items in (network.image, IMAGES), (network.text, TEXTS):
        branch.head(network.attend(branch, branch.read(items))).sum().backward()
    # A softmax ignores the bias that all its scores share.
    names = {name for name, _ in whole.named_parameters() if "score.bias" not in name}
    used = {name for name, w in network.named_parameters() if w.grad is not None and w.grad.any()}
    assert {name.split(".")[1] for name in names - used} == absent


def test_regions_and_words_alone_are_enough_to_learn_from():
    method = create("hxman", epochs=8).fit(features(2, 0), features(1, 0), CLASSES)
    assert held_out_map(method, pooled_signal=0) > 0.6  # Chance is about 0.28.


def seen_as(pooled):
    pooled = pooled.astype("f4")
    return Features(pooled, lambda rows: pooled[rows, None])


def test_pairing_alone_teaches_it_to_align_two_spaces():
    points = np.random.default_rng(0).normal(size=(600, 16)).astype("f4")
    images, texts = seen_as(points), seen_as(points[:, ::-1].copy())
    known, new, partners = slice(550), slice(550, 600), Relevance(np.arange(50), np.arange(50))
    scores = {}
    for name, settings in ("itq", {}), ("hxman", {"epochs": 6, "learning_rate": 0.4}):
        method = create(name, **settings).fit(images.take(known), texts.take(known))
        codes = method.encode_images(images.take(new)), method.encode_texts(texts.take(new))
        scores[name] = score_codes(*codes, partners).map
    assert scores["itq"] < 0.25 < 0.7 < scores["hxman"]


@pytest.mark.parametrize(("optimiser", "stop"), [("adamw", 20), ("sgd", 20), ("adamw", 44)])
def test_a_stopped_training_resumes_to_the_same_weights(tmp_path, monkeypatch, optimiser, stop):
    """An epoch is 8 steps here. There are 3 for the labels, and then 6 for the codes."""
    examples = Examples(IMAGES, TEXTS, np.arange(120), CLASSES[:, None] == np.arange(4))
    backward, steps = torch.autograd.backward, []

    def stop_once(loss):
        steps.append(loss)
        if len(steps) == stop:
            raise KeyboardInterrupt
        backward(loss)

    monkeypatch.setattr(torch.autograd, "backward", stop_once)
    stopped, resumed, unbroken = (create("hxman", optimiser=optimiser) for _ in range(3))
    with pytest.raises(KeyboardInterrupt):
        stopped.learn(examples, Session(checkpoint=tmp_path / "progress"))
    resumed.learn(examples, Session(checkpoint=tmp_path / "progress"))
    assert len(steps) == 9 * 8 + 4
    unbroken.learn(examples)
    np.testing.assert_equal(resumed.state, unbroken.state)


@pytest.mark.usefixtures("last_epoch_wins")
@pytest.mark.parametrize("labels", [CLASSES, None])
def test_a_shorter_code_is_a_prefix_and_works_alone(labels):
    method = methods.create("hxman", 64, nested="on", **QUICK["hxman"]).fit(IMAGES, TEXTS, labels)
    short = method.shortened(16)
    assert (method.lengths(), method.shortened(32).lengths()) == ([16, 32, 64], [32])
    np.testing.assert_array_equal(short.encode_images(IMAGES), method.encode_images(IMAGES)[:, :2])
    np.testing.assert_array_equal(short.encode_texts(TEXTS), method.encode_texts(TEXTS)[:, :2])
    assert held_out_map(short) > 0.7


def test_the_chance_of_sharing_a_label_is_that_of_drawing_them():
    random = np.random.default_rng(0)
    images, texts = random.random((2, 3, 5)) ** 2
    drawn = [random.random((20_000, 3, 5)) < chances for chances in (images, texts)]
    shared = (drawn[0][:, :, None] & drawn[1][:, None]).any(axis=3).mean(axis=0)
    found = label_codes.chance_of_sharing(torch.tensor(images), torch.tensor(texts))
    np.testing.assert_allclose(found, shared, atol=0.015)


def test_it_tells_many_rare_labels_apart():
    random = np.random.default_rng(0)
    centres, classes = random.normal(size=(100, 32)), np.arange(1200) % 100
    images, texts = (seen_as(centres[classes] + 0.4 * random.normal(size=(1200, 32))) for _ in "it")
    known, new = slice(1000), slice(1000, None)
    method = methods.create("hxman", 32, width=8)
    method.fit(images.take(known), texts.take(known), classes[known])
    codes = method.encode_images(images.take(new)), method.encode_texts(texts.take(new))
    assert score_codes(*codes, Relevance(classes[new], classes[new])).map > 0.9


def test_codes_of_many_classes_know_which_are_alike():
    """Each class has a close twin, which should come next after the class itself."""
    random = np.random.default_rng(0)
    centres = random.normal(size=(10, 32)).repeat(2, axis=0) + 0.5 * random.normal(size=(20, 32))
    classes = np.arange(500) % 20
    images, texts = (seen_as(centres[classes] + 0.6 * random.normal(size=(500, 32))) for _ in "it")
    known, new = slice(200), slice(200, None)
    fitted = methods.create("hxman", 32, width=8, pooled_width=256)
    fitted.fit(images.take(known), texts.take(known), classes[known])
    for method in fitted, fitted.shortened(16):
        codes = method.encode_images(images.take(new)), method.encode_texts(texts.take(new))
        assert score_codes(*codes, Relevance(classes[new] // 2, classes[new] // 2)).map > 0.9
    network = network_of(method)
    in_torch = network.project(network.text, texts)
    np.testing.assert_allclose(method.project_texts(texts), in_torch, atol=1e-4)


def test_codes_learned_from_pairs_have_one_length_and_are_rounded_with_feedback():
    method = methods.create("hxman", 64, **QUICK["hxman"]).fit(IMAGES, TEXTS)
    assert method.lengths() == [64]
    plain = ForwardPass(method.state, method.settings, "text", TEXTS).values()
    assert 0 < np.mean(np.sign(plain) != np.sign(method.project_texts(TEXTS))) < 0.4


def test_error_feedback_keeps_more_of_the_products_than_plain_signs():
    random = np.random.default_rng(0)
    own, other = random.normal(size=(2, 2000, 16)) @ random.normal(size=(16, 64)) / 4
    fed = with_feedback(own, fit_feedback(own, other))

    def fidelity(values):
        products = (x[:200] @ np.sign(other).T for x in (np.sign(values), own))
        return np.corrcoef(*map(np.ravel, products))[0, 1]

    assert 1 - fidelity(fed) < 0.8 * (1 - fidelity(own))
    np.testing.assert_array_equal(np.abs(fed), np.abs(own))


@pytest.mark.parametrize(
    ("settings", "is_trained"),
    [({"gate": "off"}, False), ({"gate": "add"}, True), ({"partner_share": 1}, True)],
)
def test_the_stand_in_is_trained_only_where_there_is_a_gate(settings, is_trained):
    first, later = (
        create("hxman", epochs=1, learning_rate=rate, **settings).fit(IMAGES, TEXTS, CLASSES).state
        for rate in (1e-7, 0.02)
    )
    name = "image.stand_in.0.weight"
    assert np.array_equal(first[name], later[name]) != is_trained
