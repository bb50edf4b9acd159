"""Preset `paper`: ResNet maps, words, and the paper's recipe."""

import csv
import json
import subprocess
import sys
from itertools import chain

import numpy as np
import pytest
import torch
import transformers
from networks import network_of
from tiny import colour_of, write_pairs, write_resnet, write_rows

import hxman
from hxman import HxmanError
from hxman.core.features import Features
from hxman.encoders.backbone import Backbone
from hxman.encoders.encoder import Encoder
from hxman.encoders.runtimes import TorchRuntime
from hxman.encoders.words import Vocabulary, segment
from hxman.methods.examples import Examples
from hxman.methods.hxman import paper_recipe
from hxman.methods.hxman.settings import PaperSettings
from hxman.methods.hxman.training import Job
from hxman.models.file import read_model
from hxman.util.arrays import unit

QUICK = {"width": 16, "epochs": 6, "text_rate": 0.02, "learning_rate": 0.02, "starting_spread": 0.2}


@pytest.fixture(scope="module")
def paper(resnet):
    return {"preset": "paper", "backbone": resnet, "image_size": 64}


@pytest.fixture(scope="module")
def paper_model(tmp_path_factory, pairs, paper):
    path = tmp_path_factory.mktemp("paper") / "model"
    hxman.train(pairs, path, bits=16, settings=QUICK, **paper)
    return path


def check_against_transformers(name, side):
    backbone = Backbone.named(name, side)
    encoder = Encoder(backbone)
    pixels = np.random.default_rng(0).integers(0, 256, (2, side, side, 3), np.uint8)
    normalised = encoder.inputs.normalise(pixels)
    with torch.no_grad():
        maps = transformers.ResNetModel.from_pretrained(name)(torch.tensor(normalised))[0]
    regions = torch.nn.functional.adaptive_avg_pool2d(maps, 7).flatten(2).mT.numpy()
    found = Features.stack(encoder.encode_images(pixels))
    np.testing.assert_allclose(found.pooled, unit(maps.mean(dim=(2, 3)).numpy()), atol=1e-4)
    np.testing.assert_allclose(found.tokens()[0], regions, rtol=2e-3, atol=1e-3)
    on_torch = TorchRuntime(backbone.load(), "cpu").images(normalised)
    np.testing.assert_allclose(unit(on_torch[0]), found.pooled, atol=1e-4)
    np.testing.assert_allclose(on_torch[1], regions, atol=1e-3)


@pytest.mark.parametrize(("layers", "side"), [("bottleneck", 448), ("basic", 100)])
def test_resnet_maps_agree_with_transformers(tmp_path, layers, side):
    check_against_transformers(write_resnet(tmp_path, layers), side)


@pytest.mark.real
def test_the_real_resnet_agrees_with_transformers():
    check_against_transformers("microsoft/resnet-50", 224)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("A Dog's ball,in ＮＹＣ!", "a dog s ball in nyc"),
        ("两只狗在草地上追逐frisbee。", "两只 狗 在 草地 上 追逐 frisbee"),
        ("Straße लाल किताब", "strasse लाल किताब"),
    ],
)
def test_segmentation(text, words):
    assert segment(text) == words.split()


def test_a_vocabulary_drops_stop_words_and_rare_words():
    vocabulary = Vocabulary.of(["the fire truck", "The truck, the truck", "a fire truck in snow"])
    assert vocabulary.words == ("truck", "fire")
    bag, numbers = vocabulary.encode("fire in the snow, fire truck")
    assert (numbers.ravel().tolist(), bag.tolist()) == ([2, 2, 1], pytest.approx([0.5**0.5] * 2))
    bag, numbers = vocabulary.encode("the snow")
    assert (numbers.ravel().tolist(), bag.any()) == ([0], False)


def test_word2vec_puts_words_of_one_topic_together():
    random = np.random.default_rng(0)
    topics = [[f"{topic}{n}" for n in range(150)] for topic in ("sea", "town")]
    texts = [" ".join(random.choice(topics[n % 2], 6)) for n in range(400)]
    vocabulary = Vocabulary.of(texts)
    vectors = paper_recipe.word_vectors(vocabulary.features(texts), seed=0)[1:]
    is_sea = np.char.startswith(vocabulary.words, "sea")
    nearest = np.argsort(unit(vectors) @ unit(vectors).T)[:, -2]
    assert (is_sea[nearest] == is_sea).mean() > 0.95


