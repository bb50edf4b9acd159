"""Each model file opens as the class of its kind, and is written with the bytes that it had."""

import hashlib

import numpy as np
import pytest
from locations import STORED

from hxman.models.file import from_bytes, read_model, to_bytes
from hxman.models.migrations import BlendedModel
from hxman.models.model import EmbeddingModel, PaperModel, ScorerModel, UntrainedModel
from hxman.util.arrays import unit

# A collection names a space by these bytes, and users keep the id beside their codes.
FILES = [
    ("v1/hxman", BlendedModel, "0171eff9350e1596", "688cc01a8bff"),
    ("v2/labels", BlendedModel, "5fe608d1bc13ef1f", "7667913f8ddf"),
    ("v2/pairs", BlendedModel, "a6c1a5b6ea85a880", "cd7e719aab33"),
    ("v2/paper", PaperModel, "3826a9f06001d0a3", "3e4b4e0a300d"),
    ("v2/untrained", UntrainedModel, "e1cf8bfac1a1bb53", "9d3da84ff837"),
    ("v3/scorer", ScorerModel, "0478118fae9515f1", "17187718f9dd"),
    ("model-4/scorer", ScorerModel, "2b2e188dca7f1cc4", "bb9cb0fa7c3b"),
    ("model-5/pair-codes", ScorerModel, "8603e41e9e5a4c5a", "c87d47ae2590"),
]


@pytest.mark.parametrize(("name", "kind", "model_id", "digest"), FILES)
def test_a_stored_model_keeps_its_kind_its_id_and_its_bytes(name, kind, model_id, digest):
    model = read_model(STORED / f"{name}.model")
    assert type(model) is kind
    assert model.id == model_id
    assert hashlib.sha256(to_bytes(model)).hexdigest().startswith(digest)


@pytest.mark.parametrize("name", [name for name, *_ in FILES])
def test_every_kind_of_model_keeps_the_promises_of_the_interface(name):
    model = read_model(STORED / f"{name}.model")
    random = np.random.default_rng(0)
    embeddings = unit(random.normal(size=(3, len(model.method.state["image.mean"]))))
    vectors = model.rerank_vectors("image", embeddings, random.normal(size=(3, model.bits)))

    assert vectors.shape == (3, model.vector_width)
    assert np.linalg.norm(vectors, axis=1) == pytest.approx(1)
    assert model.scores(vectors[:2], vectors).shape == (2, 3)
    if model.keeps_embeddings:
        np.testing.assert_allclose(model.embeddings(vectors), embeddings, atol=1e-6)


def test_trained_codes_without_a_scorer_are_never_refitted():
    untrained = read_model(STORED / "v2/untrained.model")
    trained = from_bytes(to_bytes(EmbeddingModel(untrained.backbone, untrained.method)), "copy")

    assert type(trained) is EmbeddingModel
    assert untrained.is_outgrown(10**6, 0)
    assert not trained.is_outgrown(10**6, 0)
    assert trained.can_recode(untrained)
    assert not trained.can_recode(read_model(STORED / "v2/labels.model"))
