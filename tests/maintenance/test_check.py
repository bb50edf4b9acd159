"""Damage to a collection's files, and its repair."""

import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import pytest
from asking import ranking
from locations import STORED
from tiny import write_picture

from hxman import Collection, HxmanError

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


def test_rows_that_are_zeroed_with_their_checksums_are_damage(tmp_path, collection):
    before = ranking(collection)
    for file in (tmp_path / "c.hx").glob("*-image.vectors*"):
        file.write_bytes(bytes(file.stat().st_size))
    assert (collection.check().repaired, ranking(collection)) == (6, before)


def alter(folder, old, new):
    content = (folder / "catalogue.sqlite").read_bytes()
    assert old in content
    (folder / "catalogue.sqlite").write_bytes(content.replace(old, new))


def test_a_changed_caption_is_found_and_comes_back_from_its_source(tmp_path, collection):
    (tmp_path / "t.txt").write_text("a Red Square\ngreen")
    collection.add(tmp_path / "t.txt")
    alter(tmp_path / "c.hx", b"Red Square", b"Red\xffSquare")
    with pytest.raises(HxmanError, match="run hxman check"):
        collection.search("red", find="texts")
    assert len(collection.check().damaged) == collection.add().added == 1
    assert collection.search("a red square", find="texts")[0].text == "a Red Square"


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE postings SET slots = zeroblob(length(slots)) WHERE term LIKE 'folders%'",
        "UPDATE postings SET term = 'folderz' WHERE term LIKE 'folders%'",
        "UPDATE postings SET term = CAST(x'ff' AS TEXT) WHERE term LIKE 'folders%'",
        "UPDATE records SET postings = x'' WHERE slot = 2",
    ],
)
def test_a_damaged_index_is_made_again(tmp_path, collection, photos, damage):
    with closing(sqlite3.connect(tmp_path / "c.hx/catalogue.sqlite")) as db, db:
        db.execute(damage)
    write_picture(photos / "new.png", 7)
    collection.add()  # Writing to a damaged list must not make it look sound.
    assert [collection.check().repaired for _ in range(2)] == [1, 0]
    assert ranking(collection, folder="photos") == ranking(collection) != []


def test_damaged_rules_are_named(tmp_path, collection):
    alter(tmp_path / "c.hx", b'"exclude":[', b'"exclude";[')
    for use in collection.check, lambda: collection.search("red"):
        with pytest.raises(HxmanError, match="is damaged"):
            use()


@pytest.mark.parametrize("version", [0, 2, 7])
def test_another_programs_catalogue_is_left_alone(tmp_path, photos, version):
    (folder := tmp_path / "theirs").mkdir()
    with closing(sqlite3.connect(file := folder / "catalogue.sqlite")) as db:
        db.executescript(f"CREATE TABLE items (name); PRAGMA user_version = {version}")
    before = file.read_bytes()
    with pytest.raises(HxmanError, match="another program's"):
        Collection(folder).add(photos)
    assert (list(folder.iterdir()), file.read_bytes()) == ([file], before)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="it limits a process's files")
@pytest.mark.usefixtures("collection")
def test_a_full_disk_can_be_searched(tmp_path):
    script = (
        "import hxman, resource, sys; resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0));"
        "print(len(hxman.Collection(sys.argv[1]).search(like=1, folder='photos')))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path / "c.hx"]) == b"6\n"


@pytest.mark.skipif(not hasattr(os, "fork"), reason="it needs Unix permissions")
@pytest.mark.parametrize("version", ["v2", "v3"])
def test_a_read_only_collection_can_be_copied(version):
    # Root may write anywhere, so it steps down once all is imported.
    script = (
        "import hxman, os, sys; hxman.Collection(sys.argv[1]).copy(sys.argv[2] + '0');"
        "os.getuid() or os.setuid(65534); print(hxman.Collection(sys.argv[3]).copy(sys.argv[2]))"
    )
    stored = STORED / version / "collection"
    with tempfile.TemporaryDirectory() as scratch:
        os.chmod(scratch, 0o777)
        warm, locked = (shutil.copytree(stored, Path(scratch, name)) for name in "ab")
        for path in *locked.iterdir(), locked:
            path.chmod(0o555)
        command = [sys.executable, "-c", script, warm, f"{scratch}/copy", locked]
        assert subprocess.check_output(command) == b"3\n"
        assert sorted(os.listdir(locked)) == sorted(os.listdir(stored))


def test_the_room_of_deleted_items_is_reclaimed(tmp_path, collection, monkeypatch):
    monkeypatch.setattr("hxman.ingest.retention._LEAST_KEPT", 10)
    before, sizes = ranking(collection), []
    for turn in range(6):
        (lines := tmp_path / "t.txt").write_text("\n".join(f"{turn} {n}" for n in range(300)))
        collection.add(lines)
        collection.remove(lines)
        sizes.append(sum(file.stat().st_size for file in (tmp_path / "c.hx").iterdir()))
    assert max(sizes) < 1.3 * sizes[0]
    assert [hit[:2] for hit in ranking(collection)] == [hit[:2] for hit in before]
    assert collection.check().repaired == 0


@pytest.mark.parametrize("rows", ["postings WHERE term LIKE 'kind%'", "placements"])
def test_missing_rows_are_damage(tmp_path, collection, rows):
    before = ranking(collection)
    with closing(sqlite3.connect(tmp_path / "c.hx/catalogue.sqlite")) as db, db:
        db.execute(f"DELETE FROM {rows}")
    assert collection.check().repaired
    assert ranking(collection) == before
