"""The server as a catalogue's engineer uses it."""

import asyncio
import base64
import io
import json
import os
import signal
import subprocess
import sys
import zipfile

import httpx
import pytest
from fastapi.testclient import TestClient
from films import write_video
from locations import CHECKOUT, TESTS
from prometheus_client.parser import text_string_to_metric_families
from serving import served
from test_watch import until
from tiny import write_picture, write_rows

import hxman
from hxman.server.app import create_app
from hxman.server.library import Library
from hxman.server.operations import RequestRecorder, ServerMetrics

pytestmark = pytest.mark.each_store
WRITER, READER = ({"Authorization": f"Bearer {token}"} for token in ("write", "read"))


def client_of(collection, headers=None, **options):
    app = create_app(Library([collection.location]), **options)
    return TestClient(app, base_url="http://localhost", headers=headers)


@pytest.fixture
def client(collection):
    return client_of(collection, WRITER, token="read", write_token="write")


def test_one_item_as_json_or_as_a_form(client, photos):
    picture = (photos / "1.png").read_bytes()
    sent = {"image": base64.b64encode(picture).decode(), "fields": {"price": 5}}
    assert client.put("/api/keys/a/1", json=sent).json() == {"key": "a/1", "status": "added"}
    typed = {"text": "mug", "fields": '{"size": 2}', "labels": ["a", "b"]}
    form = {"data": typed, "files": {"image": picture}}
    assert [client.put("/api/keys/a/1", **form).json()["status"] for _ in "12"] == [
        "updated",
        "unchanged",
    ]
    found = client.get("/api/keys/a/1", headers=READER).json()
    assert found["labels"] == ["a", "b"]
    assert (found["text"], found["fields"]) == ("mug", {"price": 5, "size": 2})
    assert client.get(f"/api/items/{found['id']}/thumbnail?size=large").status_code == 200
    assert client.get("/api/search?q=mug&where=price=5").json()[0]["key"] == "a/1"
    assert [client.delete("/api/keys/a/1").json()["status"] for _ in "12"] == ["deleted", "absent"]
    assert client.get("/api/keys/a/1").status_code == 404


def test_in_a_batch_each_fails_alone_and_no_path_or_url_is_read(client, photos):
    images = "first", str(photos / "0.png"), "http://localhost/a.jpg", ["a"]
    items = [*({"key": n, "image": image} for n, image in enumerate(images)), 5]
    form = {
        "data": {"items": json.dumps(items)},
        "files": {"first": (photos / "1.png").read_bytes()},
    }
    outcomes = client.post("/api/upsert", **form).json()
    assert [one["status"] for one in outcomes] == ["added", *["failed"] * 4]
    assert all("no path or URL is fetched" in one["reason"] for one in outcomes[1:4])
    outcomes = client.post("/api/delete", json={"keys": [0.0, 0, None]}).json()
    assert [one["status"] for one in outcomes] == ["deleted", "absent", "failed"]
    assert client.post("/api/upsert", json={"items": []}).json() == []
    assert '{"items": [...]}' in client.post("/api/upsert", json=[]).json()["detail"]
    assert "not UTF-8" in client.put("/api/keys/%BA%EC", json={"text": "a"}).json()["detail"]

    good = {"parts": [{"text": "red"}]}
    queries = [good | {"since": "May"}, good, good | {"k": 0}, good | {"collection": "other"}]
    pages = client.post("/api/searches", json={"queries": queries, "partial": True}).json()
    assert ["detail" in page for page in pages] == [True, False, True, True]
    assert client.post("/api/searches", json={"queries": queries[:2]}).status_code == 400


