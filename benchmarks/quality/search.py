"""How often a search puts the right photo first.

english    Recall@1 on Flickr8k's English test captions, with untrained codes.
chinese    The same with Chinese captions: the backbone alone, with the bridge, and trained.
shortlist  What the shortlist loses among all of MIRFLICKR's and Flickr8k's photos.
hybrid     What keyword search finds, and what it costs a search by scene, in real collections.
"""

import csv
import logging
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

import hxman
from benchmarks.lib import stand_ins
from benchmarks.lib.command import run_sections
from benchmarks.lib.reporting import print_header, print_row, print_table
from benchmarks.lib.scoring import embedded, examples_of, fitted, float_recalls, recall_gains
from benchmarks.lib.stand_ins import CAPTIONS_A_PHOTO, PAIRS_FILES
from hxman.core.features import Encoded, Features
from hxman.encoders.backbone import Backbone
from hxman.encoders.batches import BatchEncoder
from hxman.encoders.bridge import bridged
from hxman.hamming.blocks import CodeBlocks
from hxman.hamming.search import Searchable, shortlist_size
from hxman.models.model import Model
from hxman.sources.pairs import Pairs
from hxman.util.arrays import batches, quantise, restore
from scripts import cluster

K = 10
# How often the same table is added and removed, to see whether a collection keeps growing.
ROUNDS = 20


def _show_progress():
    logging.basicConfig(level="INFO", format="%(message)s")


def english(data, _work):
    """Compare untrained codes with the backbone's float vectors."""
    _show_progress()
    file = data / "flickr8k/test.csv"

    def recalls(**options):
        scores = hxman.evaluate(file, **options)
        return [scores[way]["recall@1"] for way in ("text_to_image", "image_to_text")]

    rows = {
        "float vectors": [float_recalls(examples_of(file))],
        "untrained, best": [recalls()],
        "untrained, hamming": [recalls(mode="hamming")],
    }
    print_table(["text to image / image to text", "Recall@1"], rows, ".1%")


def chinese(data, _work):
    """Score Chinese captions. The images' and test captions' embeddings are the given ones."""
    _show_progress()
    backbone = Backbone.named()
    test = embedded(data, "flickr8k-test")
    plain = stand_ins.embeddings(data, "flickr8k-test-zh", "texts")
    captions = _chinese_captions(data, "test", test)
    adapted = []
    for batch in batches(zip(captions, plain, strict=True), 32):
        texts = [text for text, _ in batch]
        encoded = [Encoded(vector, None) for _, vector in batch]
        adapted += [result.pooled for result in bridged(backbone, texts, encoded)]
    without_bridge = replace(test, texts=Features(plain))
    with_bridge = replace(test, texts=Features(np.array(adapted)))
    rows = {
        "the backbone alone": [float_recalls(without_bridge)],
        "with the bridge": [float_recalls(with_bridge)],
    }
    print_table(["Chinese", "Recall@1"], rows, ".1%")

    training = embedded(data, "flickr8k-train")
    captions = _chinese_captions(data, "train", training)
    features = BatchEncoder(backbone, keep=True).text_features(captions)
    model = fitted(replace(training, texts=Features(features.pooled)), "itq")
    recalls = float_recalls(with_bridge) + recall_gains(model, with_bridge) / 100
    rows["and trained on train-zh.csv"] = [recalls]
    print_table(["Chinese", "Recall@1"], rows, ".1%")


def _chinese_captions(data, split, examples):
    """Read a split's Chinese captions, which must follow the English ones row for row."""
    rows = Pairs.read(data / f"flickr8k/{split}-zh.csv").rows
    english_rows = Pairs.read(data / f"flickr8k/{split}.csv").rows
    assert [row.image for row in rows] == [row.image for row in english_rows]
    assert len(rows) == len(examples)
    return [row.text for row in rows]


