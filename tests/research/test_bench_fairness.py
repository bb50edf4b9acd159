"""No method gains from its place in the order, from more pairs, or from a stale score."""

import subprocess
import sys
from collections import Counter

import numpy as np
import pytest
from test_bench import ONCE, features  # noqa: F401
from test_bench_own import data_set, out, own, scores, stored  # noqa: F401

import hxman
from hxman.hamming import plain
from hxman.methods.base import Method
from hxman.research.bench import array_tokens, scoring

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


@pytest.mark.parametrize(("tune", "trials"), [(True, 6), (False, 1)])
def test_a_deep_baseline_ends_on_all_the_pairs(data_set, out, monkeypatch, tune, trials):
    learn, seen = Method.learn, []

    def spying(self, examples, session):
        learn(self, examples, session)
        seen.append((len(examples), self.settings, self.kept_epochs))

    monkeypatch.setattr(Method, "learn", spying)
    settings = {"dcmh.epochs": 2, "dcmh.width": 16}
    hxman.run_bench(data_set, out, methods=["dcmh"], settings=settings, **ONCE | {"tune": tune})
    assert [pairs for pairs, _, _ in seen] == [189] * trials + [210]
    assert (189, *seen[-1][1:]) in seen
    assert any(settings.loss == "ranking" for _, settings, _ in seen) == tune


def test_the_report_says_that_a_baseline_chose_the_ranking_loss(data_set, out, monkeypatch):
    monkeypatch.setattr("hxman.methods.tuning._score", lambda m, _: m.settings.loss == "ranking")
    settings = {"sdch.epochs": 1, "sdch.width": 8}
    hxman.run_bench(data_set, out, methods=["sdch"], settings=settings, **ONCE | {"tune": True})
    assert "chose the ranking loss" in (out / "results.md").read_text()


def test_a_bags_words_are_its_heaviest_nonzero_columns():
    bags = np.zeros((3, 400), "f4")
    bags[0, [7, 0]], bags[2, :70] = 1, np.arange(1, 71)
    words = [item.ravel().tolist() for item in array_tokens.with_words(bags).each_items_tokens()]
    assert words == [[1, 8], [0], [*range(7, 71)]]
    assert [array_tokens.are_bags(x) for x in (bags, -bags, bags + 1)] == [True, False, False]


@pytest.mark.parametrize("preset", ["default", "paper"])
@pytest.mark.parametrize("texts", ["bags", "vectors"])
def test_hx_man_learns_from_features(tmp_path, out, preset, texts):
    random, classes = np.random.default_rng(0), np.arange(120) % 4
    images = random.normal(size=(4, 12))[classes] + 0.3 * random.normal(size=(120, 12))
    bags = (np.arange(24) % 4 == classes[:, None]) & (random.random((120, 24)) < 0.6)
    bags[5] = False
    given = bags if texts == "bags" else images[:, :7]
    np.savez(tmp_path / "a.npz", images=images, texts=given, labels=classes)
    settings = {"width": 16, "epochs": 10, "batch_size": 32, "learning_rate": 0.02}
    settings |= {"starting_spread": 0, "text_rate": 0.02} if preset == "paper" else {}
    settings |= {"pooled_width": 24} if preset == "default" else {}
    settings = {f"hxman.{name}": value for name, value in settings.items()}
    [row] = hxman.run_bench(
        tmp_path / "a.npz", out, methods=["hxman"], preset=preset, settings=settings, **ONCE
    )
    assert (row["notes"], row["text_to_image"] > 0.6) == ("", True)  # Chance is 0.28.
    assert ("columns as words" in (out / "results.md").read_text()) == (texts == "bags")