def test_only_the_write_token_writes(collection, client, photos):
    closed = client_of(collection, WRITER)
    for method, path in (
        ("PUT", "keys/a"),
        ("DELETE", "keys/a"),
        ("POST", "upsert"),
        ("POST", "delete"),
    ):
        assert client.request(method, f"/api/{path}", headers=READER, json={}).status_code == 403
        assert "--writable" in closed.request(method, f"/api/{path}", json={}).json()["detail"]
    folder = {"json": {"path": str(photos)}}
    assert client.post("/api/sources", headers=READER, **folder).status_code == 403
    proxied = {"X-Forwarded-For": "192.0.2.1"}
    assert closed.post("/api/sources", headers=proxied, **folder).status_code == 401
    proxied["Authorization"] = f"Bearer {closed.app.state.token}"
    assert closed.post("/api/sources", headers=proxied, **folder).status_code == 403
    for options, message in (
        ({}, "token of their own"),
        ({"token": "a", "write_token": "a"}, "another"),
    ):
        with pytest.raises(hxman.HxmanError, match=message):
            hxman.serve(collection.location, writable=True, **options)


def test_options_count_as_form_fields_too(client, photos):
    def ask(url, **data):
        return client.post(url, data=data, files={"image": (photos / "1.png").read_bytes()})

    assert (
        ask("/api/search", k="2", mode="hamming").json()
        == ask("/api/search?k=2&mode=hamming").json()
    )
    assert [ask("/api/search?k=3", k="2").status_code, ask("/api/search", k="x").status_code] == [
        422
    ] * 2


def test_originals_are_for_the_local_user_unless_they_are_turned_on(collection, photos):
    write_picture(photos / "again/0.png", 9)
    collection.add()
    ids = [hit.id for hit in collection.search("0") if hit.path.endswith("0.png")]
    answer = (local := client_of(collection)).get(f"/api/items/{min(ids)}/original")
    assert answer.content == (photos / "0.png").read_bytes()
    assert answer.headers["content-disposition"] == "attachment; filename*=utf-8''0.png"
    with zipfile.ZipFile(
        io.BytesIO(local.get("/api/originals", params={"id": sorted(ids)}).content)
    ) as both:
        assert both.read("0 (2).png") == (photos / "again/0.png").read_bytes()
    for options, status in [
        ({"token": "read"}, 403),
        ({"hosts": ["photos.invalid"]}, 403),
        ({"originals": False}, 403),
        ({"token": "read", "originals": True}, 200),
    ]:
        for route in f"items/{ids[0]}/original", f"originals?id={ids[0]}":
            assert (
                client_of(collection, READER, **options).get(f"/api/{route}").status_code == status
            )


def test_a_folder_with_nothing_to_index_is_refused_and_forgotten(collection, tmp_path):
    client, before = client_of(collection), collection.info()["sources"]
    (empty := tmp_path / "empty").mkdir()
    (empty / "a.mp4").touch()
    assert client.post("/api/sources", json={"path": str(empty)}).is_success

    def failure():
        return client.get("/api/collections").json()[0]["activity"]["failure"]

    until(failure)
    assert ("tick their box" in failure(), collection.info()["sources"]) == (True, before)


def test_a_folder_above_a_source_counts_all_that_its_filter_gives(collection, tmp_path):
    collection.add(write_rows(tmp_path / "p.csv", [("image", "text"), ("photos/0.png", "red")]))
    folders = client_of(collection).get("/api/facets").json()["folders"]
    assert {one["value"]: one["count"] for one in folders}[str(tmp_path)] == 6


def test_a_request_that_a_stop_cuts_off_is_told_so(collection):
    async def cut_off(*_):
        raise asyncio.CancelledError

    app = RequestRecorder(cut_off, ServerMetrics(Library([collection.location])))
    answer = TestClient(app).post("/api/upsert")
    assert (answer.status_code, "send it again" in answer.json()["detail"]) == (503, True)


def test_metrics_and_readiness(client, collection):
    client.put("/api/keys/a", json={"text": "red"})
    families = text_string_to_metric_families(client.get("/metrics").text)
    samples = {(s.name, *s.labels.values()): s.value for one in families for s in one.samples}
    assert samples["hxman_requests_total", "PUT", "/api/keys/{key:path}", "200"] == 1
    assert samples["hxman_items", collection.name, "image"] == 6
    nobody = {"headers": {"Authorization": ""}}
    assert [client.get(path, **nobody).status_code for path in ("/metrics", "/api/ready")] == [
        401,
        200,
    ]


