"""What can go wrong between hxman and a cluster."""

import socket
import ssl
import sys
from base64 import b64decode, b64encode
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import cluster
import pytest
import trustme
from asking import name_of, ranking
from proxy import proxy
from rows import IMAGE, changes, coded, fill, found, vectors

from hxman import Collection, HxmanError
from hxman.core.items import Partition
from hxman.schema.conditions import has
from hxman.store.location import open_store
from hxman.store.opensearch.lease import Lease

QUERY = coded(vectors(1, seed=1))
BUSY = {"type": "rejected_execution_exception", "reason": "the queue is full"}


@pytest.fixture(scope="module")
def small(new_url):
    fill(open_store(url := new_url()), changes(vectors(20)))
    return url


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr("hxman.store.opensearch.store.READING_PATIENCE", 0.3)
    monkeypatch.setattr("hxman.store.opensearch.lease.SECONDS_TO_LAPSE", 1.5)


@contextmanager
def through(url, meddle):
    with proxy(meddle) as host:
        yield open_store(f"opensearch://{host}/{name_of(url)}")


def is_bulk_of_items(request):
    return "_bulk" in request.path and "." in request.path


def count(url):
    with open_store(url).read() as snapshot:
        return snapshot.count([has(IMAGE)])[0]


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("opensearch://admin:hunter2@127.0.0.1/a", "HXMAN_OPENSEARCH_PASSWORD"),
        ("opensearch://127.0.0.1/a?password=hunter2", "only shards=N"),
        ("opensearch://127.0.0.1:hunter2/a", "HOST:9200/NAME"),
        ("https://127.0.0.1/a", "HOST:9200/NAME"),
        ("127.0.0.1:9200/a", "HOST:9200/NAME"),
        ("opensearch//127.0.0.1:9200/a", "HOST:9200/NAME"),
        (Path("opensearch://127.0.0.1/a"), "HOST:9200/NAME"),
        *((f"opensearch://127.0.0.1/{name}", "/NAME") for name in ("", "A", "*", "a,b", "_all")),
        ("opensearch://127.0.0.1/a?shards=0", "from 1 to"),
    ],
)
def test_a_wrong_url_is_explained_and_not_repeated(url, message):
    with pytest.raises(HxmanError, match=message) as refusal:
        Collection(url)
    assert "hunter2" not in str(refusal.value)


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "hxman.store.opensearch.store", None)
    with pytest.raises(HxmanError, match=r"\[opensearch\]"):
        Collection("opensearch://127.0.0.1/a")


@pytest.mark.parametrize("listens", [False, True])
def test_a_dead_or_silent_cluster_gets_one_sentence(monkeypatch, listens):
    monkeypatch.setattr("hxman.store.opensearch.nodes._PING_SECONDS", 0.2)
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        if listens:
            port.listen()
        with pytest.raises(HxmanError, match="No OpenSearch node answers"):
            Collection(f"opensearch://127.0.0.1:{port.getsockname()[1]}/a").info()


@pytest.mark.parametrize("answer", [(200, "<p>Hello</p>"), (200, {}), (404, "<p>No</p>")])
def test_another_kind_of_server_is_told_apart(answer):
    with proxy(lambda _: answer) as host, pytest.raises(HxmanError, match="check the URL"):
        Collection(f"opensearch://{host}/a").info()


def test_another_node_takes_over(small):
    with proxy(lambda _: None) as dead:
        url = small.replace("://", f"://{f'{dead},' * 9}")
        assert {count(url) for _ in range(5)} == {20}


def test_a_node_that_is_cut_off_from_the_others_is_left(small):
    with proxy(lambda _: (503, {"error": {"type": "cluster_block_exception"}})) as lonely:
        store = open_store(small.replace("://", f"://{lonely},"))
        store._nodes._chosen = store._nodes._all[0]
        assert found(store, QUERY) == found(open_store(small), QUERY)


def test_a_write_that_lands_late_undoes_nothing(new_url):
    held = []

    def holding_the_first(request):
        if is_bulk_of_items(request) and not held:
            return held.append(request)
        return request.passed_on()

    with through(url := new_url(), holding_the_first) as store:
        fill(store, changes(vectors(3)))
    with open_store(url).write() as writer:
        writer.delete(writer.ids(has(IMAGE)))
    assert held[0].passed_on()[0] == 200
    assert count(url) == 0


