"""A collection with a trained model, which keeps the backbone's space beside the model's."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from tiny import COLOURS, colour_of, write_pairs, write_picture

import hxman
from hxman.methods.scorer.scorer import Scorer
from hxman.models import file
from hxman.models.examples import complete_rows, encode_pairs
from hxman.models.migrations import BlendedModel
from hxman.search.service import SearchService
from hxman.sources.pairs import Pairs
from hxman.store.protocol import BACKBONE, MAIN, in_vector_field
from hxman.util.arrays import quantise, restore

pytestmark = pytest.mark.each_store


@pytest.fixture
def location(tmp_path, place):
    return place(tmp_path / "c")


def backbone_space(location):
    """Its name, and how many images and texts it holds."""
    with SearchService(location).view() as view:
        if BACKBONE not in view.models:
            return None
        counts = view.store.count(
            [in_vector_field(view.store, view.vector_field(m, BACKBONE)) for m in ("image", "text")]
        )
        return view.store.spaces[BACKBONE].name, *counts


def test_a_search_gives_the_models_joined_scores_and_its_codes_distances(location, pairs, model):
    (collection := hxman.Collection(location)).add(pairs, model=model)
    read, listed = file.read_model(model), complete_rows(Pairs.read(pairs))
    examples = encode_pairs(listed, read.backbone, None).examples
    images, text = read.code("image", examples.images), read.code("text", examples.texts.take([0]))
    scores = read.scores(text.vectors, restore(quantise(images.vectors)))[0]
    hits = collection.search(listed.rows[0].text, k=45, words=False)
    assert [hit.score for hit in hits] == pytest.approx(np.sort(scores)[::-1], abs=0.005)
    assert np.abs(scores - examples.images.pooled @ examples.texts.pooled[0]).max() > 0.02
    distances = np.bitwise_count(images.codes ^ text.codes).sum(axis=1)
    assert sorted(hit.distance for hit in hits) == sorted(distances)
    assert collection.search(listed.rows[0].text, k=3, words=False) == hits[:3]


def test_the_backbones_space_finds_what_the_models_codes_cannot(
    location, pairs, model, monkeypatch
):
    (collection := hxman.Collection(location)).add(pairs, model=model)
    with SearchService(location).view() as view:
        store, main = type(view.store), view.store.spaces[MAIN]
    real = store.nearest

    def blind(self, vector_field, *rest, **more):
        return [] if vector_field[0] == main else real(self, vector_field, *rest, **more)

    monkeypatch.setattr(store, "nearest", blind)
    [hit] = collection.search(image=pairs.parent / "images/7.png", find="images", k=1)
    assert (hit.fields, hit.score) == ({"sku": "S7"}, pytest.approx(1, abs=0.01))


def test_both_spaces_are_filled_from_one_encoding_and_follow_changes(
    tmp_path, location, model, empty_cache, encoded
):
    hxman.Collection(tmp_path / "warm").add(
        write_picture(tmp_path / "w/0.png", 99).parent, model=model
    )
    encoded.update(images=0, texts=0)
    (collection := hxman.Collection(location)).add(write_pairs(tmp_path, range(20)), model=model)
    assert (encoded, backbone_space(location)[1:]) == ({"images": 20, "texts": 40}, (20, 40))
    write_pairs(tmp_path, range(1, 22))
    write_picture(tmp_path / "images/5.png", 77)
    collection.add()
    assert (encoded["images"], backbone_space(location)[1:]) == (23, (21, 42))
    assert (collection.check().repaired, collection.copy(tmp_path / "copy")) == (0, 63)
    assert backbone_space(tmp_path / "copy") == backbone_space(location)


def test_a_move_keeps_the_untrained_space_and_the_way_back_encodes_nothing(
    location, pairs, backbone, model, empty_cache, encoded
):
    (collection := hxman.Collection(location)).add(pairs, backbone=backbone)
    before = collection.search("a red square", words=False)
    with SearchService(location).view() as view:
        untrained = view.store.spaces[MAIN].name
    collection.add(model=model)
    assert backbone_space(location) == (untrained, 45, 90)
    encoded.update(images=0, texts=0)
    collection.add(model="untrained")
    assert (encoded, backbone_space(location)) == ({"images": 0, "texts": 0}, None)
    after = collection.search("a red square", words=False)
    assert [hit.score for hit in after] == pytest.approx([hit.score for hit in before], abs=0.01)


def test_an_older_collection_gains_the_backbones_space_and_keeps_its_scores(
    tmp_path, location, pairs, model, encoded
):
    read = file.read_model(model)
    older = BlendedModel(read.backbone, read.method, 0.4)
    (tmp_path / "older").write_bytes(file.to_bytes(older))
    (collection := hxman.Collection(location)).add(pairs, model=tmp_path / "older")
    with SearchService(location).store.write() as writer:
        writer.assign({MAIN: MAIN})
    before = collection.search("photo of blue")
    encoded.update(images=0)
    assert backbone_space(location) is None
    collection.add()
    assert (backbone_space(location)[1:], encoded["images"]) == ((45, 90), 0)
    assert collection.search("photo of blue") == before


def test_more_like_a_stored_image_is_by_the_backbones_cosine(location, pairs, model):
    (collection := hxman.Collection(location)).add(pairs, model=model)
    by_file = collection.search(image=Image.open(pairs.parent / "images/7.png"), find="images")
    by_id = collection.search(like=by_file[0].id, find="images")
    assert [hit.score for hit in by_id] == pytest.approx([hit.score for hit in by_file], abs=0.005)


def test_a_collection_learns_from_its_own_titles_and_keywords(tmp_path, location, quick):
    for n in range(45):
        picture = Image.open(write_picture(path := tmp_path / f"photos/{n}.png", n)).convert("RGB")
        path.unlink()
        exif = Image.Exif()
        exif[0x9C9E] = f"{colour_of(n)};only {n}".encode("utf-16-le")  # Windows' keywords
        exif[0x010E] = f"photo {n} of {colour_of(n)}" * (n % 5 > 0)
        picture.save(path.with_suffix(".jpg"), exif=exif, quality=95)
    (collection := hxman.Collection(location)).add(tmp_path / "photos", backbone=quick["backbone"])
    report = collection.train(tmp_path / "kept", bits=16, settings=quick["settings"])
    assert (report.relevance, report.training_pairs, collection.info()["bits"]) == (
        "labels",
        41,
        16,
    )
    assert isinstance(file.read_model(tmp_path / "kept").scorer, Scorer)
    for colour in COLOURS:
        hits = collection.search(colour, mode="hamming", words=False)
        assert np.mean([colour_of(int(Path(hit.path).stem)) == colour for hit in hits]) >= 0.8


def test_a_collection_without_any_words_cannot_teach(collection):
    with pytest.raises(hxman.HxmanError, match="has a caption, a title or a keyword"):
        collection.train()
