"""What a user says of a photo counts at once, and stays with the photo."""

import shutil
from pathlib import Path

import pytest
from tiny import write_picture, write_rows

from hxman import Collection, HxmanError
from hxman.media.image.files import ImageFile
from hxman.media.metadata.reading import read_metadata
from hxman.store.location import open_store
from hxman.store.protocol import Change

pytestmark = pytest.mark.each_store


def names(collection, **filters):
    return sorted(Path(item.path).name for item in collection.items(**filters))


def test_annotations_count_at_once_and_change_no_file(collection, photos, tmp_path):
    collection.add(write_rows(tmp_path / "t.csv", [("image", "text"), ("photos/1.png", "secret")]))
    before = {file: file.read_bytes() for file in photos.iterdir()}
    first = collection.ids()[0]
    collection.annotate([first], add_keywords=["Best of 2019"], favourite=True, taken="1987-08")
    collection.annotate([photos / "1.png"], hidden=True)

    assert collection.search("best of")[0].matched == {"keyword": ["Best of 2019"]}
    assert collection.ids(favourite=True, since="1987", until="1987-08") == [first]
    assert [item.taken for item in collection.in_month("1987-08")] == ["1987-08"]
    assert (len(collection.search("secret")), collection.search("secret", find="texts")) == (5, [])
    assert (names(collection, hidden=True), collection.suggest("sec")) == (["1.png"], [])

    collection.annotate([first], remove_keywords=["best OF 2019"], taken="")
    item = collection.item(first)
    assert (item.keywords, item.taken, item.favourite) == ([], None, True)
    assert before == {file: file.read_bytes() for file in photos.iterdir()}


def test_they_outlive_moves_edits_and_absences(collection, photos, tmp_path):
    collection.annotate([photos / "0.png"], hidden=True)

    def hidden_after(change):
        change()
        collection.add()
        return names(collection, hidden=True)

    def swap():
        for old, new in ("moved", "spare"), ("1", "moved"), ("spare", "1"):
            (photos / f"{old}.png").rename(photos / f"{new}.png")

    assert hidden_after(lambda: (photos / "0.png").rename(photos / "moved.png")) == ["moved.png"]
    assert hidden_after(lambda: write_picture(photos / "moved.png", 40)) == ["moved.png"]
    assert hidden_after(swap) == ["1.png"]
    assert hidden_after(lambda: (photos / "1.png").rename(tmp_path / "away.png")) == []
    collection.copy(tmp_path / "copy")
    assert hidden_after(lambda: (tmp_path / "away.png").rename(photos / "back.png")) == ["back.png"]
    (copy := Collection(tmp_path / "copy")).add()
    assert names(copy, hidden=True) == ["back.png"]

    collection.relocate(photos, photos.rename(tmp_path / "elsewhere"))
    assert hidden_after(lambda: write_picture(tmp_path / "elsewhere/back.png", 41)) == ["back.png"]


def test_deleting_a_hidden_duplicate_does_not_hide_the_one_that_was_kept(collection, photos):
    shutil.copy(photos / "0.png", photos / "copy.png")
    collection.add()
    [[best, spare]] = collection.review_duplicates(distance=0)
    collection.annotate([spare.item.id], hidden=True)
    assert collection.duplicates(distance=0) == []
    Path(spare.item.path).unlink()
    collection.add()
    assert not collection.item(best.item.id).hidden


def test_they_outlive_a_repair(collection, photos):
    collection.annotate([photos / "0.png"], add_keywords=["Regatta"])
    with open_store(collection.location).write() as writer:
        [record] = writer.records(collection.ids(keywords=["Regatta"]))
        writer.put([Change(record._replace(body="damaged"), ["lost"], {})])
    collection.check()
    collection.add()
    assert names(collection, keywords=["regatta"]) == ["0.png"]


def test_a_key_keeps_them_until_it_is_deleted(collection, photos):
    collection.upsert([{"key": "A", "text": "a mug"}])
    collection.annotate([collection.get("A")["id"]], favourite=True)
    collection.upsert([{"key": "A", "image": photos / "0.png"}])
    collection.add()
    assert collection.count(favourite=True) == 1
    collection.delete(["A"])
    collection.upsert([{"key": "A", "text": "a cup"}])
    collection.add()
    assert collection.count(favourite=True) == 0


