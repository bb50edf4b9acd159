"""A slip in a call gets a sentence, and not one of Python's own errors."""

import pickle

import pytest

from hxman import HammingIndex, HxmanError


@pytest.mark.parametrize(
    ("call", "code"),
    [
        (lambda photos: photos.in_month(photos.months()[0]), "browsing.not_a_month"),
        (lambda photos: photos.in_month("2024-13"), "browsing.not_a_month"),
        (lambda photos: photos.facets(None), "browsing.not_a_text"),
    ],
)
def test_browsing_refuses_what_it_cannot_mean(collection, call, code):
    with pytest.raises(HxmanError) as refusal:
        call(collection)
    assert refusal.value.code == code


def test_browsing_names_an_unknown_field(collection, caplog):
    assert collection.newest(where=["prize<3"]) == []
    assert "no field called prize" in caplog.text


def test_an_original_opens_only_if_it_is_a_file(collection, photos):
    content = (photos / "0.png").read_bytes()
    collection.upsert([{"key": "a", "image": content}, {"key": "b", "image": photos / "0.png"}])
    with pytest.raises(HxmanError, match="read its kept_copy"):
        collection.original(collection.get("a")["id"]).open()
    with collection.original(collection.get("b")["id"]).open() as file:
        assert b"".join(file.pieces(0, len(content))) == content


def test_an_error_shows_its_sentence_however_it_is_printed():
    with pytest.raises(HxmanError) as refusal:
        HammingIndex(0)
    error = refusal.value
    assert str(error).startswith("bits must be a whole number")
    assert (error.args, repr(error)) == ((str(error),), f"HxmanError({str(error)!r})")
    assert str(pickle.loads(pickle.dumps(error))) == str(error)
