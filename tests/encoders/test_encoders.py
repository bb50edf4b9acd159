import errno
import json
import shutil
import time
import warnings
from dataclasses import replace
from pathlib import Path

import huggingface_hub
import numpy as np
import psutil
import pytest
import torch
from PIL import Image
from tiny import write_backbone, write_picture

from hxman import Collection, HxmanError
from hxman.core.features import Encoded, region_weights
from hxman.encoders import accelerators, convert
from hxman.encoders.accelerators import AcceleratedRuntime
from hxman.encoders.backbone import Backbone
from hxman.encoders.batches import BatchEncoder
from hxman.encoders.cache import FeatureCache
from hxman.encoders.encoder import Encoder
from hxman.encoders.graph import Graph
from hxman.encoders.runtimes import TorchRuntime
from hxman.util import environment

TEXTS = ["red", "A photo of a BLUE square 7", "green " * 20]


def encode_samples(encoder):
    side = encoder.inputs.side
    pixels = np.random.default_rng(0).integers(256, size=(5, side, side, 3), dtype=np.uint8)
    return encoder.encode_images(list(pixels)) + encoder.encode_texts(TEXTS)


def through_torch(backbone):
    encoder = Encoder(backbone)
    encoder._runtime = TorchRuntime(backbone.load(), "cpu")
    return encoder


@pytest.mark.parametrize("family", ["siglip", "clip"])
@pytest.mark.parametrize(
    ("precision", "tolerance", "fast"),
    [("float32", 0.005, False), ("float32", 0.005, True), ("int8", 0.15, False)],
)
def test_the_graphs_compute_what_transformers_does(
    tmp_path, monkeypatch, family, precision, tolerance, fast
):
    monkeypatch.setenv("HXMAN_PRECISION", precision)
    backbone = replace(Backbone.named(write_backbone(tmp_path, family)), fast=fast)
    ours, theirs = encode_samples(Encoder(backbone)), encode_samples(through_torch(backbone))
    graphs = [graph.read_bytes() for graph in Encoder(backbone)._folder.glob("*.onnx")]
    assert [b"MatMulInteger" in graph for graph in graphs] == [precision == "int8"] * 2
    assert [len(item.tokens) for item in ours] == [49] * 5 + [2, 8, 12]
    for got, expected in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(got.pooled, expected.pooled, atol=tolerance / 5)
        np.testing.assert_allclose(got.tokens, expected.tokens, atol=tolerance)


def test_a_tower_that_int8_would_damage_stays_in_float(backbone, empty_cache, monkeypatch):
    monkeypatch.setattr(convert, "MIN_INT8_COSINE", 1.1)
    pinned = Backbone.named(backbone)
    ours, theirs = encode_samples(Encoder(pinned))[0], encode_samples(through_torch(pinned))[0]
    np.testing.assert_allclose(ours.pooled, theirs.pooled, atol=1e-5)


@pytest.mark.parametrize("side", [7, 14, 16])
def test_regions_are_adaptive_average_pooling(side):
    patches = torch.randn(1, side, side, generator=torch.Generator().manual_seed(0))
    expected = torch.nn.functional.adaptive_avg_pool2d(patches, 7).ravel()
    np.testing.assert_allclose(
        region_weights(side**2) @ patches.ravel().numpy(), expected, atol=1e-6
    )


def test_clip_sees_the_central_square(tmp_path):
    inputs = Encoder(Backbone.named(write_backbone(tmp_path, "clip"))).inputs
    wide = Image.new("RGB", (300, 100), "red")
    wide.paste("blue", (90, 0, 210, 100))
    assert (inputs.resize(wide) == (0, 0, 255)).all()


def test_a_text_that_does_not_fit_is_reported(backbone, caplog):
    Encoder(Backbone.named(backbone), bulk=True).encode_texts(TEXTS)
    assert [message[:40] for message in caplog.messages] == [
        'Only the first 12 tokens of "green green'
    ]


