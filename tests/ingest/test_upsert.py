"""Writing by key, on both stores."""

import io
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from asking import counts
from PIL import Image
from tiny import write_picture, write_rows

from hxman import Collection, HxmanError
from hxman.index.reader import KEPT
from hxman.ingest import spaces
from hxman.ingest.writer import IndexWriter

pytestmark = [pytest.mark.each_store, pytest.mark.usefixtures("empty_cache")]


@pytest.fixture
def location(tmp_path, place):
    return place(tmp_path / "shop")


@pytest.fixture
def shop(location, backbone):
    (shop := Collection(location)).add(backbone=backbone)
    return shop


@pytest.fixture
def picture(tmp_path):
    return lambda number: write_picture(tmp_path / f"given/{number}.png", number).read_bytes()


def statuses(outcomes):
    return [outcome.status for outcome in outcomes]


def keys(shop, **options):
    return sorted(hit.key for hit in shop.search("red", k=999, **options))


def pictures(shop):
    with shop._store.transaction() as writer:
        return [*writer.blob_names("thumbnail/"), *writer.blob_names(KEPT)]


def test_an_image_is_a_path_bytes_or_a_pillow_image(shop, photos, picture):
    images = photos / "0.png", picture(1), Image.open(photos / "2.png")
    items = [{"key": n, "image": one, "text": f"mug {n}"} for n, one in enumerate(images)]
    assert statuses(shop.upsert([*items, {"key": "note", "text": "blue"}])) == ["added"] * 4
    for number in range(3):
        [hit] = shop.search(image=photos / f"{number}.png", find="images", k=1)
        assert (hit.key, hit.kind, hit.score) == (str(number), "image", pytest.approx(1, abs=1e-3))
    assert (shop.get(0)["image"], shop.get("1")["image"]) == (str(photos / "0.png"), None)
    assert shop.search("mug 1")[0].matched["caption"] == ["mug 1"]
    assert (keys(shop, find="texts"), shop.get("none")) == (["note"], None)


def test_fields_and_words_change_without_encoding_and_a_repeat_changes_nothing(
    shop, picture, encoded
):
    first = {
        "key": "A7",
        "image": picture(0),
        "text": "mug",
        "fields": {"price": 10.9, "size": "S"},
    }
    shop.upsert([first])
    before, work = shop.get("A7"), dict(encoded)
    assert statuses(shop.upsert([first, before])) == ["unchanged"] * 2
    shop.upsert([{"key": "A7", "fields": {"price": np.float64(40)}}, {"key": "A7", "text": "jug"}])
    assert shop.get("A7") == before | {"text": "jug", "fields": {"price": 40, "size": "S"}}
    shop.upsert([{"key": "A7", "fields": {"size": None}, "text": "", "labels": ["Sale"]}])
    assert shop.get("A7") == before | {"text": None, "fields": {"price": 40}, "labels": ["Sale"]}
    assert encoded == work
    assert (keys(shop, where=["price<30"]), keys(shop, where=["price>30"])) == ([], ["A7"])


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        ({"text": "a"}, "The key must be"),
        ({"key": "x" * 513, "text": "a"}, "1 to 512"),
        ({"key": "x"}, "no image and no text"),
        ({"key": "x", "image": b"junk"}, "not an image"),
        ({"key": "x", "image": "absent.jpg"}, "no such file"),
        ({"key": "x", "image": "https://shop.invalid/a.jpg"}, "downloads no images"),
        ({"key": "x", "text": "a", "price": 1}, "fields or labels, not 'price'"),
        ({"key": "x", "text": "a", "fields": {"a": float("nan")}}, "plain JSON"),
        ({"key": "x", "text": 5}, "must be a string"),
        ("x", "must be a dictionary"),
    ],
)
def test_a_bad_item_fails_alone(tmp_path, backbone, bad, reason):
    (shop := Collection(tmp_path / "c")).add(backbone=backbone)
    outcomes = shop.upsert([{"key": "a", "text": "red"}, bad, {"key": "b", "text": "blue"}])
    assert statuses(outcomes) == ["added", "failed", "added"]
    assert reason in outcomes[1].reason
    assert keys(shop, find="texts") == ["a", "b"]


