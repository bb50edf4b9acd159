"""Containers, network drives and failing GPUs, as far as they can be played here."""

from types import SimpleNamespace

import pytest
from asking import counts
from tiny import write_picture

from hxman import Collection, HxmanError
from hxman.util import environment


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({"cpu.max": "250000 100000"}, 3),
        ({"cpu.max": "max 100000"}, 64),
        ({"cpu/cpu.cfs_quota_us": "50000", "cpu/cpu.cfs_period_us": "100000"}, 1),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 64),
    ],
)
def test_a_containers_quota_and_a_setting_cap_the_threads(tmp_path, monkeypatch, files, cores):
    (tmp_path / "cpu").mkdir()
    for name, content in files.items():
        (tmp_path / name).write_text(content + "\n")
    monkeypatch.setattr(environment, "_CGROUP", tmp_path)
    monkeypatch.setattr(environment, "_quota", environment._quota.__wrapped__)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(64), raising=False)
    assert environment.cores() == cores
    monkeypatch.setenv("HXMAN_THREADS", "5")
    assert environment.cores() == 5
    monkeypatch.setenv("HXMAN_THREADS", "many")
    with pytest.raises(HxmanError, match="HXMAN_THREADS must be"):
        environment.cores()


def test_a_network_drive_gets_no_write_ahead_log(
    tmp_path, collection, photos, monkeypatch, empty_cache
):
    def journals():
        files = tmp_path / "c.hx/catalogue.sqlite", empty_cache / "features-v1.sqlite"
        return {file.read_bytes()[18] for file in files}  # 2 stands for such a log.

    collection.add()
    assert journals() == {2}
    mounts = ("/", "ext4"), (str(tmp_path), "nfs4"), (f"{tmp_path}/c", "ext4")
    listed = [SimpleNamespace(mountpoint=at, fstype=kind, opts="rw") for at, kind in mounts]
    monkeypatch.setattr("psutil.disk_partitions", lambda all: listed)
    write_picture(photos / "new.png", 7)
    collection.add()
    assert (journals(), counts(collection), len(collection.search("red"))) == ({1}, (7, 0), 7)


def test_indexing_does_without_a_feature_cache_that_cannot_be_opened(
    tmp_path, photos, backbone, empty_cache
):
    (empty_cache / "features-v1.sqlite").mkdir(parents=True)
    assert Collection(tmp_path / "c").add(photos, backbone=backbone).added == 6
