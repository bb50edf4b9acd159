"""A researcher's class can have all that HX_MAN gets, and variants of itself."""

import sys

import pytest
from test_bench import ONCE, features  # noqa: F401
from test_bench_own import data_set, out, own, stored  # noqa: F401

import hxman
from hxman import HxmanError

# ruff: noqa: F811

TOKENS = """
import hxman

def pooled(reader):
    tokens, mask = reader[:]
    assert len(reader) == len(mask) and (reader[[1, 0]][0][0, 0] == tokens[1, 0]).all()
    return (tokens * mask[..., None]).sum(axis=1)

class Mine:
    def __init__(self, bits, seed): self.scm = hxman.methods.create("scm", bits, seed)
    def fit(self, images, texts, labels, *, regions, words):
        self.scm.fit(pooled(regions), pooled(words), labels)
    def encode_images(self, images, *, regions): return self.scm.encode_images(pooled(regions))
    def encode_texts(self, words): return self.scm.encode_texts(words)
    def encode_pairs(self, images, texts, *, words): return self.scm.encode_texts(pooled(words))
"""
VALIDATING = """
import hxman

class Mine:
    candidates = [{"ridge": 1e9}, {"ridge": 0.1}]
    variants = {"flat": {"deep": False}}
    fits = []

    def __init__(self, bits, seed, ridge=0, deep=True, epochs=9, keeps=True):
        self.scm, self.keeps = hxman.methods.create("scm", bits, seed), keeps
        self.given = {"ridge": ridge, "deep": deep, "epochs": epochs}
        self.encode_images, self.encode_texts = self.scm.encode_images, self.scm.encode_texts

    def fit(self, images, texts, labels, *, validation):
        self.scm.fit(images, texts[::-1] if self.given["ridge"] > 1 else texts, labels)
        self.fits.append((len(texts), *self.given.values()))
        if validation:
            assert len(validation.labels) == len(validation.regions) == 21
            assert not set(validation.texts[:, 0]) & set(texts[:, 0])
            assert (validation.score(self) > 0.7) == (self.given["ridge"] < 1)
            if self.keeps:
                self.kept_settings = {"epochs": 3}
"""


def fits():
    return sys.modules["hxman_entrant_mine"].Mine.fits


def test_a_class_reads_regions_and_words(tmp_path, data_set, out):
    scm, mine = hxman.run_bench(data_set, out, methods=["scm", own(tmp_path, TOKENS)], **ONCE)
    assert mine == scm | {"method": "Mine"}  # Each vector is its item's only token.


def test_a_class_chooses_on_validation_pairs_and_ends_on_all(tmp_path, data_set, out):
    name = own(tmp_path, VALIDATING)
    hxman.run_bench(data_set, out, methods=[name, f"{name}-flat"], bits=[8], seeds=[0], strict=True)
    assert fits() == [
        (189, 1e9, True, 9),
        (189, 0.1, True, 9),
        (210, 0.1, True, 3),
        (210, 0.1, False, 3),
    ]
    assert stored(out, "Mine-flat")[0]["settings"] == {"ridge": 0.1, "deep": False, "epochs": 3}
    assert "| Mine-flat | " in (out / "results.md").read_text()


def test_a_variant_alone_has_the_class_settings_and_may_keep_none(tmp_path, data_set, out):
    methods, settings = [own(tmp_path, VALIDATING) + "-flat"], {"Mine.keeps": "false"}
    hxman.run_bench(data_set, out, methods=methods, settings=settings, strict=True, **ONCE)
    assert fits() == [(189, 0, True, 9), (189, 0, False, 9)]
    assert "it has no kept_settings" in (out / "results.md").read_text()


@pytest.mark.parametrize(
    ("variants", "message"), [("{}", "no variant 'flat'"), ("['flat']", "as a dictionary")]
)
def test_a_wrong_variant_is_explained(tmp_path, data_set, out, variants, message):
    name = own(tmp_path, f"class Mine:\n variants = {variants}")
    with pytest.raises(HxmanError, match=message):
        hxman.run_bench(data_set, out, methods=[f"{name}-flat"])