def test_a_kept_picture_serves_a_new_model_and_goes_with_its_last_item(
    shop, picture, model, tmp_path
):
    noise = np.random.default_rng(0).integers(255, size=(1700, 300, 3), dtype=np.uint8)
    Image.fromarray(noise).save(large := io.BytesIO(), "PNG")
    images = {"a": picture(0), "b": picture(0), "large": large.getvalue()}
    shop.upsert(items := [{"key": key, "image": image} for key, image in images.items()])
    shop.add(model=model)
    assert statuses(shop.upsert([*items, {"key": "c", "image": picture(2)}])) == [
        *["unchanged"] * 3,
        "added",
    ]
    assert shop.search(image=picture(2))[0].key == "c"
    shop.copy(tmp_path / "copy")
    assert sorted(pictures(Collection(tmp_path / "copy"))) == sorted(pictures(shop))
    assert (shop.delete(["a", "large", "c", "none"]), len(pictures(shop))) == (3, 2)
    shop.upsert([{"key": "b", "image": write_picture(tmp_path / "b.png", 1)}])
    assert [name.startswith(KEPT) for name in pictures(shop)] == [False]
    assert shop.check().repaired == 0


@pytest.mark.parametrize("seed", [0, 1])
def test_it_agrees_with_a_dictionary(shop, location, picture, seed):
    chance, held, images = random.Random(seed), {}, [picture(n) for n in range(4)]
    others = [shop, Collection(location)]
    for _ in range(40):
        shop, action = chance.choice(others), chance.choice(["upsert"] * 3 + ["delete", "reopen"])
        chosen = [f"k{chance.randrange(24)}" for _ in range(chance.randint(1, 6))]
        if action == "reopen":
            others[chance.randrange(2)] = Collection(location)
        elif action == "delete":
            assert shop.delete(chosen) == len(held.keys() & set(chosen))
            held = {key: fields for key, fields in held.items() if key not in chosen}
        else:
            shop.upsert([written(held, key, chance, images) for key in chosen])
        bound, reader = chance.randrange(50), chance.choice(others)
        cheap = {key: own for key, own in held.items() if own["price"] < bound}
        hits = reader.search("red", k=99, where=[f"price<{bound}"])
        assert {hit.key: hit.fields for hit in hits} == cheap
        best = {}
        for hit in hits:
            best.setdefault(hit.fields.get("sku"), hit.key)
        grouped = reader.search("red", k=99, where=[f"price<{bound}"], group_by="sku")
        assert [hit.key for hit in grouped] == list(best.values())
        assert (reader.get(chosen[0]) or {}).get("fields") == held.get(chosen[0])
    assert (counts(shop), shop.check().repaired) == ((len(held), 0), 0)


def written(held, key, chance, images):
    fields = {"price": chance.randrange(50), "sku": chance.choice(["A", "B", "C", None])}
    image = {"image": chance.choice(images)} if key not in held or chance.random() < 0.3 else {}
    held[key] = {name: value for name, value in fields.items() if value is not None}
    return {"key": key, "fields": fields, **image}


def test_writers_at_once_lose_no_field_and_add_a_key_once(shop, location):
    def write(number):
        own = Collection(location)
        for turn in range(5):
            own.upsert([{"key": "a", "text": "red", "fields": {f"{number}.{turn}": 1}}])

    with ThreadPoolExecutor() as writers:
        list(writers.map(write, range(3)))
    assert (len(shop.get("a")["fields"]), counts(shop)) == (15, (0, 1))


@pytest.mark.parametrize("change", ["bits", "model"])
def test_writes_go_on_during_a_change_of_model(shop, location, picture, model, monkeypatch, change):
    """Each time that the run has coded a batch, it is held up until some writes are through."""
    shop.upsert({"key": n, "image": picture(n), "fields": {"n": 0}} for n in range(8))
    other, run, real, turns = (
        Collection(location),
        threading.current_thread(),
        spaces.Model.code,
        [],
    )

    def write(turn):
        other.upsert(
            [{"key": f"new{turn}", "image": picture(20 + turn)}, {"key": 7, "fields": {"n": turn}}]
        )
        other.delete([turn])

    def code(*given):
        if threading.current_thread() is run and not turns:
            turns.append(1)
            with ThreadPoolExecutor() as elsewhere:
                elsewhere.submit(write, 1).result(timeout=30)
        return real(*given)

    monkeypatch.setattr(spaces.Model, "code", code)
    shop.add(**{change: {"bits": 64, "model": model}[change]})
    assert keys(shop) == ["0", "2", "3", "4", "5", "6", "7", "new1"]
    assert (shop.get(7)["fields"], shop.search(image=picture(21))[0].key) == ({"n": 1}, "new1")
    assert shop.check().repaired == 0


