"""Fixtures that tests of several packages share. CONTRIBUTING.md describes the markers."""

import os
import secrets
import shutil
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import cluster
import pytest
import schedule
from hypothesis import settings
from tiny import write_backbone, write_pairs, write_picture, write_resnet, write_sentence_model

import hxman
from hxman.encoders.backbone import Backbone
from hxman.encoders.encoder import Encoder
from hxman.encoders.sentences import SentenceModel
from hxman.messages.errors import HxmanError
from hxman.models import meaning

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption(
        "--all-on-cluster",
        action="store_true",
        help="run every test that is marked each_store on the cluster too",
    )


@pytest.hookimpl(tryfirst=True)  # The marks must be there before -m chooses by them.
def pytest_collection_modifyitems(config, items):
    schedule.mark_slow(items)
    items.sort(key=schedule.start_of)
    if not config.getoption("--all-on-cluster"):
        spared = schedule.needless_reruns(items)
        config.hook.pytest_deselected(items=spared)
        items[:] = [item for item in items if item not in spared]


@pytest.hookimpl(tryfirst=True)  # Before any fixture, of whatever scope, indexes something.
def pytest_runtest_setup(item):
    """Only `real` tests run the real sentence model. Others may ask for `tiny_meaning`."""
    os.environ["HXMAN_MEANING"] = "on" if item.get_closest_marker("real") else "off"


@pytest.fixture(scope="session", autouse=True)
def _own_folders(tmp_path_factory):
    """Keep the tests away from the user's cache and collection."""
    cache_folder = tmp_path_factory.mktemp("cache")
    if "PYTEST_XDIST_WORKER" in os.environ and os.name != "nt":
        # One worker converts the real backbone for all.
        shared = tmp_path_factory.getbasetemp().parent / "backbones"
        shared.mkdir(exist_ok=True)
        (cache_folder / "backbones").symlink_to(shared)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HXMAN_CACHE", str(cache_folder))
        patch.setenv("HXMAN_COLLECTION", str(tmp_path_factory.mktemp("default") / "collection"))
        # Or each process that a test starts would compile all its modules again.
        patch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
        yield


@pytest.fixture(scope="session")
def _converted_backbone(tmp_path_factory, backbone):
    """A cache that holds the converted tiny backbone, and nothing else."""
    folder = tmp_path_factory.mktemp("converted")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HXMAN_CACHE", str(folder))
        patch.delenv("HXMAN_PRECISION", raising=False)
        Encoder(Backbone.named(backbone)).prepare()
    return folder


@pytest.fixture
def empty_cache(request, tmp_path, monkeypatch):
    """A cache of the test's own, with no features in it.

    Converting the tiny backbone takes longer than most tests, so the cache gets a converted one,
    except where the encoders or an installation are what is tested.
    """
    folder = tmp_path / "cache"
    tests_conversion = request.path.parent.name in ("encoders", "install")
    if "backbone" in request.fixturenames and not tests_conversion:
        shutil.copytree(request.getfixturevalue("_converted_backbone"), folder)
    monkeypatch.setenv("HXMAN_CACHE", str(folder))
    return folder


@pytest.fixture(scope="session")
def data():
    """The folder of research data."""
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
def _tiny_sentence_model(tmp_path_factory):
    return SentenceModel(write_sentence_model(tmp_path_factory.mktemp("sentences")))


@pytest.fixture
def tiny_meaning(_tiny_sentence_model, monkeypatch):
    """Turns search by meaning on, with a tiny model.

    It lists the `texts` that reach the model, and counts the `loads`, which fail if `is_offline`.
    `restart()` forgets the model, as a new process would.
    """

    def embed(texts):
        state.texts += texts
        return _tiny_sentence_model.embed(texts)

    def fetched(model):
        state.loads += 1
        if state.is_offline:
            raise HxmanError("hub.cannot_download", name=model.name, endpoint="the hub")
        return SimpleNamespace(embed=embed)

    def restart():
        monkeypatch.setattr(meaning, "_loader", meaning._Loader())
        meaning.coded_query.cache_clear()

    state = SimpleNamespace(texts=[], loads=0, is_offline=False, restart=restart)
    monkeypatch.setenv("HXMAN_MEANING", "on")
    monkeypatch.setattr(SentenceModel, "fetched", fetched)
    restart()
    yield state
    meaning.coded_query.cache_clear()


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
    """The URL of the nodes that `make cluster` started."""
    url = cluster.url()
    if not url:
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
    """None, unless a module is marked `each_store` and this is its run on the cluster."""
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
