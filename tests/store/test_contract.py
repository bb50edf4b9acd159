"""The store protocol, with no backbone: each store beside plain NumPy, and beside the other."""

import random
from fnmatch import fnmatchcase

import cluster
import faiss
import numpy as np
import pytest
from asking import generations_kept, name_of
from rows import IMAGE, WIDTH, changes, coded, field_of, fill, found, model_of, nearest, vectors

from hxman.core.items import Partition
from hxman.core.records import Record
from hxman.messages.errors import AbsentError, BusyError
from hxman.schema.conditions import (
    EVERYTHING,
    Between,
    Covers,
    InSpace,
    Not,
    Wildcard,
    all_of,
    any_of,
    has,
)
from hxman.store.location import open_store
from hxman.store.opensearch.generation import Generation
from hxman.store.protocol import MAIN, NEXT, Change, Rows
from hxman.util.arrays import pack_signs, quantise, restore

pytestmark = pytest.mark.each_store

MANY = 10_500  # Past the result window, and enough for cells.


def numbers(hits):
    return [int(body) for body, *_ in hits]


def rare_label(n):
    return ("rare",) if n % 1000 == 0 else ("half",) if n % 2 else ()


@pytest.fixture(scope="module")
def large(tmp_path_factory, place):
    location = place(tmp_path_factory.mktemp("large"))
    if isinstance(location, str):
        location += "?shards=3"
    return fill(open_store(location), changes(vectors(MANY), terms=rare_label))


@pytest.mark.parametrize("bits", [5, 64, 72])
def test_hamming_distances_are_those_of_faiss(tmp_path, place, bits):
    rows, query = vectors(300), coded(vectors(1, seed=1), bits)
    store = fill(open_store(place(tmp_path)), changes(rows, bits), bits)
    peer = faiss.IndexBinaryFlat(8 * query.codes.shape[1])
    peer.add(coded(rows, bits).codes)
    hits = found(store, query, 50, "hamming")
    assert [distance for _, distance, _ in hits] == peer.search(query.codes, 50)[0][0].tolist()


@pytest.mark.parametrize("k", [10, MANY + 1])
def test_ties_go_to_the_earlier_item_however_many_are_asked(large, k):
    query = coded(vectors(1, seed=1))
    distances = np.bitwise_count(pack_signs(vectors(MANY)) ^ query.codes).sum(axis=1)
    assert numbers(found(large, query, k, "hamming")) == [*np.argsort(distances, stable=True)[:k]]


@pytest.mark.parametrize("exact", [True, False])
@pytest.mark.parametrize(("k", "label"), [(10, None), (10, "half"), (10, "rare"), (2500, None)])
def test_mode_best_finds_the_nearest_vectors(large, exact, k, label):
    stored, only = restore(quantise(vectors(MANY))), label and has(label)
    passing = np.array([n for n in range(MANY) if not label or label in rare_label(n)])
    kept = []
    for query in vectors(8 if k == 10 else 1, seed=2):
        hits = found(large, coded(query[None]), k, "best", only, exact=exact)
        assert [score for *_, score in hits] == pytest.approx(
            stored[numbers(hits)] @ query, abs=1e-4
        )
        kept.append(
            np.isin(passing[np.argsort(stored[passing] @ -query)[:k]], numbers(hits)).mean()
        )
    assert np.mean(kept) >= 0.97


def test_of_many_copies_the_first_are_found(tmp_path, place):
    rows = vectors(600)
    rows[::5] = rows[0]
    location = place(tmp_path)
    store = fill(
        open_store(f"{location}?shards=3" if "://" in str(location) else location), changes(rows)
    )
    assert numbers(found(store, coded(rows[:1]), 5)) == [0, 5, 10, 15, 20]


