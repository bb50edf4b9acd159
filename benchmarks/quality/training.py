"""What training adds to default search, and what it costs a free text among 23,015 photos.

The shop's models are those of `hxman train`. Flickr8k and MIRFLICKR come as pooled embeddings,
which HX_MAN cannot read, so DCMH or ITQ gives their codes.
"""

import argparse
import logging
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.lib import stand_ins
from benchmarks.lib.reporting import print_table
from benchmarks.lib.scoring import (
    embedded,
    examples_of,
    fitted,
    float_recalls,
    recall_gains,
    stored_vectors,
    trained,
)
from hxman.core.features import MODALITIES, Features
from hxman.encoders.backbone import Backbone
from hxman.encoders.batches import BatchEncoder
from hxman.models.examples import complete_rows, encode_pairs, label_names
from hxman.models.model import Model
from hxman.research.metrics.evaluator import score_codes, score_similarities
from hxman.research.metrics.relevance import Relevance
from hxman.sources.pairs import Pairs
from hxman.util.arrays import sigmoid, unit

LABELLED = 2000
QUERIES = 2000


def free_text_gain(model, data):
    """Return the points of Recall@1 that a model adds to Flickr8k's captions among all photos.

    Where HX_MAN's values would need regions, its label heads stand alone.
    """
    test = embedded(data, "flickr8k-test")
    photos = stand_ins.real_photos(data)
    right_photos = len(photos) - len(test.images) + test.image_of
    scorer = model.scorer
    if model.method.needs_tokens:
        scorer = replace(scorer, weights=replace(scorer.weights, values=0))
        model = replace(model, method=Model.untrained().method, scorer=scorer)
    images, texts = stored_vectors(model, replace(test, images=Features(photos)))

    def recall(score, queries, database):
        firsts = [score(batch, database).argmax(axis=1) for batch in np.array_split(queries, 10)]
        return np.mean(np.concatenate(firsts) == right_photos)

    before = recall(lambda a, b: a @ b.T, test.texts.pooled, photos)
    after = recall(model.scores, texts, images)
    return [100 * (after - before)]


def maps(score, queries, database, relevances):
    """Return mAP in both directions. `queries` and `database` each hold images and texts."""
    return [
        score_similarities(lambda rows, q=q, d=d: score(q[rows], d), right).map
        for q, d, right in zip(queries, database[::-1], relevances, strict=True)
    ]


def code_maps(images, texts, right):
    """Return the mAP of codes in both directions."""
    return [score_codes(images, texts, right[0]).map, score_codes(texts, images, right[1]).map]


def shop(data):
    """Print what training on all of the shop's pairs adds, and on a tenth of them."""
    file = data / "shop/train.csv"
    test = examples_of(data / "shop/test.csv")
    models = {
        "3,000 pairs": trained(file, slice(None)),
        "300 pairs": trained(file, slice(300)),
    }
    print("Untrained:", float_recalls(test))
    rows = {name: [recall_gains(m, test), free_text_gain(m, data)] for name, m in models.items()}
    print_table(["shop", "Recall@1", "free text"], rows, "+.1f")
    rows = {name: by_label(model, data) for name, model in models.items()}
    print_table(
        ["shop", "default search", "64 bits", "32 bits", "linear heads", "names"], rows, ".3f"
    )


def by_label(model, data):
    """Return mAP among the test products, and the precision of a label's name as a query."""
    pairs = complete_rows(Pairs.read(data / "shop/test.csv"))
    names = label_names(pairs)
    test = encode_pairs(pairs, model.backbone, None).labelled(names)
    right = test.sharing_a_label_with(test)
    sides = {"image": test.images, "text": test.texts}
    codes = [model.code(modality, features).codes for modality, features in sides.items()]
    heads = [model.scorer.state[f"{modality}.labels"] for modality in sides]
    chances = [
        sigmoid(x.pooled @ h[:-1] + h[-1]) for x, h in zip(sides.values(), heads, strict=True)
    ]
    common = np.flatnonzero(test.labels.sum(axis=0) >= 10)
    queries = BatchEncoder(model.backbone, keep=True).text_features([names[n] for n in common])
    named = Relevance(common[:, None] == np.arange(len(names)), test.image_labels())
    return [
        maps(model.scores, *[stored_vectors(model, test)] * 2, right),
        *(code_maps(*(side[:, :size] for side in codes), right) for size in (8, 4)),
        maps(lambda a, b: a @ b.T, chances, chances, right),
        [score_codes(model.code("text", queries).codes, codes[0], named, [10]).precision_at[10]],
    ]


