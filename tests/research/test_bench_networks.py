"""What the bench does for neural methods: fused rows, shared stages, and the networks' names."""

import json

import numpy as np
import pytest
import scipy.io
from sklearn.metrics import average_precision_score
from test_bench import ONCE, features  # noqa: F401
from test_bench_own import data_set, out, stored  # noqa: F401

import hxman
from hxman.methods.base import Method

# ruff: noqa: F811

SMALL = {"hxman.width": 8, "hxman.epochs": 2}
SMALL_DCMH = {"dcmh.width": 16, "dcmh.epochs": 2}


@pytest.fixture(autouse=True)
def _little_work(monkeypatch):
    monkeypatch.setattr("hxman.methods.pairs.training._STEPS", 50)


def test_asking_for_fused_rows_adds_them_and_leaves_the_single_ones(data_set, out):
    options = {"methods": ["hxman", "dcmh"], "settings": SMALL | SMALL_DCMH, "strict": True} | ONCE
    single = hxman.run_bench(data_set, out, **options)
    unnamed = hxman.run_bench(data_set, out, methods=[], database_codes=["fused"])
    assert all("no fused codes yet" in row["notes"] for row in unnamed)
    both = hxman.run_bench(data_set, out, **options)
    assert [row for row in both if row["database_codes"] == "single"] == single
    fused = [row for row in both if row["database_codes"] == "fused"]
    assert [row["method"] for row in fused] == ["hxman", "dcmh"]
    for row, of_pictures in zip(fused, single, strict=True):
        assert row["text_to_image"] > of_pictures["text_to_image"]
    assert "| HX_MAN-VL (fused) |" in (out / "results.md").read_text()


def test_a_neural_method_is_tuned_once_for_all_seeds(data_set, out, monkeypatch):
    learn = Method.learn
    trainings = []

    def spying(self, examples, session):
        trainings.append((len(examples), self.seed))
        learn(self, examples, session)

    monkeypatch.setattr(Method, "learn", spying)
    hxman.run_bench(data_set, out, methods=["dcmh"], bits=[8], seeds=[2, 1], settings=SMALL_DCMH)
    assert trainings == [(189, 0)] * 6 + [(210, 2), (210, 1)]


def test_lengths_share_the_learning_of_labels_and_score_as_they_do_alone(
    data_set, tmp_path, caplog
):
    options = {"methods": ["hxman"], "seeds": [0], "preset": "paper", "settings": SMALL}
    with caplog.at_level("INFO", "hxman"):
        _, second = hxman.run_bench(data_set, tmp_path / "both", bits=[8, 16], **options)
    [alone] = hxman.run_bench(data_set, tmp_path / "alone", bits=[16], **options)
    assert (second, second["seeds"]) == (alone, 1)
    assert caplog.text.count("Resuming") == 3  # Two candidates, and the training on all pairs.
    assert not list(tmp_path.glob("both/.checkpoints*"))


def test_only_the_papers_own_network_has_the_papers_name(data_set, out):
    methods = ["hxman-stated", "hxman-plain", "hxman"]
    settings = SMALL | {"hxman.epochs": 1}
    options = {"bits": [8], "seeds": [0], "settings": settings, "strict": True}
    hxman.run_bench(data_set, out, methods=methods, preset="paper", **options)
    table = (out / "results.md").read_text()
    assert all(
        f"| {name} | " in table for name in ("HX_MAN, as stated", "HX_MAN, plain", "HX_MAN+")
    )
    with pytest.raises(hxman.HxmanError, match="add --preset paper"):
        hxman.run_bench(data_set, out, methods=["hxman-plain"])


def test_a_runs_codes_are_in_a_kits_file_that_gives_its_scores(data_set, out):
    [row] = hxman.run_bench(data_set, out, methods=["scm"], bits=[12], seeds=[0])
    [file] = out.glob("codes/scm-12-0-*.mat")
    kit = scipy.io.loadmat(file)
    assert (kit["q_img"].shape, kit["r_txt"].shape) == ((30, 12), (210, 12))
    assert np.unique(kit["r_img"]).tolist() == [-1, 1]
    _, again = hxman.run_bench(data_set, out, codes={"kit": file})
    assert again == row | {"method": "kit"}


def test_training_pairs_and_unseen_pairs_are_scored_apart(data_set, tmp_path, out):
    rows = np.random.default_rng(0).permutation(240).tolist()
    split = {"queries": rows[:40], "database": rows[40:], "training": rows[40:160]}
    (tmp_path / "split.json").write_text(json.dumps(split))
    # With so many random bits, hardly two items are equally far from a query.
    codes = np.random.default_rng(1).choice([-1.0, 1.0], (2, 240, 2048))
    np.savez(tmp_path / "codes.npz", image_codes=codes[0], text_codes=codes[1])
    [row] = hxman.run_bench(
        data_set, out, codes={"mine": tmp_path / "codes.npz"}, split=tmp_path / "split.json"
    )
    classes = np.arange(240) % 4
    for name, part in ("seen", np.array(rows[40:160])), ("unseen", np.array(rows[160:])):
        expected = [
            average_precision_score(
                classes[part] == classes[query], codes[1, part] @ codes[0, query]
            )
            for query in rows[:40]
        ]
        assert row[f"image_to_text_map_{name}"] == pytest.approx(np.mean(expected), abs=0.006)
    assert abs(row["image_to_text_map_seen"] - row["image_to_text_map_unseen"]) > 0.012
    report = (out / "results.md").read_text()
    assert "database's 120 training pairs" in report
    assert "database's 80 unseen pairs" in report
