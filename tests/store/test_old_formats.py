"""What earlier releases stored must keep opening. The files in stored/ are never made again."""

import json
import shutil
import subprocess
import sys
from pathlib import Path
from unittest import mock
from urllib.parse import quote

import cluster
import numpy as np
import pytest
from asking import generations_kept, name_of
from locations import STORED
from pyarrow import parquet

from hxman import Collection, HammingIndex
from hxman.core.features import Features
from hxman.index.meaning_space import WITH_MEANING
from hxman.models.file import read_model
from hxman.search.meaning import MeaningScorer
from hxman.store.opensearch.reindex import Reindexer
from hxman.util.arrays import restore, unit

V1, V2, V3, V4, V5, V6 = (STORED / f"v{number}" for number in range(1, 7))
FIRST_ITEM = Features(
    unit(np.sin(np.arange(16, dtype="f4")))[None],
    lambda _: [np.cos(np.arange(32.0)).reshape(2, 16)],
)


def search(location, text="zzz", **options):
    """The fixtures have no backbone, so every query has the same features."""
    encoder = mock.Mock(guessed_means=lambda: np.zeros((2, 16), "f4"))
    with (
        mock.patch("hxman.search.vector.features_of", return_value=FIRST_ITEM),
        mock.patch("hxman.search.vector.query_encoder", return_value=encoder),
    ):
        return Collection(location).search(text, **options)


def test_a_version_1_model_gives_the_values_that_it_gave():
    method = read_model(V1 / "hxman.model").method
    assert method.project_images(FIRST_ITEM)[0, :4] == pytest.approx(
        [-0.7631, -0.2605, 0.8715, -0.6162], abs=1e-4
    )
    assert method.project_texts(FIRST_ITEM)[0, :4] == pytest.approx(
        [-0.741, -0.3009, 0.4433, -0.5866], abs=1e-4
    )


@pytest.mark.parametrize(
    ("name", "image", "text"),
    [
        ("labels", [-0.9939, 0.9965, 0.9679], [-0.9504, 0.4724, 0.8679]),
        ("pairs", [0.6264, 0.2442, 0.7597], [0.3226, -0.0146, 0.5204]),
        ("paper", [-0.1831, -0.1089, -0.1986], [-0.0231, -0.0149, 0.0214]),
        ("untrained", [-0.5634, -1.4361, -0.5841], [-0.3835, -0.427, -0.1221]),
    ],
)
def test_a_version_2_model_gives_the_values_that_it_gave(name, image, text):
    model = read_model(V2 / f"{name}.model")
    query = model.vocabulary.features(["a dog 和猫"]) if model.vocabulary else FIRST_ITEM
    assert model.method.project_images(FIRST_ITEM)[0, :3] == pytest.approx(image, abs=1e-4)
    rounding = 1e-4 if model.method.needs_tokens else 5e-3  # It sees vectors as they are stored.
    assert model.code("text", query).weights[0, :3] == pytest.approx(text, abs=rounding)


def test_a_version_3_model_gives_the_scores_that_it_gave():
    model = read_model(V2.with_name("v3") / "scorer.model")
    known = Features(restore(model.scorer.state["text.bank"][:1]))
    images = Features(restore(model.scorer.state["image.bank"][:4]))
    scores = model.scores(model.code("text", known).vectors, model.code("image", images).vectors)
    assert scores[0] == pytest.approx([0.8994, 0.6943, 0.6848, 0.6849], abs=1e-3)


def test_a_version_1_collection_opens_whole(tmp_path):
    folder = shutil.copytree(V1 / "collection", tmp_path / "c")
    metadata = Collection(folder).info()
    assert (metadata["images"], metadata["texts"], metadata["sources"]) == (
        2,
        1,
        ["/shop/pairs.csv"],
    )

    images, [text] = (search(folder, find=kind) for kind in ("images", "texts"))
    assert [(hit.id, hit.path, hit.fields, round(hit.score, 2)) for hit in images] == [
        (1, "/shop/a.jpg", {"sku": "a"}, 0.99),
        (3, "/shop/c.jpg", {"sku": "c"}, 0.84),
    ]
    assert (text.id, text.text) == (4, "一只猫")
    assert Collection(folder).check().repaired == 0


@pytest.mark.parametrize("stored", [V1, V2])
def test_a_killed_upgrade_loses_nothing(tmp_path, stored):
    script = (
        "import os, sys, hxman; from hxman.store.local.migrations import steps;"
        "steps._STEPS[4] = lambda db: os._exit(9); hxman.Collection(sys.argv[1]).check()"
    )
    folder = shutil.copytree(stored / "collection", tmp_path / "c")
    assert subprocess.run([sys.executable, "-c", script, folder]).returncode == 9
    assert [hit.id for hit in search(folder)] == [1, 3]
    assert (Collection(folder).check().repaired, len(list(folder.glob("*.vectors")))) == (0, 2)


@pytest.mark.parametrize("stored", [V2, V3])
def test_a_later_collection_opens_whole(tmp_path, stored):
    check_the_shop(shutil.copytree(stored / "collection", tmp_path / "c"))