def test_the_cache_goes_by_content_and_backbone(tmp_path, backbone, empty_cache, encoded):
    def encode(name, *paths):
        encoder = BatchEncoder(Backbone.named(name), keep=True)
        return encoder.image_features(paths)[0]

    first = encode(backbone, write_picture(tmp_path / "a.png", 1))
    again = encode(
        backbone, write_picture(tmp_path / "b.png", 2), write_picture(tmp_path / "c.png", 1)
    )
    assert encoded["images"] == 2
    np.testing.assert_array_equal(again.take(slice(1, 2)).tokens()[0], first.tokens()[0])
    encode(write_backbone(tmp_path / "other", seed=1), tmp_path / "a.png")
    assert encoded["images"] == 3


def test_the_cache_drops_the_oldest_but_never_what_this_run_uses(empty_cache, monkeypatch):
    monkeypatch.setenv("HXMAN_CACHE_GB", "2.5e-6")
    kilobyte = Encoded(np.zeros(125, np.float32), np.zeros((2, 125), np.float16))
    FeatureCache().keep({"a": kilobyte, "b": kilobyte}, [])
    cache = FeatureCache()
    cache.keep({"c": kilobyte}, reused=["a"])
    assert [key for key in "abc" if cache.get(key)] == ["a", "c"]
    with pytest.raises(HxmanError, match="raise HXMAN_CACHE_GB"):
        cache.keep({"d": kilobyte}, [])


def test_a_damaged_cache_is_named(empty_cache):
    empty_cache.mkdir()
    (empty_cache / "features-v1.sqlite").write_bytes(b"junk" * 1000)
    with pytest.raises(HxmanError, match=r"feature cache .* delete it"):
        FeatureCache()


def test_no_network_on_first_use(monkeypatch):
    def unreachable(*_, **__):
        raise ConnectionError

    monkeypatch.setattr(huggingface_hub, "snapshot_download", unreachable)
    with pytest.raises(HxmanError, match=r"Cannot download .* connection"):
        Backbone.named()


def test_a_folder_of_something_else_is_refused(tmp_path):
    with pytest.raises(HxmanError, match="not a SigLIP, CLIP or ResNet"):
        Backbone.named(str(tmp_path))


def test_a_converted_backbone_is_for_all_users_and_holds_no_file_open(backbone, empty_cache):
    Encoder(Backbone.named(backbone)).prepare()
    [folder] = empty_cache.glob("backbones/*/")
    assert len({file.stat().st_mode for file in folder.iterdir()}) == 1
    assert not [one for one in psutil.Process().open_files() if str(empty_cache) in one.path]


def test_weights_in_bfloat16_are_read(tmp_path, backbone):
    folder = shutil.copytree(backbone, tmp_path / "half")
    Backbone.named(backbone).load().bfloat16().save_pretrained(folder)
    ours, theirs = (encode_samples(Encoder(Backbone.named(str(f))))[0] for f in (folder, backbone))
    assert ours.pooled @ theirs.pooled > 0.995


def test_a_failing_gpu_leaves_the_work_to_the_cpu(backbone, monkeypatch, caplog):
    def failing(*_):
        raise torch.OutOfMemoryError("CUDA out of memory.\nAdvice follows.")

    monkeypatch.setattr(environment, "_gpu_failures", [])
    monkeypatch.setattr(
        environment, "device", lambda: "cpu" if environment._gpu_failures else "meta"
    )
    monkeypatch.setattr(TorchRuntime, "images", failing)
    pinned = Backbone.named(backbone)
    ours, theirs = (encode_samples(Encoder(pinned, bulk=bulk))[0] for bulk in (True, False))
    np.testing.assert_allclose(ours.pooled, theirs.pooled, atol=1e-6)
    assert caplog.messages[0].startswith("The GPU failed (CUDA out of memory.), so the CPU")


