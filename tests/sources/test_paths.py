"""A path that can name nothing gets one sentence, wherever it is given."""

from pathlib import Path

import pytest
from tiny import write_pairs

import hxman
from hxman import HxmanError
from hxman.encoders.backbone import Backbone
from hxman.models.file import read_model
from hxman.models.queries import QueryClause
from hxman.sources.embeddings import read_embeddings
from hxman.util import environment

USES = {
    "collection": hxman.Collection,
    "source": lambda path: hxman.Collection("c").add(path),
    "pairs": lambda path: hxman.train(path, "m"),
    "out": lambda path: hxman.train(write_pairs(Path(), range(2)), path),
    "model": read_model,
    "backbone": Backbone.named,
    "query": QueryClause.picture,
    "embeddings": read_embeddings,
    "codes": hxman.HammingIndex.load,
}


@pytest.fixture(autouse=True)
def _beside_a_loop(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "loop").symlink_to("loop")


@pytest.mark.parametrize("use", USES)
@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("./loop", "loop of links"),
        ("./loop/a/b", "loop of links"),
        ("./a\0b", "character that no path can"),
        ("./" + "a" * 300, "too long"),
    ],
    ids=["loop", "in a loop", "NUL", "long"],
)
def test_an_impossible_path_is_refused_with_its_cause(use, path, cause):
    with pytest.raises(HxmanError, match=cause):
        USES[use](path)


def test_so_is_a_cache_in_a_loop(monkeypatch):
    monkeypatch.setenv("HXMAN_CACHE", "loop/cache")
    with pytest.raises(HxmanError, match="loop of links"):
        environment.cache_folder()