def test_sidecars_hold_them_and_keep_what_was_there(collection, photos, tmp_path):
    theirs = photos / "0.png.xmp"
    theirs.write_text(
        '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"><rdf:Description '
        'xmlns:e="http://ns.adobe.com/exif/1.0/" xmlns:darktable="http://darktable.sf.net/" '
        'e:DateTimeOriginal="2001-01-01T10:00:00" darktable:history_end="7"/></rdf:RDF>'
    )
    both = [photos / "0.png", photos / "1.png"]
    collection.annotate(
        both, add_keywords=["<Zoë> & 李"], favourite=True, hidden=True, taken="1987"
    )
    assert collection.export_sidecars() == 2
    written = theirs.read_text(encoding="utf-8")
    assert collection.export_sidecars() == collection.export_sidecars(tmp_path / "out") == 2
    assert 'darktable:history_end="7"' in written == theirs.read_text(encoding="utf-8")
    for sidecar in [*photos.glob("*.xmp"), *(tmp_path / "out").rglob("*.xmp")]:
        read = read_metadata(ImageFile.read(photos / "0.png"), [sidecar])
        assert (read.keywords, read.taken) == (("<Zoë> & 李",), "1987")
        assert (read.favourite, read.hidden) == (True, True)


def test_an_exported_date_can_be_taken_back(collection, photos):
    photo, sidecar = photos / "0.png", photos / "0.png.xmp"
    photo.chmod(0o644)
    collection.annotate([photo], taken="1987-08")
    collection.export_sidecars()
    assert sidecar.stat().st_mode == photo.stat().st_mode
    collection.annotate([photo], taken="")
    collection.export_sidecars()
    assert "1987" not in sidecar.read_text()


def test_a_sidecar_that_another_program_has_compacted_keeps_its_rating(collection, photos):
    sidecar = photos / "0.png.xmp"
    sidecar.write_text(
        '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"><rdf:Description '
        'xmlns:hxman="urn:any" xmlns:xmp="http://ns.adobe.com/xap/1.0/" xmp:Rating="5"/></rdf:RDF>'
    )
    collection.annotate([photos / "0.png"], favourite=True)
    collection.export_sidecars()
    assert read_metadata(ImageFile.read(photos / "0.png"), [sidecar]).rating == 5


def test_a_person_is_removed_as_a_keyword_is(collection, photos):
    (photos / "0.png.json").write_text('{"title": "0.png", "people": [{"name": "Anna"}]}')
    collection.add()
    [anna] = collection.ids(keywords=["Anna"])
    collection.annotate([anna], remove_keywords=["anna"])
    assert (collection.ids(keywords=["Anna"]), collection.item(anna).keywords) == ([], [])


@pytest.mark.parametrize(
    ("extra_id", "changes", "cause"),
    [
        (999, {"hidden": True}, "no item 999"),
        ("nowhere.png", {"hidden": True}, "is not in the collection"),
        (1, {"hidden": True, "taken": "1987-13"}, "no date that a photo can have"),
        (1, {"hidden": "no"}, "True, False or None"),
        (1, {"add_keywords": [" "]}, "1 to 100 characters"),
        (1, {"add_keywords": ["a"], "remove_keywords": ["A"]}, "both added and removed"),
        (1, {}, "Nothing is to be changed"),
    ],
)
def test_a_mistake_changes_nothing(collection, extra_id, changes, cause):
    with pytest.raises(HxmanError, match=cause):
        collection.annotate([1, extra_id], **changes)
    assert collection.count() == 6


def test_a_link_shows_its_album_and_nothing_else_until_it_ends(collection, photos):
    first, second, third, *_ = collection.ids()
    collection.annotate([first, second], add_keywords=["Regatta"])
    link = collection.share("Sailing", keywords=["regatta"], folder=photos)
    guest = collection.for_visitor(link.token)
    collection.annotate([second], hidden=True)
    assert (guest.ids(), guest.shared_as(), guest.folders()) == ([first], "Sailing", [])
    assert [(hit.id, hit.path) for hit in guest.search("red")] == [(first, None)]
    for forbidden in lambda: guest.thumbnail(second), lambda: guest.item(third):
        with pytest.raises(HxmanError, match="no item"):
            forbidden()
    with pytest.raises(HxmanError):
        guest.search(hidden=True)

    other = collection.share(find="videos")
    collection.unshare(link.id)
    assert (collection.shares(), collection.for_visitor(other.token).ids()) == ([other], [])
    with pytest.raises(HxmanError, match="token"):
        guest.ids()
