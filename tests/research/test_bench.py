import csv
import json

import numpy as np
import pytest
import scipy.io
from locations import CHECKOUT
from tiny import colour_of, write_pairs, write_picture, write_rows

import hxman
from hxman import HxmanError
from hxman.methods.base import Method
from hxman.research.bench import splits

EXAMPLE = CHECKOUT / "examples" / "my_method.py"
ONCE = {"bits": [8], "seeds": [0], "tune": False}


@pytest.fixture
def features(tmp_path):
    random, classes = np.random.default_rng(0), np.arange(240) % 4
    x, y = (
        random.normal(size=(4, n))[classes] + 0.7 * random.normal(size=(240, n)) for n in (12, 7)
    )
    scipy.io.savemat(tmp_path / "d.mat", {"XAll": x, "YAll": y, "LAll": classes})
    return tmp_path / "d.mat"


def test_the_splits_have_the_published_sizes():
    assert splits.protocol("paper", 20_015, 24) == (2_500, 10_000, None)
    assert splits.protocol("dcmh", 19_999, 255) == (2_000, 10_000, None)
    assert splits.protocol("paper", 194_600, 21) == (1_946, 10_500, 20)
    assert splits.protocol("dcmh", 195_834, 21) == (2_100, 10_500, None)
    assert splits.protocol("5000", 195_834, 21) == (5_000, 10_000, None)
    assert splits.protocol("5000", 20_015, 24) == (5_000, 10_000, None)


def test_a_split_keeps_an_image_on_one_side():
    image_of = np.arange(300) // 3
    split = splits.draw(image_of, image_of != 7, splits.SplitSizes(10, 40), seed=1)
    assert [len(rows) for rows in split] == [30, 267, 120]
    assert not set(image_of[split.queries]) & set(image_of[split.database])
    assert set(split.training) < set(split.database)


def test_reports_and_a_failure_that_ends_nothing(tmp_path, features):
    out = tmp_path / "out"
    options = {"bits": [8], "seeds": [0, 1], "database_codes": ["single", "fused"]}
    rows = hxman.run_bench(features, out, methods=["cca", "jfssl", "cmfh"], **options)
    cca, jfssl, cmfh, fused = rows
    assert (cca["seeds"], cca["notes"][:33]) == (0, "Failed: cca gives at most 7 bits ")
    assert (jfssl["bits"], fused["database_codes"]) == (None, "fused")

    runs = [json.loads(file.read_text()) for file in out.glob("runs/cmfh-8-*.json")]
    precisions = np.array(
        [r["scores"]["single"]["image_to_text"]["average_precisions"] for r in runs]
    )
    assert precisions.shape == (2, 30)
    assert cmfh["image_to_text"] == pytest.approx(precisions.mean(), abs=1e-5)
    assert cmfh["image_to_text_spread"] == pytest.approx(
        precisions.mean(axis=1).std(ddof=1), abs=1e-5
    )

    stored = json.loads((out / "results.json").read_text())
    assert stored["results"] == rows
    assert stored["setup"]["chance"]["image_to_text"] == pytest.approx(0.26, abs=0.02)
    assert len(list(csv.DictReader((out / "results.csv").open()))) == 4
    for name in "results.md", "results.tex", "report.html":
        assert f"{cmfh['image_to_text']:.3f}" in (out / name).read_text()
    assert (out / "report.html").read_text().count("<svg") == len(list(out.glob("*.pdf"))) == 3


def test_a_restart_runs_only_what_is_new_or_changed(tmp_path, features, monkeypatch):
    learn, learned = Method.learn, []
    monkeypatch.setattr(
        Method, "learn", lambda self, *a: learned.append(self.name) or learn(self, *a)
    )
    hxman.run_bench(features, tmp_path / "out", methods=["scm"], **ONCE)
    hxman.run_bench(features, tmp_path / "out", methods=["scm", "stmh"], **ONCE)
    hxman.run_bench(
        features, tmp_path / "out", methods=["scm", "stmh"], settings={"scm.ridge": 1}, **ONCE
    )
    assert learned == ["scm", "stmh", "scm"]
    with pytest.raises(HxmanError, match="another split"):
        hxman.run_bench(features, tmp_path / "out", split_seed=1, **ONCE)


def test_runs_of_an_older_recipe_leave_the_table(tmp_path, features):
    options = {"methods": ["scm"], "seeds": [0], "tune": False}
    hxman.run_bench(features, tmp_path / "out", bits=[8, 16], **options)
    rows = hxman.run_bench(
        features, tmp_path / "out", bits=[8], settings={"scm.ridge": 9}, **options
    )
    assert ([row["bits"] for row in rows], len(list(tmp_path.glob("out/runs/*")))) == ([8], 3)


