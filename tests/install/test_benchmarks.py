"""The benchmarks take hours and reach into the source, so a rename could break one unseen."""

import importlib
import subprocess
import sys

import pytest
from locations import CHECKOUT

import hxman

MODULES = sorted(
    ".".join(file.relative_to(CHECKOUT).with_suffix("").parts)
    for file in (CHECKOUT / "benchmarks").rglob("[a-z]*.py")
)


@pytest.mark.parametrize("module", MODULES)
def test_a_benchmark_imports(module):
    importlib.import_module(module)


def test_make_runs_only_benchmarks_that_exist():
    commands = subprocess.check_output(
        ["make", "--dry-run", "--assume-old=setup", "race", "bench", "bench-cluster", "DATA=data"],
        cwd=CHECKOUT,
        text=True,
    )
    named = {word for word in commands.replace(";", " ").split() if word.startswith("benchmarks.")}
    assert named
    assert named <= set(MODULES)


def test_each_section_runs_in_a_process_of_its_own(tmp_path, monkeypatch):
    (tmp_path / "two_sections.py").write_text(
        "import os\n"
        "from benchmarks.lib.command import run_sections\n"
        "def show(data, work): print(os.getpid(), work.name)\n"
        "run_sections('', {'first': show, 'second': show})\n"
    )
    monkeypatch.setenv("PYTHONPATH", str(CHECKOUT))
    command = [sys.executable, "-m", "two_sections", "data", "--work=kept"]
    lines = subprocess.check_output(command, cwd=tmp_path, text=True).splitlines()
    assert len(set(lines)) == 2
    assert all(line.endswith(" kept") for line in lines)


@pytest.mark.real
def test_the_made_up_collections_are_as_the_indexer_would_leave_them(tmp_path, data):
    """Most benchmarks of speed start from these, which are written past the public interface."""
    from benchmarks.lib import stand_ins
    from hxman.search.service import SearchService

    folder = stand_ins.catalogue(data, tmp_path, 300)
    report = hxman.Collection(folder).add()
    assert (report.added, report.updated, report.removed, report.skipped) == (0, 0, 0, set())
    hits = stand_ins.search(SearchService(folder), stand_ins.captions(data, 1)[0], 10)
    assert len(hits) == 10
