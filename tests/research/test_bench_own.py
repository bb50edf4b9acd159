"""A newcomer's method, codes and features get what the baselines get."""

import json
import re
import sys

import numpy as np
import pytest
import scipy.io
import scipy.sparse
from sklearn.metrics import average_precision_score, precision_score
from test_bench import EXAMPLE, ONCE, features  # noqa: F401
from tiny import colour_of, write_pairs, write_picture

import hxman
from hxman import HxmanError
from hxman.cli import main
from hxman.research.datasets import nuswide

WAYS = "image_to_text", "text_to_image"
SCM = """
import hxman

class Mine:
    candidates = hxman.methods.create("scm").candidates
    fits = []

    def __init__(self, bits, seed, **settings):
        self.scm = hxman.methods.create("scm", bits, seed, **settings)
        self.encode_images, self.encode_texts = self.scm.encode_images, self.scm.encode_texts

    def fit(self, images, texts, labels):
        self.fits.append(set(texts[:, 0]))
        self.scm.fit(images, texts, labels)
        texts[:] = labels[:] = 0
"""
CMFH = """
import hxman
from hxman.core.features import Features

class Mine:
    def __init__(self, bits, seed, rate=1, name="a", deep=False, sizes=None):
        self.cmfh = hxman.methods.create("cmfh", bits, seed)
        self.encode_images, self.encode_texts = self.cmfh.encode_images, self.cmfh.encode_texts

    def fit(self, *pairs):
        self.learned_codes = self.cmfh.fit(*pairs).learned_codes

    def encode_pairs(self, images, texts):
        return self.cmfh.fused_codes(Features(images), Features(texts))
"""


@pytest.fixture
def data_set(features):  # noqa: F811
    return features


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def command(data_set, out, monkeypatch, capsys):
    def run(*options):
        monkeypatch.setattr(
            sys, "argv", [*map(str, ("hxman", "bench", data_set, "--out", out, *options))]
        )
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, capsys.readouterr().out.splitlines()

    return run


def own(folder, source):
    (folder / "mine.py").write_text(source)
    return f"{folder}/mine.py:Mine"


def scores(rows, method):
    return [[row[way] for way in WAYS] for row in rows if row["method"] == method]


def stored(out, method):
    return [json.loads(file.read_text()) for file in sorted(out.glob(f"runs/{method}-*"))]


def noisy_codes(seed, bits=8, noise=1.0):
    """Signs for each row of `features`, that follow its class."""
    centres = np.random.default_rng(0).normal(size=(4, bits))[np.arange(240) % 4]
    signs = np.sign(centres + noise * np.random.default_rng([1, seed]).normal(size=(2, 240, bits)))
    return {"image_codes": signs[0], "text_codes": signs[1]}


def test_a_class_is_tuned_exactly_as_a_baseline_is(tmp_path, data_set, out):
    options = {"bits": [8], "seeds": [0, 1, 2], "export_features": True}
    rows = hxman.run_bench(data_set, out, methods=["scm", own(tmp_path, SCM)], **options)
    assert scores(rows, "Mine") == scores(rows, "scm")
    chosen = [run["settings"] for run in stored(out, "Mine")]
    assert chosen == [run["settings"] for run in stored(out, "scm")] != [{"ridge": 0}] * 3

    fits, given = sys.modules["hxman_entrant_mine"].Mine.fits, np.load(out / "features.npz")
    assert [len(seen) for seen in fits] == ([189] * 4 + [210]) * 3
    assert set.union(*fits) == set(given["texts"][given["training"], 0])


def test_a_fixed_setting_or_no_tuning_makes_a_new_recipe(tmp_path, data_set, out):
    options = {"methods": [own(tmp_path, SCM)], "bits": [8], "seeds": [0]}
    for change in {}, {"tune": False}, {"settings": {"Mine.ridge": "7"}}:
        hxman.run_bench(data_set, out, **options | change)
    assert len(sys.modules["hxman_entrant_mine"].Mine.fits) == 1
    assert (len(stored(out, "Mine")), "- Mine: ridge=7." in (out / "results.md").read_text()) == (
        3,
        True,
    )


def test_typed_settings_reach_a_class_as_values(tmp_path, command, out):
    typed = {"rate": "1e-3", "name": "007", "deep": "true", "sizes": "[4, 2]"}
    options = ["--methods", own(tmp_path, CMFH), "--bits", 8, "--seeds", 0]
    assert command(*options, *(f"--set=Mine.{k}={v}" for k, v in typed.items()))[0] == 0
    assert stored(out, "Mine")[0]["settings"] == {
        "rate": 0.001,
        "name": "007",
        "deep": True,
        "sizes": [4, 2],
    }
    assert "no setting 'rat'; choose from rate, name" in command(*options, "--set=Mine.rat=1")[0]
    assert "a value like 1, not 'fast'" in command(*options, "--set=Mine.rate=fast")[0]
    assert "several values" in command(*options, "--set=Mine.rate=1", "--set=Mine.rate=2")[0]


