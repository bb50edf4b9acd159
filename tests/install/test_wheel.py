"""What a user installs, run from outside the checkout. It borrows this environment's libraries."""

import subprocess
import sys
import zipfile

import httpx
from hatchling.builders.wheel import WheelBuilder
from locations import CHECKOUT
from serving import served


def test_a_wheel_indexes_searches_and_serves_the_page(tmp_path, photos, backbone, monkeypatch):
    [wheel] = WheelBuilder(str(CHECKOUT)).build(directory=str(tmp_path), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(installed := tmp_path / "installed")
    monkeypatch.chdir(installed)

    def python(*arguments):
        return subprocess.check_output([sys.executable, *arguments], text=True)

    assert str(installed) in python("-c", "import hxman; print(hxman.__file__)")
    assert "Added 6" in python(
        "-m", "hxman", "index", photos, f"--backbone={backbone}", "--collection=c"
    )
    with (
        served("c") as address,
        httpx.Client(base_url=address, timeout=60, trust_env=False) as client,
    ):
        assert len(client.get("api/search?q=red").json()) == 6
        for file in (CHECKOUT / "src/hxman/server/static").iterdir():
            assert client.get(file.name).content == file.read_bytes()
