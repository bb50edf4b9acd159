"""How many planted copies `duplicates` finds, among Flickr8k's test photos and among a million."""

import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
import stand_ins
from PIL import Image, ImageOps
from timing import folders, print_header, print_row

import hxman
from hxman.data.pairs import Pairs
from hxman.encoders.backbone import Backbone
from hxman.encoders.batches import BatchEncoder

PLANTED = 40


def cropped(photo, chance):
    """By a tenth of its width and of its height, shared between the edges at random."""
    left, top = chance.uniform(0, 0.1, 2)
    return photo.crop(tuple(np.multiply((left, top, left + 0.9, top + 0.9), photo.size * 2)))


CHANGES = {
    "smaller": lambda photo, _: photo.resize((160, 160)),
    "mirrored": lambda photo, _: ImageOps.mirror(photo),
    "cropped": cropped,
}


def main():
    data, work = folders(__doc__)
    scratch, chance = Path(tempfile.mkdtemp(dir=work)), np.random.default_rng(0)
    photos = list(Pairs.read(data / "flickr8k/test.csv").image_paths().values())
    embeddings = stand_ins.embeddings(data, "flickr8k-test", "images")
    np.savez(made := scratch / "made.npz", paths=[*map(str, photos)], embeddings=embeddings)
    (copies := scratch / "copies").mkdir()
    planted, originals = {name: [] for name in CHANGES}, iter(photos)
    for name, change in CHANGES.items():
        for _, original in zip(range(PLANTED), originals, strict=False):
            change(Image.open(original), chance).save(copy := copies / original.name, quality=70)
            planted[name].append({str(original), str(copy)})
    BatchEncoder(Backbone.named(), keep=True).image_features(sorted(copies.iterdir()))

    shutil.copytree(stand_ins.collection(data, work, 1_000_000), scratch / "a million")
    print_header("among", *(f"{name}, of {PLANTED}" for name in CHANGES), "other groups", "seconds")
    for name in "a thousand", "a million":
        collection = hxman.Collection(scratch / name)
        collection.add(data / "flickr8k/test", copies, embeddings=made)
        started, groups = time.perf_counter(), [*map(set, collection.duplicates())]
        found = [sum(pair in groups for pair in pairs) for pairs in planted.values()]
        print_row(name, *found, len(groups) - sum(found), time.perf_counter() - started)
    shutil.rmtree(scratch)


if __name__ == "__main__":
    main()
