"""No method gains from its place in the order, from more pairs, or from a stale score."""

import subprocess
import sys
from collections import Counter

import pytest
from test_bench import ONCE, features  # noqa: F401
from test_bench_own import data_set, out, own, scores, stored  # noqa: F401

import hxman
from hxman.hamming import plain
from hxman.research.bench import scoring

# ruff: noqa: F811

IMPORTING = """
import numpy as np

class Mine:
    def __init__(self, bits, seed): pass
    def fit(self, *pairs): pass

    def encode_images(self, features):
        from race_parts.coding import signs
        return np.packbits(signs(features), axis=1)

    encode_texts = encode_images
"""


def test_the_first_method_is_timed_with_the_loaded_kernel(data_set, out, monkeypatch):
    quickest, used = plain.quickest, []
    monkeypatch.setattr(plain, "_calls", Counter())  # As in a new process.
    monkeypatch.setattr(plain, "quickest", lambda *a: used.append(quickest(*a)) or used[-1])
    hxman.run_bench(data_set, out, methods=["scm"], **ONCE)
    assert used[0] is plain.cheapest
    assert plain.cheapest not in used[-scoring.TIMED_QUERIES - 1 :]


@pytest.mark.slow
def test_a_timed_training_loads_no_library(data_set, out):
    program = f"""
import sys, hxman
from hxman.research.bench.entrants import BuiltInEntrant

fit = BuiltInEntrant.fit
def watched(*arguments):
    before = set(sys.modules)
    fitted = fit(*arguments)
    late = [name for name in sys.modules.keys() - before if not name.startswith("hxman")]
    assert len(late) < 10, late
    return fitted

BuiltInEntrant.fit = watched
hxman.run_bench({str(data_set)!r}, {str(out)!r}, methods=["stmh", "seph", "jfssl", "dcmh"],
    settings={{"dcmh.epochs": 1}}, strict=True, **{ONCE})
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_editing_an_imported_module_replaces_the_scores(tmp_path, data_set, out):
    (tmp_path / "race_parts").mkdir()
    (tmp_path / "race_parts/coding.py").write_text(
        "import race_limit\ndef signs(x): return x[:, :7] > race_limit.LIMIT"
    )
    options, rows = {"methods": [own(tmp_path, IMPORTING)]} | ONCE, []
    for limit in 0, 0, 1000:
        (tmp_path / "race_limit.py").write_text(f"LIMIT = {limit}")
        (tmp_path / "unused.py").write_text(f"NUMBER = {len(rows)}")
        rows += hxman.run_bench(data_set, out, **options)
    assert ["collapsed" in row["notes"] for row in rows] == [False, False, True]
    assert len(stored(out, "Mine")) == 2