def test_a_class_gets_fused_and_learned_rows(tmp_path, data_set, out):
    methods = ["cmfh", own(tmp_path, CMFH), f"{EXAMPLE}:LabelRidge"]
    kinds = ["single", "fused", "learned"]
    rows = hxman.run_bench(data_set, out, methods=methods, database_codes=kinds, **ONCE)
    assert len(scores(rows, "Mine")) == 3
    assert scores(rows, "Mine") == scores(rows, "cmfh")
    single, fused = scores(rows, "LabelRidge")
    assert sum(fused) > sum(single)


def test_files_of_one_name_are_seeds_and_replace_the_earlier_ones(tmp_path, command, out, caplog):
    for seed, bits in (0, 8), (1, 8), (2, 8), (3, 16):
        np.savez(tmp_path / f"{seed}.npz", **noisy_codes(seed, bits))
    a, b, c, long = (f"--codes=mine={tmp_path}/{seed}.npz" for seed in range(4))

    def results():
        return json.loads((out / "results.json").read_text())["results"]

    command(a, long, b, c)
    each = [run["scores"]["single"]["image_to_text"]["map"] for run in stored(out, "mine-8")]
    assert [(row["bits"], row["seeds"]) for row in results()] == [(8, 3), (16, 1)]
    assert results()[0]["image_to_text_spread"] == pytest.approx(np.std(each, ddof=1))
    assert len(set(each)) == 3

    command(c)
    assert [row["seeds"] for row in results()] == [1, 1]
    assert results()[0]["image_to_text"] == each[2]
    assert re.findall(r"(\d)\.npz leaves the reports", caplog.text) == ["0", "1"]
    assert "twice" in command(a, a)[0]


def test_codes_score_the_same_however_they_are_saved(tmp_path, data_set, out):
    signs, order = noisy_codes(0), np.random.default_rng(0).permutation(240)

    def each(change):
        return {name: change(codes) for name, codes in signs.items()}

    packed = each(lambda codes: np.packbits(codes > 0, axis=1, bitorder="little"))
    files = {
        "signs.npz": signs | {"notes": {"unread": None}},
        "packed.npz": packed | {"bits": 8},
        "ones.npz": each(lambda codes: (codes > 0).astype("u1")) | {"bits": 8},
        "shuffled.npz": each(lambda codes: codes[order]) | {"rows": order},
        "signs.mat": signs,
        "packed.mat": packed | {"bits": 8.0},
        "columns.mat": each(lambda codes: codes.T > 0),
        "sparse.mat": each(lambda codes: scipy.sparse.csc_matrix(codes > 0)),
        "struct.mat": {"result": signs},
    }
    for name, arrays in files.items():
        scipy.io.savemat(tmp_path / name, arrays) if "mat" in name else np.savez(
            tmp_path / name, **arrays
        )
    rows = hxman.run_bench(data_set, out, codes={name: tmp_path / name for name in files})
    [(bits, score)] = {(row["bits"], row["text_to_image"]) for row in rows}
    assert (len(rows), bits, score > 0.35) == (9, 8, True)


def test_a_file_may_bring_fused_codes(tmp_path, data_set, out):
    fused = noisy_codes(0, noise=0)["text_codes"]
    np.savez(tmp_path / "a.npz", **noisy_codes(0), fused_codes=fused)
    np.savez(tmp_path / "b.npz", **noisy_codes(0) | {"text_codes": fused})
    codes = {name: tmp_path / f"{name}.npz" for name in "ab"}
    rows = hxman.run_bench(data_set, out, codes=codes, database_codes=["single", "fused"])
    single, from_both, same_database = (row["image_to_text"] for row in rows)
    assert single < from_both == same_database


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        (
            {"BX": np.ones((240, 8)), "BY": np.ones((240, 8))},
            r"holds BX \(240 x 8\), BY .* image_codes",
        ),
        (noisy_codes(0) | {"text_codes": np.ones((240, 9))}, "of one shape"),
        (noisy_codes(0) | {"text_codes": np.full((240, 8), np.nan)}, "not finite"),
        (
            dict.fromkeys(noisy_codes(0), np.full((240, 2), 200.0)),
            "float64 values that are not bits",
        ),
        (dict.fromkeys(noisy_codes(0), np.full((240, 2), 200, "u1")) | {"bits": 8}, "or 16, not 8"),
        (noisy_codes(0) | {"text_codes": np.array([[1, 1], [1]], object)}, "of one shape"),
        (noisy_codes(0) | {"format": 99}, "upgrade hxman"),
    ],
)
def test_bad_codes_are_explained(tmp_path, data_set, out, arrays, message):
    scipy.io.savemat(tmp_path / "a.mat", arrays)
    with pytest.raises(HxmanError, match=message):
        hxman.run_bench(data_set, out, codes={"a": tmp_path / "a.mat"})


