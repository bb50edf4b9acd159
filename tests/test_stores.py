"""The store protocol, with no backbone: each store beside plain NumPy, and beside the other."""

import random
from pathlib import Path

import cluster
import faiss
import numpy as np
import pytest
from asking import generations_kept, name_of
from rows import SOURCE, WIDTH, changes, coded, fill, found, model_of, vectors

from hxman.arrays import pack_signs, quantise, restore
from hxman.features import MODALITIES
from hxman.items import Content, Entry, Filter, Skip, Source
from hxman.store.location import open_store
from hxman.store.opensearch.generation import Generation
from hxman.store.protocol import Change

pytestmark = pytest.mark.each_store

MANY = 10_500  # Past the result window, and enough for cells.


def numbers(hits):
    return [int(Path(path).stem) for path, *_ in hits]


def rare_label(n):
    return ("rare",) if n % 1000 == 0 else ("half",) if n % 2 else ()


@pytest.fixture(scope="module")
def large(tmp_path_factory, place):
    location = place(tmp_path_factory.mktemp("large"))
    if isinstance(location, str):
        location += "?shards=3"
    return fill(open_store(location), changes(vectors(MANY), labels=rare_label))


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
    stored, only = restore(quantise(vectors(MANY))), label and Filter(labels=(label,))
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
    store = fill(open_store(url), changes(rows, labels=lambda n: ("far",) * int(is_far[n])))

    def counting(generation, body):
        scored.append(generation.count_of(body["query"]["script_score"]["query"]))
        return top(generation, body)

    monkeypatch.setattr(Generation, "top", counting)
    assert found(store, coded(query)) == found(store, coded(query), exact=True)
    assert scored[0] < MANY / 3 < scored[1] == MANY

    monkeypatch.setattr("hxman.store.opensearch.ranking.budget", lambda count, k: 400)
    scored.clear()
    assert len(found(store, coded(query), 10, "best", Filter(labels=("far",)))) == 10
    assert scored[0] < 100 <= scored[-1]

    fill(open_store(f"{url}?shards=2"), [])
    [index] = cluster.ask("GET", f"{name_of(url)}.*/_settings").values()
    assert index["settings"]["index"]["number_of_shards"] == "2"
    assert generations_kept(url) == 1


SOURCES = [Source(Path(f"/{name}"), Path("/")) for name in ("a", "b.csv")]
FILTERS = [
    None,
    Filter(labels=("x",)),
    Filter(fields=(("size", "true"),)),
    Filter(first_day="2021"),
    Filter(last_day="2020-06"),
    Filter(folder=Path("wh*t")),
    Filter(folder=Path("/what")),
]


def act(writer, seed):
    """One change, chosen by the seed and by what both stores should hold alike."""
    choose = random.Random(seed).choice
    source = choose(SOURCES)
    listed = sorted(writer.items(source), key=lambda item: item.entry.key)
    action = choose(["save"] * 8 + ["unlist", "delete", "forget", "recode"])
    if action == "recode":
        return writer.recode(model_of(WIDTH), lambda _, rows: pack_signs(rows))
    if action == "forget":
        return writer.forget(source)
    if action != "save":
        return getattr(writer, action)([choose(listed)] if listed else [])
    path, modality = choose(["what/1.png", "Wh*t/2.png", "caf\udce9.png"]), choose(MODALITIES)
    fields = {"Size": choose([True, "XL", None, 1.5])}
    entry = Entry(
        modality, path, "" if modality == "image" else "red", 0, choose([(), ("x",)]), fields
    )
    namesakes = writer.images_named(entry.name) if modality == "image" else listed
    same = [item.id for item in namesakes if item.entry.key == entry.key]
    number = choose(range(4))
    taken = ["", "2020-06-30T12:00:00", "2021-01-01T00:00:00", ""][number] * (modality == "image")
    is_known = writer.knows(modality, str(number))
    row = None if is_known else coded(vectors(1, number))
    writer.begin(source, [Skip(Entry("image", f"{number}.bad"), "empty")], writer.skips(source)[:1])
    writer.save(source, [Change(entry, Content(str(number), "", taken), [*same, None][0], row)])
    return is_known


def state(store):
    """Without the ids, which are each store's own."""

    def told(items):
        return [(item.source.path, item.entry, item.content) for item in items]

    def any_order(items):
        return sorted(map(repr, told(items)))

    with store.read() as snapshot:
        facts = [(source, snapshot.skips(source)) for source in snapshot.sources()]
        for modality in MODALITIES:
            facts += [
                told(snapshot.listings(modality)),
                any_order(snapshot.with_digest(modality, "1")),
            ]
            for only in FILTERS:
                hits = snapshot.search(modality, coded(vectors(1, 9)), 99, "best", only)
                facts += [[(told(snapshot.item(h.id)), h.score, h.distance) for h in hits]]
            for item_id in snapshot.newest(modality, 3):
                facts += [told(snapshot.item(item_id)), any_order(snapshot.partners(item_id))]
    return facts


@pytest.mark.parametrize("seed", [0, 1])
def test_both_stores_agree_after_any_changes(tmp_path, new_url, seed):
    stores = open_store(tmp_path), open_store(new_url())
    with stores[0].write() as folder, stores[1].write() as remote:
        folder.start(model_of(WIDTH)), remote.start(model_of(WIDTH))
        for step in range(1000 * seed, 1000 * seed + 48):
            assert act(folder, step) == act(remote, step)
            if step % 6 == 5:
                assert state(stores[0]) == state(stores[1])


def test_an_item_stays_readable_in_the_snapshot_that_found_it(tmp_path, place):
    store = fill(open_store(place(tmp_path)), changes(vectors(3)))
    with store.read() as snapshot:
        [hit] = snapshot.search("image", coded(vectors(1)), 1, "best")
        with store.write() as writer:
            assert writer.forget(SOURCE) == 3
        assert str(snapshot.item(hit.id)[0].file) == hit.path
        assert snapshot.vectors("image", [hit.id]).shape == (1, WIDTH)
