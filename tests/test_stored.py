"""What earlier releases stored must keep opening. The files in stored/ are never made again."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from hxman import Collection
from hxman.arrays import unit
from hxman.features import Features
from hxman.model.file import read_model
from hxman.store.embedded.store import EmbeddedStore

V1 = Path(__file__).with_name("stored") / "v1"
FIRST_ITEM = Features(
    unit(np.sin(np.arange(16, dtype="f4")))[None],
    lambda _: [np.cos(np.arange(32.0)).reshape(2, 16)],
)


def test_a_version_1_model_gives_the_values_that_it_gave():
    method = read_model(V1 / "hxman.model").method
    assert method.project_images(FIRST_ITEM)[0, :4] == pytest.approx(
        [-0.7631, -0.2605, 0.8715, -0.6162], abs=1e-4
    )
    assert method.project_texts(FIRST_ITEM)[0, :4] == pytest.approx(
        [-0.741, -0.3009, 0.4433, -0.5866], abs=1e-4
    )


def test_a_version_1_collection_opens_whole(tmp_path):
    folder = shutil.copytree(V1 / "collection", tmp_path / "c")
    facts = Collection(folder).info()
    assert (facts["images"], facts["texts"], facts["sources"]) == (2, 1, ["/shop/pairs.csv"])

    query = read_model(V1 / "hxman.model").code("text", FIRST_ITEM)
    with EmbeddedStore(folder).read() as snapshot:
        images, [text] = (snapshot.search(kind, query, 5, "best") for kind in ("image", "text"))
    assert [(hit.id, hit.path, hit.fields, round(hit.score, 2)) for hit in images] == [
        (1, "/shop/a.jpg", {"sku": "a"}, 0.99),
        (3, "/shop/c.jpg", {"sku": "c"}, 0.84),
    ]
    assert (text.id, text.text) == (4, "一只猫")
