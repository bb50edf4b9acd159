import pickle

import numpy as np
import pytest
from tiny import COLOURS, write_pairs, write_rows

import hxman
from hxman import HxmanError
from hxman.models import file
from hxman.models.model import blended


def test_training_beats_untrained_codes_and_a_second_run_encodes_nothing(
    tmp_path, pairs, quick, empty_cache, encoded
):
    report = hxman.train(pairs, tmp_path / "a", **quick)
    assert (report.relevance, report.training_pairs, report.validation_images) == ("labels", 82, 4)
    assert min(report.trained["hamming"]) > 0.9
    # On four images, one direction of a random backbone moves by 0.1 with the CPU's rounding.
    assert np.mean(report.untrained["hamming"]) < 0.8
    assert all(0.3 < score < 0.75 for score in report.chance)
    assert encoded == {"images": 45, "texts": 90 + len(COLOURS)}
    hxman.train(pairs, tmp_path / "b", **quick)
    assert encoded == {"images": 45, "texts": 90 + len(COLOURS)}
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    assert not any((empty_cache / "checkpoints").iterdir())


@pytest.mark.parametrize("mode", ["best", "hamming"])
def test_evaluate_on_new_pairs_and_against_a_database(tmp_path, pairs, model, mode):
    new = write_pairs(tmp_path, range(60, 75))
    own = hxman.evaluate(new, model=model, mode=mode)
    against = hxman.evaluate(new, database=pairs, model=model, mode=mode)
    for direction in "image_to_text", "text_to_image":
        assert list(own[direction]) == ["recall@1", "recall@5", "recall@10", "map"]
        assert min(own[direction]["map"], against[direction]["map"]) > 0.7  # Chance is 0.4.
        # Colours do not single out a partner, but the database is searched for a shared label.
        assert own[direction]["recall@1"] < 0.7 < against[direction]["recall@1"]


def test_evaluate_measures_what_a_collection_returns(tmp_path, pairs, model, monkeypatch):
    for module in "hamming.search", "research.bench.evaluation":
        monkeypatch.setattr(f"hxman.{module}.shortlist_size", lambda *_: 3)
    collection = hxman.Collection(tmp_path / "c")
    collection.add(pairs, model=model)
    right = [
        collection.search(image=pairs.parent / f"images/{n}.png", k=1)[0].fields == {"sku": f"S{n}"}
        for n in range(45)
    ]
    measured = hxman.evaluate(pairs, model=model)["image_to_text"]["recall@1"]
    assert measured == pytest.approx(np.mean(right))


def test_one_missing_partner_does_not_change_what_recall_means(tmp_path, model):
    queries, database = write_pairs(tmp_path, range(30)), write_pairs(tmp_path, range(29), "d.csv")
    scores = hxman.evaluate(queries, database=database, model=model)["text_to_image"]
    assert scores["recall@1"] == hxman.evaluate(database, model=model)["text_to_image"]["recall@1"]


def test_encode_gives_a_row_the_same_codes_in_any_file(tmp_path, pairs, model):
    hxman.encode(pairs, tmp_path / "all.npz", model=model)
    rows = [
        ("image", "text", "sku"),
        (pairs.parent / "images/7.png", "a red square 3"),
        ("absent.png", "red"),
        ("", "", "a SKU alone"),
        (pairs.parent / "images/3.png", "photo 7 of green"),
    ]
    assert (
        hxman.encode(write_rows(tmp_path / "some.csv", rows), tmp_path / "some", model=model) == 2
    )
    whole, part = np.load(tmp_path / "all.npz"), np.load(tmp_path / "some")
    assert (whole["image_codes"].shape, whole["text_codes"].dtype) == ((90, 2), np.uint8)
    assert part["rows"].tolist() == [0, 3]
    np.testing.assert_array_equal(part["image_codes"], whole["image_codes"][[14, 6]])
    np.testing.assert_array_equal(part["text_codes"], whole["text_codes"][[6, 15]])