def test_codes_are_refitted_as_writes_grow_the_collection(shop):
    shop.upsert({"key": n, "text": f"red {n}"} for n in range(40))
    assert shop._service.ask(lambda view: view.model.fitted_on) == (0, 32)


def test_a_write_during_compaction_is_kept(tmp_path, backbone, picture, monkeypatch):
    (shop := Collection(tmp_path / "c")).add(backbone=backbone)
    shop.upsert({"key": n, "image": picture(n)} for n in range(8))
    shop.delete(range(4))

    def new_name():
        shop.upsert([{"key": 5, "image": picture(20)}])
        shop.delete([4])
        return "0" * 16

    monkeypatch.setattr("hxman.store.local.upkeep.new_name", new_name)
    shop.add()
    assert (tmp_path / f"c/{'0' * 16}-image.codes").exists()
    assert (
        [shop.search(image=picture(n))[0].key for n in (20, 6, 7)] == keys(shop) == ["5", "6", "7"]
    )


def test_a_key_that_is_deleted_while_its_table_is_indexed_stays_deleted(
    shop, tmp_path, photos, monkeypatch
):
    monkeypatch.setattr("hxman.ingest.sync.synchronizer.FEW_TO_WAIT_FOR", 1)
    real = IndexWriter.listed_by

    def listed_by(*given):
        shop.delete(["S1"])
        return real(*given)

    monkeypatch.setattr(IndexWriter, "listed_by", listed_by)
    shop.add(table(tmp_path, dict.fromkeys(range(3), 5)), columns={"key": "sku"})
    shop.add(prune=True)
    assert keys(shop) == ["S0", "S2"]


def table(tmp_path, prices):
    rows = [(f"photos/{n}.png", f"mug {n}", f"S{n}", price) for n, price in prices.items()]
    return write_rows(tmp_path / "p.csv", [("image", "text", "SKU", "price"), *rows])


def test_a_write_to_a_tables_key_stands_until_its_row_changes(shop, tmp_path, photos, picture):
    prices = dict.fromkeys(range(5), "5")
    shop.add(table(tmp_path, prices), columns={"key": "sku"})
    assert shop.get("S1")["fields"] == {"SKU": "S1", "price": "5"}
    shop.upsert([{"key": "S1", "fields": {"price": 9}}, {"key": "S2", "image": picture(9)}])
    shop.upsert([{"key": "S5", "text": "blue"}])
    shop.delete(["S3"])
    table(tmp_path, prices := prices | {0: "6"})
    shop.add()
    write_picture(photos / "0.png", 30)
    shop.add()
    assert keys(shop) == ["S0", "S1", "S2", "S4", "S5"]
    assert keys(shop, where=["price>5"]) == ["S0", "S1"]
    assert shop.search(image=picture(9), find="images")[0].key == "S2"

    del prices[2]
    table(tmp_path, prices | {1: "1", 3: "1", 5: "1"})
    shop.add()
    assert (keys(shop, where=["price=1"]), counts(shop)) == (["S1", "S3", "S5"], (5, 0))


def test_a_field_that_the_table_lacks_outlives_its_rows_changes_and_slips(shop, tmp_path, photos):
    shop.upsert([{"key": "S0", "image": photos / "0.png", "fields": {"stock": 1, "price": 1}}])
    shop.add(path := table(tmp_path, {0: "5", 1: "5", 2: "5"}), columns={"key": "sku"})
    shop.upsert([{"key": "S1", "fields": {"stock": 2, "price": 9}}])
    table(tmp_path, {0: "6", 1: "7", 2: "6"})
    shop.add()
    before = [shop.get(key) for key in ("S0", "S1")]
    assert [(one["fields"]["price"], one["fields"]["stock"]) for one in before] == [
        ("6", 1),
        ("7", 2),
    ]
    sound, _ = path.read_text(), (photos / "bad.png").write_text("no picture")
    for text in sound.replace("/0.png", "/o.png").replace("/1.png", "/bad.png"), sound:
        path.write_text(text)
        assert shop.add().removed == 0
        assert [shop.get(key) for key in ("S0", "S1")] == before