def test_nobody_is_told_to_unpickle(tmp_path, data_set, out):
    np.savez(tmp_path / "objects.npz", image_codes=np.array([{}]), text_codes=np.ones(1))
    np.array([1]).dump(tmp_path / "dumped.bin")
    (tmp_path / "named.npz").write_bytes(data_set.read_bytes())
    for name in "objects.npz", "dumped.bin", "named.npz":
        with pytest.raises(HxmanError, match=name) as refusal:
            hxman.run_bench(data_set, out, codes={"a": tmp_path / name})
        assert "pickle" not in str(refusal.value).replace(str(tmp_path), "")


def test_exported_features_are_a_data_set_that_gives_the_same_scores(
    tmp_path, backbone, model, out
):
    pairs = write_pairs(tmp_path, range(48))
    (tmp_path / "images/9.png").write_bytes(b"ruined")
    hxman.encode(pairs, tmp_path / "codes.npz", model=model)
    options = {"methods": ["cmfh"], "codes": {"a": tmp_path / "codes.npz"}} | ONCE
    rows = hxman.run_bench(pairs, out, backbone=backbone, export_features=True, **options)
    assert [row["seeds"] for row in rows] == [1, 1]
    assert hxman.run_bench(out / "features.npz", tmp_path / "b", **options) == rows
    assert (tmp_path / "b/split.json").read_text() == (out / "split.json").read_text()

    older = {k: v for k, v in np.load(out / "features.npz").items() if k != "image_of"}
    np.savez(tmp_path / "older.npz", **older | {"format": 1})
    again = hxman.run_bench(tmp_path / "older.npz", tmp_path / "c", **options)
    np.testing.assert_allclose(scores(again, "cmfh"), scores(rows, "cmfh"))


def test_a_listed_split_may_not_train_on_the_image_of_a_query(tmp_path, out):
    arrays = dict.fromkeys(["images", "texts", "labels"], np.eye(4, 3))
    np.savez(tmp_path / "a.npz", **arrays, queries=[0], training=[1, 2], image_of=[0, 0, 1, 2])
    with pytest.raises(HxmanError, match="trains on the images of some queries"):
        hxman.run_bench(tmp_path / "a.npz", out)


def test_scores_at_k_are_those_of_shuffling_the_ties_and_of_scikit_learn(tmp_path, data_set, out):
    codes, random = noisy_codes(0), np.random.default_rng(0)
    np.savez(tmp_path / "a.npz", **codes)
    [row] = hxman.run_bench(data_set, out, codes={"a": tmp_path / "a.npz"}, at=[7])
    split = json.loads((out / "split.json").read_text())
    queries, database = np.array(split["queries"]), np.array(split["database"])

    for way, (asked, searched) in zip(WAYS, [codes.values(), [*codes.values()][::-1]], strict=True):
        nearness = asked[queries] @ searched[database].T + random.random((500, 30, 210))
        top = database[np.argsort(-nearness)[..., :7]] % 4 == queries[:, None] % 4
        rankings, counts = np.unique(top.reshape(-1, 7), axis=0, return_counts=True)
        plain = [(r.cumsum() / np.arange(1, 8))[r].sum() / max(r.sum(), 1) for r in rankings]
        outside = [r.any() and average_precision_score(r, -np.arange(7)) for r in rankings]
        assert plain == pytest.approx([*map(float, outside)])
        assert row[f"{way}_map@7"] == pytest.approx(np.average(plain, weights=counts), abs=0.004)
        precision = precision_score(top.ravel(), np.ones(top.size, bool))
        assert row[f"{way}_precision@7"] == pytest.approx(precision, abs=0.004)
    for name in "results.md", "results.tex", "report.html":
        text = (out / name).read_text()
        assert f"{row['text_to_image_map@7']:.3f}" in text.split("mAP@7")[1].split("Precision@7")[0]
        assert f"{row['text_to_image_precision@7']:.3f}" in text.split("Precision@7")[1]


