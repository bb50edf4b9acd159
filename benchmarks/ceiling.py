"""What might raise the record: the ranking by labels' chances, which codes can only approach.

From MIRFLICKR's pooled SigLIP 2 embeddings on the bench's split, with a hidden layer a modality
as in HX_MAN's label head. An ensemble is the most that distilling it could give.
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from common import print_table
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy
from training import embedded, maps

from hxman.encoders.words import Vocabulary
from hxman.methods.hxman.label_codes import chance_of_sharing
from hxman.methods.hxman.settings import DefaultSettings
from hxman.methods.hxman.spectra import covariance_power
from hxman.methods.loop import Trainer
from hxman.methods.optimisers import one_cycle
from hxman.research.bench import splits
from hxman.sources.pairs import Pairs

SETTINGS = DefaultSettings()


def whitened(parts, taught):
    x = np.hstack([(x - x[taught].mean(axis=0)) / x[taught].std(axis=0).mean() for x in parts])
    x = x @ covariance_power(x[taught], -0.5, 0.03)
    return torch.tensor(x / x[taught].std()).float()


def logits(x, labels, taught, dropout, seed):
    """After the last epoch, so that no held-out pairs are needed."""
    torch.manual_seed(seed)
    width, epochs = SETTINGS.pooled_width, iter(range(SETTINGS.epochs + 1))
    first, last = nn.Linear(x.shape[1], width), nn.Linear(width, labels.shape[1])
    head = nn.Sequential(first, nn.ReLU(), nn.Dropout(dropout), last)

    def loss(rows, _progress):
        return cross_entropy(head(x[taught[rows]]), labels[taught[rows]])

    groups = one_cycle(head.parameters(), SETTINGS)
    Trainer(head, groups, loss, lambda: next(epochs), len(taught), SETTINGS, seed, None).run()
    return head(x).detach()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds mirflickr and embeddings")
    data = parser.parse_args().data
    whole, rows = embedded(data, "mirflickr"), Pairs.read(data / "mirflickr/pairs.csv").rows
    sizes = splits.protocol("paper", len(whole), whole.labels.shape[1])
    asked, searched, training = splits.draw(whole.image_of, whole.labels.any(axis=1), sizes, 0)
    right = whole.take(asked).sharing_a_label_with(whole.take(searched))
    labels, usual = (
        torch.tensor(whole.labels).float(),
        np.random.default_rng(0).permutation(training)[1000:],
    )
    bags = Vocabulary.of(rows[n].text for n in training).features([row.text for row in rows]).pooled

    def seeds(parts, taught, dropout):
        x = whitened(parts, taught)
        return [logits(x, labels, taught, dropout, seed) for seed in range(3)]

    def score(*sides):
        chances = [[side[part].sigmoid() for side in sides] for part in (asked, searched)]
        return maps(lambda a, b: chance_of_sharing(a, b).numpy(), *chances, right)

    def mean_score(images, texts):
        return [np.mean([*map(score, images, texts)], axis=0)]

    pooled = whole.texts.pooled
    images = seeds([whole.images.pooled], usual, SETTINGS.image_dropout)
    table = {"pooled": mean_score(images, seeds([pooled], usual, SETTINGS.text_dropout))}
    table["+ bag"] = mean_score(images, seeds([pooled, bags], usual, SETTINGS.text_dropout))
    images = seeds([whole.images.pooled], training, SETTINGS.image_dropout)
    texts = seeds([pooled, bags], training, SETTINGS.text_dropout)
    table["+ refit"] = mean_score(images, texts)
    table["+ ensemble"] = [score(sum(images) / 3, sum(texts) / 3)]
    print_table(["Real-valued ranking", "mAP"], table, ".3f")


if __name__ == "__main__":
    main()
