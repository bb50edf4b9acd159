"""Pair codes in a collection. The model's pair coder is random, so any stale code shows."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from tiny import write_picture, write_rows

import hxman
from hxman.index.pair_space import pair_field
from hxman.ingest.stages.pairs import PairStage
from hxman.methods.pairs.network import Gate, PairNetwork
from hxman.methods.pairs.training import TrainedPairNetwork
from hxman.models.file import read_model, to_bytes
from hxman.search.service import SearchService
from hxman.store.protocol import PAIR

pytestmark = pytest.mark.each_store

TITLES = ["a red square", "photo of green", "a blue square", "blue photo", "green", ""]


@pytest.fixture(scope="module")
def pair_model(tmp_path_factory, model):
    plain = read_model(model)
    torch.manual_seed(0)
    network = PairNetwork(plain.bits, Gate)
    for weights in network.parameters():
        torch.nn.init.normal_(weights, std=0.3)
    centres = {f"{side}_centre": plain.method.state[f"{side}.mean"] for side in ("image", "text")}
    coder = TrainedPairNetwork(network, centres, plain.bits).coder()
    file = tmp_path_factory.mktemp("pair-model") / "model"
    file.write_bytes(to_bytes(replace(plain, pair_coders={plain.bits: coder})))
    return file


def table_of(folder, titles):
    rows = [(f"photos/{number}.png", title) for number, title in enumerate(titles)]
    return write_rows(folder / "shop.csv", [("image", "text"), *rows])


@pytest.fixture
def shop(tmp_path, photos, pair_model, place):
    collection = hxman.Collection(place(tmp_path / "shop.hx"))
    collection.add(table_of(tmp_path, TITLES), model=pair_model)
    return collection


def bits_of(code):
    return "".join(map(str, np.unpackbits(code, bitorder="little")))


def encoded_codes(folder, model, titles):
    """What `encode` gives: the pair's code or, for a photo without a title, its own."""
    rows = [(f"photos/{number}.png", title or "red") for number, title in enumerate(titles)]
    table = write_rows(folder / "all.csv", [("image", "text"), *rows])
    hxman.encode(table, folder / "codes.npz", model=model)
    codes = np.load(folder / "codes.npz")
    return {
        f"{number}.png": bits_of(codes["fused_codes" if title else "image_codes"][number])
        for number, title in enumerate(titles)
    }


def codes_in(collection):
    """Each photo's code as `explain` shows it, after a check that the search ranks by that."""
    hits = collection.search("square", find="images", mode="hamming", words=False, k=20)
    codes = {}
    for hit in hits:
        explained = collection.explain(hit.id, "square")
        differing = sum(map(str.__ne__, explained.query.bits, explained.item.bits))
        assert differing == hit.distance
        codes[hit.path.rpartition("/")[2]] = explained.item.bits
    distances = [hit.distance for hit in hits]
    assert distances == sorted(distances)
    first = collection.search("square", find="images", mode="hamming", words=False, k=2)
    assert [hit.distance for hit in first] == distances[:2]
    return codes


def test_hamming_search_uses_them_and_default_search_is_as_without(
    shop, tmp_path, model, pair_model
):
    assert codes_in(shop) == encoded_codes(tmp_path, pair_model, TITLES)
    plain = hxman.Collection(tmp_path / "plain.hx")
    plain.add(tmp_path / "shop.csv", model=model)
    assert [name for name, code in codes_in(plain).items() if code == codes_in(shop)[name]] == [
        "5.png"
    ]
    with_pairs, without = (each.search("a red photo") for each in (shop, plain))
    assert [(hit.path, hit.score) for hit in with_pairs] == [
        (hit.path, hit.score) for hit in without
    ]


def test_a_changed_title_gives_a_new_code_without_the_picture(shop, tmp_path, pair_model, encoded):
    titles = ["", "photo of red", *TITLES[2:5], "a green photo"]
    shop.add(table_of(tmp_path, titles))
    assert encoded == {"images": 0, "texts": 2}
    assert codes_in(shop) == encoded_codes(tmp_path, pair_model, titles)


