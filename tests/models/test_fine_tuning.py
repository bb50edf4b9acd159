"""`tuned_blocks`: HX_MAN trains its own copy of the backbone's last image blocks."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from networks import network_of
from tiny import colour_of, write_backbone, write_pairs, write_resnet
from toy_features import CLASSES, IMAGES, TEXTS, create

import hxman
from hxman import HxmanError
from hxman.core.features import Features
from hxman.encoders.backbone import Backbone
from hxman.encoders.batches import BatchEncoder
from hxman.encoders.encoder import Encoder
from hxman.encoders.runtimes import TorchRuntime
from hxman.methods.hxman.blocks import LastBlocks
from hxman.methods.hxman.runtime import finished_regions
from hxman.models.examples import encode_pairs
from hxman.models.file import read_model
from hxman.sources.pairs import Pairs
from hxman.util.arrays import pack_signs, unit


@pytest.mark.parametrize("family", ["siglip", "clip", "bottleneck", "basic"])
def test_the_copied_blocks_finish_what_the_encoder_began(tmp_path, monkeypatch, family):
    monkeypatch.setenv("HXMAN_PRECISION", "float32")
    if family in ("siglip", "clip"):
        whole = Backbone.named(write_backbone(tmp_path, family))
    else:
        whole = Backbone.named(write_resnet(tmp_path, family), 96)
    encoder = Encoder(replace(whole, tuned_blocks=3))
    side = encoder.inputs.side
    pixels = np.random.default_rng(0).integers(0, 256, (2, side, side, 3), np.uint8)
    normalised = encoder.inputs.normalise(pixels)
    pooled, regions = TorchRuntime(whole.load(), "cpu").images(normalised)

    begun = Features.stack(encoder.encode_images(pixels))
    finished = LastBlocks(encoder.tuned_blocks())(torch.tensor(begun.tokens()[0]))
    np.testing.assert_allclose(finished.detach(), regions, atol=0.01)
    state = {f"image.blocks.{name}": x for name, x in encoder.tuned_blocks().items()}
    in_numpy = finished_regions(state, begun.tokens()[0])
    np.testing.assert_allclose(in_numpy, finished.detach(), atol=1e-4)
    np.testing.assert_allclose(begun.pooled, unit(pooled), atol=1e-3)
    on_torch = TorchRuntime(whole.load(), "cpu", 3).images(normalised)[1]
    np.testing.assert_allclose(on_torch, begun.tokens()[0], atol=0.01)


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_a_tuned_model_saves_indexes_and_searches(tmp_path, pairs, quick, resnet, preset):
    options = quick | {"settings": quick["settings"] | {"tuned_blocks": 1}}
    if preset == "paper":
        settings = {"width": 16, "epochs": 6, "text_rate": 0.02, "learning_rate": 0.02}
        settings |= {"starting_spread": 0.2, "tuned_blocks": 2}
        options |= {"backbone": resnet, "image_size": 64, "settings": settings}
    hxman.train(pairs, tmp_path / "m", preset=preset, **options)
    model = read_model(tmp_path / "m")
    for name, start in Encoder(model.backbone).tuned_blocks().items():
        if name.endswith("weight"):
            assert 0 < np.abs(model.method.state[f"image.blocks.{name}"] - start).max() < 0.02

    collection = hxman.Collection(tmp_path / "c")
    collection.add(write_pairs(tmp_path, range(60, 75)), model=tmp_path / "m")
    hits = collection.search("a green square", k=3, words=False)
    assert {colour_of(int(hit.fields["sku"][1:])) for hit in hits} == {"green"}

    collection.export(tmp_path / "codes.npz")
    stored, network = np.load(tmp_path / "codes.npz"), network_of(model.method)
    paths = [*map(Path, stored["image_paths"])]
    images = BatchEncoder(model.backbone, keep=True).image_features(paths)[0]
    expected = pack_signs(network.project(network.image, images))
    np.testing.assert_array_equal(stored["image_codes"], expected)


def test_the_pooled_vector_stays_frozen_and_tokens_are_cached_apart(pairs, backbone):
    listed, whole = Pairs.read(pairs), Backbone.named(backbone)
    frozen, cut = (
        encode_pairs(listed, pinned, None).examples.images
        for pinned in (whole, replace(whole, tuned_blocks=1))
    )
    np.testing.assert_allclose(cut.pooled, frozen.pooled, atol=1e-6)
    assert [len(x.each_items_tokens()[0]) for x in (frozen, cut)] == [49, 64]


def test_mistakes_are_explained(tmp_path, pairs, resnet):
    paper = {"preset": "paper", "backbone": resnet, "image_size": 64}
    with pytest.raises(HxmanError, match="has 5 blocks"):
        hxman.train(pairs, tmp_path / "m", settings={"tuned_blocks": 6}, **paper)
    with pytest.raises(HxmanError, match="needs the backbone"):
        create("hxman", tuned_blocks=1).fit(IMAGES, TEXTS, CLASSES)
    with pytest.raises(HxmanError, match="one tuned_blocks"):
        hxman.run_bench(pairs, tmp_path / "b", settings={"hxman-add.tuned_blocks": 1}, **paper)