def test_three_groups_hold_every_weight_once_at_the_papers_rates():
    texts = Vocabulary(("sea", "town")).features(["sea town"])
    job = Job(Examples(texts, texts, np.arange(1)), None, 16, 0, None)
    network = paper_recipe.starting_network(job, PaperSettings())
    groups = paper_recipe.groups(network, PaperSettings())
    held = [[*map(id, group.optimiser.param_groups[0]["params"])] for group in groups]
    assert sorted(chain(*held)) == sorted(map(id, network.parameters()))
    members = network.image.gru.weight_hh_l0, network.text.embed.weight, network.text.gate.weight
    assert all(id(weights) in group for weights, group in zip(members, held, strict=True))
    assert [type(group.optimiser).__name__ for group in groups] == ["Adam", "Adam", "AdamW"]
    rates = [[group.rate(epochs) for epochs in (9.9, 10, 20)] for group in groups]
    np.testing.assert_allclose(rates, [[5e-3, 5e-3, 5e-4], [1e-4, 1e-5, 1e-6], [1e-3] * 3])
    assert network.image.gru.weight_hh_l0.std().item() == pytest.approx(0.01, rel=0.05)


def test_the_stated_settings_cannot_stop_before_the_rates_have_stepped():
    assert PaperSettings().patience > paper_recipe._IMAGE_RATE_EPOCHS


