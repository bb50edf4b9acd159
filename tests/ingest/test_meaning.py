"""Sentence vectors: they follow an item's descriptions, whatever happens to the collection."""

import shutil
from pathlib import Path

import pytest
from fastapi.testclient import TestClient
from films import write_video
from pyarrow import parquet
from test_migrations import run
from test_old_formats import V4, restored, search
from tiny import write_picture, write_rows

from hxman import Collection
from hxman.core.items import Segment
from hxman.encoders.speech import Transcriber
from hxman.index.meaning_space import WITH_MEANING
from hxman.ingest.stages.meaning import SentenceRows
from hxman.schema.conditions import EVERYTHING, has
from hxman.schema.terms import of_key
from hxman.search.meaning import MeaningScorer
from hxman.server.app import create_app
from hxman.server.library import Library

pytestmark = pytest.mark.usefixtures("tiny_meaning")

TITLES = {"A": "red square", "B": "green photo", "C": "blue 7"}


def write_shop(folder, titles):
    rows = [
        (key, write_picture(folder / f"{key}.png", ord(key)), title, 10)
        for key, title in titles.items()
    ]
    return write_rows(folder / "shop.csv", [("key", "image", "text", "price"), *rows])


@pytest.fixture
def shop(tmp_path, place, backbone, tiny_meaning):
    collection = Collection(place(tmp_path / "shop.hx"))
    collection.add(write_shop(tmp_path, TITLES), backbone=backbone, columns={"key": "key"})
    tiny_meaning.texts.clear()
    return collection


def meant(collection, text):
    """Return the items that have this very text as a description, with the second of it."""

    def ask(view):
        scorer = MeaningScorer(view, text)
        measured = scorer.measure(scorer.propose(EVERYTHING, 50, False))
        same = [item_id for item_id in measured if measured[item_id].cosine > 0.999]
        return {
            item.key or item.text or item.file.name: measured[item.id].start
            for item in view.get(same)
        }

    return collection._service.ask(ask)


def owners(collection, titles=TITLES):
    """Return the titles that find their own item, and no other."""
    return {key: text for key, text in titles.items() if meant(collection, text) == {key: None}}


def with_vectors(collection):
    return collection._service.ask(lambda view: view.count_matching(WITH_MEANING))


@pytest.mark.each_store
def test_a_write_by_key_encodes_just_the_text_that_changed(shop, tiny_meaning, encoded, tmp_path):
    changes = [
        {"key": "A", "text": "a photo of 1"},
        {"key": "B", "text": "green photo", "fields": {"price": 12}},
        {"key": "C", "fields": {"price": 9}},
    ]
    shop.upsert(changes, tidy_up=False)
    assert (tiny_meaning.texts, encoded["images"]) == (["a photo of 1"], 0)
    assert meant(shop, "red square") == {}
    assert owners(shop, TITLES | {"A": "a photo of 1"}) == TITLES | {"A": "a photo of 1"}

    picture = write_picture(tmp_path / "new.png", 3).read_bytes()
    shop.upsert([{"key": "C", "image": picture}, {"key": "D", "text": "blue 7"}], tidy_up=False)
    assert meant(shop, "blue 7") == {"C": None, "D": None}

    shop.upsert([{"key": "A", "text": "红色的杯子"}, {"key": "B", "text": ""}], tidy_up=False)
    shop.delete(["D"])
    assert (with_vectors(shop), shop.info()["unexamined"]) == (1, {})


def test_a_table_that_changes_encodes_just_the_new_title(shop, tiny_meaning, encoded, tmp_path):
    write_shop(tmp_path, {"A": "a photo of 1", "B": "green photo"})
    shop.add()
    assert (tiny_meaning.texts, encoded["images"]) == (["a photo of 1"], 0)
    assert (meant(shop, "a photo of 1"), with_vectors(shop)) == ({"A": None}, 2)
    shop.remove(tmp_path / "shop.csv")
    assert with_vectors(shop) == 0