def test_a_write_by_key_has_its_code_when_it_returns(shop, tmp_path, pair_model, encoded):
    picture = write_picture(tmp_path / "photos/6.png", 6)
    for title in "red photo", "a blue photo":
        shop.upsert([{"key": "A", "image": picture, "text": title}], tidy_up=False)
        assert codes_in(shop) == encoded_codes(tmp_path, pair_model, [*TITLES, title])
    before = dict(encoded)
    shop.upsert([{"key": "A", "fields": {"price": 3}}])
    assert encoded == before
    assert codes_in(shop) == encoded_codes(tmp_path, pair_model, [*TITLES, "a blue photo"])


def test_until_the_stage_has_run_a_picture_has_its_own_code(
    shop, tmp_path, pair_model, monkeypatch
):
    titles = ["photo of red", *TITLES[1:]]
    with monkeypatch.context() as stopped:
        stopped.setattr(PairStage, "run", lambda *_: None)
        shop.add(table_of(tmp_path, titles))
    assert codes_in(shop) == encoded_codes(tmp_path, pair_model, ["", *TITLES[1:]])
    shop.add()
    assert codes_in(shop) == encoded_codes(tmp_path, pair_model, titles)


def test_a_later_write_finishes_what_a_stopped_one_left(shop, tmp_path, pair_model, monkeypatch):
    picture = write_picture(tmp_path / "photos/6.png", 6)
    with monkeypatch.context() as stopped:
        stopped.setattr("hxman.ingest.upsert.pair_updates", lambda *_: [])
        shop.upsert([{"key": "A", "image": picture, "text": "red photo"}], tidy_up=False)
    hxman.Collection(shop.location).upsert([{"key": "A", "fields": {"price": 3}}])
    assert codes_in(shop) == encoded_codes(tmp_path, pair_model, [*TITLES, "red photo"])


def test_evaluate_leaves_them_out_where_a_query_could_find_only_itself(photos, pair_model):
    rows = [(f"{number}.png", "a square", f"L{number}") for number in range(6)]
    table = write_rows(photos / "pairs.csv", [("image", "text", "labels"), *rows])
    scores = hxman.evaluate(table, model=pair_model, mode="hamming")
    assert list(scores) == ["image_to_text", "text_to_image"]


def test_a_copy_and_a_merge_have_them(shop, tmp_path, pair_model, place):
    expected = codes_in(shop)
    shop.copy(place(tmp_path / "copy.hx"))
    assert codes_in(hxman.Collection(place(tmp_path / "copy.hx"))) == expected
    other = hxman.Collection(place(tmp_path / "other.hx"))
    other.add(tmp_path / "photos", model=pair_model)
    shop.copy(other.location, merge=True)
    assert codes_in(other) == expected


def test_they_go_with_their_model(shop, tmp_path, model, pair_model):
    expected = codes_in(shop)
    assert shop.info()["pair_codes"]
    shop.add(model=model)
    assert not shop.info()["pair_codes"]
    with SearchService(shop.location).store.read() as snapshot:
        assert PAIR not in snapshot.spaces
    shop.add(model=pair_model)
    assert codes_in(shop) == expected


def test_check_makes_damaged_ones_again(tmp_path, photos, pair_model):
    shop = hxman.Collection(tmp_path / "shop.hx")
    shop.add(table_of(tmp_path, TITLES), model=pair_model)
    expected = codes_in(shop)
    with SearchService(shop.location).store.read() as snapshot:
        ids = [hit.id for hit in shop.search("red", find="images")]
        rows = snapshot.rows(pair_field(snapshot), sorted(ids))
    stored = b"".join(item_rows.codes.tobytes() for item_rows in rows.values())
    [file] = [file for file in tmp_path.glob("shop.hx/*.codes") if file.read_bytes() == stored]
    file.write_bytes(bytes([stored[0] ^ 255]) + stored[1:])
    assert hxman.Collection(shop.location).check().repaired == 1
    assert codes_in(hxman.Collection(shop.location)) == expected
