"""The gate against addition and concatenation, where some of the database's texts are unreliable.

All three join the same HX_MAN codes, have the same layers before the join, get the same training,
and choose their blur on the same held-out pairs. A missing text is the empty one. A swapped text is
another item's. mAP is for image queries / text queries, without a query's own pair.
"""

from dataclasses import replace

import numpy as np
import torch
from torch import nn

from benchmarks.lib.command import run_sections
from benchmarks.lib.reporting import print_table
from benchmarks.lib.scoring import SEEDS, embedded
from hxman import methods
from hxman.encoders.backbone import Backbone
from hxman.encoders.batches import BatchEncoder
from hxman.methods.base import Session
from hxman.methods.pairs.coder import SingleSide
from hxman.methods.pairs.examples import ProjectedPairs
from hxman.methods.pairs.network import Gate, correction
from hxman.methods.pairs.training import best_trial
from hxman.models.examples import encode_pairs, label_names
from hxman.research.bench import splits
from hxman.research.bench.array_tokens import with_one_token
from hxman.research.metrics.evaluator import score_codes
from hxman.research.metrics.relevance import Relevance
from hxman.sources.pairs import Pairs

BITS = 32
FAULTS = [("clean", 0), ("missing", 0.25), ("missing", 0.5), ("swapped", 0.25), ("swapped", 0.5)]


class Addition(nn.Module):
    """The mean of the two sides. The layers before it can learn to shrink either one."""

    def __init__(self, bits):
        super().__init__()

    def forward(self, image, text, inputs):
        return (image + text) / 2


class Concatenation(nn.Module):
    """Two more layers, which read all that the gate reads, correct that mean."""

    def __init__(self, bits):
        super().__init__()
        self.layers = correction(2 * bits + 2, bits)

    def forward(self, image, text, inputs):
        return (image + text) / 2 + self.layers(torch.cat(inputs, dim=1))


JOINS = {"addition": Addition, "concatenation": Concatenation, "gate": Gate}


def spoiled(texts, empty, fault, share, seed):
    """Return the texts, with a share of them missing or swapped."""
    random = np.random.default_rng(seed)
    count = len(texts.codes)
    rows = random.choice(count, round(share * count), replace=False)
    codes = texts.codes.copy()
    pooled = texts.pooled.copy()
    if fault == "missing":
        codes[rows], pooled[rows] = empty
    else:
        others = np.roll(rows, 1)
        codes[rows], pooled[rows] = texts.codes[others], texts.pooled[others]
    return SingleSide(codes, pooled)


def one_seed(training, queries, database, empty_text, seed):
    """Return each join's mAP under each fault, and that of the pictures' own codes."""
    rest, validation = training.split(seed)
    method = methods.create("hxman", BITS, seed)
    method.learn(rest, Session(validation))
    taught, searched, asked, among = (
        ProjectedPairs.of(method, part) for part in (rest, validation.database, queries, database)
    )
    empty = SingleSide(method.encode_texts(empty_text), empty_text.pooled)
    relevance = Relevance(asked.labels, among.labels)
    own = Relevance(asked.image_of, among.image_of) if queries is database else None

    def maps(codes):
        sides = asked.images, asked.texts
        return [score_codes(side.codes, codes, relevance, without=own).map for side in sides]

    scores = {"the picture alone": [maps(among.images.codes)] * len(FAULTS)}
    for name, join in JOINS.items():
        trained = best_trial(taught, searched, validation.query_texts, seed, join).trained
        scores[name] = [
            maps(trained.codes(among.images, spoiled(among.texts, empty, *fault, seed)))
            for fault in FAULTS
        ]
    return scores


def report(*arguments):
    """Print the means over the seeds, and their standard deviations."""
    runs = [one_seed(*arguments, seed) for seed in range(SEEDS)]
    scores = {name: np.array([run[name] for run in runs]) for name in runs[0]}
    header = [f"{share:.0%} {fault}" if share else fault for fault, share in FAULTS]
    means = {name: values.mean(axis=0) for name, values in scores.items()}
    print_table(["mAP", *header], means, ".4f")
    deviations = {name: values.std(axis=0, ddof=1) for name, values in scores.items()}
    print_table(["Deviation", *header], deviations, ".4f")


def empty_text():
    """Return the backbone's features of the empty text."""
    return BatchEncoder(Backbone.named(), keep=True).text_features([""])


def shop(data, work):
    """The test products search each other."""
    tables = [Pairs.read(data / f"shop/{name}.csv") for name in ("train", "test")]
    names = label_names(*tables)
    training, test = (
        encode_pairs(table, Backbone.named(), None).labelled(names) for table in tables
    )
    report(training, test, test, empty_text())


def mirflickr(data, work):
    """The paper's split. HX_MAN reads each pooled embedding as a single token."""
    whole = embedded(data, "mirflickr")
    images, texts = (with_one_token(side.pooled) for side in (whole.images, whole.texts))
    whole = replace(whole, images=images, texts=texts)
    sizes = splits.protocol("paper", len(images), whole.labels.shape[1])
    split = splits.draw(whole.image_of, whole.labels.any(axis=1), sizes, 0)
    queries, database, training = map(whole.take, split)
    report(training, queries, database, with_one_token(empty_text().pooled))


if __name__ == "__main__":
    run_sections(__doc__, {"shop": shop, "mirflickr": mirflickr})