def test_a_title_written_during_the_stage_is_not_given_the_old_ones_vector(
    shop, tmp_path, monkeypatch
):
    encode = SentenceRows.encode

    def encode_and_be_overtaken(self, items):
        monkeypatch.setattr(SentenceRows, "encode", encode)
        encode(self, items)
        shop.upsert([{"key": "A", "text": "a photo of 2"}], tidy_up=False)

    monkeypatch.setattr(SentenceRows, "encode", encode_and_be_overtaken)
    write_shop(tmp_path, TITLES | {"A": "a photo of 1"})
    shop.add()
    assert (meant(shop, "a photo of 1"), meant(shop, "a photo of 2")) == ({}, {"A": None})


def test_captions_count_and_names_do_not(tmp_path, photos, pairs, backbone, tiny_meaning):
    collection = Collection(tmp_path / "c")
    collection.add(photos, backbone=backbone)
    assert (len(collection.search("red photos")), tiny_meaning.loads) == (6, 0)
    collection.add(pairs)
    assert len(tiny_meaning.texts) == 90  # Each is a text, and a photo's caption too.
    assert meant(collection, "photo 4 of green") == {"4.png": None, "photo 4 of green": None}


def test_passages_are_found_at_their_time(tmp_path, backbone, monkeypatch):
    said = [Segment("text", 0, 1, "red 1"), Segment("text", 2, 3, "green 2")]
    monkeypatch.setattr("hxman.models.recognition.converted", lambda name: None)
    monkeypatch.setattr(Transcriber, "__init__", lambda *_: None)
    monkeypatch.setattr(Transcriber, "passages", lambda *_: said)
    cues = {1: "a blue", 2: "square 3 .", 4: "photo 4", 30: "photo 5"}
    subtitles = "".join(
        f"{second}\n00:00:{second:02},000 --> 00:00:{second:02},900\n{text}\n\n"
        for second, text in cues.items()
    )
    film = write_video(tmp_path / "films" / "film.mp4", [(30, 1)])
    film.with_suffix(".srt").write_text(subtitles)
    films = Collection(tmp_path / "c")
    films.add(film.parent, backbone=backbone, with_="videos,speech")
    for text, start in {"green 2": 2, "a blue square 3 .": 1, "photo 4": 4, "photo 5": 30}.items():
        assert meant(films, text) == {"film.mp4": start}
    films.add(without=["speech"])
    assert (meant(films, "green 2"), meant(films, "photo 4")) == ({}, {"film.mp4": 4})


@pytest.mark.each_store
def test_they_outlive_moves_copies_and_merges(shop, tmp_path, place, model, backbone, tiny_meaning):
    other = Collection(place(tmp_path / "other"))
    other.add(backbone=backbone)
    other.upsert([{"key": "A", "image": tmp_path / "A.png", "text": "a photo of 1"}])
    tiny_meaning.texts.clear()

    shop.copy(other.location, merge=True)
    shop.add(bits=16)
    shop.add(model=model)
    shop.copy(place(tmp_path / "copy"))
    assert shop.check().repaired == 0
    assert tiny_meaning.texts == []
    for collection in shop, other, Collection(place(tmp_path / "copy")):
        assert owners(collection) == TITLES


def test_they_outlive_a_refit_and_stay_out_of_an_export(shop, tmp_path, tiny_meaning):
    model_id = shop.info()["model_id"]
    shop.upsert({"key": n, "text": f"photo {n}"} for n in range(16))
    assert (shop.info()["model_id"] != model_id, len(tiny_meaning.texts)) == (True, 16)
    assert owners(shop) == TITLES
    shop.export(tmp_path / "all.parquet")
    assert len(parquet.read_table(tmp_path / "all.parquet")) == 3 + 16


def test_a_title_that_is_written_over_http_counts_at_once(shop):
    app = create_app(Library([shop.location]), write_token="write")
    headers = {"Authorization": "Bearer write"}
    with TestClient(app, base_url="http://localhost", headers=headers) as client:
        client.put("/api/keys/A", json={"text": "a photo of 1"}).raise_for_status()
        assert (meant(shop, "a photo of 1"), meant(shop, "red square")) == ({"A": None}, {})


def notes_of_a_search(location):
    return [notice.code for notice in search(location).notices]


def check_that_index_adds_them(location, encoded):
    """The stored collection's backbone and files are nowhere, so none can be used."""
    Collection(location).add()
    assert (notes_of_a_search(location), encoded) == ([], {"images": 0, "texts": 0})
    assert with_vectors(Collection(location)) == 2  # The product and the video.


