"""Results and codes that earlier releases wrote. The files in stored/ are never made again."""

import json
import shutil

import numpy as np
import pytest
from locations import STORED
from tiny import write_pairs

import hxman

PAIRS, CLASS = STORED / "v1/bench/pairs.mat", f"{STORED}/v1/bench/own.py:Signs"
AS_MADE = {"methods": ["cmfh", CLASS], "bits": [8], "settings": {"cmfh.rounds": 3}}


@pytest.fixture(params=["v1", "v2", "results-3", "results-4"])
def results(request, tmp_path, monkeypatch):
    monkeypatch.setattr("hxman.research.bench.built_in.__version__", "0.1.0")  # Part of a recipe.
    return shutil.copytree(STORED / request.param / "bench/out", tmp_path / "out")


def rows_in(folder):
    return json.loads((folder / "results.json").read_text())["results"]


def test_bench_results_open_whole_and_resume(results):
    before, runs = rows_in(results), {f: f.read_bytes() for f in results.glob("runs/*")}
    rows = hxman.run_bench(PAIRS, results, seeds=[0, 1], **AS_MADE)
    assert [{key: row[key] for key in old} for row, old in zip(rows, before, strict=True)] == before

    rows = hxman.run_bench(PAIRS, results, seeds=[0, 1, 2], at=[50], **AS_MADE)
    assert [row["seeds"] for row in rows] == [3, 3, 3]
    assert [row["text_to_image_map@50"] for row in rows] == [row["text_to_image"] for row in rows]
    assert runs == {file: file.read_bytes() for file in runs}


def test_only_runs_from_format_3_on_have_ndcg(results):
    has_ndcg = json.loads((results / "setup.json").read_text())["format"] >= 3
    rows = hxman.run_bench(PAIRS, results, methods=[], at=[10])
    assert {row["text_to_image_ndcg@10"] is not None for row in rows} == {has_ndcg}
    assert ("before nDCG" in (results / "results.md").read_text()) != has_ndcg


def test_exported_features_and_the_split_give_the_stored_scores(results, tmp_path):
    for name, data, split in (
        ("a", results / "features.npz", "paper"),
        ("b", PAIRS, results / "split.json"),
    ):
        rows = hxman.run_bench(data, tmp_path / name, seeds=[0, 1], split=split, **AS_MADE)
        expected = [row for row in rows_in(results) if row["database_codes"] == "single"]
        for way in "image_to_text", "text_to_image":
            assert [row[way] for row in rows] == pytest.approx([row[way] for row in expected])


def test_a_runs_stored_codes_give_its_stored_scores(tmp_path):
    folder = STORED / "results-4/bench/out"
    files = sorted(folder.glob("codes/cmfh-*.mat"))
    [row] = hxman.run_bench(PAIRS, tmp_path, codes={"stored": files})
    assert row["text_to_image"] == pytest.approx(rows_in(folder)[0]["text_to_image"])


def test_version_1_codes_from_encode_are_scored_and_still_written(tmp_path, backbone):
    pairs, file = write_pairs(tmp_path, range(24)), STORED / "v1/encoded.npz"
    (tmp_path / "images/9.png").write_bytes(b"ruined")
    [row] = hxman.run_bench(pairs, tmp_path / "out", codes={"old": file}, backbone=backbone)
    assert (row["bits"], row["image_to_text"], row["text_to_image"]) == pytest.approx((12, 1, 1))

    hxman.train(pairs, tmp_path / "m", method="scm", bits=12, backbone=backbone)
    hxman.encode(pairs, tmp_path / "new.npz", model=tmp_path / "m")
    old, new = np.load(file), np.load(tmp_path / "new.npz")
    assert all((new[k].dtype, new[k].shape) == (old[k].dtype, old[k].shape) for k in old)
    assert (new["rows"].tolist(), new["bits"]) == (old["rows"].tolist(), 12)


def test_an_export_still_holds_all_that_version_1_did(tmp_path):
    folder = shutil.copytree(STORED / "v2/collection", tmp_path / "c")
    hxman.Collection(folder).export(tmp_path / "new.npz")
    old, new = np.load(STORED / "v1/exported.npz"), np.load(tmp_path / "new.npz")
    for name in old.keys() - {"format"}:
        np.testing.assert_array_equal(new[name], old[name], strict=True)