def test_it_trains_indexes_and_searches_like_any_model(tmp_path, pairs, paper_model, caplog):
    collection = hxman.Collection(tmp_path / "c")
    collection.add(write_pairs(tmp_path, range(60, 75)), model=paper_model)
    hits = collection.search("The GREEN square", k=5)
    assert {colour_of(int(hit.fields["sku"][1:])) for hit in hits} == {"green"}
    assert all("blue" in hit.text for hit in collection.search(image=tmp_path / "images/62.png"))
    assert "knows none" not in caplog.text
    collection.search("zebra")
    assert "knows none of these words" in caplog.text
    assert hxman.evaluate(pairs, model=paper_model)["text_to_image"]["map"] > 0.9

    program = (
        f"import hxman, sys; hxman.Collection({str(tmp_path / 'c')!r}).search('red');"
        "assert not {'torch', 'gensim'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


def test_a_collection_moves_to_it_and_back(tmp_path, pairs, backbone, paper_model):
    collection = hxman.Collection(tmp_path / "c")
    collection.add(pairs, backbone=backbone)
    before = collection.search("red")
    collection.add(model=paper_model)
    assert collection.info()["bits"] == 16
    collection.add(model="untrained", backbone=backbone)
    assert [hit.id for hit in collection.search("red")] == [hit.id for hit in before]


def test_numpy_and_torch_read_words_alike(paper_model):
    model = read_model(paper_model)
    texts, network = (
        model.vocabulary.features(["red photo 3", "?", "blue"]),
        network_of(model.method),
    )
    np.testing.assert_allclose(
        model.method.project_texts(texts), network.project(network.text, texts), atol=1e-5
    )


def test_it_learns_from_chinese_captions_without_labels(tmp_path, pairs, paper):
    chinese = {"red": "红色", "green": "绿色", "blue": "蓝色"}
    with (file := tmp_path / "zh.csv").open("w", encoding="utf-8", newline="") as out:
        rows = [
            (pairs.parent / f"images/{n}.png", f"这是一张{chinese[colour_of(n)]}的照片")
            for n in range(45)
        ]
        csv.writer(out).writerows([("image", "text"), *rows])
    hxman.train(file, tmp_path / "m", bits=16, settings=QUICK, **paper)
    collection = hxman.Collection(tmp_path / "c")
    collection.add(pairs, model=tmp_path / "m")
    hits = collection.search("蓝色的方块")
    assert {colour_of(int(hit.fields["sku"][1:])) for hit in hits} == {"blue"}


def test_a_baseline_gets_pooled_maps_and_bags_of_words(tmp_path, pairs, paper):
    hxman.train(pairs, tmp_path / "m", method="scm", bits=8, **paper)
    model = read_model(tmp_path / "m")
    assert len(model.method.state["text.mean"]) == len(model.vocabulary.words)
    assert hxman.evaluate(pairs, model=tmp_path / "m")["image_to_text"]["map"] > 0.9


def test_features_of_two_image_sizes_are_not_confused(tmp_path, pairs, paper, empty_cache, encoded):
    for side in 32, 64, 32:
        hxman.train(pairs, tmp_path / "m", method="scm", **paper | {"image_size": side})
    assert encoded == {"images": 90, "texts": 0}


def test_an_ablation_has_the_settings_that_the_whole_network_chose(
    tmp_path, pairs, paper, monkeypatch
):
    judged = []

    def score(method, _validation):
        """The whole network is best at its last candidate, and any other at its first."""
        judged.append(method.settings.gru)
        return len(judged) if method.settings.gru == "on" else -len(judged)

    monkeypatch.setattr("hxman.methods.tuning._score", score)
    options = {"bits": [8], "seeds": [0], "settings": {"hxman.epochs": 1, "hxman.width": 8}}
    hxman.run_bench(pairs, tmp_path, methods=["hxman-no-gru", "hxman"], **options, **paper)
    whole, ablated = (
        json.loads(file.read_text())["settings"] for file in sorted(tmp_path.glob("runs/*"))
    )
    assert (ablated, set(judged)) == (whole | {"gru": "off"}, {"on"})


def test_the_bench_states_its_inputs_and_ablates_at_the_shortest_length(tmp_path, pairs, paper):
    settings = {f"hxman.{name}": value for name, value in (QUICK | {"epochs": 1}).items()}
    entrants = ["hxman", "ablations", "scm"]
    rows = hxman.run_bench(
        pairs, tmp_path, methods=entrants, bits=[8, 16], seeds=[0], settings=settings, **paper
    )
    assert [(row["method"], row["bits"]) for row in rows if row["seeds"]] == [
        *((name, bits) for name in ("hxman", "scm") for bits in (8, 16)),
        *((f"hxman-{change}", 8) for change in ("no-gru", "no-gate", "add", "sgd")),
    ]
    table_1, table_3 = (tmp_path / "results.md").read_text().split("with one change")
    assert "at 64 pixels" in table_1
    assert "Texts: bags of" in table_1
    assert "- hxman: width=16, epochs=1" in table_1
    assert "| hxman-no-gru" not in table_1
    assert all(f"| {name} | 8 | " in table_3 for name in ("whole", "no GRU", "SGD for AdamW"))
    assert "failed" not in table_3


def test_a_collection_goes_back_to_untrained_codes_on_the_default_backbone(
    tmp_path, pairs, paper_model, backbone, monkeypatch
):
    monkeypatch.setattr("hxman.encoders.backbone.DEFAULT_BACKBONE", backbone)
    collection = hxman.Collection(tmp_path / "c")
    collection.add(pairs, model=paper_model)
    collection.add(model="untrained")
    assert (collection.info()["bits"], len(collection.search("red"))) == (256, 10)


def test_texts_in_another_language_get_a_warning(tmp_path, pairs, paper_model, caplog):
    rows = [("image", "text"), *((pairs.parent / f"images/{n}.png", "rouge") for n in range(3))]
    french = write_rows(tmp_path / "french.csv", rows)
    hxman.encode(french, tmp_path / "codes.npz", model=paper_model)
    hxman.evaluate(french, model=paper_model)
    assert caplog.text.count("knows no word of 3 of the 3 texts") == 2


def test_mistakes_are_explained(tmp_path, pairs, backbone, resnet, paper):
    for message, arguments in [
        ("reads no text; train a model on it with --preset paper", {"backbone": resnet}),
        ("has one image size", {"backbone": backbone, "image_size": 64}),
        ("image size must be a whole number from 32", paper | {"image_size": 8}),
        ("itq needs preset default", paper | {"method": "itq"}),
        ("preset must be default or paper", {"preset": "fast"}),
    ]:
        with pytest.raises(HxmanError, match=message):
            hxman.train(pairs, tmp_path / "m", **arguments)
    with pytest.raises(HxmanError, match="reads no text"):
        hxman.Collection(tmp_path / "c").add(pairs, backbone=resnet)


def test_the_label_head_trains_and_runs_without_torch(tmp_path, pairs, paper):
    settings = QUICK | {"head": "labels", "epochs": 2}
    hxman.train(pairs, tmp_path / "m", bits=16, settings=settings, **paper)
    assert hxman.evaluate(pairs, model=tmp_path / "m")["text_to_image"]["map"] > 0.9
    model = read_model(tmp_path / "m")
    texts = model.vocabulary.features(["red photo 3", "?", "blue"])
    network = network_of(model.method)
    np.testing.assert_allclose(
        model.method.project_texts(texts), network.project(network.text, texts), atol=1e-4
    )
    with pytest.raises(HxmanError, match="head=labels needs labels"):
        hxman.train(pairs, tmp_path / "m", relevance="pairs", settings=settings, **paper)
