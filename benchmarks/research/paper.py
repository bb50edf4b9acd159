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

LENGTHS = 16, 32, 64
USUAL_BITS = 32
# Fine-tuning costs ten times as much a pair, so both of its rows get less.
FEW_TRAINING = 800
FEW_DATABASE = 1400
FEW_EPOCHS = 6


class PaperTables:
    """Trains and scores the runs behind each table, and keeps every finished run."""

    def __init__(self, pairs, out):
        self.pairs = pairs
        self.out = out
        task = quarter_task(pairs)
        self.parts = [*map(task.part, task.split)]

    def chosen(self, name):
        """Return the settings that a method chooses on its validation pairs."""

        def tune():
            queries, database, training = self.parts
            fixed = PRESET.settings(name, {})
            start = methods.create(name, USUAL_BITS)
            candidates = PAPER_CANDIDATES if fixed else ()
            best = tuned(start, fixed, *training.split(0), candidates=candidates)
            remembered(
                self.out, f"{name}-{USUAL_BITS}-0", lambda: both_ways(best, queries, database)
            )
            return dict(best.settings)

        return remembered(self.out, f"{name}-settings", tune)

    def scores(self, row, name, settings, bits=USUAL_BITS, parts=None):
        """Return the mean mAP over the seeds, and its deviation."""
        queries, database, training = parts or self.parts

        def measure(seed):
            method = methods.create(name, bits, seed, **settings)
            method.learn(training)
            return both_ways(method, queries, database)

        return over_seeds(lambda s: remembered(self.out, f"{row}-{bits}-{s}", lambda: measure(s)))

    def lengths(self):
        """Print the three methods at each code length."""
        rows = {
            name: [x for n in LENGTHS for x in self.scores(name, name, self.chosen(name), n)]
            for name in ("dcmh", "sdch", "hxman")
        }
        print_table(["", *(x for n in LENGTHS for x in (f"{n} bits", "deviation"))], rows, ".3f")

    def stated(self):
        """Print HX_MAN with the paper's own settings."""
        rows = {"as stated": self.scores("stated", "hxman", {"preset": "paper"})}
        print_table(["", "mAP", "deviation"], rows, ".3f")

    def ablations(self):
        """Print HX_MAN without its GRU, and without its gate."""
        rows = {
            row: self.scores(row, "hxman", self.chosen("hxman") | ABLATIONS[row].settings)
            for row in ("hxman-no-gru", "hxman-no-gate")
        }
        print_table(["", "mAP", "deviation"], rows, ".3f")

    def fine_tuning(self):
        """Print HX_MAN with a frozen backbone, and with its last block tuned."""
        rows = {}
        for blocks in 0, 1:
            task = quarter_task(self.pairs, blocks)
            queries, database, training = task.split
            few = training[:FEW_TRAINING]
            others = np.setdiff1d(database, training)[: FEW_DATABASE - FEW_TRAINING]
            parts = [*map(task.part, (queries, np.union1d(few, others), few))]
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
    experiments = PaperTables(options.pairs, options.out)
    for table in options.only:
        getattr(experiments, table)()


if __name__ == "__main__":
    main()
