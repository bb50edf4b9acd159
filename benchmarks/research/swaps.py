"""Why HX_MAN as stated loses to DCMH: DCMH, with one of its parts at a time swapped for HX_MAN's.

mAP at 32 bits on a quarter of MIRFLICKR. A branch comes with its own start and optimisers.
"""

import argparse
from types import SimpleNamespace

import torch
from torch import nn

from benchmarks.lib.reporting import print_table, remembered
from benchmarks.lib.scoring import both_ways, over_seeds
from benchmarks.research.quarter import quarter_task
from hxman.methods import losses
from hxman.methods.baselines.dcmh import DcmhSettings
from hxman.methods.hxman import paper_recipe
from hxman.methods.hxman.heads import Widths
from hxman.methods.hxman.network import Branch, Reading
from hxman.methods.hxman.settings import PaperSettings
from hxman.methods.hxman.training import Job
from hxman.methods.optimisers import one_cycle
from hxman.util.arrays import pack_signs

BITS = 32
EPOCHS = 12
DCMH = DcmhSettings(epochs=EPOCHS)
SWAPS = {
    "nothing": {},
    "text branch": {"branch": "text"},
    "text branch, higher rate": {"branch": "text", "schedule": "cosine", "text_rate": 1e-3},
    "tanh": {"squash": torch.tanh},
    "small start": {"spread": 0.01},
    "ranking loss": {"loss": losses.ranking_loss},
    "image branch": {"branch": "image"},
    "text branch, 512 wide": {"branch": "text", "width": 512},
}


class DcmhHead(nn.Sequential):
    """DCMH's layers, which read only the pooled features."""

    def forward(self, items):
        return super().forward(items.pooled)


class DcmhSide(Branch):
    """One side of DCMH, in a branch's place. It gives the other side's gate nothing."""

    blocks = None

    def __init__(self, branch, settings, spread):
        inputs = len(branch.mean)
        super().__init__(Widths(1, inputs), settings)
        self.mean = branch.mean
        self.deviation = branch.deviation
        trunk = nn.Linear(inputs, DCMH.width)
        last = nn.Linear(DCMH.width, BITS)
        self.head = DcmhHead(trunk, nn.ReLU(), nn.Dropout(DCMH.dropout), last)
        if spread:
            for layer in trunk, last:
                nn.init.normal_(layer.weight, std=spread)
                nn.init.zeros_(layer.bias)

    def read(self, features):
        pooled = self.standardised(features)
        nothing = pooled.new_zeros(len(pooled), 1, self.gate.in_features)
        return Reading(nothing, nothing[..., 0] == 0, nothing[:, 0], pooled, nothing)


def trained(examples, seed, branch=None, squash=None, spread=0, loss=losses.dcmh_loss, **changes):
    """Train DCMH with the parts that the arguments swap, and return its two encoders."""
    torch.manual_seed(seed)
    job = Job(*examples.split(seed), BITS, seed, None)
    settings = PaperSettings(epochs=EPOCHS, patience=EPOCHS, partner_share=0, **changes)
    if branch:
        network = paper_recipe.starting_network(job, settings)
        groups = paper_recipe.groups(network, settings)
    else:
        network = job.new_network(settings)
        groups = []
    for side in "image", "text":
        if side != branch:
            swapped = DcmhSide(getattr(network, side), settings, spread)
            setattr(network, side, swapped)
            groups += one_cycle(swapped.head.parameters(), DCMH)

    def pair_loss(rows, image, text):
        values = network.image.head(image), network.text.head(text)
        labels = values[0].new_tensor(job.examples.labels[rows])
        return loss(*(map(squash, values) if squash else values), labels, 0.01, 0.01)

    job.train(network, settings, groups, pair_loss)
    return SimpleNamespace(
        encode_images=lambda images: pack_signs(network.project(network.image, images)),
        encode_texts=lambda texts: pack_signs(network.project(network.text, texts)),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pairs")
    parser.add_argument("--out", default="paper-runs", help="keeps each finished run")
    options = parser.parse_args()
    task = quarter_task(options.pairs)
    queries, database, training = map(task.part, task.split)

    def scores(name):
        def measure(seed):
            return both_ways(trained(training, seed, **SWAPS[name]), queries, database)

        return over_seeds(lambda s: remembered(options.out, f"{name}-{s}", lambda: measure(s)))

    print_table(["Swapped", "mAP", "deviation"], {name: scores(name) for name in SWAPS}, ".3f")


if __name__ == "__main__":
    main()
