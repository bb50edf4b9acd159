"""mAP of each length that one 64-bit HX_MAN model serves, on the bench's split."""

import argparse
import logging

import numpy as np

from benchmarks.lib.reporting import print_table
from benchmarks.lib.scoring import both_ways
from hxman import methods
from hxman.models.presets import Preset
from hxman.research.bench.task import prepare
from hxman.research.datasets import read_dataset


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset")
    parser.add_argument("--split", default="paper")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    options = parser.parse_args()
    logging.basicConfig(level="INFO", format="%(message)s")

    task = prepare(read_dataset(options.dataset), options.split, 0, Preset("default"))
    queries, database, training = map(task.part, task.split)
    rows = {}
    for seed in options.seeds:
        method = methods.create("hxman", 64, seed)
        method.learn(training)
        lengths = method.lengths()
        rows[f"seed {seed}"] = [both_ways(method.shortened(n), queries, database) for n in lengths]
    rows["mean"] = np.mean(list(rows.values()), axis=0)
    print_table(["image to text / text to image", *(f"{n} bits" for n in lengths)], rows, ".3f")


if __name__ == "__main__":
    main()
