"""The default backbone, on real photographs."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st
from locations import CHECKOUT
from PIL import Image
from tiny import write_rows

import hxman
from hxman.encoders.backbone import Backbone
from hxman.encoders.encoder import Encoder
from hxman.sources.pairs import Pairs
from hxman.util.arrays import unit

pytestmark = pytest.mark.real


def test_the_demo_finds_the_right_photographs(tmp_path):
    demo = CHECKOUT / "examples" / "demo.py"
    subprocess.run([sys.executable, demo, "--work", tmp_path], check=True)
    collection = hxman.Collection(tmp_path / "collection")
    for query, name in ("a cat", "chelsea"), ("一杯咖啡", "coffee"), ("eine Rakete", "rocket"):
        hits = collection.search(query)
        assert Path(hits[0].path).stem == name
        assert hits.strong
    assert "astronaut" in collection.search(image=tmp_path / "photos" / "astronaut.png")[0].text


def test_int8_embeddings_match_plain_transformers(data):
    backbone = Backbone.named()
    pictures = [
        Image.open(path).convert("RGB") for path in sorted((data / "flickr8k/test").iterdir())[:4]
    ]
    texts = ["Two dogs PLAY in the snow .", "狗在雪地上玩耍。"]
    tokenizer = transformers.AutoTokenizer.from_pretrained(backbone.folder())
    ids = tokenizer(
        [t.lower() for t in texts], padding="max_length", max_length=64, return_tensors="pt"
    )
    processor = transformers.SiglipImageProcessorPil.from_pretrained(backbone.folder())
    with torch.no_grad():
        expected = backbone.load()(
            input_ids=ids.input_ids, **processor(pictures, return_tensors="pt")
        )

    encoder = Encoder(backbone)
    ours = [
        *encoder.encode_images([*map(encoder.inputs.resize, pictures)]),
        *encoder.encode_texts(texts),
    ]
    theirs = unit(torch.cat([expected.image_embeds, expected.text_embeds]).numpy())
    cosines = (np.array([item.pooled for item in ours]) * theirs).sum(axis=1)
    assert cosines.min() > 0.99


def test_training_teaches_words_that_the_backbone_cannot_know(tmp_path, data):
    names = {"watches": "zorp", "handbags": "blick", "sunglasses": "quonta"}
    rows = Pairs.read(data / "shop/train.csv").rows
    taught, new = [("image", "text", "labels")], [("image", "text")]
    for kind, name in names.items():
        images = [data / "shop" / row.image for row in rows if kind in row.labels]
        taught += [(image, f"{name}, model {n}", kind) for n, image in enumerate(images[:12])]
        new += [(image, name) for image in images[12:16]]
    hxman.train(write_rows(tmp_path / "taught.csv", taught), tmp_path / "m", settings={"epochs": 2})
    collection, called = hxman.Collection(tmp_path / "c"), {str(i): name for i, name in new}

    def share_right(model):
        collection.add(write_rows(tmp_path / "new.csv", new), model=model)
        found = {name: collection.search(name, k=4, words=False) for name in names.values()}
        return np.mean([called[hit.path] == name for name in found for hit in found[name]])

    assert share_right("untrained") < 0.6
    assert share_right(tmp_path / "m") > 0.8


def test_training_on_captions_keeps_what_the_backbone_knows(tmp_path, data):
    rows = Pairs.read(data / "flickr8k/train.csv").rows[:120]

    def write(name, chosen):
        listed = [(data / "flickr8k" / row.image, row.text) for row in chosen]
        return write_rows(tmp_path / name, [("image", "text"), *listed])

    pairs = write("pairs.csv", [row for i, row in enumerate(rows) if i % 5 < 2])
    assert hxman.train(pairs, tmp_path / "m", settings={"epochs": 2}).relevance == "pairs"
    collection = hxman.Collection(tmp_path / "c")
    collection.add(pairs, model=tmp_path / "m")
    right = [collection.search(row.text)[0].path.endswith(row.image) for row in rows[4::5]]
    assert np.mean(right) > 0.8


def test_untrained_codes_of_two_files_are_comparable(tmp_path, data):
    rows = [
        (data / "flickr8k" / r.image, r.text)
        for r in Pairs.read(data / "flickr8k/train.csv").rows[:20:5]
    ]
    for name, chosen in ("all", rows), ("one", rows[2:3]):
        hxman.encode(write_rows(tmp_path / "p.csv", [("image", "text"), *chosen]), tmp_path / name)
    for codes in "image_codes", "text_codes":
        np.testing.assert_array_equal(
            np.load(tmp_path / "one")[codes], np.load(tmp_path / "all")[codes][2:3]
        )


def test_a_query_gets_the_tokens_that_the_whole_tokenizer_gives():
    backbone = Backbone.named()
    whole, made_to_fit = (Encoder(backbone, bulk=bulk)._tokenizer for bulk in (True, False))
    phrases = ["two Dogs", " ", "  ", "\n", "<eos>", "雪地上玩耍", "👨‍💻", "İstanbul", "▁", "1998"]

    @given(st.lists(st.sampled_from(phrases) | st.text(max_size=9), max_size=30).map("".join))
    def check(text):
        np.testing.assert_array_equal(made_to_fit([text]).ids, whole([text]).ids)

    check()
    assert "_whole" not in vars(made_to_fit)
    assert "".join(made_to_fit.pieces("Two dogs 在雪地")) == "two dogs 在雪地"


def test_duplicates_and_weak_matches_on_real_photos(tmp_path, data):
    (photos := tmp_path / "photos").mkdir()
    for number, path in enumerate(sorted((data / "flickr8k/test").iterdir())[:8]):
        picture = Image.open(path).convert("RGB")
        picture.save(photos / f"{number}.png")
    picture.resize((160, 160)).save(photos / "copy.jpg", quality=60)
    collection = hxman.Collection(tmp_path / "c")
    collection.add(photos)
    assert collection.duplicates() == [[str(photos / "7.png"), str(photos / "copy.jpg")]]

    [caption, *_] = (
        r.text for r in Pairs.read(data / "flickr8k/test.csv").rows if path.name in r.image
    )
    queries = caption, "an MRI scan of a knee"
    assert [collection.search(query).strong for query in queries] == [2, 0]
    assert [collection.search(query, details=True).strong for query in queries] == [2, 0]
