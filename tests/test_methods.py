from dataclasses import replace

import numpy as np
import pytest
import torch

from hxman import HxmanError, methods
from hxman.features import Encoded, Features
from hxman.methods import losses
from hxman.methods.base import Session
from hxman.methods.examples import Examples
from hxman.methods.hxman.default_recipe import DefaultRecipe
from hxman.methods.loop import Trainer
from hxman.methods.optimisers import one_cycle
from hxman.methods.settings import LoopSettings
from hxman.metrics.evaluator import score_codes
from hxman.metrics.relevance import Relevance

QUICK = {"hxman": {"width": 8, "epochs": 3, "learning_rate": 0.02}}
QUICK |= {
    name: {"width": 32, "epochs": 3, "learning_rate": 0.02} for name in ["dcmh", "sdch", "dsph"]
}
CLASSES = np.arange(120) % 4


def features(seed, pooled_signal=1.0):
    """Four classes, which show in the tokens and, as strongly as asked, in the pooled vectors."""
    random, centres = np.random.default_rng(seed), np.random.default_rng(0).normal(size=(4, 16))
    return Features.stack(
        [
            Encoded(
                (pooled_signal * centres[c] + 0.5 * random.normal(size=16) + seed).astype("f4"),
                (
                    centres[c] + random.normal(size=(random.integers(1, 6) if seed % 2 else 9, 16))
                ).astype("f2"),
            )
            for c in CLASSES
        ]
    )


IMAGES, TEXTS = features(2), features(1)


def create(name, seed=0, **settings):
    bits = 3 if name in ("cca", "scm-orth") else 12  # Four classes have three directions.
    return methods.create(name, bits=bits, seed=seed, **QUICK.get(name, {}) | settings)


def held_out_map(method, pooled_signal=1.0):
    images, texts = features(4, pooled_signal), features(3, pooled_signal)
    shift = [replace(f, pooled=f.pooled - 2) for f in (images, texts)]
    codes = method.encode_images(shift[0]), method.encode_texts(shift[1])
    return score_codes(*codes, Relevance(CLASSES, CLASSES)).map


@pytest.fixture(scope="module", params=[name for name in methods.names() if name != "jfssl"])
def fitted(request):
    return create(request.param).fit(IMAGES, TEXTS, CLASSES)


@pytest.fixture(scope="module")
def hx_man():
    return create("hxman").fit(IMAGES, TEXTS, CLASSES)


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
        (lambda: methods.create("hxman", partner_share=0.9), "from 0.0 to 0.5"),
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


@pytest.mark.parametrize("gate", ["on", "add", "off"])
def test_numpy_and_torch_code_texts_alike(gate):
    hx_man = create("hxman", gate=gate).fit(IMAGES, TEXTS, CLASSES)
    network = hx_man._network
    np.testing.assert_allclose(
        hx_man.project_texts(TEXTS), network.project(network.text, TEXTS), atol=1e-5
    )


def test_the_image_branch_follows_the_equations(hx_man):
    """Equations 1 to 3, 6 to 8 and 10 for one image, written with plain loops."""
    w, item = hx_man.state, IMAGES.take(slice(1))

    def linear(name, x):
        return w[f"{name}.weight"] @ x + w.get(f"{name}.bias", 0)

    def sigmoid(x):
        return 1 / (1 + np.exp(-x))

    tokens = item.tokens()[0][0].astype(float)
    regions = [linear("image.embed", (t - t.mean()) / np.sqrt(t.var() + 1e-5)) for t in tokens]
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
    pooled = (item.pooled[0] - w["image.mean"]) / w["image.spread"]
    x = np.concatenate([attended, np.maximum(linear("image.expand", pooled), 0)])
    expected = np.tanh(linear("image.hash", x) + linear("image.shortcut", pooled))
    np.testing.assert_allclose(hx_man.project_images(item)[0], expected, atol=1e-5)