def test_a_cluster_scores_few_items_unless_a_filter_empties_their_cells(new_url, monkeypatch):
    rows, query = vectors(MANY), vectors(1, seed=3)
    is_far = rows @ query[0] < -0.03
    url, scored, top = new_url(), [], Generation.top
    store = fill(open_store(url), changes(rows, terms=lambda n: ("far",) * int(is_far[n])))

    def counting(generation, body):
        scored.append(generation.count_of(body["query"]["script_score"]["query"]))
        return top(generation, body)

    monkeypatch.setattr(Generation, "top", counting)
    assert found(store, coded(query)) == found(store, coded(query), exact=True)
    assert scored[0] < MANY / 3 < scored[1] == MANY

    monkeypatch.setattr("hxman.store.opensearch.ranking.budget", lambda count, k: 400)
    scored.clear()
    assert len(found(store, coded(query), 10, "best", has("far"))) == 10
    assert scored[0] < 100 <= scored[-1]

    fill(open_store(f"{url}?shards=2"), [])
    [index] = cluster.ask("GET", f"{name_of(url)}.*/_settings").values()
    assert index["settings"]["index"]["number_of_shards"] == "2"
    assert generations_kept(url) == 1


@pytest.mark.parametrize("mode", ["best", "hamming"])
def test_an_item_is_found_once_and_by_its_best_part(tmp_path, place, mode):
    parts, query = vectors(240).reshape(40, 6, WIDTH), vectors(1, seed=5)
    parts[7], parts[9, 5] = query + 0.01 * parts[7], query
    store = fill(open_store(place(tmp_path)), changes(parts))
    best = (restore(quantise(parts.reshape(-1, WIDTH))) @ query[0]).reshape(40, 6).max(axis=1)
    if mode == "hamming":
        best = -np.bitwise_count(pack_signs(parts) ^ pack_signs(query)).sum(2, int).min(axis=1)
    assert best[numbers(found(store, coded(query), 5, mode))].tolist() == sorted(best)[:-6:-1]


TERMS = ["a", "a\tb", "b[1]*", "b\\", "é", "狗", "😀"]
CONDITIONS = {
    EVERYTHING: lambda own: True,
    has(): lambda own: False,
    has("a", "狗"): lambda own: own & {"a", "狗"},
    all_of(has("a"), Not(has("é"))): lambda own: "a" in own and "é" not in own,
    any_of([Between("a\t", "b\\"), Between("狗", "😁")]): lambda own: (
        own & {"a\tb", "b[1]*", "狗", "😀"}
    ),
    Wildcard("b[1]?"): lambda own: any(fnmatchcase(term, "b[[]1]?") for term in own),
    Wildcard("*\\"): lambda own: "b\\" in own,
    Covers(((has("a"), 0.5), (has("é"), 0.3), (has("狗"), 0.2)), 0.6): lambda own: (
        "a" in own and own & {"é", "狗"}
    ),
}


@pytest.mark.parametrize("seed", [0, 1])
def test_a_store_agrees_with_a_dictionary_after_any_changes(tmp_path, place, seed, monkeypatch):
    for module in "postings_writer", "spaces":
        monkeypatch.setattr(f"hxman.store.local.{module}.CHUNK_BITS", 2)
    chance, store = random.Random(seed), fill(open_store(place(tmp_path)), [])
    held = {}  # By body, in order: terms and a vector's seed.
    for visit in range(3):
        with store.write() as writer:
            for step in range(14):
                act(writer, held, chance, f"{visit}.{step}")
        with store.read() as snapshot:
            for condition, passes in CONDITIONS.items():
                expected = [body for body, (terms, _) in held.items() if passes(terms)]
                assert [r.body for r in snapshot.records(snapshot.ids(condition))] == expected
                assert snapshot.count([condition]) == [len(expected)]
                hits = nearest(snapshot, coded(vectors(1, 9)), 99, "best", condition)
                assert {record.body: score for record, _, score in hits} == pytest.approx(
                    {b: vectors(1, held[b][1])[0] @ vectors(1, 9)[0] for b in expected}, abs=0.01
                )
            latest = snapshot.records(snapshot.ids(EVERYTHING, 2, newest=True))
            assert [record.body for record in latest] == list(held)[:-3:-1]


