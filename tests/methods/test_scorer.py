"""What training adds to the backbone's cosine, on made-up embeddings."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.cluster import KMeans

from hxman import methods
from hxman.core.features import Features
from hxman.encoders.backbone import Backbone
from hxman.methods.examples import Examples
from hxman.methods.scorer.fitting import Fitting
from hxman.models import file
from hxman.models.model import EmbeddingModel, ScorerModel
from hxman.models.training import trained_model
from hxman.models.trial import Trial
from hxman.research.metrics.evaluator import score_similarities
from hxman.util.arrays import quantise, restore, unit

WIDTH, KINDS = 48, 6
SUBJECTS = np.random.default_rng(0).normal(size=(2, WIDTH))
LOOKS, WORDS = np.random.default_rng(1).normal(size=(2, 8 + KINDS, WIDTH))


def pairs_of(count, seed, subject=0, labelled=False, unknown=0.25):
    """The backbone aligns a part of each pair. Its kind and eight details must be learned."""
    random = np.random.default_rng(seed)
    kinds = random.integers(KINDS, size=(count, 1)) == np.arange(KINDS)
    hidden = unknown * np.hstack([random.normal(size=(count, 8)), 2 * kinds])
    aligned = SUBJECTS[subject] * 1.5 + 0.6 * random.normal(size=(count, WIDTH))
    images, texts = (
        Features(
            unit(aligned + hidden @ own + 0.5 * random.normal(size=aligned.shape)).astype("f4")
        )
        for own in (LOOKS, WORDS)
    )
    return Examples(images, texts, np.arange(count), kinds if labelled else None)


def fitting_of(examples, learns_pairing=True):
    training, validation = examples.split(0)
    codes = methods.create("itq", 16)
    codes.learn(training)
    return Fitting(codes, training, validation, None, learns_pairing)


def model_of(examples, learns_pairing=True):
    fitting = fitting_of(examples, learns_pairing)
    return trained_model(Backbone("made-up", "0"), fitting.method, fitting.refitted(examples))


def scores(model, examples, asking="text", among="image"):
    stored = restore(quantise(model.code(among, examples.of(among)).vectors))
    return model.scores(model.code(asking, examples.of(asking), among).vectors, stored)


def cosines(examples, asking="text", among="image"):
    return examples.of(asking).pooled @ examples.of(among).pooled.T


def recall(matrix):
    return np.mean(matrix.argmax(axis=1) == np.arange(len(matrix)))


def label_map(matrix, examples):
    return score_similarities(matrix.__getitem__, examples.relevance()).map


@pytest.fixture(scope="module")
def both():
    return model_of(pairs_of(600, 2, labelled=True))


def test_it_learns_from_the_pairing_and_the_labels_at_once(both):
    new = pairs_of(300, 3, labelled=True)
    for sides in ("text", "image"), ("image", "text"):
        before, after = cosines(new, *sides), scores(both, new, *sides)
        assert recall(after) > recall(before) + 0.2
        assert label_map(after, new) > label_map(before, new) + 0.4


def test_labels_alone_leave_the_pairing_unlearned():
    model, new = model_of(pairs_of(600, 2, labelled=True), False), pairs_of(300, 3, labelled=True)
    assert (model.scorer.weights.pairing, model.scorer.weights.hubs) == (0, 0)
    assert label_map(scores(model, new), new) > label_map(cosines(new), new) + 0.4


def test_labels_do_not_push_a_partner_from_first_place(data):
    """Real photos, whose kinds are clusters: each caption has many rivals of its own kind."""
    stored, sides = np.load(data / "embeddings/flickr8k-train.npz"), []
    for side, step in ("images", 1), ("texts", 5):
        whole = stored[side] * stored[f"{side}_scale"] + stored[f"{side}_mean"]
        sides.append(Features(unit(whole[::step][:1300].astype("f4"))))
    kinds = KMeans(30, random_state=0).fit_predict(sides[0].pooled)[:, None] == np.arange(30)
    whole = Examples(*sides, np.arange(1300), kinds)
    model, new = model_of(whole.take(np.arange(300))), whole.take(np.arange(300, 1300))
    assert recall(scores(model, new)) > recall(cosines(new)) - 0.01
    assert label_map(scores(model, new), new) > label_map(cosines(new), new) + 0.02


def test_scores_keep_the_cosines_scale():
    model, new = model_of(pairs_of(600, 2)), pairs_of(300, 3)
    before, after = cosines(new), scores(model, new)
    assert after.mean() == pytest.approx(before.mean(), abs=0.2 * float(before.std()))
    assert after.std() == pytest.approx(before.std(), rel=0.15)


def test_a_query_on_another_subject_gets_the_backbones_cosines(both):
    other = pairs_of(100, 4, subject=1, unknown=0)
    np.testing.assert_allclose(scores(both, other), cosines(other), atol=0.01)


def test_items_on_another_subject_keep_their_order_for_a_familiar_query():
    mixed = replace(pairs_of(100, 3), images=pairs_of(100, 4, subject=1, unknown=0).images)
    each = zip(scores(model_of(pairs_of(600, 2)), mixed), cosines(mixed), strict=True)
    assert min(np.corrcoef(after, before)[0, 1] for after, before in each) > 0.98


def test_two_images_get_the_backbones_cosine(both):
    new = pairs_of(100, 3)
    found = scores(both, new, "image", "image")
    np.testing.assert_allclose(found, cosines(new, "image", "image"), atol=0.01)


def test_the_probes_lead_a_store_to_the_best_scores(both):
    new = pairs_of(600, 3)
    stored, queries = both.code("image", new.images).vectors, both.code("text", new.texts)
    best, proposed, by_cosine = np.argsort(-scores(both, new))[:50, :10], [], []
    for row, wanted in enumerate(best):
        probes = both.probes(queries.take([row]))
        proposed += [np.isin(wanted, [np.argsort(-stored @ p.vectors[0])[:30] for p in probes])]
        by_cosine += [np.isin(wanted, np.argsort(-cosines(new)[row])[:60])]
    assert np.mean(by_cosine) < 0.85 < 0.92 < np.mean(proposed)


def test_the_report_tells_a_gain_from_noise():
    def gain(examples):
        fitting = fitting_of(examples)
        plain = EmbeddingModel(Backbone("made-up", "0"), fitting.method)
        trained = ScorerModel(plain.backbone, fitting.method, scorer=fitting.scorer)
        validation = fitting.validation
        return Trial(trained, validation).gains_over(Trial(plain, validation))["recall@1"]

    related = pairs_of(400, 2)
    real, none = gain(related), gain(replace(related, texts=pairs_of(400, 5).texts))
    assert real.mean > real.noise > 0
    assert abs(none.mean) <= none.noise


def test_a_scorer_survives_the_model_file(both):
    new = pairs_of(20, 3)
    read = file.from_bytes(file.to_bytes(both), "m")
    np.testing.assert_allclose(scores(read, new), scores(both, new), atol=1e-4)
    assert read.vector_width == read.code("text", new.texts).vectors.shape[1]


def test_pairs_that_are_all_the_same_give_finite_scores():
    same = Features(np.tile(unit(SUBJECTS[0]).astype("f4"), (20, 1)))
    examples = Examples(same, same, np.arange(20), np.arange(20)[:, None] % 2 == np.arange(2))
    assert np.isfinite(scores(model_of(examples), examples)).all()
