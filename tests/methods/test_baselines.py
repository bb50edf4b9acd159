"""The baselines against published scores on the Wikipedia benchmark, and against other solvers."""

import numpy as np
import pytest
import scipy.io
import torch
from sklearn.cross_decomposition import CCA

from hxman import HxmanError, methods
from hxman.core.features import Features
from hxman.methods.baselines.head_training import HeadBatch, HeadOutput
from hxman.methods.examples import Examples
from hxman.methods.tuning import tuned
from hxman.research.metrics.evaluator import score_codes, score_similarities
from hxman.research.metrics.relevance import Relevance
from hxman.util.arrays import unit


@pytest.fixture(scope="module")
def wiki(data):
    return scipy.io.loadmat(data / "wiki" / "wikiData.mat", squeeze_me=True)


def fit(wiki, name, bits):
    return methods.create(name, bits).fit(wiki["I_tr"], wiki["T_tr"], wiki["L_tr"])


# Table 1 of Mandal and Biswas, ICIP 2017.
@pytest.mark.parametrize(
    ("name", "bits", "database", "published", "tolerance"),
    [
        ("scm", 16, "single", (0.221, 0.213), 0.005),
        ("scm", 64, "single", (0.244, 0.247), 0.005),
        ("cmfh", 32, "learned", (0.225, 0.513), 0.03),
        ("seph", 16, "fused", (0.276, 0.631), 0.03),
    ],
)
def test_published_scores_are_reproduced(wiki, name, bits, database, published, tolerance):
    method, images, texts = fit(wiki, name, bits), Features(wiki["I_tr"]), Features(wiki["T_tr"])
    searched = {
        "single": (method.encode_texts(texts), method.encode_images(images)),
        "fused": (method.fused_codes(images, texts),) * 2,
        "learned": (method.learned_codes,) * 2,
    }[database]
    queries = method.encode_images(wiki["I_te"]), method.encode_texts(wiki["T_te"])
    relevance = Relevance(wiki["L_te"], wiki["L_tr"])
    scores = [score_codes(*codes, relevance).map for codes in zip(queries, searched, strict=True)]
    assert scores == pytest.approx(published, abs=tolerance)


def test_ten_topic_shares_give_cca_nine_bits(wiki):
    with pytest.raises(HxmanError, match="at most 9 bits"):
        fit(wiki, "cca", 16)


def test_jfssl_ranks_far_above_chance(wiki):
    method = fit(wiki, "jfssl", 16)
    cosines = unit(method.project_images(wiki["I_te"])) @ unit(method.project_texts(wiki["T_tr"])).T
    relevance = Relevance(wiki["L_te"], wiki["L_tr"])
    assert score_similarities(cosines.__getitem__, relevance).map > 0.25  # Chance is 0.11.


def correlated(count, width, seed=0):
    random = np.random.default_rng(seed)
    shared = random.normal(size=(count, 3)) * [3, 2, 1]
    views = [
        shared @ random.normal(size=(3, width)) + 3 * random.normal(size=(count, width))
        for _ in "xy"
    ]
    return *views, shared > 0.5


def test_cca_finds_the_directions_that_scikit_learn_does():
    x, y, _ = correlated(400, 6)
    ours = methods.create("cca", 2).fit(x, y).project_images(x)
    theirs = CCA(2, tol=1e-12, max_iter=10_000).fit(x, y).transform(x)
    assert np.abs(np.corrcoef(ours.T, theirs.T).diagonal(2)) == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        # Products are 2 for partners and 0 otherwise; the outputs are bits; one of two is constant.
        ("dcmh", (np.log1p(np.exp(-1)) + np.log(2)) / 2 + 0.01 * 1),
        # Label logits are all zero: two cross-entropies and a likelihood of log 2 each.
        ("sdch", (np.log1p(np.exp(-1)) + np.log(2)) / 2 + 3 * np.log(2)),
        # The items are at 45 and 135 degrees to their own proxies, and at 45 to the other.
        ("dsph", 2 * ((1 - 0.5**0.5 + 1 + 0.5**0.5) / 2 + 0.5**0.5)),
    ],
)
def test_deep_losses_worked_by_hand(name, expected):
    output = HeadOutput(torch.ones(2, 3), torch.tensor([[1.0, 1], [1, -1]]))
    extra = {"image": torch.zeros(2, 3), "text": torch.zeros(2, 3), "proxies": torch.eye(2)}
    loss = methods.create(name, 2).loss(HeadBatch(output, output, torch.eye(2), extra))
    assert loss.item() == pytest.approx(expected)


def test_stmh_sets_half_of_the_bits():
    x, y, _ = correlated(100, 12)
    method = methods.create("stmh", 8).fit(x, y)
    for codes in method.encode_images(x), method.encode_texts(y), method.learned_codes:
        assert set(np.bitwise_count(codes).ravel()) == {4}


def test_tuning_finds_a_ridge_for_wide_features_unless_the_user_fixed_one():
    x, y, labels = correlated(300, 250)
    split = Examples(Features(x), Features(y), np.arange(300), labels).split(seed=0)
    assert tuned(methods.create("cca", 2), {}, *split).settings.ridge > 0
    assert tuned(methods.create("cca", 2), {"ridge": 0}, *split).settings.ridge == 0