def test_only_the_items_that_were_turned_away_are_sent_again(new_url):
    sent = []

    def turning_every_other_away(request):
        if not is_bulk_of_items(request):
            return request.passed_on()
        lines = request.body.splitlines(keepends=True)
        sent.append(len(lines) // 2)
        if len(sent) == 2:
            return 429, {"error": BUSY}
        request.body = b"".join(line for n, line in enumerate(lines) if n % 4 < 2)
        status, reply = request.passed_on()
        refused = {"index": {"status": 429, "error": BUSY}}
        items = [item for done in reply["items"] for item in (done, refused)][: sent[-1]]
        return status, reply | {"errors": True, "items": items}

    with through(url := new_url(), turning_every_other_away) as store:
        fill(store, changes(vectors(8)))
    assert (sent, count(url)) == ([8, 4, 4, 2, 1], 8)


def test_an_item_that_the_engine_rejects_is_an_error(new_url):
    def spoiling(request):
        request.body = request.body.replace(b'"order": ', b'"unmapped": 1, "order": ', 1)
        return request.passed_on()

    with (
        through(
            new_url(), lambda r: spoiling(r) if is_bulk_of_items(r) else r.passed_on()
        ) as store,
        pytest.raises(HxmanError, match="unmapped"),
    ):
        fill(store, changes(vectors(3)))


def test_every_write_may_be_done_twice(new_url):
    seen = set()

    def losing_each_first_answer(request):
        outcome, key = request.passed_on(), (request.path, request.body)
        if request.command in ("GET", "HEAD") or key in seen or len(seen) > 40:
            return outcome
        seen.add(key)
        return outcome if "if_seq_no" in request.path and len(seen) % 2 else None

    with through(url := new_url(), losing_each_first_answer) as store:
        fill(store, changes(vectors(5)))
    assert count(url) == 5
    assert cluster.ask("GET", f"{name_of(url)}/_doc/hxman")["_source"]["writers"] == {}


@pytest.mark.usefixtures("impatient")
@pytest.mark.parametrize(
    "fault",
    [
        {"timed_out": True},
        {"_shards": {"total": 3, "successful": 2, "failed": 1}},
        {"_shards": {"total": 3, "successful": 2, "failed": 0}},
    ],
)
def test_partial_results_are_never_shown(small, fault):
    faults = []

    def partial(request):
        status, reply = request.passed_on()
        if b"script" in request.body and faults:
            return status, reply | faults.pop() | {"hits": {"hits": reply["hits"]["hits"][1:]}}
        return status, reply

    with through(small, partial) as store:
        faults += [fault]
        assert found(store, QUERY) == found(open_store(small), QUERY)
        faults += [fault] * 1000
        with pytest.raises(HxmanError, match="only some of its shards"):
            found(store, QUERY)


def test_tls_and_credentials(small, tmp_path, monkeypatch, caplog):
    caplog.set_level("DEBUG")
    caplog.set_level("DEBUG", "opensearch")
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    secret = b64encode("ann:hunter2€".encode()).decode()

    def guard(request):
        is_known = request.headers["Authorization"] == f"Basic {secret}"
        return request.passed_on() if is_known else (401, "Unauthorized")

    with proxy(guard, tls) as host:
        url = f"opensearch+https://{host}/{name_of(small)}"
        for complaint, variable, value in (
            ("not trusted", "CA", str(tmp_path / "ca.pem")),
            ("other credentials", "USER", "ann"),
            ("Set both", "PASSWORD", "hunter2"),
            ("other credentials", "PASSWORD", "hunter2€"),
        ):
            with pytest.raises(HxmanError, match=complaint):
                count(url)
            monkeypatch.setenv(f"HXMAN_OPENSEARCH_{variable}", value)
        assert count(url) == 20
    assert host in caplog.text
    assert "hunter2" not in caplog.text
    assert secret not in caplog.text
    with pytest.raises(HxmanError, match="unencrypted"):
        Collection("opensearch://search.invalid/a")  # Refused before anything is looked up.


@pytest.mark.usefixtures("impatient")
def test_different_parts_write_at_once_and_the_same_part_waits(small, caplog):
    def is_last(partition):
        with open_store(small).lock(partition) as lock:
            return lock.finish()

    with ThreadPoolExecutor() as others:
        with open_store(small).lock(Partition(1, 2)):
            assert not is_last(Partition(2, 2))
            waiting = [
                others.submit(is_last, share) for share in (Partition(1, 2), Partition(2, 3), None)
            ]
            with pytest.raises(TimeoutError):
                waiting[0].result(timeout=3)  # Twice the time that a dead run's lease lasts.
            assert not any(run.done() for run in waiting)
        assert all(run.result() for run in waiting)
    assert "Waiting for part 1/2 on" in caplog.text


@pytest.mark.usefixtures("impatient")
def test_a_stalled_run_is_replaced_and_writes_no_more(new_url, monkeypatch):
    monkeypatch.setattr(Lease, "_keep_alive", lambda _: None)
    store = fill(open_store(url := new_url()), [])

    def stalling():
        with store.write() as stalled:
            fill(store, changes(vectors(2)))
            stalled.put(changes(vectors(3)))

    with pytest.raises(HxmanError, match="has taken over"):
        stalling()
    assert count(url) == 2


def test_foreign_indices_and_newer_formats_are_left_alone(new_url):
    cluster.ask("PUT", f"{name_of(foreign := new_url())}/_doc/1", {"theirs": 1})
    with pytest.raises(HxmanError, match="another program's"):
        fill(open_store(foreign), [])
    cluster.ask("PUT", f"{name_of(url := new_url())}.backup")
    fill(open_store(url), [])
    assert "error" not in cluster.ask("GET", f"{name_of(url)}.backup")
    cluster.ask("POST", f"{name_of(url)}/_update/hxman", {"doc": {"format": 9}})
    with pytest.raises(HxmanError, match="cluster format 9"):
        count(url)


def test_a_damaged_row_is_found_and_encoded_again(tmp_path, new_url, photos, backbone):
    (collection := Collection(new_url())).add(photos, backbone=backbone)
    before = ranking(collection)
    with collection._store.write() as writer:
        index = writer._generation.index
    asked = {"size": 1, "docvalue_fields": ["codes-*", "vectors-*"]}
    [hit] = cluster.ask("POST", f"{index}/_search", asked)["hits"]["hits"]
    rows = {name: b64decode(value + "==") for name, [value] in hit["fields"].items()}
    harmed = {
        n: b64encode(row[::-1] if "vectors" in n else row).decode() for n, row in rows.items()
    }
    spaces = {"spaces": [name.split("-")[1] for name in rows]}
    cluster.ask("PUT", f"{index}/_doc/{hit['_id']}?refresh=true", hit["_source"] | harmed | spaces)
    assert ranking(collection) != before
    with pytest.raises(HxmanError, match="run hxman check"):
        collection.copy(tmp_path / "copy")
    assert [collection.check().repaired for _ in range(2)] == [1, 0]
    assert ranking(collection) == before
