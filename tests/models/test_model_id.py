"""Codes that leave hxman name the model that made them."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from locations import STORED
from pyarrow import parquet
from tiny import write_picture

import hxman
from hxman.models.file import from_bytes, read_model, to_bytes
from hxman.research.bench.own_codes import CodesFile


def id_in(file):
    if file.suffix == ".parquet":
        return json.loads(parquet.read_schema(file).metadata[b"hxman"])["model_id"]
    return np.load(file)["model_id"].item()


def test_one_model_has_one_id_wherever_its_codes_go(tmp_path, pairs, backbone):
    model = tmp_path / "model"
    report = hxman.train(pairs, model, method="itq", bits=16, backbone=backbone)
    hxman.encode(pairs, tmp_path / "encoded.npz", model=model)
    collection = hxman.Collection(tmp_path / "collection")
    collection.add(pairs, model=model)
    collection.export(tmp_path / "exported.npz")
    collection.export(tmp_path / "exported.parquet")

    names = "encoded.npz", "exported.npz", "exported.parquet"
    assert {id_in(tmp_path / name) for name in names} == {report.model_id}
    assert read_model(model).id == report.model_id


def test_the_id_of_an_export_changes_exactly_when_a_refit_changes_the_codes(
    tmp_path, photos, collection
):
    def export_with(count):
        for number in range(count):
            write_picture(photos / f"{number}.png", number)
        collection.add()
        collection.export(file := tmp_path / f"{count}.npz")
        return id_in(file), np.load(file)["image_codes"][:6].tobytes()

    (first_id, first_codes), grown, (refit_id, refit_codes) = map(export_with, (6, 8, 17))
    assert grown == (first_id, first_codes)
    assert refit_codes != first_codes
    assert refit_id != first_id


def test_whatever_changes_the_codes_changes_the_id():
    model = read_model(STORED / "v2/paper.model")
    other_weights = read_model(STORED / "v2/paper.model")
    other_weights.method.state["image.mean"] = model.method.state["image.mean"] + 1
    other_settings = read_model(STORED / "v2/paper.model")
    other_settings.method.settings = model.method.settings.but(gate="off")
    variants = [
        model,
        other_weights,
        other_settings,
        replace(model, backbone=replace(model.backbone, revision="another")),
        replace(model, backbone=replace(model.backbone, fast=True)),
        replace(model, vocabulary=replace(model.vocabulary, words=model.vocabulary.words[::-1])),
    ]
    assert len({variant.id for variant in variants}) == len(variants)


def test_a_moved_backbone_keeps_the_id(tmp_path, backbone, model):
    original = read_model(model)
    moved = original.with_backbone_at(str(shutil.copytree(backbone, tmp_path / "moved")))
    assert to_bytes(moved) != to_bytes(original)
    assert moved.id == original.id


@pytest.mark.parametrize("name", ["v1/hxman", "v2/paper", "v2/untrained", "v3/scorer"])
def test_an_old_model_keeps_its_id_when_a_collection_stores_it(name):
    model = read_model(STORED / f"{name}.model")
    assert from_bytes(to_bytes(model), "copy").id == model.id


@pytest.mark.parametrize("name", ["exported.npz", "exported.parquet"])
def test_a_stored_export_names_the_model_as_a_new_one_does(tmp_path, name):
    folder = shutil.copytree(STORED / "v4/collection", tmp_path / "collection")
    hxman.Collection(folder).export(tmp_path / name)
    assert id_in(tmp_path / name) == id_in(STORED / "export-2" / name)


def test_stored_codes_from_encode_name_their_model_and_can_be_scored():
    codes = CodesFile(STORED / "export-2/encoded.npz")
    assert (codes.bits, codes.codes["image"].shape) == (16, (24, 2))
    assert id_in(codes.path) == read_model(STORED / "model-4/scorer.model").id
