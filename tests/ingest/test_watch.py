"""Watching, drives that are away, unfinished work, and deleting a collection."""

import shutil
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import cluster
import pytest
from asking import counts, name_of
from tiny import write_picture

from hxman import Collection, HxmanError
from hxman.ingest.writer import IndexWriter

pytestmark = pytest.mark.each_store


def until(condition):
    deadline = time.monotonic() + 40
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def names(collection):
    return {Path(hit.path).name for hit in collection.search("red", k=99)}


@contextmanager
def watching(collection):
    stop, reports = threading.Event(), []
    options = {"watch": stop, "on_change": reports.append}
    (thread := threading.Thread(target=collection.add, kwargs=options)).start()
    try:
        until(lambda: reports)
        yield reports
    finally:
        stop.set()
        thread.join()


def test_a_watch_follows_new_changed_and_deleted_files(collection, photos, tmp_path):
    whole = write_picture(tmp_path / "whole.png", 8).read_bytes()
    with watching(collection) as reports:
        (photos / "slow.png").write_bytes(whole[:-30])
        write_picture(photos / "trip/new.png", 7)
        until(lambda: "new.png" in names(collection))
        assert ("slow.png" in names(collection), collection.info()["skipped"]) == (False, {})
        (photos / "slow.png").write_bytes(whole)
        until(lambda: "slow.png" in names(collection))
        (photos / "slow.png").unlink()
        (photos / "0.txt").write_text("a caption")
        until(lambda: counts(collection) == (7, 1))
    assert not any(report.skipped for report in reports)


def test_a_watch_finds_what_no_event_reports(collection, photos, monkeypatch):
    monkeypatch.setattr("hxman.ingest.watch.RESCAN_SECONDS", 0.2)
    monkeypatch.setattr("hxman.ingest.watch._MOST_TIME_RESCANNING", 1)
    monkeypatch.setattr("watchfiles.watch", lambda *_, **__: iter([set()]))
    with watching(collection):
        write_picture(photos / "new.png", 7)
        until(lambda: "new.png" in names(collection))


def test_the_command_watches_and_ends_well_on_sigterm(tmp_path, photos, backbone):
    command = [sys.executable, "-m", "hxman", "index", photos, "--watch", "--backbone", backbone]
    with subprocess.Popen(
        [*command, "--collection", tmp_path / "c"], stdout=subprocess.PIPE
    ) as run:
        try:
            next(line for line in run.stdout if b"Watching" in line)
            write_picture(photos / "new.png", 7)
            next(line for line in run.stdout if b"has 7 images" in line)
        finally:
            run.send_signal(signal.SIGTERM)
        assert run.wait(30) == 0


@pytest.mark.parametrize("leaves_its_mount_point", [True, False])
def test_a_drive_that_is_away_is_offline_and_kept(collection, photos, leaves_its_mount_point):
    assert (collection.info()["offline"], collection.search("red")[0].offline) == ([], False)
    shutil.rmtree(photos)
    if leaves_its_mount_point:
        photos.mkdir()
    collection.add()
    assert collection.info()["offline"] == [str(photos)]
    assert [hit.as_json()["offline"] for hit in collection.search("red")] == [True] * 6


def test_thumbnails_go_with_their_items(collection, photos):
    def kept():
        with collection._store.transaction() as writer:
            return len(writer.blob_names(""))

    (photos / "0.png").unlink()
    (photos / "1.png").rename(photos / "moved.png")
    write_picture(photos / "2.png", 20)
    collection.add()
    assert kept() == 5
    collection.add(without=["thumbnails"])
    assert kept() == 0
    collection.add(with_=["thumbnails"])
    assert kept() == 5


def test_info_names_the_parts_that_are_missing(collection):
    collection.add(part="2/3")
    assert collection.info()["missing_parts"] == ["1/3", "3/3"]
    collection.add(part="1/3")
    assert collection.info()["missing_parts"] == ["3/3"]
    collection.add()
    assert collection.info()["missing_parts"] == []


def test_an_unfinished_copy_says_so(collection, tmp_path, place, monkeypatch, caplog):
    there = place(tmp_path / "there")
    with monkeypatch.context() as patch:
        patch.setattr(IndexWriter, "_put", None)
        with pytest.raises(TypeError):
            collection.copy(there)
    assert Collection(there).info()["unfinished_copy_of"] == collection.info()["collection"]
    Collection(there).search("red")
    assert "unfinished copy" in caplog.text
    with pytest.raises(HxmanError, match="finish the copy"):
        Collection(there).upsert([{"key": "a", "text": "red"}])
    collection.copy(there)
    assert Collection(there).info()["unfinished_copy_of"] is None


def test_a_collection_is_dropped_and_nothing_else(collection, photos, tmp_path, place):
    collection.upsert([{"key": "a", "text": "red"}])
    collection.drop()
    if isinstance(location := place(tmp_path / "c.hx"), Path):
        assert not location.exists()
    else:
        assert cluster.ask("GET", f"{name_of(location)}*") == {}
    for absent in collection, Collection(photos):
        with pytest.raises(HxmanError, match="Nothing is indexed"):
            absent.drop()
    assert (collection.get("a"), len(list(photos.iterdir()))) == (None, 6)