def shortlist(data, _work):
    """Search all the photos with Flickr8k's test captions, by default search and exactly."""
    _show_progress()
    paths = []
    for file in PAIRS_FILES.values():
        paths += Pairs.read(data / file).image_paths().values()
    photos, _ = BatchEncoder(Backbone.named(), keep=True).image_features(paths)
    test = examples_of(data / "flickr8k/test.csv")
    right_photos = (test.images.pooled @ photos.pooled.T).argmax(axis=1)[test.image_of]
    exact = np.array([np.argsort(photos.pooled @ -text)[:K] for text in test.texts.pooled])

    shuffled = np.random.default_rng(0).permutation(len(photos))
    models = {
        "untrained, grown from one photo": _grown(photos, shuffled),
        "untrained, grown from MIRFLICKR into Flickr8k": _grown(photos, np.arange(len(photos))),
    }
    found = {"float vectors": exact}
    for name, model in models.items():
        size = shortlist_size(len(photos), K, model.method.least_shortlist("image"))
        found[f"{name}, shortlist of {size:,}"] = _top_photos(model, photos, test.texts)
    rows = {}
    for name, top in found.items():
        recall = np.mean(top[:, 0] == right_photos)
        share_of_exact = (top[:, None] == exact[..., None]).mean() * K
        rows[name] = [[recall], [share_of_exact]]
    print_table([f"{len(photos):,} photos", "Recall@1", f"of the float top {K}"], rows, ".1%")


def _grown(photos, order):
    """Return the untrained model of a collection that got these photos in order, and no text."""
    model = Model.untrained()
    pooled = restore(quantise(photos.pooled[order]))
    for count in range(1, len(order) + 1):
        if model.is_outgrown(count, 0):
            model = model.refitted(count, 0, lambda _modality, rows: pooled[rows])
    return model


def _top_photos(model, photos, captions):
    stored = model.code("image", photos)
    queries = model.code("text", captions)
    index = Searchable(CodeBlocks.of(stored.codes), stored.codes, quantise(stored.vectors))
    return np.array([index.search(queries.take([n]), K, "best").rows for n in range(len(captions))])


class CollectionMaker:
    """Makes tables and collections of Flickr8k and MIRFLICKR, from their given embeddings."""

    def __init__(self, data, scratch):
        self.data = data
        self.scratch = scratch
        self.pairs = {name: Pairs.read(data / file) for name, file in PAIRS_FILES.items()}
        self.photos = {
            name: [str(path) for path in pairs.image_paths().values()]
            for name, pairs in self.pairs.items()
        }
        paths = [path for photos in self.photos.values() for path in photos]
        np.savez(scratch / "given.npz", paths=paths, embeddings=stand_ins.real_photos(data))

    def table(self, name, rows):
        """Write a table of photos and their texts."""
        file = self.scratch / f"{name}.csv"
        with file.open("w", newline="", encoding="utf-8") as out:
            csv.writer(out).writerows([("image", "text"), *rows])
        return file

    def table_without_texts(self, name):
        """Write a table of a data set's photos alone."""
        return self.table(name, [(path, "") for path in self.photos[name]])

    def indexed(self, name, *sources):
        """Index the sources into a new collection."""
        collection = hxman.Collection(self.scratch / name)
        collection.add(*sources, embeddings=self.scratch / "given.npz")
        return collection

    def captions(self, split="test"):
        """Return the five captions of 1,000 of Flickr8k's photos, each after its photo's path."""
        pairs = self.pairs[f"flickr8k-{split}"]
        return [(str(pairs.root / row.image), row.text) for row in pairs.rows[:5000]]


def hybrid(data, work):
    """Compare search with and without keywords; and a cluster with a folder, if one runs."""
    known = [text for name in PAIRS_FILES for text in stand_ins.texts_of(data, name)]
    scratch = Path(tempfile.mkdtemp(dir=work))
    with stand_ins.known_texts(known):
        maker = CollectionMaker(data, scratch)
        captions = maker.captions()
        print_header("Recall@1", "--no-words", "with words")
        _score_archive(maker)
        _score_shop(maker)
        for split in "train", "test":  # The weights were chosen on the training photos.
            pairs = maker.captions(split)
            described = maker.indexed(split, maker.table(split, pairs[::CAPTIONS_A_PHOTO]))
            others = [pair for number, pair in enumerate(pairs) if number % CAPTIONS_A_PHOTO]
            print_row(f"one caption as words, {split}", *_recalls(described, others))
        untagged = map(maker.table_without_texts, ("flickr8k-test", "flickr8k-train"))
        mixed = maker.indexed("mixed", data / PAIRS_FILES["mirflickr"], *untagged)
        print_row("no words, among tagged photos", *_recalls(mixed, captions))
        print(
            f"\nOver {ROUNDS} rounds it grows to {_growth(maker):.2f} times the first one's size."
        )
        if cluster.url():
            tags = [row.text for row in maker.pairs["mirflickr"].rows[::100]]
            share = _agreement_with_cluster(mixed, [text for _, text in captions[::25]] + tags)
            print(f"Of a cluster's top 10, {share:.3f} are also the folder's.")
    shutil.rmtree(scratch)


