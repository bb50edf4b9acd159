import io
import os
import re
import threading
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

import httpx
import pytest
from fastapi.testclient import TestClient
from PIL import Image
from serving import served
from tiny import colour_of, write_picture, write_rows

import hxman
from hxman.server import limits, response_schemas
from hxman.server.app import create_app
from hxman.server.library import Library

pytestmark = pytest.mark.each_store


def client_of(*collections, **options):
    return TestClient(create_app(Library(collections), **options), base_url="http://localhost")


@pytest.fixture(scope="module")
def shop(tmp_path_factory, pairs, model, place):
    folder = place(tmp_path_factory.mktemp("served") / "shop")
    hxman.Collection(folder).add(pairs, model=model)
    return folder


@pytest.fixture(scope="module")
def client(shop):
    return client_of(shop)


def page(client, *parts, **options):
    return client.post("/api/searches", json={"queries": [{"parts": parts, **options}]}).json()[0]


def test_both_searches_give_the_librarys_list(client, shop, pairs):
    def expected(*text, **options):
        return [hit.as_json() for hit in hxman.Collection(shop).search(*text, **options)]

    assert client.get("/api/search?q=red&k=3").json() == expected("red", k=3)
    assert client.get("/api/search?q=red&k=3&offset=3").json() == expected("red", k=6)[3:]
    asked = "q=red&add=2:blue&subtract=green&label=blue&field=sku=S2&mode=hamming&find=texts"
    assert client.get(f"/api/search?{asked}").json() == expected(
        "red",
        add=[(2, "blue")],
        subtract=["green"],
        labels=["blue"],
        fields={"sku": "S2"},
        mode="hamming",
        find="texts",
    )
    picture = pairs.parent / "images/4.png"
    found = client.post("/api/search?k=2", files={"image": picture.read_bytes()}).json()
    assert found == expected(image=picture, k=2)
    upload = client.post("/api/uploads", files={"image": picture.read_bytes()}).json()["id"]
    assert [r["id"] for r in page(client, {"upload": upload}, k=2)["results"]] == [
        hit["id"] for hit in found
    ]


def test_a_known_query_is_judged_by_labels_and_an_unknown_one_is_not(client):
    known = page(client, {"text": "a red square 3"}, k=45)
    assert known["searched"] == 45
    for result in known["results"]:
        assert result["right"] == (colour_of(int(Path(result["path"]).stem)) == "red")
    assert {result["right"] for result in page(client, {"text": "red"})["results"]} == {None}


def test_without_labels_only_the_partner_is_right(tmp_path, collection):
    rows = [("image", "text"), ("photos/0.png", "red"), ("photos/1.png", "green")]
    collection.add(write_rows(tmp_path / "p.csv", rows))
    client = client_of(collection.info()["collection"])
    [own] = [result for result in page(client, {"text": "green"})["results"] if result["right"]]
    assert (Path(own["path"]).name, own["captions"]) == ("1.png", ["green"])
    verdicts = {r["text"]: r["right"] for r in page(client, {"item": own["id"]})["results"]}
    assert verdicts == {"green": True, "red": False}


def test_an_explanation_agrees_with_the_hit(client):
    parts = [{"text": "A red square"}]
    [hit] = page(client, *parts, k=1)["results"]
    query, item = (
        client.post("/api/explain", json={"parts": parts, "item": hit["id"]}).json().values()
    )
    assert query["model_id"] == item["model_id"] == client.get("/api/info").json()["model_id"]
    assert sum(a != b for a, b in zip(query["bits"], item["bits"], strict=True)) == hit["distance"]
    assert [word for word, _ in query["words"]] == ["a", " red", " square", ""]
    assert sum(weight for _, weight in query["words"]) == pytest.approx(1)
    assert [sum(map(sum, item["regions"])), len(item["regions"])] == pytest.approx([1, 7])