@pytest.mark.parametrize(
    ("ablation", "absent"),
    [
        ({}, set()),
        ({"gru": "off"}, {"gru"}),
        ({"gate": "add"}, {"gate"}),
        ({"gate": "off"}, {"gate", "stand_in"}),
    ],
)
def test_every_part_is_in_the_path_to_the_codes_unless_it_is_ablated(hx_man, ablation, absent):
    network = create("hxman", **ablation).fit(IMAGES, TEXTS, CLASSES)._network
    network.zero_grad()
    for branch, items in (network.image, IMAGES), (network.text, TEXTS):
        network.values(branch, branch.read(items)).sum().backward()
    # A softmax ignores the bias that all its scores share.
    names = {name for name, _ in hx_man._network.named_parameters() if "score.bias" not in name}
    used = {name for name, w in network.named_parameters() if w.grad is not None and w.grad.any()}
    assert {name.split(".")[1] for name in names - used} == absent


def test_regions_and_words_alone_are_enough_to_learn_from():
    method = create("hxman", epochs=8).fit(features(2, 0), features(1, 0), CLASSES)
    assert held_out_map(method, pooled_signal=0) > 0.6  # Chance is about 0.28.


def test_pairing_alone_teaches_it_to_align_two_spaces():
    def seen_as(pooled):
        return Features(pooled, lambda rows: pooled[rows, None])

    points = np.random.default_rng(0).normal(size=(600, 16)).astype("f4")
    images, texts = seen_as(points), seen_as(points[:, ::-1].copy())
    known, new, partners = slice(550), slice(550, 600), Relevance(np.arange(50), np.arange(50))
    scores = {}
    for name, settings in ("itq", {}), ("hxman", {"epochs": 6, "learning_rate": 0.4}):
        method = create(name, **settings).fit(images.take(known), texts.take(known))
        codes = method.encode_images(images.take(new)), method.encode_texts(texts.take(new))
        scores[name] = score_codes(*codes, partners).map
    assert scores["itq"] < 0.25 < 0.7 < scores["hxman"]


def test_soft_average_precision_tracks_the_real_one():
    relevant = torch.tensor([[1.0, 1, 0, 0]])
    first, last = torch.tensor([[1, 0.5, -0.5, -1]]), torch.tensor([[-1, -0.5, 0.5, 1]])
    assert losses.average_precision_loss(first, relevant) == pytest.approx(0, abs=1e-3)
    assert losses.average_precision_loss(last, relevant) == pytest.approx(
        1 - (0.5 / 2.5 + 1.5 / 3.5) / 2, abs=1e-3
    )


@pytest.mark.parametrize("optimiser", ["adamw", "sgd"])
def test_an_interrupted_training_resumes_to_the_same_weights(tmp_path, monkeypatch, optimiser):
    examples = Examples(IMAGES, TEXTS, np.arange(120), CLASSES[:, None] == np.arange(4))
    loss, steps = DefaultRecipe.loss, []

    def stop_once_in_epoch_three(self, rows, *values):
        steps.append(rows)
        if len(steps) == 20:
            raise KeyboardInterrupt
        return loss(self, rows, *values)

    monkeypatch.setattr(DefaultRecipe, "loss", stop_once_in_epoch_three)
    unbroken, resumed = tmp_path / "unbroken", tmp_path / "resumed"
    with pytest.raises(KeyboardInterrupt):
        create("hxman", optimiser=optimiser).learn(examples, Session(checkpoint=resumed))
    create("hxman", optimiser=optimiser).learn(examples, Session(checkpoint=resumed))
    assert len(steps) == 20 + 8
    create("hxman", optimiser=optimiser).learn(examples, Session(checkpoint=unbroken))
    assert resumed.read_bytes() == unbroken.read_bytes()


def test_the_best_epoch_is_kept_and_patience_ends_the_wait_for_a_better_one():
    network, scores, weights = torch.nn.Linear(1, 1), iter([0.1, 0.2, 0.9, 0.3, 0.8]), []

    def validate():
        weights.append(network.weight.item())
        return next(scores)

    settings = LoopSettings(epochs=9, patience=2)
    Trainer(
        network,
        one_cycle(network, settings),
        lambda _: network.weight.sum(),
        validate,
        4,
        settings,
        0,
        None,
    ).run()
    assert network.weight.item() == weights[2] != weights[3]
    assert len(weights) == 5
