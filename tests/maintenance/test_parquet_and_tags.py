"""Data in and out: Parquet, embeddings and tags."""

import json
import shutil
from datetime import date
from decimal import Decimal

import numpy as np
import pyarrow as arrow
import pytest
from asking import counts
from pyarrow import parquet
from tiny import colour_of

import hxman


def test_a_table_of_paths_with_typed_columns(tmp_path, collection):
    columns = {"Image": ["photos/0.png", None], "caption": ["red", None], "sku": [7, None]}
    columns |= {"price": [Decimal("10.90"), None], "sold": [date(2024, 6, 1), None]}
    columns |= {"weight": [float("nan"), None], "vector": [[0.5] * 8, None]}
    parquet.write_table(arrow.table(columns), tmp_path / "p.parquet")
    collection.add(tmp_path / "p.parquet", columns={"key": "sku"})
    [hit] = collection.search("red", where=["price<11", "sold>=2024"])
    assert (hit.key, hit.fields) == (
        "7",
        {"sku": 7, "price": 10.9, "sold": "2024-06-01", "weight": None},
    )


def test_a_table_of_bytes_as_hugging_face_writes_it(tmp_path, photos, backbone, empty_cache):
    images = [{"bytes": (photos / f"{n}.png").read_bytes(), "path": f"{n}.png"} for n in range(3)]
    features = {"label": {"names": ["red", "green", "blue"], "_type": "ClassLabel"}}
    about = {"huggingface": json.dumps({"info": {"features": features}})}
    table = arrow.table(
        {"image": images, "text": ["a", "b", "c"], "label": [0, 1, 2]}, metadata=about
    )
    parquet.write_table(table, file := tmp_path / "train.parquet")
    (collection := hxman.Collection(tmp_path / "c")).add(file, backbone=backbone)
    shutil.rmtree(empty_cache / "unpacked-v1")
    report = collection.add()
    assert (report.added, report.removed, report.skipped, counts(collection)) == (
        0,
        0,
        set(),
        (3, 3),
    )
    assert collection.search(image=photos / "1.png", find="images")[0].fields == {"label": "green"}


def test_an_export_does_not_replace_a_source(tmp_path, collection):
    parquet.write_table(
        arrow.table({"image": ["photos/0.png"], "text": ["red"]}), source := tmp_path / "t.parquet"
    )
    collection.add(source)
    with pytest.raises(hxman.HxmanError, match="is a source"):
        collection.export(source)


def test_what_is_no_parquet_is_named(tmp_path, collection):
    (tmp_path / "p.parquet").write_text("image,text")
    with pytest.raises(hxman.HxmanError, match="as Parquet"):
        collection.add(tmp_path / "p.parquet")


@pytest.mark.each_store
@pytest.mark.parametrize("trained", [False, True])
def test_an_export_holds_what_a_search_uses(tmp_path, collection, photos, model, trained):
    collection.add(model=model if trained else None)
    collection.upsert([{"key": "A7", "text": "a red square", "fields": {"price": 10.9}}])
    assert collection.export(tmp_path / "all.parquet") == collection.export(tmp_path / "c.npz") == 7
    *images, text = parquet.read_table(tmp_path / "all.parquet").to_pylist()
    assert (text["key"], text["text"], json.loads(text["fields"])) == (
        "A7",
        "a red square",
        {"price": 10.9},
    )
    assert collection.embed("a red square") @ text["vector"] == pytest.approx(1, abs=2e-3)
    assert [collection.embed(image=row["path"]) @ row["vector"] for row in images] == pytest.approx(
        [1] * 6, abs=2e-3
    )
    assert (
        b"".join(row["code"] for row in images)
        == np.load(tmp_path / "c.npz")["image_codes"].tobytes()
    )


def test_a_name_that_promises_another_format_is_refused(tmp_path, collection, pairs, model):
    for write in collection.export, lambda out: hxman.encode(pairs, out, model=model):
        with pytest.raises(hxman.HxmanError, match=r"no \.csv file here; end the name in \.npz"):
            write(tmp_path / "c.csv")
    assert not (tmp_path / "c.csv").exists()


@pytest.mark.each_store
def test_tags_come_from_the_stored_vectors(collection, photos, model, encoded):
    collection.add(model=model)
    shutil.rmtree(photos)
    before, labels = encoded["images"], [f"a {colour_of(n)} square" for n in range(3)]
    tagged = collection.tag(labels, k=2)
    assert [next(iter(one.labels)) for one in tagged] == labels * 2
    assert (encoded["images"], collection.search("red", labels=labels[:1])) == (before, [])
    collection.tag(labels, save=True)
    assert {hit.id for hit in collection.search("red", labels=labels[:1])} == {
        tagged[0].id,
        tagged[3].id,
    }
