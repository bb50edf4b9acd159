"""The slim install, in an environment of its own that has no torch."""

import json
import os
import re
import subprocess
import sys
import tomllib

import httpx
import pytest
from locations import CHECKOUT
from serving import served
from tiny import write_pairs

import hxman

LEFT_OUT = {"gensim", "matplotlib", "pymatreader", "scikit-learn", "scipy", "torch", "transformers"}


def test_it_needs_what_the_full_install_does_without_the_heavy_libraries():
    full, slim = (
        tomllib.loads((CHECKOUT / folder / "pyproject.toml").read_text())["project"]
        for folder in (".", "slim")
    )
    light = [need for need in full["dependencies"] if re.split("[>;]", need)[0] not in LEFT_OUT]
    assert slim["dependencies"] == light
    del full["optional-dependencies"]["dev"]
    assert slim["optional-dependencies"] == full["optional-dependencies"]


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    folder, uv = tmp_path_factory.mktemp("slim"), [sys.executable, "-m", "uv", "--quiet"]
    subprocess.run([*uv, "venv", f"--python={sys.executable}", folder], check=True)
    install = "pip", "install", f"--python={folder}", "--constraint=constraints.txt", "./slim"
    subprocess.run([*uv, *install, "--reinstall-package=hxman-slim"], check=True, cwd=CHECKOUT)
    return folder / "bin/python"


@pytest.fixture
def slim(python, tmp_path, empty_cache, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.setenv("HXMAN_COLLECTION", str(tmp_path / "c"))

    def run(*arguments, status=0):
        command = [python.with_name("hxman"), *map(os.fspath, arguments)]
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        return done.stderr if status else done.stdout

    return run


@pytest.mark.real
def test_it_converts_the_real_backbone_and_searches(slim, python, tmp_path, data):
    assert subprocess.run([python, "-c", "import torch"], capture_output=True).returncode
    slim("index", data / "archive/photos")
    ours = json.loads(slim("search", "a dog", "--json"))
    assert [hit["id"] for hit in ours] == [
        hit.id for hit in hxman.Collection(tmp_path / "c").search("a dog")
    ]
    assert ours[0]["score"] > 0.08 > ours[-1]["score"]


@pytest.mark.real
def test_it_does_all_but_train_with_a_trained_model(slim, python, tmp_path, model):
    pairs = write_pairs(tmp_path, range(60, 75))
    slim("index", pairs, "--model", model)
    hits = json.loads(slim("search", "--image", tmp_path / "images/62.png", "-k3", "--json"))
    assert ["blue" in hit["text"] for hit in hits] == [True] * 3
    assert json.loads(slim("evaluate", pairs, "--model", model, "--json"))
    for command in "duplicates", "check", "info":
        slim(command)
    slim("encode", pairs, "--model", model, "--out", tmp_path / "codes.npz")
    with served(tmp_path / "c", python=python) as address:
        assert (
            len(httpx.get(f"{address}api/search?q=red", timeout=60, trust_env=False).json()) == 10
        )
    for command in "train", "bench":
        refusal = slim(command, pairs, "--out", tmp_path / command, status=1)
        assert re.fullmatch(r"Error: This needs hxman's full install.* pip install \.\n", refusal)