def test_a_page_says_what_was_understood_and_an_explanation_follows_it(tmp_path, backbone):
    for number, year in enumerate([2021, 2022]):
        write_picture(tmp_path / f"dated/IMG_{year}0115_120000.png", number)
    hxman.Collection(tmp_path / "c").add(tmp_path / "dated", backbone=backbone)
    client = client_of(tmp_path / "c")

    answer = page(client, {"text": "red 2021"})
    response_schemas.PageJson.model_validate(answer)
    reading = {"kind": "date", "text": "2021", "value": "2021", "remainder": "red"}
    assert answer["understood"] == [reading | {"description": "date: 2021"}]
    [hit] = answer["results"]
    for options in {"parse": False}, {"literal": ["2021"]}:
        undone = page(client, {"text": "red 2021"}, **options)
        assert (undone["understood"], len(undone["results"])) == ([], 2)

    def query_bits(text, **options):
        question = {"parts": [{"text": text}], "item": hit["id"], **options}
        return client.post("/api/explain", json=question).json()["query"]["bits"]

    assert query_bits("red") == query_bits("red 2021") != query_bits("red 2021", literal=["2021"])


def test_a_cut_query_is_reported_to_whoever_asked(client):
    for _ in range(2):
        answer = page(client, {"text": "red " * 50})
        [note] = answer["notes"]
        assert "Only the first 12 tokens" in note
        assert [notice["detail"] for notice in answer["notices"]] == [note]


def test_a_refusal_has_a_code_and_comes_in_the_language_that_is_asked_for(client):
    english = client.get("/api/items/999", headers={"Accept-Language": "zh"}).json()
    assert english == {
        "detail": "There is no item 999; it may have been removed.",
        "code": "shown_item.absent",
        "parameters": {"id": 999},
    }
    chinese = client.get("/api/items/999", headers={"Hxman-Language": "zh"}).json()
    assert chinese == english | {"detail": "没有编号为 999 的内容，可能已被移除。"}
    assert client.get("/api/items/999", headers={"Hxman-Language": "../en"}).json() == english

    nested = client.get("/api/search?q=red&min_score=5").json()["parameters"]
    assert nested["name"] == {"code": "search_option.min_score", "parameters": {}}
    assert client.get("/api/nothing").json()["code"] == "http.refused"


def test_answers_have_the_members_that_the_reference_gives(client):
    [item] = client.get("/api/items?k=1").json()
    parts = [{"text": "red " * 50}]
    for schema, answer in [
        (response_schemas.ItemJson, item),
        (response_schemas.HitJson, client.get("/api/search?q=red").json()[0]),
        (response_schemas.PageJson, page(client, *parts)),
        (response_schemas.CountJson, client.get("/api/months").json()[0]),
        (response_schemas.FacetsJson, client.get("/api/facets?label=none").json()),
        (response_schemas.InfoJson, client.get("/api/info").json()),
        (response_schemas.SummaryJson, client.get("/api/collections").json()[0]),
        (response_schemas.SessionJson, client.get("/api/session").json()),
        (response_schemas.NoticeJson, client.get("/api/search?k=0").json()),
        (
            response_schemas.ExplanationJson,
            client.post("/api/explain", json={"parts": parts, "item": item["id"]}).json(),
        ),
    ]:
        schema.model_validate(answer)


def test_the_server_sees_new_items_and_odd_names(tmp_path, collection, photos):
    client = client_of(collection.info()["collection"])
    assert client.get("/api/info").json()["images"] == 6
    odd = write_picture(photos / os.fsdecode(b"caf\xe9 <b>.png"), 9)
    (photos / "empty.jpg").touch()
    collection.add()
    [newest] = client.get("/api/items?k=1").json()
    assert newest == client.get(f"/api/items/{newest['id']}").json()
    assert newest["path"] == str(odd)
    assert list(client.get("/api/info").json()["skipped"]) == [str(photos / "empty.jpg")]

    thumbnail = client.get(newest["thumbnail"]).content
    assert Image.open(io.BytesIO(thumbnail)).format == "JPEG"
    odd.unlink()
    assert client.get(newest["thumbnail"]).content == thumbnail
    assert client.get(newest["thumbnail"] + "&size=large").status_code == 404


