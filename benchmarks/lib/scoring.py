"""Making examples and models, and scoring them, for the benchmarks of quality."""

import csv
import tempfile
from pathlib import Path

import numpy as np

import hxman
from benchmarks.lib import stand_ins
from hxman import methods
from hxman.core.features import Features
from hxman.encoders.backbone import Backbone
from hxman.methods.examples import Examples
from hxman.methods.scorer.fitting import Fitting
from hxman.methods.tuning import tuned
from hxman.models.examples import complete_rows, encode_pairs, label_names
from hxman.models.file import read_model
from hxman.models.model import ScorerModel
from hxman.research.metrics.evaluator import score_codes, score_similarities
from hxman.sources.pairs import Pairs, label_matrix
from hxman.util.arrays import quantise, restore

SEEDS = 3


def examples_of(file):
    """Encode a pairs file with the default backbone."""
    return encode_pairs(complete_rows(Pairs.read(file)), Backbone.named(), None).examples


def embedded(data, name):
    """Return a data set's examples, from its pooled embeddings in DATA/embeddings."""
    pairs = Pairs.read(data / stand_ins.PAIRS_FILES[name])
    image_numbers = {image: number for number, image in enumerate(pairs.image_paths())}
    names = label_names(pairs)
    return Examples(
        Features(stand_ins.embeddings(data, name, "images")),
        Features(stand_ins.embeddings(data, name, "texts")),
        np.array([image_numbers[row.image] for row in pairs.rows]),
        label_matrix([row.labels for row in pairs.rows], names) if names else None,
    )


def trained(file, rows, **options):
    """Return the model that `hxman train` makes of a slice of a pairs file's rows."""
    pairs = Pairs.read(file)
    lines = [(pairs.root / row.image, row.text, "|".join(row.labels)) for row in pairs.rows[rows]]
    with tempfile.TemporaryDirectory() as scratch:
        table = Path(scratch) / "pairs.csv"
        with table.open("w", newline="", encoding="utf-8") as out:
            csv.writer(out).writerows([("image", "text", "labels"), *lines])
        hxman.train(table, Path(scratch) / "model", **options)
        return read_model(Path(scratch) / "model")


def fitted(examples, method, names=None, learns_pairing=True):
    """Return a model that is fitted as `hxman train` does it, but from features."""
    training, validation = examples.split(0)
    learner = tuned(methods.create(method), {}, training, validation)
    scorer = Fitting(learner, training, validation, names, learns_pairing).refitted(examples)
    return ScorerModel(Backbone.named(), learner, scorer=scorer)


def stored_vectors(model, examples):
    """Return the images' and the texts' vectors, rounded as a collection stores them."""
    images = model.code("image", examples.images)
    texts = model.code("text", examples.texts)
    return restore(quantise(images.vectors)), restore(quantise(texts.vectors))


def recalls_by_score(of_images, of_texts, examples):
    """Return Recall@1 by each text's scores of the images, and by each image's of the texts."""
    relevance = examples.relevance()
    return [
        score_similarities(scores.__getitem__, relevant, [1]).recall_at[1]
        for scores, relevant in ((of_images, relevance.reversed()), (of_texts, relevance))
    ]


def float_recalls(examples):
    """Return Recall@1 in both directions, by the cosines of the backbone's own embeddings."""
    cosines = examples.images.pooled @ examples.texts.pooled.T
    return recalls_by_score(cosines.T, cosines, examples)


def recall_gains(model, test):
    """Return the points of Recall@1 that a model adds to the backbone's, in both directions."""
    images, texts = stored_vectors(model, test)
    after = recalls_by_score(model.scores(texts, images), model.scores(images, texts), test)
    return 100 * (np.array(after) - float_recalls(test))


def both_ways(method, queries, database):
    """Return the mAP of a method's codes, from image to text and from text to image."""
    to_texts, to_images = queries.sharing_a_label_with(database)
    encode_images = method.encode_images
    encode_texts = method.encode_texts
    return [
        score_codes(encode_images(queries.images), encode_texts(database.texts), to_texts).map,
        score_codes(encode_texts(queries.texts), encode_images(database.images), to_images).map,
    ]


def over_seeds(trial):
    """Return the mean of a trial's scores over the seeds, and their standard deviation."""
    scores = np.array([trial(seed) for seed in range(SEEDS)])
    return [scores.mean(axis=0), scores.std(axis=0, ddof=1)]
