"""The gate as a re-scorer: of default search's best 32, where it can see both image and text.

The shop's training products teach it, and choose its epoch and its weight. Its test products ask.
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from common import examples_of, print_table, recalls_by_score
from torch.nn.functional import cosine_similarity, cross_entropy

from hxman import methods
from hxman.methods.hxman.network import Reading
from hxman.methods.hxman.settings import DefaultSettings
from hxman.methods.hxman.training import Job
from hxman.methods.loop import Trainer
from hxman.methods.optimisers import one_cycle
from hxman.methods.scorer.fitting import Fitting
from hxman.util.arrays import spans

SHORTLIST, RIVALS, SHARPNESS = 32, 16, 10
SETTINGS = DefaultSettings(epochs=5, batch_size=6, pooled_width=4)
WEIGHTS = 0, 0.0025, 0.005, 0.01, 0.02, 0.04


def default_search(scorer, examples):
    """Each text's scores of the images, and each image's scores of the texts."""
    pooled = {"image": examples.images.pooled, "text": examples.texts.pooled}
    images, texts = (scorer.evidence(modality, x, x[:, :0]) for modality, x in pooled.items())
    return scorer.scores(texts, images), scorer.scores(images, texts)


def read(network, examples):
    """Without what only a head needs."""
    both = network.image.read(examples.images), network.text.read(examples.texts)
    return [Reading(x.parts, x.mask, x.context, x.mask[:, :0], x.mask[:, :0]) for x in both]


def agreement(network, readings, image_rows, text_rows, sees_both):
    image, text = (
        Reading(*(part[rows.ravel()] for part in reading))
        for reading, rows in zip(readings, (image_rows, text_rows), strict=True)
    )
    return cosine_similarity(
        network.attend(network.image, image, text.context if sees_both else None).summary,
        network.attend(network.text, text, image.context if sees_both else None).summary,
    ).reshape(image_rows.shape)


@torch.no_grad()
def rescored_recalls(network, scorer, examples, sees_both, weights):
    readings, searches, added = read(network, examples), default_search(scorer, examples), []
    for scores, order in zip(searches, (1, -1), strict=True):
        best = np.argsort(-scores)[:, :SHORTLIST]
        rows = np.broadcast_arrays(best, np.arange(len(scores))[:, None])[::order]
        added.append(np.zeros_like(scores))
        for span in spans(len(scores), 32):
            found = agreement(network, readings, *(x[span].copy() for x in rows), sees_both)
            np.put_along_axis(added[-1][span], best[span], 1 + found.numpy(), axis=1)
    return [
        recalls_by_score(*(x + w * more for x, more in zip(searches, added, strict=True)), examples)
        for w in weights
    ]


def trial(scorer, training, validation, test, sees_both, seed):
    torch.manual_seed(seed)
    network = Job(training, validation, 1, seed, None).new_network(SETTINGS)
    # A re-scorer must tell near things apart, so a text is trained among those most like it.
    texts = training.texts.pooled
    groups = np.argsort(-texts @ texts.T)[:, :RIVALS]
    groups = groups[np.random.default_rng(seed).permutation(len(groups))]

    def loss(rows, progress):
        epoch = int(progress * SETTINGS.epochs)
        chosen = groups[epoch * (len(groups) // RIVALS) + rows]
        pairs, places = np.unique(chosen, return_inverse=True)
        batch = training.take(pairs)
        pairings = np.broadcast_arrays(batch.image_of[places][:, :, None], places[:, None])
        logits = SHARPNESS * agreement(network, read(network, batch), *pairings, sees_both)
        right = torch.arange(RIVALS).expand(len(rows), -1)
        return cross_entropy(logits, right) + cross_entropy(logits.mT, right)

    def held_out(weights):
        found = rescored_recalls(network, scorer, validation.held_out(), sees_both, weights)
        return np.mean(found, axis=1)

    optimiser, rows = one_cycle(network.parameters(), SETTINGS), len(groups) // RIVALS
    # A weight of 1 is the gate's own order, which shows its progress best.
    Trainer(network, optimiser, loss, lambda: held_out([1])[0], rows, SETTINGS, seed, None).run()
    scores = held_out(WEIGHTS)
    tested = rescored_recalls(network, scorer, test, sees_both, [1, WEIGHTS[scores.argmax()]])
    return np.array([[scores[0], scores.max()], *tested])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shop", type=Path)
    shop = parser.parse_args().shop
    training, validation = examples_of(shop / "train.csv").split(0)
    test = examples_of(shop / "test.csv")
    scorer = Fitting(methods.create("itq"), training, validation, None, True).scorer
    print("Default search:", recalls_by_score(*default_search(scorer, test), test))
    rows = {
        name: 100
        * np.mean([trial(scorer, training, validation, test, both, s) for s in range(3)], 0)
        for name, both in (("sees both", True), ("sees a stand-in", False))
    }
    print_table(["The gate", "held out, before / after", "alone", "added"], rows, ".1f")


if __name__ == "__main__":
    main()