def test_a_table_that_gains_keys_loses_its_texts_and_tells_of_a_fault(shop, tmp_path, photos):
    shop.add(path := table(tmp_path, dict.fromkeys(range(4), "5")))
    shop.add(path, columns={"key": "sku"})
    assert (counts(shop), shop.add().stale) == ((4, 0), [])
    path.write_text(path.read_text().replace("S1", ""))
    assert (shop.add().stale, counts(shop)) == ([str(path)], (4, 0))


@pytest.mark.parametrize(("sku", "message"), [("S0", "names both"), ("", "key on line 3")])
def test_a_tables_keys_must_be_there_and_differ(tmp_path, photos, backbone, sku, message):
    rows = [("image", "sku"), ("photos/0.png", "S0"), ("photos/1.png", sku)]
    with pytest.raises(HxmanError, match=message):
        Collection(tmp_path / "c").add(write_rows(tmp_path / "p.csv", rows), columns={"key": "sku"})


def test_a_merge_adds_replaces_and_may_be_repeated(
    shop, location, tmp_path, photos, backbone, picture, encoded
):
    (other := Collection(tmp_path / "other")).add(
        photos, table(tmp_path, {0: 1}), backbone=backbone
    )
    other.upsert({"key": n, "image": picture(10 + n), "fields": {"own": 1}} for n in range(20))
    shop.add(photos)
    shop.upsert([{"key": 0, "image": picture(40)}, {"key": "kept", "image": picture(41)}])
    work = dict(encoded)
    for _ in range(2):
        assert (other.copy(location, merge=True), counts(shop), encoded) == (27, (27, 1), work)
    assert shop.search(image=picture(10), find="images", mode="hamming")[0].key == "0"
    report = shop.add()
    assert (report.added, report.removed, shop.get(0)["fields"]) == (0, 0, {"own": 1})


def test_only_the_same_model_is_merged(shop, location, tmp_path, photos, model):
    (other := Collection(tmp_path / "other")).add(photos, model=model)
    with pytest.raises(HxmanError, match="another model"):
        other.copy(location, merge=True)
    assert shop.info()["unfinished_copy_of"] is None


def sidecar(photo, keyword):
    packet = (
        '<x:xmpmeta xmlns:x="adobe:ns:meta/">'
        '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
        '<rdf:Description xmlns:dc="http://purl.org/dc/elements/1.1/">'
        f"<dc:subject><rdf:Bag><rdf:li>{keyword}</rdf:li></rdf:Bag></dc:subject>"
        "</rdf:Description></rdf:RDF></x:xmpmeta>"
    )
    photo.with_suffix(".xmp").write_text(packet)
    return photo


def test_a_written_path_has_its_sidecar_read_as_a_rows_has(shop, tmp_path, photos):
    shop.add(table(tmp_path, {0: 5, 1: 5}), columns={"key": "sku"})
    photo = sidecar(write_picture(tmp_path / "given/a.png", 20), "harbour")
    shop.upsert({"key": key, "image": photo} for key in ("new", "S1"))
    assert keys(shop, keywords=["harbour"]) == ["S1", "new"]
    shop.add(prune=True)
    assert keys(shop, keywords=["harbour"]) == ["S1", "new"]
    [outcome] = shop.upsert([{"key": "new", "image": sidecar(photo, "mill")}])
    assert (outcome.status, keys(shop, keywords=["mill"])) == ("updated", ["new"])


def test_a_picture_that_breaks_off_fails_alone(shop, picture):
    outcomes = shop.upsert([{"key": "a", "image": picture(0)[:60]}, {"key": "b", "text": "red"}])
    assert statuses(outcomes) == ["failed", "added"]
    assert "the image of 'a'" in outcomes[0].reason