def test_only_an_unusual_cutoff_trains_again(tmp_path, data_set, out):
    options, fits = {"methods": [own(tmp_path, SCM)]} | ONCE, []
    hxman.run_bench(data_set, out, methods=["scm"], **ONCE)
    for at in None, [100], [33], None:
        rows = hxman.run_bench(data_set, out, at=at, **options)
        fits.append(len(sys.modules["hxman_entrant_mine"].Mine.fits))
    assert fits == [1, 0, 1, 0]
    assert [row["image_to_text_map@33"] is None for row in rows] == [True, False]
    assert "scm has runs that were not scored" in (out / "results.md").read_text()


def test_the_latex_is_ready_for_a_paper(tmp_path, data_set, out):
    bad = own(tmp_path, "class Mine:\n def __init__(self, **_): raise ValueError('<a|b> 5% #_')")
    options = {"bits": [8, 16], "seeds": [0], "database_codes": ["single", "fused"]}
    rows = hxman.run_bench(data_set, out, methods=["cmfh", "scm", "seph", "jfssl", bad], **options)
    table = (out / "results.tex").read_text().split(r"\end{table*}")[0]
    assert r"\multicolumn{2}{c}{Image to text} & \multicolumn{2}{c}{Text to image}" in table
    assert r"* Mine: Failed: ValueError('\textless{}a\textbar{}b\textgreater{} 5\% \#\_')" in table

    single, real, fused = (
        {
            cells[0]: cells[1:]
            for line in block.strip().splitlines()
            for cells in [line[:-3].split(" & ")]
        }
        for block in table.split(r"\midrule")[1:4]
    )
    assert [*single, *fused] == ["CMFH", "SCM-Seq", "SePH", "Mine", "CMFH (fused)", "SePH (fused)"]
    assert "textbf" not in str(real["JFSSL (real vectors)"])
    for kind, block in ("single", single), ("fused", fused):
        rivals = [row for row in rows if (row["database_codes"], row["bits"]) == (kind, 16)]
        best = max(row["text_to_image"] or 0 for row in rivals)
        assert {cells[3] for cells in block.values() if "bf" in cells[3]} == {
            rf"\textbf{{{best:.3f}}}"
        }


def test_the_last_line_counts_the_failures_and_strict_makes_them_an_error(command):
    options = ["--bits", 4, "--bits", 8, "--seeds", "0,1", "--no-tune", "--methods", "cmfh"]
    status, lines = command(*options, "--methods", "cca", "--database-codes", "single,fused")
    assert (status, lines[-1]) == (0, "2 of 8 runs failed: cca.")
    assert command(*options, "--methods", "cca", "--strict")[0].startswith(
        "Error: Runs of cca failed"
    )
    status, lines = command(*options, "--strict", "--at", 10)
    assert (status, lines[0].split()[-2:]) == (0, ["mAP@10", "precision@10"])


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_nuswide_keeps_its_untagged_images_but_not_in_older_results(
    tmp_path, backbone, resnet, out, preset
):
    root, numbers = tmp_path / "nus", range(40)
    for n in numbers:
        write_picture(root / f"Flickr/{n}.png", n)
    files = {
        f"Labels_{c}.txt": [int(i == n % 3) for n in numbers]
        for i, c in enumerate(nuswide._CONCEPTS)
    }
    files |= {
        "Imagelist.txt": [f"{n}.png" for n in numbers],
        "TagList1k.txt": ["red", "green", "blue"],
    }
    files["All_Tags.txt"] = [f"{n} {colour_of(n) if n % 5 else 'rare'}" for n in numbers]
    for name, lines in files.items():
        (root / name).write_text("".join(f"{line}\n" for line in lines))
    options = {"methods": ["scm"], "preset": preset, "backbone": backbone} | ONCE
    options |= {"backbone": resnet, "image_size": 64} if preset == "paper" else {}

    def pairs_scored(folder):
        assert hxman.run_bench(root, folder, **options)[0]["seeds"] == 1
        counts = json.loads((folder / "setup.json").read_text())["pairs"]
        return counts["queries"] + counts["database"]

    assert pairs_scored(tmp_path / "new") == 40
    # Format 1 read the data set as if its untagged images had no label.
    kept = {file: file.read_text() for file in root.glob("Labels_*")}
    for file, text in kept.items():
        file.write_text("".join(f"{x if n % 5 else 0}\n" for n, x in enumerate(text.split())))
    assert pairs_scored(out) == 32
    setup = json.loads((out / "setup.json").read_text())
    del setup["untagged"], setup["cutoffs"]
    (out / "setup.json").write_text(json.dumps(setup | {"format": 1}))
    for file, text in kept.items():
        file.write_text(text)
    assert pairs_scored(out) == pairs_scored(out) == 32
