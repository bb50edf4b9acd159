"""Damage to a collection's files, and its repair."""

import os
import sqlite3
from contextlib import closing

import pytest
from asking import ranking

from hxman import HxmanError

pytestmark = pytest.mark.usefixtures("empty_cache")


def flip_a_bit(file):
    content = bytearray(file.read_bytes())
    content[-1] ^= 1
    with file.open("r+b") as opened:
        opened.write(content)


@pytest.mark.parametrize(
    ("kind", "harm", "repaired", "read_again"),
    [
        ("codes", flip_a_bit, 1, 0),
        ("codes", os.unlink, 6, 0),
        ("vectors", flip_a_bit, 1, 1),
        ("vectors", lambda file: os.truncate(file, 4 * 32 + 5), 2, 2),
        ("vectors.crc", os.unlink, 0, 0),
    ],
)
def test_damage_is_found_and_rebuilt(
    tmp_path, collection, encoded, kind, harm, repaired, read_again
):
    before = ranking(collection, mode="hamming")
    harm(next((tmp_path / "c.hx").glob(f"*-image.{kind}")))
    report = collection.check()
    assert (report.repaired, report.damaged, encoded["images"]) == (repaired, [], read_again)
    assert (ranking(collection, mode="hamming"), collection.check().repaired) == (before, 0)


def test_a_trained_models_codes_come_from_the_photos_or_wait(tmp_path, collection, photos, model):
    collection.add(model=model)
    before = ranking(collection)
    # The model's codes are shorter than the backbone's beside them.
    min((tmp_path / "c.hx").glob("*-image.codes"), key=os.path.getsize).unlink()
    with pytest.raises(HxmanError, match="run hxman check"):
        collection.search("red")
    (photos / "2.png").rename(tmp_path / "away.png")
    assert collection.check().damaged == [str(photos / "2.png")]
    (tmp_path / "away.png").rename(photos / "2.png")
    assert collection.check().repaired == 1
    assert [hit[::2] for hit in ranking(collection)] == [hit[::2] for hit in before]


def test_a_damaged_row_is_not_handed_to_a_file_that_returns(tmp_path, collection, photos):
    before = ranking(collection)
    (photos / "5.png").rename(tmp_path / "away.png")
    collection.add()
    flip_a_bit(next((tmp_path / "c.hx").glob("*-image.vectors")))
    collection.check()
    (tmp_path / "away.png").rename(photos / "5.png")
    collection.add()
    assert ranking(collection) == before


def test_a_moved_photo_never_takes_its_damaged_row_along(tmp_path, collection, photos):
    os.truncate(next((tmp_path / "c.hx").glob("*-image.vectors")), 5 * 32)
    moved = (photos / "5.png").rename(photos / "moved.png")
    assert collection.check().damaged
    collection.add()
    assert collection.search(image=moved)[0].score == pytest.approx(1, abs=1e-3)


def test_damage_and_newer_formats_are_named(tmp_path, collection):
    folder = tmp_path / "c.hx"
    os.truncate(next(folder.glob("*-image.vectors")), 10)
    with pytest.raises(HxmanError, match="cut short"):
        collection.add()
    with closing(sqlite3.connect(folder / "catalogue.sqlite")) as db:
        db.execute("PRAGMA user_version = 9")
    with pytest.raises(HxmanError, match="collection format 9"):
        collection.info()
    (folder / "catalogue.sqlite").write_bytes(b"junk" * 1000)
    with pytest.raises(HxmanError, match="is damaged"):
        collection.info()


@pytest.mark.parametrize("kind", ["codes", "vectors"])
def test_damage_is_not_copied(tmp_path, collection, kind):
    flip_a_bit(next((tmp_path / "c.hx").glob(f"*-image.{kind}")))
    with pytest.raises(HxmanError, match="run hxman check"):
        collection.copy(tmp_path / "copy")
