"""Preset paper against DCMH and SDCH, its ablations, and fine-tuning, on a quarter of MIRFLICKR.

Each method chooses among the bench's four candidates once, at 32 bits with seed 0, and keeps
those settings for every length and seed.
"""

import argparse

import numpy as np

from benchmarks.lib.reporting import print_table, remembered
from benchmarks.lib.scoring import both_ways, over_seeds
from benchmarks.research.quarter import PRESET, quarter_task
from hxman import methods
from hxman.methods.tuning import tuned
from hxman.research.bench.ablations import ABLATIONS, PAPER_CANDIDATES

LENGTHS, USUAL = (16, 32, 64), 32
# Fine-tuning costs ten times as much a pair, so both of its rows get less.
FEW_TAUGHT, FEW_SEARCHED, FEW_EPOCHS = 800, 1400, 6


class Race:
    def __init__(self, pairs, out):
        self.pairs, self.out, task = pairs, out, quarter_task(pairs)
        self.parts = [*map(task.part, task.split)]

    def chosen(self, name):
        def tune():
            asked, searched, training = self.parts
            fixed = PRESET.settings(name, {})
            start, candidates = methods.create(name, USUAL), PAPER_CANDIDATES if fixed else ()
            best = tuned(start, fixed, *training.split(0), candidates=candidates)
            remembered(self.out, f"{name}-{USUAL}-0", lambda: both_ways(best, asked, searched))
            return dict(best.settings)

        return remembered(self.out, f"{name}-settings", tune)

    def scores(self, row, name, settings, bits=USUAL, parts=None):
        asked, searched, training = parts or self.parts

        def measure(seed):
            method = methods.create(name, bits, seed, **settings)
            method.learn(training)
            return both_ways(method, asked, searched)

        return over_seeds(lambda s: remembered(self.out, f"{row}-{bits}-{s}", lambda: measure(s)))

    def lengths(self):
        rows = {
            name: [x for n in LENGTHS for x in self.scores(name, name, self.chosen(name), n)]
            for name in ("dcmh", "sdch", "hxman")
        }
        print_table(["", *(x for n in LENGTHS for x in (f"{n} bits", "deviation"))], rows, ".3f")

    def stated(self):
        rows = {"as stated": self.scores("stated", "hxman", {"preset": "paper"})}
        print_table(["", "mAP", "deviation"], rows, ".3f")

    def ablations(self):
        rows = {
            row: self.scores(row, "hxman", self.chosen("hxman") | ABLATIONS[row].settings)
            for row in ("hxman-no-gru", "hxman-no-gate")
        }
        print_table(["", "mAP", "deviation"], rows, ".3f")

    def fine_tuning(self):
        rows = {}
        for blocks in 0, 1:
            task = quarter_task(self.pairs, blocks)
            queries, database, training = task.split
            taught = training[:FEW_TAUGHT]
            others = np.setdiff1d(database, training)[: FEW_SEARCHED - FEW_TAUGHT]
            parts = [*map(task.part, (queries, np.union1d(taught, others), taught))]
            settings = self.chosen("hxman") | {"epochs": FEW_EPOCHS, "tuned_blocks": blocks}
            rows[f"{blocks}"] = self.scores(f"tuned-{blocks}", "hxman", settings, parts=parts)
        print_table(["Tuned blocks", "mAP", "deviation"], rows, ".3f")


def main():
    tables = ["lengths", "stated", "ablations", "fine_tuning"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pairs")
    parser.add_argument("--out", default="paper-runs", help="keeps each finished run")
    parser.add_argument("--only", nargs="+", choices=tables, default=tables)
    options = parser.parse_args()
    race = Race(options.pairs, options.out)
    for table in options.only:
        getattr(race, table)()


if __name__ == "__main__":
    main()
