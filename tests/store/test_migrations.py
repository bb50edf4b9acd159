"""Records and pictures of the last released formats, as they are read and as they are upgraded."""

import io
import json
import shutil
import sqlite3
from base64 import b64encode
from contextlib import closing
from pathlib import Path
from unittest import mock
from urllib.parse import quote

import cluster
import numpy as np
import pytest
from asking import name_of
from PIL import Image
from test_old_formats import V1, V3, V4, restored

from hxman.core import records
from hxman.schema.conditions import has
from hxman.schema.terms import HAS_LAYERS, of_key
from hxman.store.local.database import Database
from hxman.store.location import open_store
from hxman.store.opensearch.migrations import m004_layers
from hxman.util.text import digest


def picture(kind, **options):
    pixels = np.random.default_rng(0).integers(256, size=(64, 64, 3), dtype=np.uint8)
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, kind, **options)
    return file.getvalue()


def with_a_flipped_bit(content):
    return content[:-20] + bytes([content[-20] ^ 1]) + content[-19:]


PNG = picture("PNG")
JPEG = picture("JPEG")
PHOTO = picture("JPEG", exif=b"Exif\0\0II*\0\x08\0\0\0\0\0\0\0\0\0")
GIF = picture("GIF")
INTACT = {
    f"kept/{digest(PNG)}": PNG,
    f"kept/{digest('a large file')}": JPEG,
    f"thumbnail/{digest(PNG)}": JPEG,
}
DAMAGED = {
    f"kept/{digest(GIF)}": with_a_flipped_bit(GIF),
    f"kept/{digest(PHOTO)}": with_a_flipped_bit(PHOTO),
    f"kept/{digest('another large file')}": JPEG[:1000],
    f"thumbnail/{digest(GIF)}": JPEG[:100],
}


def released(location):
    """Folder format 4 or cluster format 3, with some pictures added as those kept them."""
    blobs = INTACT | DAMAGED
    if isinstance(location, Path):
        shutil.copytree(V4 / "collection", location)
        run(location, "INSERT INTO pictures VALUES (?, ?)", blobs.items())
        return location
    restored(location, V4)
    for name, blob in blobs.items():
        key = f"picture/{name}"
        document = {"kind": "picture", "owner": "", "value": b64encode(blob).decode(), "key": key}
        cluster.ask("PUT", f"{name_of(location)}/_doc/{quote(key, '')}?refresh=true", document)
    return location


def run(folder, statement, rows):
    with closing(sqlite3.connect(folder / "catalogue.sqlite")) as db, db:
        db.executemany(statement, rows)


def upgrade(location):
    with open_store(location).write():
        pass


def sound_pictures(location):
    with open_store(location).read() as snapshot:
        blobs = snapshot.blobs([*INTACT, *DAMAGED])
    assert len(blobs) == len(INTACT | DAMAGED)
    pictures = {name: records.unsealed_picture(blob) for name, blob in blobs.items()}
    return {name: content for name, content in pictures.items() if content}


@pytest.mark.each_store
def test_only_intact_pictures_get_a_checksum(tmp_path, place):
    location = released(place(tmp_path / "c"))
    assert sound_pictures(location) == INTACT
    upgrade(location)
    assert sound_pictures(location) == INTACT


def test_a_folder_of_photos_is_read_in_place_with_its_thumbnails(tmp_path):
    folder = released(tmp_path / "c")
    run(folder, "DELETE FROM postings WHERE term GLOB ?", [("key\t*",), ("is\t*",)])
    before = (folder / "catalogue.sqlite").read_bytes()
    with mock.patch.object(Database, "copy_to", side_effect=AssertionError):
        assert sound_pictures(folder) == INTACT
    assert (folder / "catalogue.sqlite").read_bytes() == before


def test_an_upgrade_that_is_stopped_among_the_pictures_is_finished_later(new_url):
    url = released(new_url())
    stop = mock.patch.object(m004_layers, "seal_pictures", side_effect=OSError("stop"))
    with stop, pytest.raises(OSError, match="stop"):
        upgrade(url)
    assert sound_pictures(url) == INTACT
    with open_store(url).transaction() as writer:
        stored = writer.blobs(list(INTACT))
    assert stored == {name: records.sealed_picture(blob) for name, blob in INTACT.items()}
    [copy] = open_store(url).earlier_copies()
    key = quote(f"picture/kept/{digest(PNG)}", "")
    kept = cluster.ask("GET", f"{name_of(copy)}/_doc/{key}")["_source"]["value"]
    assert kept == b64encode(PNG).decode()


def mark_as_edited(location):
    """Make the item with the key A7 a table's row, to which a write by key has added its price."""
    with open_store(location).read() as snapshot:
        [record] = snapshot.records(snapshot.ids(has(of_key("A7"))))
    body = records.unsealed(record.body)
    body[2][0][1] |= {"edited_from": "the row", "own_fields": ["price"]}
    if isinstance(location, Path):
        run(
            location,
            "UPDATE records SET body = ? WHERE id = ?",
            [(records.sealed(body), record.id)],
        )
        return record.id
    stored = json.loads((V4 / "cluster.json").read_text())
    [suffix] = [suffix for suffix in stored if suffix]
    document = stored[suffix]["documents"][str(record.id)] | {"record": records.sealed(body)}
    cluster.ask("PUT", f"{name_of(location)}{suffix}/_doc/{record.id}?refresh=true", document)
    return record.id


def layers_of(location, item_id):
    with open_store(location).read() as snapshot:
        sources = records.sources_in(snapshot.notes(records.SOURCES))
        return records.item_of(*snapshot.records([item_id]), sources).layers


@pytest.mark.each_store
def test_an_edited_row_has_the_same_layers_before_and_after_the_upgrade(tmp_path, place):
    location = released(place(tmp_path / "c"))
    item_id = mark_as_edited(location)
    layers = layers_of(location, item_id)
    assert (layers.row_digest, layers.own.fields) == ("the row", {"price": 10.9})
    upgrade(location)
    assert layers_of(location, item_id) == layers
    with open_store(location).read() as snapshot:
        assert snapshot.ids(has(HAS_LAYERS)) == [item_id]
        [spare] = snapshot.blobs([records.SPARE + digest("A7")]).values()
        assert spare.decode() == snapshot.records([item_id])[0].body


def columns_of(folder):
    query = """
    SELECT tables.name, columns.name, columns.type, columns.pk
    FROM sqlite_master AS tables, pragma_table_info(tables.name) AS columns
    WHERE tables.name NOT LIKE 'sqlite%'
    """
    with closing(sqlite3.connect(folder / "catalogue.sqlite")) as db:
        return sorted(db.execute(query))


@pytest.mark.parametrize("stored", [V1, V3])
def test_the_steps_lead_to_the_tables_of_a_new_folder(tmp_path, stored):
    folder = shutil.copytree(stored / "collection", tmp_path / "old")
    upgrade(folder)
    upgrade(tmp_path / "new")
    assert columns_of(folder) == columns_of(tmp_path / "new") != []
