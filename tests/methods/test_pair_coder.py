"""The pair coder: one code from a picture's code and its text's."""

import numpy as np
import pytest
import torch
from sklearn.metrics import average_precision_score

from hxman.methods.pairs import training
from hxman.methods.pairs.coder import SingleSide, pair_inputs
from hxman.methods.pairs.examples import ProjectedPairs
from hxman.research.metrics.evaluator import score_codes
from hxman.research.metrics.relevance import Relevance

BITS = 12  # Not a whole number of bytes.
CLASSES = 6


def pairs_of(seed, count=300):
    """A picture's code is wrong in a third of the pairs, and a text's never.

    The pooled vectors say nothing of the class, but show which text belongs to which picture.
    """
    random = np.random.default_rng(seed)
    prototypes = np.random.default_rng(0).normal(size=(CLASSES, BITS))
    classes = np.arange(count) % CLASSES
    seen_as = np.where(random.random(count) < 1 / 3, random.permutation(classes), classes)
    shared = random.normal(size=(count, 32))
    arrays = [
        prototypes[seen_as] + 0.2 * random.normal(size=(count, BITS)),
        prototypes[classes] + 0.2 * random.normal(size=(count, BITS)),
        shared + 0.5 * random.normal(size=shared.shape),
        shared + 0.5 * random.normal(size=shared.shape),
    ]
    labels = classes[:, None] == np.arange(CLASSES)
    return ProjectedPairs(*(array.astype("f4") for array in arrays), labels, np.arange(count))


@pytest.fixture(scope="module")
def trained():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(training, "_STEPS", 200)
        return training.train(pairs_of(1), blur=0, seed=0)


def test_a_true_text_mends_the_code_and_a_swapped_one_is_not_followed(trained):
    new = pairs_of(2)
    everyone = np.arange(300)
    swapped = SingleSide(*(np.roll(array, 1, axis=0) for array in new.texts))
    _, by_picture = new.maps(everyone, new.images.codes)
    _, by_swapped_text = new.maps(everyone, swapped.codes)
    _, with_true_text = new.maps(everyone, trained.coder().codes(new.images, new.texts))
    _, with_swapped_text = new.maps(everyone, trained.coder().codes(new.images, swapped))
    assert (by_picture < 0.7, by_swapped_text < 0.25) == (True, True)
    assert with_true_text > 0.95
    assert with_swapped_text > by_picture - 0.1


def test_numpy_gives_what_torch_learned(trained):
    new = pairs_of(2)
    inputs = pair_inputs(trained.centres, BITS, new.images, new.texts)
    expected = trained.network([torch.tensor(member) for member in inputs]).detach()
    np.testing.assert_allclose(trained.coder().values(inputs), expected, atol=1e-4)


def test_a_pairs_code_does_not_depend_on_its_batch(trained):
    new = pairs_of(2)
    together = trained.coder().codes(new.images, new.texts)
    for row in range(5):
        sides = (SingleSide(c[row : row + 1], p[row : row + 1]) for c, p in (new.images, new.texts))
        assert trained.coder().codes(*sides).tolist() == [together[row].tolist()]


def test_leaving_items_out_is_as_if_the_database_lacked_them():
    random = np.random.default_rng(0)
    # No two of these are equally far from a code of all zeros, and one is as far as can be.
    database = np.packbits(np.tri(17, 16, -1, dtype=np.uint8), axis=1)
    queries = np.zeros((8, 2), np.uint8)
    relevance = Relevance(np.eye(8, dtype=bool), random.random((17, 8)) < 0.5)
    own = Relevance(np.arange(8), np.arange(17) % 9)
    expected = [
        average_precision_score(relevant[~is_own], -np.arange(17)[~is_own])
        for relevant, is_own in zip(relevance.matrix(), own.matrix(), strict=True)
    ]
    found = score_codes(queries, database, relevance, without=own).average_precisions
    np.testing.assert_allclose(found, expected)
