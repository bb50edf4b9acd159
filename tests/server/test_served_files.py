"""The server gives out what was indexed, and nothing that has taken its place."""

import io
import os
import socket
import zipfile

import httpx
import pytest
from films import write_video
from PIL import Image
from serving import served
from test_api import client_of
from tiny import write_picture, write_rows

import hxman
from hxman.encoders.encoder import Encoder

CHANGED = "has changed since it was indexed"


def ids_by_name(client):
    items = client.get("/api/items?k=1000").json()
    return {os.path.basename(item["path"]): item["id"] for item in items}


def replace_with_link(file, other):
    file.unlink()
    file.symlink_to(other)


def overwrite_keeping_the_time(file, other):
    before = file.stat()
    file.write_bytes(other.read_bytes())
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


def replace_folder_with_link(file, other):
    file.parent.rename(file.parent.with_name("aside"))
    file.parent.symlink_to(other.parent)


def replace_with_hard_link(file, other):
    file.unlink()
    file.hardlink_to(other)


LINKS = [replace_with_link, replace_folder_with_link, replace_with_hard_link]
SWAPS = [*LINKS, overwrite_keeping_the_time]


@pytest.mark.parametrize("swap", SWAPS)
@pytest.mark.parametrize("name", ["a.bmp", "a.mp4"])
def test_no_route_gives_what_has_taken_a_files_place(tmp_path, backbone, name, swap):
    file = tmp_path / "photos/trip" / name
    private = tmp_path / "private" / name
    for number, path in enumerate([file, private]):
        if name == "a.mp4":
            write_video(path, [(number, 6)])
        else:
            write_picture(path, number)  # Bitmaps of one shape have one size.
    write_picture(tmp_path / "photos/stays.png", 2)
    collection = hxman.Collection(tmp_path / "c")
    collection.add(tmp_path / "photos", backbone=backbone, with_=["videos"])
    hxman.Collection(tmp_path / "other").add(backbone=backbone)
    client = client_of(tmp_path / "c", tmp_path / "other")
    ids = ids_by_name(client)
    item = f"/api/items/{ids[name]}"
    # The other collection has no vector of it, so the file is read.
    query = {"collection": "other", "parts": [{"item": ids[name], "collection": "c"}]}

    def answers():
        return [
            client.get(f"{item}/original"),
            client.get(f"{item}/original", headers={"Range": "bytes=1-"}),
            client.get(f"{item}/thumbnail?size=large"),
            client.get(f"{item}/thumbnail?size=large&at=1"),
            client.post("/api/searches", json={"queries": [query]}),
        ]

    assert [answer.status_code for answer in answers()] == [200, 206, 200, 200, 200]
    small = client.get(f"{item}/thumbnail").content
    similar = client.get(f"/api/search?like={ids[name]}").json()

    swap(file, private)
    for answer in answers():
        assert answer.status_code == 409
        assert f"{file} (it {CHANGED})" in answer.json()["detail"]
        assert "hxman index" in answer.json()["detail"]
    assert client.get(f"{item}/thumbnail?at=1").content == small
    assert client.get(f"/api/search?like={ids[name]}").json() == similar
    both = client.get("/api/originals", params={"id": list(ids.values())}).content
    with zipfile.ZipFile(io.BytesIO(both)) as archive:
        assert archive.namelist() == ["stays.png", "missing.txt"]
        assert CHANGED in archive.read("missing.txt").decode()


@pytest.mark.each_store
def test_links_and_touched_files_are_served_and_indexing_again_is_the_cure(
    tmp_path, collection, photos
):
    (photos / "link.png").symlink_to(write_picture(tmp_path / "elsewhere/a.png", 7))
    write_picture(photos / "same-size.bmp", 8)
    collection.add()
    client = client_of(collection.info()["collection"])
    ids = ids_by_name(client)

    def original(name):
        return client.get(f"/api/items/{ids[name]}/original")

    os.utime(photos / "0.png", (1, 1))
    for name in "link.png", "0.png":
        assert original(name).content == (photos / name).read_bytes()

    write_picture(photos / "1.png", 9)
    overwrite_keeping_the_time(photos / "same-size.bmp", write_picture(tmp_path / "b.bmp", 10))
    assert original("1.png").status_code == 409
    assert "touch it" in original("same-size.bmp").json()["detail"]
    (photos / "same-size.bmp").touch()
    collection.add()
    for name in "1.png", "same-size.bmp":
        assert original(name).content == (photos / name).read_bytes()

    (photos / "2.png").unlink()
    os.mkfifo(photos / "2.png")
    assert original("2.png").status_code == 404


def test_a_file_that_was_written_by_key(tmp_path, collection):
    file = write_picture(tmp_path / "mug.png", 7)
    collection.upsert([{"key": "mug", "image": file}])
    client = client_of(tmp_path / "c.hx")
    route = f"/api/items/{collection.get('mug')['id']}/original"
    assert client.get(route).content == file.read_bytes()
    write_picture(file, 8)
    assert "write it by its key" in client.get(route).json()["detail"]
    collection.upsert([{"key": "mug", "image": file}])
    assert client.get(route).content == file.read_bytes()


