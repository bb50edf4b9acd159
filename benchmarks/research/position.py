"""Does the GRU help where position matters? Two of the shop's photos make one picture.

Its text and its label say which kind lies left and which right, so they are model-labelled.
Codes that know the two kinds and not their order score about a half.
"""

import argparse
import csv
import tempfile
from itertools import cycle, islice, permutations
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.lib.reporting import print_table
from benchmarks.lib.scoring import both_ways, over_seeds
from hxman import methods
from hxman.models.examples import encode_pairs, label_names
from hxman.models.presets import Preset
from hxman.research.bench.ablations import PLAIN_CANDIDATES
from hxman.sources.pairs import Pairs

PRESET = Preset("paper", "microsoft/resnet-50", 224)
KINDS = {"Tshirts": "tshirt", "Casual Shoes": "shoe", "Handbags": "bag"}
TRAINING = 300
QUERIES = 120
SIDE = 224
SETTINGS = PLAIN_CANDIDATES[1] | {"preset": "paper"}


def composed(file, count, folder):
    """Write pictures of two products each into the folder, and return them as pairs."""
    listed = Pairs.read(file)
    random = np.random.default_rng(0)
    rows = [("image", "text", "labels")]
    photos = {
        word: [listed.root / row.image for row in listed.rows if kind.lower() in row.labels]
        for kind, word in KINDS.items()
    }
    for number, (left, right) in enumerate(islice(cycle(permutations(photos, 2)), count)):
        picture = Image.new("RGB", (SIDE, SIDE), "white")
        for word, x in (left, 0), (right, SIDE // 2):
            photo = Image.open(random.choice(photos[word])).resize((SIDE // 2, 2 * SIDE // 3))
            picture.paste(photo, (x, SIDE // 6))
        path = folder / f"{file.stem}-{number}.png"
        picture.save(path)
        rows.append((path, f"a {left} to the left of a {right}", f"{left} {right}"))
    with (folder / file.name).open("w", newline="", encoding="utf-8") as out:
        csv.writer(out).writerows(rows)
    return Pairs.read(folder / file.name)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shop", type=Path)
    shop = parser.parse_args().shop
    with tempfile.TemporaryDirectory() as scratch:
        files = [
            composed(shop / name, count, Path(scratch))
            for name, count in (("train.csv", TRAINING), ("test.csv", QUERIES))
        ]
        vocabulary = PRESET.vocabulary(row.text for row in files[0].rows)
        training, queries = (
            encode_pairs(pairs, PRESET.backbone(), vocabulary).labelled(label_names(*files))
            for pairs in files
        )

    def scores(name, **settings):
        def trial(seed):
            method = methods.create(name, 16, seed, **settings)
            method.learn(training)
            return both_ways(method, queries, queries)

        return over_seeds(trial)

    rows = {f"HX_MAN, GRU {gru}": scores("hxman", gru=gru, **SETTINGS) for gru in ("on", "off")}
    print_table(["", "mAP", "deviation"], rows | {"DCMH": scores("dcmh")}, ".3f")


if __name__ == "__main__":
    main()