@pytest.mark.parametrize(
    ("fault", "warning"),
    [(None, None), ("wrong", "gives other vectors"), ("absent", "could not be loaded")],
)
def test_a_provider_is_used_only_if_it_agrees_with_the_cpu(
    backbone, monkeypatch, caplog, fault, warning
):
    """The CPU's own provider stands in for a GPU's."""
    provider = "DmlExecutionProvider" if fault == "absent" else "CPUExecutionProvider"
    monkeypatch.setattr(accelerators, "available_provider", lambda: provider)
    monkeypatch.setattr(environment, "device", lambda: "cpu")
    if fault == "wrong":
        images = AcceleratedRuntime.images
        monkeypatch.setattr(
            AcceleratedRuntime, "images", lambda *given: [-x for x in images(*given)]
        )
    pinned = Backbone.named(backbone)
    bulk = Encoder(pinned, bulk=True)
    with warnings.catch_warnings(action="ignore"):
        ours, theirs = (encode_samples(encoder)[0] for encoder in (bulk, Encoder(pinned)))
    assert np.vecdot(ours.pooled, theirs.pooled).min() > 0.98
    assert isinstance(bulk._runtime, AcceleratedRuntime) == (fault is None)
    assert warning is None or warning in caplog.text


def test_a_full_disk_is_not_blamed_on_the_network(monkeypatch):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(huggingface_hub, "snapshot_download", full)
    with pytest.raises(HxmanError, match=r"Cannot save .*no space left.* HF_HOME"):
        Backbone.named()


@pytest.fixture
def towers(tmp_path, backbone):
    """The image tower gives a picture's mean colour, and the text tower that of its words."""
    (folder := tmp_path / "towers").mkdir()
    shutil.copy(f"{backbone}/tokenizer.json", folder)
    image = Graph(folder / "eye.onnx", pixel_values=np.float32)
    image.save(image.op("ReduceMean", "pixel_values", axes=[2, 3], keepdims=0))
    text, table = Graph(folder / "ear.onnx", input_ids=np.int32), np.eye(200, 3, -2, "f4") + 0.01
    words = text.op("Gather", table, "input_ids")
    text.save(words, pooled := text.op("ReduceMean", words, axes=[1], keepdims=0))
    record = {"format": 1, "image": {"file": "eye.onnx", "side": 16}}
    record["text"] = {"file": "ear.onnx", "output": pooled, "window": 8, "pad_token": "<pad>"}
    (folder / "towers.json").write_text(json.dumps(record))
    return folder


def test_ready_towers_need_no_new_code(tmp_path, towers, photos):
    (collection := Collection(tmp_path / "c")).add(photos, backbone=str(towers))
    shutil.rmtree(towers)
    assert {Path(hit.path).stem for hit in collection.search("a green square", k=2)} == {"1", "4"}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"side"', '"size"', "mend image.si"),
        ("eye.onnx", "other.onnx", r"lacks .*other\.onnx"),
        ("ReduceMean1", "Gather0", "not one vector an item"),
    ],
)
def test_a_wrong_record_of_towers_is_explained(towers, old, new, message):
    (file := towers / "towers.json").write_text(file.read_text().replace(old, new))
    with pytest.raises(HxmanError, match=message):
        Encoder(Backbone.named(str(towers))).prepare()


def test_a_fault_ends_the_reading_ahead(backbone, tmp_path, monkeypatch):
    monkeypatch.setattr(environment, "cores", lambda: 1)
    asked = []

    def known(digest):
        asked.append(digest)
        time.sleep(0.2)
        raise HxmanError("The store has gone.")

    files = [write_picture(tmp_path / "a.png", 0)] * 64
    with pytest.raises(HxmanError, match="has gone"):
        list(BatchEncoder(Backbone.named(backbone), keep=False).images(files, known))
    assert len(asked) < 32  # Not the whole next batch.