def _recalls(collection, pairs):
    """Return how often a text finds its photo first: without keyword search, and with it."""
    cells = []
    for words in False, True:
        firsts = [collection.search(text, k=1, words=words)[0].path == path for path, text in pairs]
        cells.append(f"{np.mean(firsts):.2%}")
    return cells


def _score_archive(maker):
    others = maker.table_without_texts("flickr8k-test")
    collection = maker.indexed("archive", maker.data / "archive/photos", others)
    with (maker.data / "archive/queries.csv").open(encoding="utf-8") as file:
        expected = {row["query"]: set(row["first"].split("|")) for row in csv.DictReader(file)}
    cells = []
    for words in False, True:
        right = 0
        for query, names in expected.items():
            hits = collection.search(query, k=len(names), words=words)
            if {Path(hit.path).name for hit in hits} == names:
                right += 1
        cells.append(f"{right} of {len(expected)}")
    print_row("archive", *cells)


def _score_shop(maker):
    pairs = Pairs.read(maker.data / "shop/test.csv")
    encoder = BatchEncoder(Backbone.named(), keep=True)
    encoder.image_features(list(pairs.image_paths().values()))  # Cached for the next run.
    collection = hxman.Collection(maker.scratch / "shop")
    collection.add(pairs.path)
    photos = [str(pairs.root / row.image) for row in pairs.rows]
    queries = {
        "SKU": [row.fields["sku"] for row in pairs.rows],
        "title": [row.text for row in pairs.rows],
    }
    for name, texts in queries.items():
        with stand_ins.known_texts(zip(texts, encoder.text_features(texts).pooled, strict=True)):
            cells = _recalls(collection, list(zip(photos, texts, strict=True)))
        print_row(f"shop, by {name}", *cells)


def _growth(maker):
    """Return a collection's largest size over rounds of adding and removing, over its first."""
    folder = maker.scratch / "rounds"
    table = maker.table("rounds", maker.captions()[::CAPTIONS_A_PHOTO])
    maker.indexed("rounds", table).remove(table)
    sizes = []
    for _ in range(ROUNDS):
        sizes.append(sum(file.stat().st_size for file in folder.iterdir()))
        hxman.Collection(folder).add(table)
        hxman.Collection(folder).remove(table)
    return max(sizes) / sizes[0]


def _agreement_with_cluster(collection, texts):
    """Return the share of a cluster's top ten that is also in the folder's."""
    cluster.ask("DELETE", "bench-words*")
    url = f"{cluster.url()}/bench-words?shards=3"
    collection.copy(url)
    copy = hxman.Collection(url)
    filters = {}, {"labels": ["sky"]}, {"folder": "*mirflickr*"}, {"labels": ["people", "female"]}
    shares = []
    for number, text in enumerate(texts):
        options = filters[number % len(filters)]
        in_folder = {hit.id for hit in collection.search(text, **options)}
        on_cluster = {hit.id for hit in copy.search(text, **options)}
        if in_folder or on_cluster:
            shares.append(len(in_folder & on_cluster) / max(len(on_cluster), 1))
        else:
            shares.append(1)
    cluster.ask("DELETE", "bench-words*")
    return float(np.mean(shares))


if __name__ == "__main__":
    sections = {"english": english, "chinese": chinese, "shortlist": shortlist, "hybrid": hybrid}
    run_sections(__doc__, sections)
