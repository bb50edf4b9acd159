"""What the client guarantees, whatever the store asks of it."""

import json
import ssl
from datetime import UTC, datetime

import cluster
import opensearchpy
import pytest
import trustme
from proxy import proxy

from hxman import HxmanError
from hxman.store.opensearch.address import Address
from hxman.store.opensearch.client import Client
from hxman.store.opensearch.nodes import Nodes, UnreachableError


def client_of(url):
    return Client(Nodes(Address.parse(url)), patience=5)


def test_those_who_queue_for_a_frozen_cluster_do_not_each_wait_it_out(monkeypatch):
    clock = [0]

    def timing_out(*_, **__):
        clock[0] += 3
        raise opensearchpy.ConnectionTimeout("TIMEOUT", "", TimeoutError())

    monkeypatch.setattr("hxman.store.opensearch.nodes.monotonic", lambda: clock[0])
    monkeypatch.setattr(opensearchpy.Transport, "perform_request", timing_out)
    client = client_of("opensearch://127.0.0.1/c")
    for _ in range(5):
        with pytest.raises(UnreachableError, match="No OpenSearch node answers"):
            client.call("GET", "/")
    assert clock == [6]  # One request, and one ping.
    clock[0] += 2
    monkeypatch.setattr(opensearchpy.Transport, "perform_request", lambda *_, **__: {"is": "back"})
    assert client.call("GET", "/") == {"is": "back"}


def test_pages_pass_over_nothing_after_deletions(new_url):
    client = client_of(new_url())
    index, mapping = client.address.name, {"properties": {"order": {"type": "long"}}}
    client.create_index(index, {"settings": {"number_of_shards": 1}, "mappings": mapping}, 0, 0)
    client.write(index, {str(n): {"order": n} for n in range(5000)}, refresh=True)
    cluster.ask("POST", f"{index}/_forcemerge?max_num_segments=1")
    client.write(index, dict.fromkeys(map(str, range(600))), refresh=True)
    for query in {"match_all": {}}, {"range": {"order": {"gte": 0}}}:
        pages = client.pages(index, {"query": query, "sort": ["order"]})
        assert [hit["sort"][0] for page in pages for hit in page] == list(range(600, 5000))


@pytest.mark.parametrize(
    ("zones", "most", "expected"), [(1, 1, "0-1"), (2, 1, "0-1"), (2, 2, "0-3"), (3, 1, "0-2")]
)
def test_replicas_divide_among_zones_that_must_balance(zones, most, expected):
    created = []

    def balancing(request):
        settings = json.loads(request.body or "{}").get("settings", {})
        replicas = settings.get("number_of_replicas", settings.get("auto_expand_replicas", "0")[-1])
        if (int(replicas) + 1) % zones:
            reason = f"expected ... to be a multiple of total awareness attributes [{zones}];"
            return 400, {"error": {"type": "illegal_argument_exception", "reason": reason}}
        created.append(settings)
        return 200, {"shards_acknowledged": True}

    with proxy(balancing) as host:
        client = client_of(f"opensearch://{host}/c")
        client.create_index("c", {"settings": {"number_of_shards": 2}}, None, most)
        assert {"number_of_shards": 2, "auto_expand_replicas": expected} in created
        if zones > 1:
            with pytest.raises(HxmanError, match=f"{zones} zones; ask for replicas={zones - 1}"):
                client.create_index("c", {}, 0, most)


@pytest.mark.parametrize(
    ("name", "year", "is_known", "reason"),
    [
        ("127.0.0.1", 2020, True, "has expired"),
        ("other.invalid", 2099, True, "mismatch"),
        ("127.0.0.1", 2099, False, "local issuer"),
    ],
)
def test_a_refused_certificate_gives_its_reason(
    tmp_path, monkeypatch, name, year, is_known, reason
):
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert(name, not_after=datetime(year, 1, 1, tzinfo=UTC)).configure_cert(tls)
    (authority if is_known else trustme.CA()).cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("HXMAN_OPENSEARCH_CA", str(tmp_path / "ca.pem"))
    with proxy(lambda _: (200, {}), tls) as host, pytest.raises(HxmanError, match=reason):
        client_of(f"opensearch+https://{host}/c").call("GET", "/")