def restored(url, folder):
    for suffix, stored in json.loads((folder / "cluster.json").read_text()).items():
        cluster.ask("PUT", name_of(url) + suffix, stored["index"])
        for key, document in stored["documents"].items():
            path = f"{name_of(url)}{suffix}/_doc/{quote(key, '')}"
            cluster.ask("PUT", f"{path}?refresh=true", document)
    return url


@pytest.mark.parametrize("stored", [V1, V2])
def test_a_collection_on_a_cluster_opens_whole(new_url, stored):
    check_the_shop(url := restored(new_url(), stored))
    assert generations_kept(url) == 1


@pytest.mark.each_store
def test_keys_pictures_and_timed_items_open_whole(tmp_path, place):
    location = place(tmp_path / "c")
    if isinstance(location, Path):
        shutil.copytree(V4 / "collection", location)
    else:
        restored(location, V4)
    check_the_shop(location)
    assert Collection(location).get("A7")["fields"] == {"price": 10.9}
    [mug] = search(location, "4821377", keywords=["cup"])
    assert (mug.key, mug.matched) == ("A7", {"writing": ["No. 482 1377"]})
    assert Collection(location)._service.ask(lambda v: v.picture(*v.get([mug.id]))).size() == (8, 8)
    starts = [search(location, said, places=["Lisbon"])[0].start for said in ("harbour", "morning")]
    assert starts == [4.5, 6]
    Collection(location).export(tmp_path / "now.parquet")
    then, now = (parquet.read_table(f) for f in (V4 / "exported.parquet", tmp_path / "now.parquet"))
    assert (now.schema, now.drop("vector")) == (then.schema, then.drop("vector"))


@pytest.mark.each_store
def test_layers_and_absent_rows_open_whole(tmp_path, place):
    location = place(tmp_path / "c")
    if isinstance(location, Path):
        shutil.copytree(V5 / "collection", location)
    else:
        restored(location, V5)
    check_the_shop(location)
    shop = Collection(location)
    assert shop.get("B1")["fields"] == {"sku": "B1", "cost": 9, "stock": 2}
    assert shop.get("B2") is None
    shop.check()
    assert shop.search(facets="cost", sort="-cost").facets == {"cost": {"9": 1}}
    assert shop._service.ask(lambda view: view.store.ids(WITH_MEANING)) == [9, 10, 11]
    absent = shop._service.ask(lambda view: view.by_key(["B2"]))["B2"]
    assert (absent.layers.own.fields, absent.layers.own.labels) == (
        {"cost": 9, "stock": 2},
        ("sale",),
    )


@pytest.mark.each_store
def test_settings_clicks_annotations_and_links_open_whole(tmp_path, place):
    location = place(tmp_path / "c")
    tokens = json.loads((V6 / "tokens.json").read_text())
    if isinstance(location, Path):
        shutil.copytree(V6 / "collection", location)
        token = tokens["folder"]
    else:
        restored(location, V6)
        token = tokens["cluster"]
    check_the_shop(location)
    shop = Collection(location)
    assert shop.settings().public == ["cost"]
    assert search(location, "beaker")[0].key == "A7"
    assert search(location, "present")[0].key == "B1"
    assert shop.ids(favourite=True, keywords=["Best"]) == [1]
    with mock.patch("time.time", return_value=1_800_000_000):  # Before the link expires.
        assert [share.name for share in shop.shares()] == ["Album"]
        assert shop.for_visitor(token).ids() == [1]


@pytest.mark.real
def test_stored_sentence_vectors_agree_with_todays_model(tmp_path):
    shop = Collection(shutil.copytree(V5 / "collection", tmp_path / "c"))
    measured = shop._service.ask(lambda view: MeaningScorer(view, "good morning").measure([10]))
    assert measured == {10: (pytest.approx(1, abs=1e-3), 6)}


def test_a_stopped_upgrade_of_a_cluster_loses_nothing(new_url):
    url, stop = (
        restored(new_url(), V1),
        mock.patch.object(Reindexer, "publish", side_effect=OSError("stop")),
    )
    with stop, pytest.raises(OSError, match="stop"):
        Collection(url).info()
    assert cluster.ask("GET", f"{name_of(url)}/_doc/hxman")["_source"]["format"] == 1
    check_the_shop(url)
    assert generations_kept(url) == 1


def check_the_shop(location):
    metadata = Collection(location).info()
    assert (metadata["excluded"], metadata["skipped"]) == (
        {"/shop/pairs.csv": ["drafts"]},
        {"/shop/bad.jpg": "an empty file"},
    )
    images = search(location, since="2020", labels=["pet"])
    assert search(location, since="2020", keywords=["pet"]) == images
    [caption] = search(location, "一只猫", find="texts", since="2020")
    assert (caption.image, caption.matched) == ("/shop/a.jpg", {"text": ["一只猫"]})
    assert [(hit.id, hit.path, hit.fields, round(hit.score, 1)) for hit in images] == [
        (1, "/shop/a.jpg", {"sku": "a"}, 1.0),
        (3, "/shop/c.jpg", {"sku": "c"}, 0.8),
    ]
    assert Collection(location).check().repaired == 0


def test_a_version_1_index_opens_whole():
    distances, ids = HammingIndex.load(V1 / "index.hx").search(np.zeros((1, 2), np.uint8), 3)
    assert (distances.tolist(), ids.tolist()) == ([[1, 2, 12]], [[0, 2, 1]])