def flickr8k(data):
    """Print what training on captions adds."""
    model = fitted(embedded(data, "flickr8k-train"), "itq")
    gains = recall_gains(model, embedded(data, "flickr8k-test")), free_text_gain(model, data)
    print_table(["Flickr8k", "Recall@1", "free text"], {"10,000 captions": gains}, "+.1f")


def mirflickr(data):
    """Print what training on labels adds, with and without learning the pairing."""
    whole = embedded(data, "mirflickr")
    order = np.random.default_rng(0).permutation(len(whole))
    queries = whole.take(order[:QUERIES])
    database = whole.take(order[QUERIES:])
    training = whole.take(order[-LABELLED:])
    right = queries.sharing_a_label_with(database)
    names = label_names(Pairs.read(data / "mirflickr/pairs.csv"))
    names = BatchEncoder(Backbone.named(), keep=True).text_features(names)
    rows = {}
    for name, learns_pairing in ("no flags", True), ("--relevance labels", False):
        model = fitted(training, "dcmh", names, learns_pairing)
        both = [stored_vectors(model, part) for part in (queries, database)]

        def alone(*sides, model=model):
            return model.scorer.chance_of_sharing(
                *(model.scorer.unpacked(x, model.bits) for x in sides)
            )

        rows[name] = [maps(s, *both, right) for s in (model.scores, alone)]
        rows[name].append([free_text_gain(model, data)[0] / 100])
    print_table(["MIRFLICKR", "default search", "labels alone", "free text"], rows, ".4f")


def summaries(data):
    """Print Recall@1 on new pairs, and how near the scorer's vectors come to an example."""
    captions = embedded(data, "flickr8k-train")
    test = embedded(data, "flickr8k-test")
    tagged = embedded(data, "mirflickr")
    order = np.random.default_rng(0).permutation(len(tagged))
    sets = {
        "Flickr8k, 2,000 images": (captions, test),
        "Flickr8k, 200 images": (captions.take(np.flatnonzero(captions.image_of < 200)), test),
        "MIRFLICKR, 2,000 pairs": (
            replace(tagged.take(order[-LABELLED:]), labels=None),
            replace(tagged.take(order[:QUERIES]), labels=None),
        ),
    }
    for name, (training, new) in sets.items():
        model = fitted(training, "itq")
        untrained = 100 * np.array(float_recalls(new))
        row = [untrained, untrained + recall_gains(model, new), nearest_examples(model, training)]
        print_table(["", "untrained", "Recall@1", "nearest example"], {name: row}, ".2f")


def nearest_examples(model, training):
    """Return the highest cosine of a stored row with a training example, for each modality."""
    highest = []
    for modality in MODALITIES:
        examples = training.of(modality).pooled
        stored = model.scorer.state[f"{modality}.summaries"][:, : examples.shape[1]]
        highest.append((unit(stored.astype("f4")) @ examples.T).max())
    return highest


def main():
    parts = {part.__name__: part for part in (shop, flickr8k, mirflickr, summaries)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds shop, flickr8k, mirflickr and embeddings")
    parser.add_argument("--only", choices=parts)
    arguments = parser.parse_args()
    logging.basicConfig(level="INFO", format="%(message)s")
    for name in [arguments.only] if arguments.only else parts:
        parts[name](arguments.data.resolve())


if __name__ == "__main__":
    main()
