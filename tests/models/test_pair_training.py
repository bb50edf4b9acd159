"""`train` keeps a pair coder just where held-out pairs gain."""

import numpy as np
import pytest
from locations import STORED
from tiny import COLOURS, write_picture, write_rows

import hxman
from hxman.methods.pairs.coder import SingleSide
from hxman.models.file import read_model
from hxman.models.pair_codes import PairCodeTrial
from hxman.research.bench.own_codes import CodesFile


@pytest.fixture(autouse=True)
def _little_work(monkeypatch):
    monkeypatch.setattr("hxman.methods.pairs.training._STEPS", 100)
    monkeypatch.setattr("hxman.models.pair_codes.MIN_HELD_OUT_IMAGES", 10)


def write_misleading_pictures(folder):
    """Each title names the label, and a third of the pictures show another colour."""
    rows = [("image", "text", "labels")]
    for number in range(120):
        label = list(COLOURS)[(number + (number % 10 < 3)) % 3]
        write_picture(folder / f"{number}.png", number)
        rows.append((f"{number}.png", f"a {label} square", label))
    return write_rows(folder / "pairs.csv", rows)


def test_texts_that_say_more_than_the_pictures_give_pair_codes(tmp_path, quick):
    pairs = write_misleading_pictures(tmp_path)
    report = hxman.train(pairs, tmp_path / "m", **quick | {"bits": 32})
    used = [bits for bits, trial in report.pair_codes.items() if trial.is_used]
    assert (list(report.pair_codes), sorted(read_model(tmp_path / "m").pair_coders)) == (
        [16, 32],
        used,
    )
    assert used
    for bits in used:
        assert list(read_model(tmp_path / "m", bits).pair_coder.state["image.0.weight"].shape) == [
            128,
            bits,
        ]
        scores = hxman.evaluate(pairs, model=tmp_path / "m", bits=bits, mode="hamming")
        assert scores["text_to_pair"]["map"] > scores["text_to_image"]["map"] + 0.05


def test_pictures_that_say_it_all_need_none(tmp_path, pairs, quick, monkeypatch):
    monkeypatch.setattr("hxman.models.pair_codes.MIN_HELD_OUT_IMAGES", 4)
    report = hxman.train(pairs, tmp_path / "m", **quick)
    assert report.pair_codes[16].picture == pytest.approx((1, 1))
    assert not read_model(tmp_path / "m").pair_coders
    assert "text_to_pair" not in hxman.evaluate(pairs, model=tmp_path / "m", mode="hamming")


@pytest.mark.parametrize("options", [{"relevance": "pairs"}, {"method": "itq", "settings": {}}])
def test_codes_that_do_not_rank_by_label_get_none(tmp_path, quick, options):
    pairs = write_misleading_pictures(tmp_path)
    assert hxman.train(pairs, tmp_path / "m", **quick | options).pair_codes == {}


def test_labels_that_no_two_pictures_share_still_give_a_model(tmp_path, quick):
    rows = [("image", "text", "labels")]
    for number in range(110):
        rows.append((write_picture(tmp_path / f"{number}.png", number), "a square", f"L{number}"))
    report = hxman.train(write_rows(tmp_path / "pairs.csv", rows), tmp_path / "m", **quick)
    assert (report.pair_codes, read_model(tmp_path / "m").pair_coder) == ({}, None)


def test_a_loss_for_either_kind_of_query_rules_them_out():
    assert PairCodeTrial((0.5, 0.5), (0.6, 0.6)).is_used
    assert not PairCodeTrial((0.5, 0.5), (0.9, 0.49)).is_used
    assert not PairCodeTrial((0.5, 0.5), (0.49, 0.9)).is_used


def test_a_stored_pair_coder_gives_the_codes_that_it_gave():
    stored = CodesFile(STORED / "model-5/encoded.npz")
    assert stored.codes["fused"].shape == (6, 2)
    images, texts = (SingleSide(stored.codes[side], np.eye(6, 32)) for side in ("image", "text"))
    codes = read_model(STORED / "model-5/pair-codes.model").pair_coder.codes(images, texts)
    assert codes.tobytes().hex() == "b43bde63b637b43bde63b733"
