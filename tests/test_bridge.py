"""The second text model, for Chinese."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers

from hxman import HxmanError
from hxman.arrays import unit
from hxman.encoders import bridge, hub, sentences
from hxman.encoders.backbone import DEFAULT_BACKBONE, Backbone
from hxman.encoders.batches import BatchEncoder
from hxman.features import Encoded
from hxman.model.file import from_bytes, read_model, to_bytes
from hxman.model.model import Model
from hxman.model.queries import Term, features_of

STORED = Path(__file__).with_name("stored")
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
    model = replace(read_model(STORED / "v3/scorer.model"), scorer=None)
    assert from_bytes(to_bytes(model), "m").backbone.bridged


def test_without_a_network_the_backbone_reads_alone(monkeypatch, caplog):
    def unreachable(*_):
        raise HxmanError("Cannot download it.")

    monkeypatch.setattr(hub, "fetched", unreachable)
    monkeypatch.setattr(bridge, "_loaded", bridge._loaded.__wrapped__)
    own, backbone = [Encoded(np.ones(3), np.ones((1, 3)))], Backbone(DEFAULT_BACKBONE, "0")
    assert (bridge.bridged(backbone, ["a dog"], own), caplog.text) == (own, "")
    assert bridge.bridged(backbone, ["狗"], own) == own
    assert "by the backbone alone" in caplog.text


@pytest.mark.real
def test_the_sentence_model_computes_what_transformers_does():
    folder = hub.fetched(sentences.NAME, sentences.REVISION, [*sentences.FILES, "config.json"])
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
    asked = features_of(Model.untrained(backbone), Term.text(next(iter(TWINS)))).pooled
    np.testing.assert_allclose(asked[0], helped[0], atol=1e-4)
