"""What a visitor's token gives, and all that it does not."""

import time

import pytest
from test_api import client_of
from tiny import write_picture

import hxman

SHOP = "https://shop.example"
FROM_THE_SHOP = {"Origin": SHOP, "Sec-Fetch-Site": "cross-site"}
WRITER = {"Authorization": "Bearer w"}


@pytest.fixture
def shop(tmp_path, backbone):
    collection = hxman.Collection(tmp_path / "shop")
    collection.add(backbone=backbone)
    collection.upsert(
        {
            "key": f"P{number}",
            "image": write_picture(tmp_path / "hidden-folder" / f"{number}.png", number),
            "text": "unreleased kettle" if number == 0 else "red mug",
            "fields": {"price": number, "cost": 777, "supplier": "Zenith", "draft": number == 0},
        }
        for number in range(4)
    )
    collection.configure(public=["price"])
    return collection


@pytest.fixture
def client(shop, collection):
    return client_of(collection.location, shop.location, write_token="w", origins=[f"{SHOP}/"])


@pytest.fixture
def visitor(shop, client):
    headers = {"Authorization": f"Bearer {shop.token(where=['draft=false'])}", **FROM_THE_SHOP}

    def ask(path, method="GET", **options):
        answer = client.request(method, path, headers=headers, **options)
        assert answer.headers["access-control-allow-origin"] == SHOP
        # A refusal may repeat the visitor's own words.
        secrets = {"hidden-folder", "777,", "777}", "Zenith", "unreleased", "draft", shop.location}
        assert not [secret for secret in secrets if secret in answer.text and secret not in path]
        return answer

    return ask


def test_a_visitor_gets_a_page_within_the_forced_filter(shop, client, visitor):
    query = {"q": "mug", "where": "price<9 OR price>=0", "facets": ["price"], "sort": "-price"}
    [page] = visitor("/api/searches", "POST", json={"queries": [query]}).json()
    assert [result["fields"] for result in page["results"]] == [{"price": n} for n in (3, 2, 1)]
    assert (page["total"], page["facets"]) == (3, {"price": {"1": 1, "2": 1, "3": 1}})
    as_a_tag_asks = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "no-cors"}
    picture = client.get("/" + page["results"][0]["thumbnail"], headers=as_a_tag_asks)
    assert (picture.status_code, picture.headers["cross-origin-resource-policy"]) == (
        200,
        "cross-origin",
    )

    assert visitor("/api/keys/P1").json()["fields"] == {"price": 1}
    assert visitor(f"/api/items/{shop.get('P1')['id']}").json()["path"] is None
    assert {hit["key"] for hit in visitor("/api/search?similar=P1").json()} == {"P2", "P3"}
    assert not any("matched" in hit for hit in visitor("/api/search?q=zenith+kettle").json())
    suggested = [visitor(f"/api/suggestions?q={typed}&k=1").json() for typed in ("m", "zen", "unr")]
    assert suggested == [[{"value": "mug", "count": 3}], [], []]


def test_hidden_items_private_fields_and_other_routes_are_refused(shop, visitor):
    hidden = shop.get("P0")["id"]
    not_found = ["keys/P0", f"items/{hidden}", f"items/{hidden}/thumbnail", f"search?like={hidden}"]
    for route in *not_found, "search?similar=P0", "search?collection=c.hx":
        assert visitor(f"/api/{route}").status_code == 404, route
    for option in "where=NAME>1", "field=NAME=1", "sort=NAME", "facets=NAME", "group_by=NAME":
        private, absent = (
            visitor(f"/api/search?{option}".replace("NAME", n)) for n in ("cost", "soot")
        )
        assert (private.status_code, private.text) == (400, absent.text.replace("soot", "cost"))
    closed = ["/metrics", "/api/info", "/api/collections", "/api/settings", "/api/facets", "/"]
    for route in *closed, f"/api/items/{hidden + 1}/original", "/api/search?folder=/tmp":
        assert visitor(route).status_code == 403, route
    assert visitor("/api/keys/P1", "DELETE").status_code == 403
    assert visitor("/api/tokens", "POST", json={}).status_code == 403


def test_a_token_ends_when_it_is_changed_expires_or_is_withdrawn(shop, client, monkeypatch):
    def code_for(token):
        answer = client.get("/api/search", headers={"Authorization": f"Bearer {token}"})
        return answer.json()["code"] if answer.status_code == 401 else answer.status_code

    narrow = client.post("/api/tokens?collection=shop", json={"where": "price=1"}).json()["token"]
    wide = shop.token(expires_in=60)
    forged = f"{wide.rpartition('.')[0]}.{narrow.rpartition('.')[2]}"
    assert [code_for(token) for token in (narrow, wide, forged)] == [200, 200, "visitor.bad_token"]
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda now=time.time(): now + 62)  # noqa: B008
        assert (code_for(narrow), code_for(wide)) == (200, "visitor.expired")
    assert client.delete("/api/tokens?collection=shop").status_code == 204
    assert code_for(narrow) == "visitor.bad_token"


def test_no_token_until_the_public_fields_are_named_and_none_with_a_misspelt_filter(shop):
    with pytest.raises(hxman.HxmanError, match="no field called drat"):
        shop.token(where=["drat!=true"])
    shop.configure(public=None)
    with pytest.raises(hxman.HxmanError, match="which fields visitors may see"):
        shop.token()


def test_another_sites_page_needs_a_token_and_its_origin_allowed(shop, client):
    assert client.get("/api/search").status_code == 200
    assert client.get("/api/search", headers=FROM_THE_SHOP).status_code == 401
    with_token = {"Authorization": f"Bearer {shop.token()}", **FROM_THE_SHOP}
    elsewhere = client.get("/api/search", headers=with_token | {"Origin": "https://other.example"})
    assert (elsewhere.status_code, elsewhere.headers.get("access-control-allow-origin")) == (
        403,
        None,
    )
    asking = {
        "Access-Control-Request-Method": "POST",
        "Access-Control-Request-Headers": "authorization",
    }
    assert client.options("/api/searches", headers=FROM_THE_SHOP | asking).status_code == 200


def test_the_owner_configures_deletes_teaches_and_watches(shop, client):
    def write(method, route, body):
        assert client.request(method, f"/api/{route}", json=body).status_code == 401
        return client.request(
            method, f"/api/{route}?collection=shop", json=body, headers=WRITER
        ).json()

    assert write("PATCH", "settings", {"synonyms": ["mug, cup"]})["public"] == ["price"]
    assert write("PUT", "clicks", {"clicks": [{"query": "cup", "key": "P2"}]})["queries"] == 1
    assert write("POST", "delete", {"where": ["price<1"]}) == [{"key": "P0", "status": "deleted"}]
    for asked in "q=cup", "q=cup&offset=1", "q=cup&where=price>9", "where=price>9":
        client.get(f"/api/search?collection=shop&{asked}")
    client.get("/api/ready")
    metrics = client.get("/metrics").text
    for found in "something", "nothing":
        assert f'hxman_searches_total{{collection="shop",found="{found}"}} 1.0' in metrics
    assert (
        f'hxman_build_info{{version="{client.get("/api/version").json()["version"]}"}}' in metrics
    )