@pytest.mark.parametrize("method", [name for name in hxman.methods.names() if name != "jfssl"])
def test_every_binary_method_can_serve_a_collection(tmp_path, pairs, backbone, method):
    settings = {"width": 16, "epochs": 1} if method in ("hxman", "dcmh", "sdch", "dsph") else {}
    bits = 2 if method in ("cca", "scm-orth") else 16
    hxman.train(
        pairs, tmp_path / "m", method=method, bits=bits, backbone=backbone, settings=settings
    )
    collection = hxman.Collection(tmp_path / "c")
    collection.add(pairs, model=tmp_path / "m")
    [hit] = collection.search(image=pairs.parent / "images/5.png", find="images", k=1)
    assert (hit.fields, hit.distance, collection.info()["model"]) == ({"sku": "S5"}, 0, method)


def test_a_blend_is_the_weighted_mean_of_two_cosines():
    a, b = blended(np.array([[1.0, 0], [0.6, 0.8]]), np.array([[2.0, 0], [-3, 0]]), 0.25)
    assert a @ b == pytest.approx(0.75 * 0.6 + 0.25 * -1)


def test_a_model_file_survives_a_round_trip(model):
    assert file.to_bytes(file.read_model(model)) == model.read_bytes()


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: b"",
        lambda content: content[: len(content) // 2],
        lambda content: content[:-9] + bytes([content[-9] ^ 1]) + content[-8:],
        lambda content: content.replace(b'\\"bits\\": 16', b'\\"bits\\": 32'),
        lambda content: pickle.dumps({"weights": 1}),
    ],
)
def test_a_damaged_model_file_is_refused(model, damage):
    with pytest.raises(HxmanError, match="damaged or is not an hxman model"):
        file.from_bytes(damage(model.read_bytes()), "m")


def test_a_newer_model_format_is_refused_by_name(model):
    with pytest.raises(HxmanError, match="model format 9"):
        file.from_bytes(model.read_bytes().replace(b'\\"format\\": 4', b'\\"format\\": 9'), "m")


def test_mistakes_are_found_before_anything_is_encoded(
    tmp_path, pairs, quick, empty_cache, encoded
):
    unlabelled = write_rows(tmp_path / "u.csv", [("image", "text"), *((n, n) for n in range(20))])
    for message, source, out, arguments in [
        ("at least 12 different images and there are 5", write_pairs(tmp_path, range(5)), "m", {}),
        ("needs two different ones", unlabelled, "m", {"relevance": "labels"}),
        ("No image named in", unlabelled, "m", {}),
        ("also an input", pairs, pairs, {}),
        ("is not a model", pairs, unlabelled, {}),
        ("is a folder", pairs, tmp_path, {}),
    ]:
        with pytest.raises(HxmanError, match=message):
            hxman.train(source, tmp_path / out, **quick, **arguments)
    assert encoded == {"images": 0, "texts": 0}


def test_one_model_serves_its_shorter_lengths(tmp_path, pairs, quick):
    report = hxman.train(pairs, model := tmp_path / "m", **quick | {"bits": 64})
    assert report.lengths == (16, 32, 64)
    collection = hxman.Collection(tmp_path / "c")
    for bits in 64, 16:
        hxman.encode(pairs, tmp_path / f"{bits}.npz", model=model, bits=bits)
        collection.add(pairs, model=model, bits=bits)
        assert collection.info()["bits"] == bits
        assert "red" in collection.search(image=pairs.parent / "images/3.png", k=1)[0].text
    long, short = (np.load(tmp_path / f"{bits}.npz")["text_codes"] for bits in (64, 16))
    np.testing.assert_array_equal(long[:, :2], short)
    with pytest.raises(HxmanError, match="codes of 16 or 32 or 64 bits"):
        hxman.evaluate(pairs, model=model, bits=24)