def blank_png(side):
    Image.new("1", (side, side)).save(buffer := io.BytesIO(), "PNG")
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("route", "sent", "status", "reason"),
    [
        ("search?add=0:red", None, 400, "query is empty"),
        ("search?q=a&k=1001", None, 422, "k: .*1000"),
        ("search?q=" + "a" * 2001, None, 422, "2000 characters"),
        ("search?q=a&since=May", None, 400, "is no date"),
        ("search?q=a&image=/etc/hosts", None, 422, "image: Extra"),
        ("search?q=a&collection=..", None, 404, "collections here are: {name}"),
        ("items/999", None, 404, "no item 999"),
        (f"items/{2**64}/thumbnail", None, 422, "id"),
        ("uploads/gone", None, 404, "choose it again"),
        ("search", lambda: {"files": {"image": b"junk"}}, 400, "not an image"),
        ("search", lambda: {"files": {"image": blank_png(8001)}}, 413, "64 megapixels"),
        ("uploads", lambda: {"files": {"image": bytes(30_000_001)}}, 413, "30 MB"),
        ("searches", lambda: {"content": iter([bytes(600_000)] * 2)}, 413, "1 MB"),
        ("searches", lambda: {"json": {"queries": [{"parts": [{}]}]}}, 422, "exactly one"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else None,
)
def test_refusals_give_their_reason(client, shop, route, sent, status, reason):
    answer = client.post(f"/api/{route}", **sent()) if sent else client.get(f"/api/{route}")
    assert answer.status_code == status
    assert re.search(reason.format(name=Path(shop).name), answer.json()["detail"])
    assert list(answer.json()) == ["detail", "code", "parameters"]


def test_hosts_and_other_sites(shop):
    client = client_of(shop, hosts=["Photos.example"])

    def status(**headers):
        named = {name.replace("_", "-"): value for name, value in headers.items()}
        return client.get("/api/info", headers=named).status_code

    hosts = "127.0.0.1:80", "[::1]:80", "photos.example:8443", "localhost.example", "192.0.2.1"
    assert [status(host=host) for host in hosts] == [200, 200, 200, 400, 400]
    assert status(sec_fetch_site="cross-site", sec_fetch_mode="no-cors") == 403
    assert "default-src 'self'" in client.get("/").headers["content-security-policy"]


def test_a_token_is_a_bearer_or_becomes_a_cookie(shop):
    client = client_of(shop, token="se;cret")
    for route in "/", "/?token=wrong", "/api/info", "/api/items/1/thumbnail":
        assert client.get(route).status_code == 401
    assert client.get("/api/health").status_code == 200
    assert client.get("/api/info", headers={"authorization": "Bearer se;cret"}).status_code == 200
    assert client.get("/?token=se%3Bcret&q=red").url == "http://localhost/?q=red"
    assert client.get("/api/info").status_code == 200
    with pytest.raises(hxman.HxmanError, match="needs a token"):
        hxman.serve(shop, host="0.0.0.0")


def test_a_full_queue_turns_requests_away_at_once(shop, monkeypatch):
    monkeypatch.setattr(limits, "WAITING", 1)
    monkeypatch.setattr("hxman.util.environment.cores", lambda: 1)
    release = threading.Event()
    monkeypatch.setattr(Library, "hits", lambda *_: release.wait(30) and [])
    with client_of(shop) as client, ThreadPoolExecutor(3) as threads:
        answers = as_completed([threads.submit(client.get, "/api/search?q=a") for _ in range(3)])
        first = next(answers).result()
        assert (first.status_code, client.get("/api/health").status_code) == (503, 200)
        release.set()
        assert [answer.result().status_code for answer in answers] == [200, 200]


def test_the_command_serves_and_says_when_its_port_is_taken(shop):
    with served(shop) as address:
        assert (
            len(httpx.get(f"{address}api/search?q=red", timeout=60, trust_env=False).json()) == 10
        )
        with pytest.raises(hxman.HxmanError, match="already in use"):
            hxman.serve(shop, port=httpx.URL(address).port)