def act(writer, held, chance, new_body):
    action = chance.choice(["add"] * 4 + ["describe", "renew", "delete"] * 2 * bool(held))
    terms, seed = set(chance.sample(TERMS, 3)), chance.randrange(1000)
    rows, record = {field_of(): Rows.of(coded(vectors(1, seed)))}, Record(0, 0, new_body)
    if action != "add":
        record = chance.choice(writer.records(writer.ids(EVERYTHING)))
    if action == "describe":
        rows, seed = {}, held[record.body][1]
    elif held.pop(record.body, None):
        record = record._replace(order=0)
    if action == "delete":
        return writer.delete([record.id])
    held[record.body] = terms, seed
    return writer.put([Change(record, [IMAGE, *terms], rows)])


def test_spaces_are_filled_apart_and_replaced_in_one_step(tmp_path, place):
    store, query = fill(open_store(place(tmp_path)), changes(rows := vectors(6))), vectors(1, 3)
    before, short = found(store, coded(query), mode="hamming"), field_of(16)
    with store.write() as writer:
        writer.add_space(NEXT, model_of(16))
        records = writer.records(writer.ids(EVERYTHING))[:4]
        each = zip(records, changes(rows, 16), strict=False)
        writer.put([change._replace(record=record) for record, change in each])
        assert writer.count([InSpace(short[0].name), InSpace(field_of()[0].name)]) == [4, 6]
        assert found(store, coded(query), mode="hamming") == before
        writer.assign({MAIN: NEXT})
    assert sorted(numbers(found(store, coded(query, 16)))) == [0, 1, 2, 3]
    with store.write() as writer:
        writer.recode(MAIN, model_of(WIDTH), lambda _, stored: pack_signs(stored))
        assert (writer.spaces, writer.model(field_of()[0])) == ({MAIN: field_of()[0]}, b"96 bits")
    assert [hit[2] for hit in found(store, coded(query))] == sorted(
        (score for body, _, score in before if int(body) < 4), reverse=True
    )
    assert generations_kept(place(tmp_path)) == 1


def test_notes(tmp_path, place):
    with (store := fill(open_store(place(tmp_path)), [])).write() as writer:
        writer.note({"a/1": "x", "a/2": "y", "b": "z"})
        writer.note({"a/1": None, "a/2": "w"})
    with store.read() as snapshot:
        assert (snapshot.notes("a/"), len(snapshot.notes(""))) == ({"a/2": "w"}, 2)


def test_an_item_stays_readable_in_the_snapshot_that_found_it(tmp_path, place):
    store = fill(open_store(place(tmp_path)), changes(vectors(3)))
    with store.read() as snapshot:
        [(record, *_)] = nearest(snapshot, coded(vectors(1)), 1)
        with store.write() as writer:
            writer.delete(writer.ids(EVERYTHING))
        assert snapshot.records([record.id]) == [record]
        assert snapshot.rows(field_of(), [record.id])[record.id].vectors.shape == (1, WIDTH)


def test_a_large_batch_moves_items_between_terms(tmp_path, place):
    def terms_in_round(number, n):
        return [IMAGE, f"few {(n + number) % 200}", f"many {n * (number + 1) % 3}"]

    store = fill(open_store(place(tmp_path)), changes(vectors(600)))
    for number in range(3):
        with store.write() as writer:
            records = writer.records(writer.ids(EVERYTHING))
            writer.put([Change(r, terms_in_round(number, int(r.body)), {}) for r in records])
        with store.read() as snapshot:
            for term in "few 0", "few 56", "many 0", "many 1":
                expected = [str(n) for n in range(600) if term in terms_in_round(number, n)]
                assert [r.body for r in snapshot.records(snapshot.ids(has(term)))] == expected
    with store.check() as (_, faults_mended):
        assert faults_mended == 0


def test_a_job_that_runs_alone_is_the_last(tmp_path, place):
    store = fill(open_store(place(tmp_path)), [])
    with store.lock(Partition(2, 3)) as lock:
        lock.writer.put(changes(vectors(2)))
        assert [lock.finish(), lock.finish()] == [True, True]
        with pytest.raises(BusyError), store.write(wait=False):
            pass
    assert len(found(store, coded(vectors(1)))) == 2
    assert not store.needs_maintenance()


def test_a_check_creates_no_store(tmp_path, place):
    store = open_store(place(tmp_path / "c"))
    for opening in store.check, store.read:
        with pytest.raises(AbsentError), opening():
            pass
    assert not (tmp_path / "c").exists()