def test_neither_tuning_nor_training_sees_a_query(tmp_path, features, monkeypatch):
    learn, seen = Method.learn, set()

    def spying(self, examples, session):
        for part in examples, session.validation and session.validation.database:
            seen.update(part.texts.pooled[:, 0].tolist() if part else [])
        learn(self, examples, session)

    monkeypatch.setattr(Method, "learn", spying)
    hxman.run_bench(
        features, tmp_path / "out", methods=["scm"], bits=[8], seeds=[0], export_features=True
    )
    given = np.load(tmp_path / "out/features.npz")
    assert seen == set(given["texts"][given["training"], 0].tolist())
    assert not seen & set(given["texts"][given["queries"], 0].tolist())


def test_copies_of_an_image_stay_on_one_side(tmp_path, backbone):
    rows = [(write_picture(tmp_path / f"{n}.png", n % 30), "a", colour_of(n)) for n in range(60)]
    pairs = write_rows(tmp_path / "p.csv", [("image", "text", "labels"), *rows])
    hxman.run_bench(pairs, tmp_path / "out", methods=[], backbone=backbone)
    split = json.loads((tmp_path / "out/split.json").read_text())
    assert not {n % 30 for n in split["queries"]} & {n % 30 for n in split["training"]}


def test_a_saved_split_gives_the_same_scores(tmp_path, features):
    first = hxman.run_bench(features, tmp_path / "a", methods=["scm"], split_seed=5, **ONCE)
    assert first == hxman.run_bench(
        features, tmp_path / "b", methods=["scm"], split=tmp_path / "a/split.json", **ONCE
    )


def test_own_classes_and_codes_from_exported_features(tmp_path, features):
    out = tmp_path / "out"
    hxman.run_bench(features, out, methods=["scm"], export_features=True, **ONCE)
    given = np.load(out / "features.npz")
    scm = hxman.methods.create("scm", 8).fit(
        *(given[k][given["training"]] for k in ("images", "texts", "labels"))
    )
    signs = np.sign(scm.project_images(given["images"])), np.sign(scm.project_texts(given["texts"]))
    np.savez(tmp_path / "signs.npz", image_codes=signs[0], text_codes=signs[1])
    np.savez(tmp_path / "flat.npz", image_codes=np.ones((240, 8)), text_codes=np.ones((240, 8)))
    (tmp_path / "bad.py").write_text(
        "class Bad:\n def __init__(self, **_): raise ValueError('<b>')"
    )

    codes = {name: tmp_path / f"{name}.npz" for name in ("signs", "flat")}
    classes = [f"{EXAMPLE}:LabelRidge", f"{tmp_path}/bad.py:Bad"]
    rows = {
        row["method"]: row
        for row in hxman.run_bench(features, out, methods=classes, codes=codes, **ONCE)
    }
    assert rows["signs"]["text_to_image"] == rows["scm"]["text_to_image"]
    assert rows["LabelRidge"]["text_to_image"] > 0.6  # Chance is 0.26.
    assert "at bad.py:2" in rows["Bad"]["notes"]
    assert "collapsed" in rows["flat"]["notes"]
    assert "ValueError(&#x27;&lt;b&gt;" in (out / "report.html").read_text()


def test_images_with_several_captions_and_an_unreadable_one(tmp_path, backbone, model):
    pairs = write_pairs(tmp_path, range(48))
    (tmp_path / "images/9.png").write_bytes(b"ruined")
    hxman.encode(pairs, tmp_path / "codes.npz", model=model)
    settings = {"hxman.width": 16, "hxman.epochs": 4, "hxman.learning_rate": 0.02}
    rows = hxman.run_bench(
        pairs,
        tmp_path / "out",
        methods=["hxman"],
        codes={"saved": tmp_path / "codes.npz"},
        backbone=backbone,
        settings=settings,
        **ONCE,
    )
    assert [row["image_to_text"] > 0.75 for row in rows] == [True, True]
    split = json.loads((tmp_path / "out/split.json").read_text())
    assert sorted(split["queries"] + split["database"]) == [*range(18), *range(20, 96)]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"methods": ["lsh"]}, "The method must be"),
        ({"methods": ["absent.py:A"]}, "no Python file"),
        ({"methods": [f"{EXAMPLE}:Absent"]}, "Cannot load"),
        ({"settings": {"ridge": 1}}, "as in scm.ridge"),
        ({"codes": {"a": __file__}}, "Cannot read codes"),
        ({"methods": [f"{EXAMPLE}:LabelRidge"] * 2}, "a new name"),
        ({"split": "absent.json"}, "no split"),
        ({"split": __file__}, "not a split"),
        ({"database_codes": ["both"]}, "single, fused or learned"),
    ],
)
def test_a_mistake_is_explained_and_writes_nothing(tmp_path, features, arguments, message):
    with pytest.raises(HxmanError, match=message):
        hxman.run_bench(features, tmp_path / "out", **arguments)
    assert not (tmp_path / "out").exists()


def test_a_folder_of_other_files_is_left_alone(tmp_path, features):
    with pytest.raises(HxmanError, match="holds something else"):
        hxman.run_bench(features, tmp_path)
