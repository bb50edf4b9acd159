"""Default search with Flickr8k's test captions, among all of MIRFLICKR's and Flickr8k's photos.

It shows what the shortlist loses as a collection grows.
"""

import argparse
import logging
from pathlib import Path

import numpy as np
from common import examples_of, print_table

from hxman.encoders.backbone import Backbone
from hxman.encoders.batches import BatchEncoder
from hxman.hamming.blocks import CodeBlocks
from hxman.hamming.search import Searchable, shortlist_size
from hxman.models.model import Model
from hxman.sources.pairs import Pairs
from hxman.util.arrays import quantise, restore

K = 10


def grown(photos, order):
    """The untrained model of a collection that got these photos in turn, and never a text."""
    model, pooled = Model.untrained(), restore(quantise(photos.pooled[order]))
    for count in range(1, len(order) + 1):
        if model.is_outgrown(count, 0):
            model = model.refitted(count, 0, lambda _modality, rows: pooled[rows])
    return model


def search(model, photos, captions):
    stored, queries = model.code("image", photos), model.code("text", captions)
    rows = Searchable(CodeBlocks.of(stored.codes), stored.codes, quantise(stored.vectors))
    return np.array([rows.search(queries.take([i]), K, "best").rows for i in range(len(captions))])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds mirflickr and flickr8k")
    data = parser.parse_args().data.resolve()
    logging.basicConfig(level="INFO", format="%(message)s")

    tagged, captioned = data / "mirflickr/pairs.csv", data / "flickr8k/train.csv"
    files = tagged, captioned, data / "flickr8k/test.csv"
    paths = [path for file in files for path in Pairs.read(file).image_paths().values()]
    photos, _ = BatchEncoder(Backbone.named(), keep=True).image_features(paths)
    test = examples_of(files[-1])
    own_photo = (test.images.pooled @ photos.pooled.T).argmax(axis=1)[test.image_of]
    exact = np.array([np.argsort(photos.pooled @ -text)[:K] for text in test.texts.pooled])

    shuffled = np.random.default_rng(0).permutation(len(photos))
    models = {
        "untrained, grown from one photo": grown(photos, shuffled),
        "untrained, grown from MIRFLICKR into Flickr8k": grown(photos, np.arange(len(photos))),
    }
    found = {"float vectors": exact}
    for name, model in models.items():
        size = shortlist_size(len(photos), K, model.method.least_shortlist("image"))
        found[f"{name}, shortlist of {size:,}"] = search(model, photos, test.texts)
    rows = {
        name: [[np.mean(top[:, 0] == own_photo)], [(top[:, None] == exact[..., None]).mean() * K]]
        for name, top in found.items()
    }
    print_table([f"{len(photos):,} photos", "Recall@1", f"of the float top {K}"], rows, ".1%")


if __name__ == "__main__":
    main()
