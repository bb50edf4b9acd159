"""How often a search puts the right photo first.

english    Recall@1 on Flickr8k's English test captions, with untrained codes.
chinese    The same with Chinese captions: the backbone alone, with the bridge, and trained.
shortlist  What the shortlist loses among all of MIRFLICKR's and Flickr8k's photos.
"""

import logging
from dataclasses import replace

import numpy as np

import hxman
from benchmarks.lib import stand_ins
from benchmarks.lib.command import run_sections
from benchmarks.lib.reporting import print_table
from benchmarks.lib.scoring import embedded, examples_of, fitted, float_recalls, recall_gains
from benchmarks.lib.stand_ins import PAIRS_FILES
from hxman.core.features import Encoded, Features
from hxman.encoders.backbone import Backbone
from hxman.encoders.batches import BatchEncoder
from hxman.encoders.bridge import bridged
from hxman.hamming.blocks import CodeBlocks
from hxman.hamming.search import Searchable, shortlist_size
from hxman.models.model import Model
from hxman.sources.pairs import Pairs
from hxman.util.arrays import batches, quantise, restore

K = 10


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


if __name__ == "__main__":
    sections = {"english": english, "chinese": chinese, "shortlist": shortlist}
    run_sections(__doc__, sections)
