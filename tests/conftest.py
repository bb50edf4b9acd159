import os
import secrets
from functools import cache
from pathlib import Path

import cluster
import pytest
from hypothesis import settings
from tiny import write_backbone, write_pairs, write_picture, write_resnet

import hxman
from hxman.encoders.encoder import Encoder

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _own_folders(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HXMAN_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("HXMAN_COLLECTION", str(tmp_path_factory.mktemp("default") / "collection"))
        yield


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("HXMAN_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="session")
def data():
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("HXMAN_TEST_DATA", default))
    if not folder.is_dir():
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop(f"no research data at {folder}; set HXMAN_TEST_DATA")
    return folder


@pytest.fixture(scope="session")
def backbone(tmp_path_factory):
    return write_backbone(tmp_path_factory.mktemp("siglip"))


@pytest.fixture(scope="session")
def resnet(tmp_path_factory):
    return write_resnet(tmp_path_factory.mktemp("resnet"))


@pytest.fixture(scope="session")
def pairs(tmp_path_factory):
    """Shared between tests: do not change it."""
    return write_pairs(tmp_path_factory.mktemp("pairs"), range(45))


@pytest.fixture(scope="session")
def quick(backbone):
    """Arguments that make `train` take a second or two."""
    return {
        "backbone": backbone,
        "bits": 16,
        "settings": {"width": 16, "pooled_width": 48, "epochs": 4, "learning_rate": 0.02},
    }


@pytest.fixture(scope="session")
def model(tmp_path_factory, pairs, quick):
    path = tmp_path_factory.mktemp("model") / "colours.model"
    hxman.train(pairs, path, **quick)
    return path


@pytest.fixture
def photos(tmp_path):
    for n in range(6):
        write_picture(tmp_path / "photos" / f"{n}.png", n)
    return tmp_path / "photos"


@pytest.fixture(scope="session")
def cluster_url():
    """Of the nodes that `make cluster` started."""
    if not (url := cluster.url()):
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop("no OpenSearch node runs; start some with make cluster")
    return url


@pytest.fixture(scope="module")
def new_url(cluster_url):
    """Makes URLs of collections that do not exist yet, and deletes them afterwards."""
    prefix = f"test-{secrets.token_hex(4)}"
    yield lambda: f"{cluster_url}/{prefix}-{secrets.token_hex(4)}"
    cluster.ask("DELETE", f"{prefix}-*")


@pytest.fixture(scope="module")
def new_url_or_none(request):
    """None, unless a module is marked `each_store` and it is the cluster's turn."""
    is_cluster = getattr(request, "param", None) == "cluster"
    return request.getfixturevalue("new_url") if is_cluster else None


def pytest_generate_tests(metafunc):
    marked = metafunc.definition.get_closest_marker("each_store")
    if marked and "new_url_or_none" in metafunc.fixturenames:
        metafunc.parametrize(
            "new_url_or_none", ["folder", "cluster"], indirect=True, scope="module"
        )


@pytest.fixture(scope="module")
def place(new_url_or_none):
    """Turns a folder into the place for a collection: itself, or a URL that stands for it."""
    return cache(lambda folder: new_url_or_none() if new_url_or_none else folder)


@pytest.fixture
def collection(tmp_path, photos, backbone, place):
    collection = hxman.Collection(place(tmp_path / "c.hx"))
    collection.add(photos, backbone=backbone)
    return collection


@pytest.fixture
def encoded(monkeypatch):
    """Counts the images and texts that reach the backbone."""
    counts = {"images": 0, "texts": 0}
    for kind in counts:
        real = getattr(Encoder, f"encode_{kind}")

        def counting(self, inputs, kind=kind, real=real):
            counts[kind] += len(inputs)
            return real(self, inputs)

        monkeypatch.setattr(Encoder, f"encode_{kind}", counting)
    return counts
