"""What reviewers ask for beside mAP."""

import csv
import json

import numpy as np
import pytest
import scipy.io
import scipy.stats
from sklearn.metrics import ndcg_score
from test_bench import features  # noqa: F401
from test_bench_own import command, data_set, noisy_codes, out, stored  # noqa: F401

import hxman
from hxman.research.bench import plots
from hxman.research.bench.results import ResultsFolder
from hxman.research.bench.significance import holm
from hxman.research.bench.summary import summarise
from hxman.research.metrics.ndcg import ndcg_of_codes, ndcg_of_similarities
from hxman.research.metrics.relevance import Relevance

# ruff: noqa: F811


def saved(folder, name, codes):
    np.savez(folder / f"{name}.npz", **codes)
    return folder / f"{name}.npz"


def test_paired_tests_agree_with_scipy_and_curves_with_the_scores(tmp_path, data_set, out):
    good = [saved(tmp_path, seed, noisy_codes(seed, noise=0.5)) for seed in (0, 1)]
    codes = {"good": good, "same": good, "poor": saved(tmp_path, 2, noisy_codes(2))}
    rows = hxman.run_bench(data_set, out, codes=codes, split="5000", at=[50])

    def precisions(name):
        scores = [run["scores"]["single"]["text_to_image"] for run in stored(out, name)]
        return np.mean([each["average_precisions"] for each in scores], axis=0)

    lines = [*csv.DictReader((out / "significance.csv").read_text().splitlines())]
    tests = {(t["ahead"], t["behind"]): t for t in lines if t["direction"] == "text_to_image"}
    expected = scipy.stats.ttest_rel(precisions("good"), precisions("poor")).pvalue
    test = tests["good", "poor"]
    assert (len(lines), test["queries"], tests["good", "same"]["p"]) == (6, "60", "1.0")
    assert [float(test["p"]) / expected, float(test["p_holm"]) / expected] == pytest.approx([1, 3])

    folder = ResultsFolder(out)
    figure = plots.figures(summarise(folder.runs(), ["single"]), folder.setup())["top-n"]
    depths, curve = figure.axes[1].lines[0].get_data()
    assert ([*depths], curve[1]) == ([10, 50, 100], rows[0]["text_to_image_precision@50"])


def test_holms_correction():
    assert holm([0.04, 0.01, 0.03, 0.9]) == pytest.approx([0.09, 0.04, 0.09, 0.9])
    assert (holm([0.6, 0.7]), holm([])) == ([1, 1], [])


def test_ndcg_is_scikit_learns_with_ties_and_several_labels():
    random, cutoffs = np.random.default_rng(0), [1, 7, 500]
    asked, searched = (random.random((count, 5)) < 0.4 for count in (20, 90))
    asked[0] = False
    queries, database = (random.integers(0, 256, (count, 1), np.uint8) for count in (20, 90))
    nearness = -np.bitwise_count(queries ^ database.T).astype(float)
    gains, scored = 2.0 ** (asked.astype(int) @ searched.T) - 1, asked.any(axis=1)
    expected = pytest.approx({k: ndcg_score(gains[scored], nearness[scored], k=k) for k in cutoffs})
    relevance = Relevance(asked, searched)
    assert ndcg_of_codes(queries, database, relevance, cutoffs) == expected
    assert ndcg_of_similarities(nearness.__getitem__, relevance, cutoffs) == expected


def test_a_kits_file_scores_as_ours_does_if_it_has_the_split(tmp_path, data_set, out):
    codes = noisy_codes(0, bits=256)  # More bits than items: the rows are still the items.
    hxman.run_bench(data_set, out, codes={"ours": saved(tmp_path, "ours", codes)})
    split, kit = json.loads((out / "split.json").read_text()), {}
    arrays = {"img": codes["image_codes"], "txt": codes["text_codes"]}
    for name, array in (arrays | {"l": np.eye(4)[np.arange(240) % 4]}).items():
        kit |= {f"q_{name}": array[split["queries"]], f"r_{name}": array[split["database"]]}
    files = {
        "kit": kit,
        "reordered": kit | {"r_l": np.roll(kit["r_l"], 1, axis=0)},
        "short": {name: array[1:] for name, array in kit.items() if name[2:] != "l"},
    }
    for name, variables in files.items():
        scipy.io.savemat(tmp_path / f"{name}.mat", variables)
    rows = hxman.run_bench(data_set, out, codes={name: tmp_path / f"{name}.mat" for name in files})
    read, ours, *refused = rows
    assert read == ours | {"method": "kit"}
    assert ["this split's 30 queries" in row["notes"] for row in refused] == [True, True]
    with pytest.raises(hxman.HxmanError, match="it holds q_img"):
        hxman.run_bench(data_set, out, codes={"a": saved(tmp_path, "a", {"q_img": kit["q_img"]})})


def test_one_table_across_data_sets(tmp_path, data_set, out, command):
    good, poor = (saved(tmp_path, noise, noisy_codes(0, noise=noise)) for noise in (0.5, 2))
    other = tmp_path / "nus_wide"
    a, b = hxman.run_bench(data_set, other, codes={"a": poor, "b": good}, split_seed=1)
    assert "holds no results" in command("--beside", tmp_path)[0]
    assert command(f"--codes=a={good}", "--beside", other)[0] == 0
    [here] = json.loads((out / "results.json").read_text())["results"]
    first, second, third = (f"{row['text_to_image']:.3f}" for row in (here, a, b))
    lines = (out / "data-sets.md").read_text().splitlines()
    assert "| Method | out, 8 bits | nus_wide, 8 bits |" in lines
    assert lines[-2:] == [f"| a | {first} | {second} |", f"| b | - | **{third}** |"]
    assert r"{c}{nus\_wide}" in (out / "data-sets.tex").read_text()
