"""The second text model, for Chinese."""

from dataclasses import replace
from functools import cache
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest
import torch
import transformers
from locations import STORED
from tiny import write_picture, write_rows

import hxman
from hxman import Collection, HxmanError
from hxman.encoders import bridge, hub, sentences
from hxman.encoders.backbone import Backbone
from hxman.encoders.batches import BatchEncoder
from hxman.models.file import from_bytes, read_model, to_bytes
from hxman.models.model import EmbeddingModel, Model
from hxman.models.queries import QueryClause, features_of
from hxman.util.arrays import unit

TWINS = {
    "一个戴红帽子的女孩在海边放风筝": "a girl in a red hat flies a kite by the sea",
    "渔夫正在修补渔网": "a fisherman is mending his net",
    "两个男孩在沙发上打游戏": "two boys play video games on a sofa",
}


@pytest.mark.parametrize(
    ("text", "is_chinese"),
    [
        ("狗", True),
        ("iPhone 15 的手机壳", True),
        ("a sign that reads 福 on a door", False),
        ("雪の中の犬", False),
        ("München 2019", False),
    ],
)
def test_which_texts_are_chinese(text, is_chinese):
    assert bridge.is_chinese(text) == is_chinese


def test_models_that_were_trained_without_it_stay_without():
    files = "v1/hxman.model", "v2/pairs.model", "v2/untrained.model", "v3/scorer.model"
    assert [read_model(STORED / f).backbone.bridged for f in files] == [False, False, True, True]


def test_a_new_model_without_a_scorer_remembers_that_it_was_trained_with_it():
    stored = read_model(STORED / "v3/scorer.model")
    model = EmbeddingModel(stored.backbone, stored.method)
    assert from_bytes(to_bytes(model), "m").backbone.bridged


@pytest.fixture
def network(monkeypatch, backbone):
    """Gives the tiny backbone a second model, which can be had only while the network `is_up`."""
    network = SimpleNamespace(is_up=False)
    model = SimpleNamespace(embed=lambda texts: np.ones((len(texts), 2), np.float32))

    def loaded():
        if not network.is_up:
            raise bridge.BridgeError("The model for Chinese is missing.")
        return model, np.random.default_rng(0).normal(size=(3, 32)).astype(np.float32)

    monkeypatch.setattr(bridge, "DEFAULT_BACKBONE", Backbone.named(backbone).name)
    monkeypatch.setattr(bridge, "_loaded", loaded)
    return network


def test_a_failed_download_is_tried_again(monkeypatch):
    outcomes = mock.Mock(side_effect=[HxmanError("Cannot download it."), "the model"])
    monkeypatch.setattr(bridge, "sentence_model", outcomes)
    loaded = cache(bridge._loaded.__wrapped__)
    with pytest.raises(bridge.BridgeError, match="Cannot download it"):
        loaded()
    assert loaded()[0] == "the model"


@pytest.mark.each_store
def test_chinese_texts_wait_until_they_can_be_done_right(
    tmp_path, place, backbone, network, caplog
):
    def filled(location):
        collection = Collection(location)
        collection.add(tmp_path / "t.txt", backbone=backbone)
        outcomes = collection.upsert([{"key": "A7", "text": "红色的杯子"}])
        assert outcomes[0].status == "added"
        return collection

    def scores(collection):
        return {hit.text: round(hit.score, 2) for hit in collection.search("red", find="texts")}

    (tmp_path / "t.txt").write_text("一只黑色的狗\na red square\n", encoding="utf-8")
    offline = filled(place(tmp_path / "offline"))
    assert (offline.info()["texts"], offline.info()["waiting"]) == (1, 2)
    [hit] = offline.search('"杯子"')
    assert (hit.key, hit.waiting) == ("A7", True)
    assert "by the backbone alone" in caplog.text
    assert (offline.add().removed, offline.info()["waiting"]) == (0, 2)

    network.is_up = True
    offline.add()
    assert (offline.info()["texts"], offline.info()["waiting"]) == (3, 0)
    assert scores(offline) == scores(filled(tmp_path / "online"))


@pytest.mark.usefixtures("network", "empty_cache")
def test_no_model_is_trained_and_no_code_is_written_without_it(tmp_path, quick, model):
    rows = [(write_picture(tmp_path / f"{n}.png", n), f"一只狗 {n}") for n in range(30)]
    table = write_rows(tmp_path / "p.csv", [("image", "text"), *rows])
    with pytest.raises(HxmanError, match="model for Chinese"):
        hxman.train(table, tmp_path / "m.model", **quick)
    with pytest.raises(HxmanError, match="model for Chinese"):
        hxman.encode(table, tmp_path / "codes.npz", model=model)


@pytest.mark.real
def test_the_sentence_model_computes_what_transformers_does():
    folder = hub.fetched(*sentences.MULTILINGUAL, [*sentences.FILES, "config.json"])
    model, ours = transformers.AutoModel.from_pretrained(folder), bridge.sentence_model()
    with torch.no_grad():
        each = (torch.tensor([ours._tokenizer.encode(text).ids]) for text in TWINS)
        theirs = unit(np.array([model(ids).last_hidden_state[0].mean(dim=0) for ids in each]))
    np.testing.assert_allclose(ours.embed(list(TWINS)), theirs, atol=1e-3)


@pytest.mark.real
def test_chinese_comes_nearer_to_its_english_and_english_stays():
    backbone = Backbone.named()
    alone, helped = (
        BatchEncoder(one, keep=True).text_features([*TWINS, *TWINS.values()]).pooled
        for one in (replace(backbone, bridged=False), backbone)
    )
    np.testing.assert_array_equal(alone[3:], helped[3:])
    assert (np.vecdot(helped[:3], alone[3:]) > np.vecdot(alone[:3], alone[3:])).all()
    asked = features_of(Model.untrained(backbone), QueryClause.text(next(iter(TWINS)))).pooled
    np.testing.assert_allclose(asked[0], helped[0], atol=1e-4)