def test_a_collection_that_cannot_be_read_is_alive_and_not_ready(tmp_path, photos, backbone):
    (collection := hxman.Collection(folder := tmp_path / "my shop")).add(photos, backbone=backbone)
    client = client_of(collection)
    os.truncate(next(folder.glob("*-image.vectors")), 1)
    assert [client.get(f"/api/{name}").status_code for name in ("health", "ready")] == [200, 503]
    assert f"hxman check --collection '{folder}'" in client.get("/api/info").json()["detail"]


def test_every_example_in_the_reference_works(tmp_path, collection, photos):
    write_picture(tmp_path / "dog.jpg", 1)
    spare = write_video(tmp_path / "spare/a.avi", [(30, 1)], "mpeg4").parent
    collection.add(spare, with_=["videos"])
    collection.add(write_picture(tmp_path / "old/a.png", 9).parent)
    flags = "--token=read", "--writable", "--write-token=write", "--originals"
    with served(collection.location, flags=flags) as address:
        client = httpx.Client(base_url=address, headers=WRITER, timeout=60, trust_env=False)
        client.put("api/keys/A7", json={"text": "a mug"})
        upload = client.post("api/uploads", files={"image": (photos / "0.png").read_bytes()}).json()
        known = {
            "HXMAN": address[:-1],
            "TOKEN": "read",
            "WRITE_TOKEN": "write",
            "UPLOAD": upload["id"],
            "VIDEO": str(collection.ids(find="videos")[0]),
            "SHARE": collection.share(favourite=True).id,
        }
        until(lambda: client.get("api/ready").is_success)
        description = client.get("api/openapi.json").json()
        assert "ValidationError" not in json.dumps(description)
        for route in (route for own in description["paths"].values() for route in own.values()):
            call = (
                route["x-example"]
                .replace('"photos"', f'"{photos}"')
                .replace("=old", f"={tmp_path}/old")
                + " -sS --fail-with-body --noproxy '*'"
            )
            if "clicks" in call:  # An earlier example has deleted the clicked item.
                client.put("api/keys/A7", json={"text": "a mug"})
            done = subprocess.run(
                call, shell=True, cwd=tmp_path, env=os.environ | known, capture_output=True
            )
            assert done.returncode == 0, (call, done.stdout)


def test_the_command_watches_logs_no_token_and_ends_well(collection, photos):
    command = [sys.executable, "-m", "hxman", "serve", "--port=0", "--watch", "--token=se+cret"]
    command.append(f"--collection={collection.location}")
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as server:
        try:
            address = server.stdout.readline().split()[2].partition("?")[0]
            client = httpx.Client(
                base_url=address, follow_redirects=True, timeout=60, trust_env=False
            )
            assert client.get("?token=se+cret").status_code == 200
            write_picture(photos / "new.png", 7)
            until(lambda: collection.info()["images"] == 7)
            assert len(client.get("api/search?q=red").json()) == 7
        finally:
            server.send_signal(signal.SIGTERM)
        log = server.communicate(timeout=60)[1]
    assert (server.returncode, "cret" in log, log.count(" GET /api/search 200 ")) == (0, False, 1)


def test_the_example_keeps_a_catalogue_in_step(tmp_path, photos, backbone):
    hxman.Collection(tmp_path / "shop").add(backbone=backbone)
    example = CHECKOUT / "examples/catalogue.py"
    printed = subprocess.check_output(
        [sys.executable, example, photos, tmp_path / "shop"], text=True
    )
    assert printed.splitlines()[:2] == ["{'added': 6}", "{'updated': 1, 'unchanged': 4}"]
    assert hxman.Collection(tmp_path / "shop").info()["images"] == 5


@pytest.mark.skipif(not hasattr(os, "fork"), reason="it forks the server")
def test_kills_of_the_server_lose_no_write(tmp_path, place, backbone):
    script = TESTS / "kills.py"
    printed = subprocess.check_output(
        [sys.executable, script, "2", place(tmp_path / "c"), backbone]
    )
    assert b"none was lost" in printed
