"""Learn from simulated clicks on half of a task's queries, and score both halves.

The judgements stand in for clicks: a product is clicked in proportion to its gain. Shoppers click
only some of the right products, so the share that gets clicks varies. All the judgements score.
"""

import argparse
import logging
import math
import random
import time
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

import hxman
from benchmarks.lib.reporting import print_header, print_row
from benchmarks.quality.relevance import report, workspace
from benchmarks.quality.relevance.task import SPLITS
from benchmarks.quality.relevance.tasks import tasks

_CLICKS_A_GAIN = 5
_SHARES_CLICKED = 1.0, 0.3


def _clicks(queries, share):
    chance = random.Random(0)
    for query in queries:
        for key in chance.sample(sorted(query.gains), math.ceil(share * len(query.gains))):
            yield query.text, key, math.ceil(_CLICKS_A_GAIN * query.gains[key])


def _score(task, queries):
    return fmean(outcome.score for outcome in report.outcomes_of(replace(task, queries=queries)))


def _measure(task, scratch):
    """It works on a copy, since the other benchmarks search the same collection."""
    task.collection.copy(scratch)
    task = replace(task, collection=hxman.Collection(scratch))
    queries = [query for query in task.queries if query.gains]
    random.Random(0).shuffle(queries)
    halves = queries[::2], queries[1::2]
    before = [_score(task, half) for half in halves]
    for share in _SHARES_CLICKED:
        started = time.perf_counter()
        learned = task.collection.learn(_clicks(halves[0], share))
        seconds = time.perf_counter() - started
        changes = [
            f"{old:.3f} to {_score(task, half):.3f} ({len(half)})"
            for old, half in zip(before, halves, strict=True)
        ]
        print_row(task.name, f"{share:.0%}", *changes, learned.reach, seconds)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--split", choices=SPLITS, default="fit")
    parser.add_argument("--work", type=Path, default="build/relevance")
    options = parser.parse_args()
    logging.getLogger("hxman").setLevel(logging.ERROR)
    print_header("task", "right products clicked", "clicked queries", "unseen", "reach", "seconds")
    with workspace.opened(options.data, options.work) as opened:
        for task in tasks(opened, options.split, ["hardware-keyed", "shop"]):
            with TemporaryDirectory() as scratch:
                _measure(task, Path(scratch, "copy"))


if __name__ == "__main__":
    main()
