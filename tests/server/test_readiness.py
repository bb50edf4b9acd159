"""The readiness probe says what a search would do."""

import shutil
from contextlib import contextmanager

import httpx
import pytest
from serving import served
from test_api import client_of
from test_watch import until

import hxman
from hxman.server.library import Library

WRITER = {"Authorization": "Bearer write"}
WRITABLE = "--writable", "--write-token=write"


@contextmanager
def warm_client(location, flags=()):
    with (
        served(location, flags=flags) as address,
        httpx.Client(base_url=address, headers=WRITER, timeout=60, trust_env=False) as client,
    ):
        until(lambda: "loading" not in client.get("/api/ready").text)
        yield client


def statuses(client):
    """Of the probe and of a search, and the gauge that should agree with them."""
    [gauge] = (
        line
        for line in client.get("/metrics").text.splitlines()
        if line.startswith("hxman_collection_up")
    )
    ready = client.get("/api/ready")
    search = client.get("/api/search?q=red")
    return ready.status_code, search.status_code, float(gauge.split()[-1])


@pytest.mark.each_store
@pytest.mark.parametrize("flags", [(), WRITABLE], ids=["read-only", "writable"])
def test_a_collection_that_comes_goes_and_comes_back(tmp_path, place, collection, flags):
    location = place(tmp_path / "served")
    with warm_client(location, flags) as client:
        assert statuses(client) == ((200, 200, 1) if flags else (503, 503, 0))
        collection.copy(location)
        assert statuses(client) == (200, 200, 1)
        hxman.Collection(location).drop()
        assert statuses(client) == (503, 503, 0)
        assert client.get("/api/ready").json() == {
            "detail": "Searches cannot be answered now.",
            "code": "http.not_ready",
            "parameters": {},
        }
        collection.copy(location)
        assert statuses(client) == (200, 200, 1)
        assert len(client.get("/api/search?q=red").json()) == 6


@pytest.mark.each_store
def test_a_new_writable_server_answers_as_an_empty_collection(tmp_path, place, backbone, photos):
    client = client_of(place(tmp_path / "new"), write_token="write")
    for route in "search?q=red", "items", "months", "months/undated":
        assert client.get(f"/api/{route}").json() == []
    picture = (photos / "0.png").read_bytes()
    assert client.post("/api/search", files={"image": picture}).json() == []
    [page] = client.post("/api/searches", json={"queries": [{"parts": [{"text": "a"}]}]}).json()
    assert (page["results"], page["searched"]) == ([], 0)
    assert client.get("/api/facets").json()["folders"] == []
    for route, status in ("search?q=a&since=May", 400), ("search?like=1", 404), ("keys/a", 404):
        assert client.get(f"/api/{route}").status_code == status

    hxman.Collection(place(tmp_path / "new")).add(backbone=backbone)
    assert client.get("/api/ready").status_code == 200
    assert client.put("/api/keys/a", json={"text": "red"}, headers=WRITER).is_success
    assert client.get("/api/search?q=red&find=texts").json()[0]["key"] == "a"


def test_no_write_is_acknowledged_while_the_folder_is_away(tmp_path, collection):
    folder = tmp_path / "c.hx"
    with warm_client(folder, WRITABLE) as client:
        client.put("/api/keys/a", json={"text": "red"})
        away = folder.rename(tmp_path / "away")
        assert statuses(client) == (503, 503, 0)
        for method in "PUT", "DELETE", "GET":
            answer = client.request(method, "/api/keys/a", json={"text": "blue"})
            assert (answer.status_code, "bring it back" in answer.text) == (503, True)
        assert not folder.exists()
        away.rename(folder)
        assert statuses(client) == (200, 200, 1)
        assert client.get("/api/keys/a").json()["text"] == "red"


@pytest.mark.usefixtures("empty_cache")
def test_a_server_whose_model_is_missing_is_not_ready(tmp_path, photos, backbone):
    own = shutil.copytree(backbone, tmp_path / "backbone")
    hxman.Collection(tmp_path / "c").add(photos, backbone=str(own))
    shutil.rmtree(own)
    shutil.rmtree(tmp_path / "cache")
    with warm_client(tmp_path / "c") as client:
        assert not client.get("/api/search?q=red").is_success
        assert client.get("/api/ready").status_code == 503


def test_each_collection_has_a_name_of_its_own(tmp_path):
    folders = [tmp_path / name for name in ("a-3", "one/a", "two/a")]
    library = Library(folders)
    assert [library[name].collection.location for name in library.names] == [*map(str, folders)]