def test_a_folder_of_the_last_release_gains_them(tmp_path, encoded):
    folder = shutil.copytree(V4 / "collection", tmp_path / "c")
    assert notes_of_a_search(folder) == ["omission.pending_meaning"]
    check_that_index_adds_them(folder, encoded)


def test_a_folder_that_is_read_in_place_gains_them(tmp_path, encoded, caplog):
    folder = shutil.copytree(V4 / "collection", tmp_path / "c")
    run(folder, "DELETE FROM postings WHERE term GLOB ?", [("key\t*",), ("is\t*",)])
    assert notes_of_a_search(folder) == ["store.earlier_format"]
    caplog.clear()
    check_that_index_adds_them(folder, encoded)
    assert "earlier format" not in caplog.text


def test_a_cluster_of_the_last_release_gains_them(new_url, encoded):
    url = restored(new_url(), V4)
    assert notes_of_a_search(url) == ["store.earlier_format"]
    check_that_index_adds_them(url, encoded)


def test_a_cluster_proposes_what_a_folder_does(tmp_path, backbone, new_url):
    folder = Collection(tmp_path / "c")
    folder.add(backbone=backbone)
    # There are more than a shortlist holds, and each text is there several times.
    folder.upsert({"key": n, "text": f"red {n % 17} {n % 19}"} for n in range(1100))
    url = new_url()
    folder.copy(url)

    def ask(view):
        scorer = MeaningScorer(view, "red 3 5 5")
        some = has(*map(of_key, ["1", "3", "5"]))
        return [scorer.measure(scorer.propose(only, k, True)) for only, k in questions(some)]

    def questions(some):
        return (EVERYTHING, 2), (EVERYTHING, 30), (some, 2)

    answers = folder._service.ask(ask)
    assert [len(answer) for answer in answers] == [2, 30, 2]
    assert Collection(url)._service.ask(ask) == answers


def test_check_makes_damaged_vectors_again(shop, tiny_meaning, encoded):
    [file] = Path(shop.location).glob("*-text.vectors")
    file.write_bytes(bytes(384) + file.read_bytes()[384:])
    assert (shop.check().repaired, len(tiny_meaning.texts), encoded["images"]) == (1, 1, 0)
    assert owners(shop) == TITLES


def test_it_can_be_turned_off_and_on(shop, encoded):
    shop.add(without=["meaning"])
    shop.upsert([{"key": "A", "text": "a photo of 1"}])
    shop.add()
    assert (shop.info()["with"], shop.info()["unexamined"]) == (["thumbnails"], {})
    assert list(Path(shop.location).glob("*-text.*")) == []
    shop.add(with_=["meaning"])
    assert (shop.info()["with"], encoded["images"]) == (["thumbnails", "meaning"], 0)
    assert meant(shop, "a photo of 1") == {"A": None}


def test_without_the_model_writes_succeed_and_items_wait(shop, tiny_meaning, tmp_path, caplog):
    tiny_meaning.restart()
    tiny_meaning.is_offline = True
    tiny_meaning.loads = 0
    write_shop(tmp_path, TITLES | {"B": "a photo of 2"})
    shop.add()
    for text in "a photo of 0", "a photo of 1":
        assert shop.upsert([{"key": "A", "text": text}])[0].status == "updated"
    assert [notice.code for notice in shop.search("red").notices] == ["omission.pending_meaning"]
    assert (meant(shop, "blue 7"), shop.info()["unexamined"]) == ({}, {"meaning": 2})
    assert (tiny_meaning.loads, caplog.text.count("Cannot download")) == (1, 1)

    tiny_meaning.restart()
    tiny_meaning.is_offline = False
    assert meant(shop, "red square") == {}
    Collection(shop.location).upsert([{"key": "C", "fields": {"price": 1}}])
    titles = TITLES | {"A": "a photo of 1", "B": "a photo of 2"}
    assert (owners(shop, titles), shop.search("red").notices) == (titles, [])


@pytest.mark.parametrize("query", ["红色的杯子", "красный", "4821377", "红色 iPhone"])
def test_a_query_that_the_model_cannot_read_does_not_load_it(shop, tiny_meaning, query):
    tiny_meaning.restart()
    tiny_meaning.loads = 0
    is_available = shop._service.ask(lambda view: MeaningScorer(view, query).is_available)
    assert (is_available, tiny_meaning.loads) == (False, 0)