def test_a_picture_with_no_stored_thumbnail(tmp_path, photos, backbone):
    hxman.Collection(tmp_path / "c").add(photos, backbone=backbone, without=["thumbnails"])
    client = client_of(tmp_path / "c")
    route = f"/api/items/{ids_by_name(client)['0.png']}/thumbnail"
    assert client.get(route).status_code == 200
    replace_with_link(photos / "0.png", photos / "1.png")
    assert client.get(route).status_code == 409


def test_an_explanation_attends_to_no_other_picture(tmp_path, photos, model):
    hxman.Collection(tmp_path / "c").add(photos, model=model)
    client = client_of(tmp_path / "c")
    item = ids_by_name(client)["0.png"]
    question = {"parts": [{"item": item}], "item": item}
    before = client.post("/api/explain", json=question).json()
    replace_with_link(photos / "0.png", photos / "1.png")
    after = client.post("/api/explain", json=question).json()
    for side in "query", "item":
        assert before[side]["regions"]
        assert after[side] == before[side] | {"regions": None}


@pytest.mark.usefixtures("empty_cache")
@pytest.mark.parametrize("swap", LINKS)
def test_an_item_that_waits_has_a_preview_and_no_original(tmp_path, backbone, monkeypatch, swap):
    def interrupt(*_):
        raise KeyboardInterrupt

    file = write_picture(tmp_path / "photos/trip/a.png", 0)
    write_picture(tmp_path / "drive/b.png", 1)
    (tmp_path / "photos/linked").symlink_to(tmp_path / "drive")
    rows = [("image", "text"), ("trip/a.png", "red"), ("linked/b.png", "green")]
    table = write_rows(tmp_path / "photos/pairs.csv", rows)
    with monkeypatch.context() as patch:
        patch.setattr("hxman.ingest.sync.synchronizer.FEW_TO_WAIT_FOR", 0)
        patch.setattr(Encoder, "encode_images", interrupt)
        with pytest.raises(KeyboardInterrupt):
            hxman.Collection(tmp_path / "c").add(table, backbone=backbone)
    client = client_of(tmp_path / "c")
    ids = ids_by_name(client)

    def statuses(item):
        question = {"parts": [{"text": "red"}], "item": item}
        answers = [
            client.get(f"/api/items/{item}/thumbnail"),
            client.get(f"/api/search?like={item}"),
            client.get(f"/api/items/{item}/original"),
            client.post("/api/explain", json=question),
        ]
        return [answer.status_code for answer in answers]

    assert statuses(ids["a.png"]) == statuses(ids["b.png"]) == [200, 200, 409, 409]
    swap(file, write_picture(tmp_path / "private/a.png", 2))
    assert statuses(ids["a.png"]) == [409] * 4


def test_ranges(tmp_path, collection, photos):
    client = client_of(tmp_path / "c.hx")
    route = f"/api/items/{ids_by_name(client)['0.png']}/original"
    whole = (photos / "0.png").read_bytes()
    size = len(whole)
    for asked, start, stop in [
        ("0-0", 0, 1),
        ("5-", 5, size),
        ("-7", size - 7, size),
        ("9-99999999", 9, size),
    ]:
        answer = client.get(route, headers={"Range": f"bytes={asked}"})
        assert (answer.status_code, answer.content) == (206, whole[start:stop])
        assert answer.headers["content-range"] == f"bytes {start}-{stop - 1}/{size}"
    assert client.get(route, headers={"Range": f"bytes={size}-"}).status_code == 416
    assert client.get(route, headers={"Range": "bytes=0-1,5-6"}).content == whole
    for version, expected in (answer.headers["etag"], whole[5:]), ('"older"', whole):
        resumed = client.get(route, headers={"Range": "bytes=5-", "If-Range": version})
        assert resumed.content == expected


@pytest.mark.parametrize("route", ["items/{}/original", "originals?id={}"])
def test_a_file_that_changes_while_it_is_sent(tmp_path, backbone, route):
    file = tmp_path / "photos/large.bmp"
    file.parent.mkdir()
    # Far more than the sockets hold, so that most of it is read after the change.
    Image.new("RGB", (3500, 3500), "red").save(file)
    indexed = file.read_bytes()
    private = tmp_path / "private"
    private.write_bytes(b"s3cret" * (len(indexed) // 6))
    collection = hxman.Collection(tmp_path / "c")
    collection.add(file.parent, backbone=backbone)
    [hit] = collection.search("red")
    small_buffer = [(socket.SOL_SOCKET, socket.SO_RCVBUF, 65_536)]
    transport = httpx.HTTPTransport(socket_options=small_buffer)
    received = bytearray()

    def download_during(change):
        received.clear()
        with client.stream("GET", f"api/{route.format(hit.id)}") as answer:
            for piece in answer.iter_bytes():
                if not received:
                    change(file, private)
                received.extend(piece)

    def overwrite_in_place(file, other):
        with file.open("r+b") as opened:
            opened.write(other.read_bytes())

    with (
        served(tmp_path / "c") as address,
        httpx.Client(base_url=address, transport=transport, timeout=60) as client,
    ):
        download_during(replace_with_link)
        assert indexed in received

        file.unlink()
        file.write_bytes(indexed)
        with pytest.raises(httpx.RemoteProtocolError):
            download_during(overwrite_in_place)
        assert b"s3cret" not in received
