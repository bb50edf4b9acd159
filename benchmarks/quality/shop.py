"""What the model of `hxman train DATA/shop/train.csv` does for the shop's 1,000 test products."""

import csv
import shutil

import numpy as np

import hxman
from benchmarks.lib import stand_ins
from benchmarks.lib.command import run_sections
from benchmarks.lib.reporting import print_table
from hxman.encoders.batches import BatchEncoder
from hxman.models.examples import complete_rows, encode_pairs, label_names
from hxman.models.file import read_model
from hxman.models.queries import QueryClause, mixed
from hxman.research.metrics.evaluator import score_codes
from hxman.research.metrics.relevance import Relevance
from hxman.sources.pairs import Pairs
from hxman.util.arrays import quantise

BITS = 32


def model_file(data, work):
    """Train with the default options, once."""
    file = work / "shop.model"
    if not file.exists():
        hxman.train(data / "shop/train.csv", file)
    return file


def pair_codes(data, work):
    """Print the mAP by Hamming distance among single-side codes, and among pair codes."""
    rows = {}
    for bits in 16, 32, 64:
        model = model_file(data, work)
        scores = hxman.evaluate(data / "shop/test.csv", model=model, bits=bits, mode="hamming")
        maps = [direction["map"] for direction in scores.values()]
        rows[f"{bits} bits"] = [maps[:2], maps[2:]]
    print_table(["Image queries / text queries", "single-side codes", "pair codes"], rows, ".3f")


def picture_and_words(data, work):
    """Print the mAP of a query that has both sides: as a search mixes them, and through the gate.

    The words are the picture's own title, or name another kind of product, which is then sought.
    """
    model = read_model(model_file(data, work), BITS)
    table = complete_rows(Pairs.read(data / "shop/test.csv"))
    names = label_names(table)
    test = encode_pairs(table, model.backbone, None).labelled(names)
    images = model.code("image", test.images).take(test.image_of)
    titles = model.code("text", test.texts)
    kinds = model.code("text", BatchEncoder(model.backbone, keep=True).text_features(names))

    def through_the_gate(texts):
        return model.pair_codes(
            images.codes, quantise(images.vectors), texts.codes, quantise(texts.vectors)
        )

    def as_search_mixes(texts):
        clauses = [QueryClause.picture(b""), QueryClause.text("words")]
        sides = ([images.take([row]), texts.take([row])] for row in range(len(test)))
        return np.vstack([mixed(model, clauses, both, "image")[0].codes for both in sides])

    database = through_the_gate(titles)
    own = Relevance(test.image_of, test.image_of)
    other_labels = np.random.default_rng(0).permutation(test.labels)
    cases = {
        "its own title": (titles, test.labels),
        "another kind's name": (kinds.take(other_labels.argmax(axis=1)), other_labels),
    }
    rows = {}
    for name, (texts, sought) in cases.items():
        relevance = Relevance(sought, test.labels)
        rows[name] = [
            [score_codes(join(texts), database, relevance, without=own).map]
            for join in (as_search_mixes, through_the_gate)
        ]
    print_table(["A picture with", "mixed", "through the gate"], rows, ".3f")


def among_other_subjects(data, work):
    """Print how often a title finds its own photo first, in a collection's default search.

    The products have no texts there. The 23,015 other photos are known only by their embeddings,
    so under the trained model their codes are random.
    """
    table = complete_rows(Pairs.read(data / "shop/test.csv"))
    photos = [str(table.root / row.image) for row in table.rows]
    listing = work / "shop-photos.csv"
    with listing.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([["image"], *([photo] for photo in photos)])
    trained = model_file(data, work)
    encode_pairs(table, read_model(trained).backbone, None)  # Into the cache, for all four runs.

    def recall(model, has_others):
        folder = work / "shop-collection"
        shutil.rmtree(folder, ignore_errors=True)
        if has_others:
            shutil.copytree(stand_ins.collection(data, work, stand_ins.REAL, model), folder)
        collection = hxman.Collection(folder)
        collection.add(listing, model=model)
        firsts = [collection.search(row.text, k=1) for row in table.rows]
        found = [hits[0].path if hits else None for hits in firsts]
        return 100 * np.mean(np.array(found) == np.array(photos))

    rows = {}
    for name, has_others in ("The products alone", False), ("Among 23,015 other photos", True):
        before, after = (recall(model, has_others) for model in (None, trained))
        rows[name] = [[before], [after], [after - before]]
    print_table(["Recall@1", "untrained", "trained", "gain"], rows, ".1f")


if __name__ == "__main__":
    sections = pair_codes, picture_and_words, among_other_subjects
    run_sections(__doc__, {section.__name__: section for section in sections})
