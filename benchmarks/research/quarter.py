"""The paper's protocol on MIRFLICKR at a quarter of its size, which one core can afford.

Run alone, it prints the split, for `hxman bench --split`.
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np

from hxman.models.presets import Preset
from hxman.research.bench.task import prepare
from hxman.sources.pairs import Pairs

PRESET = Preset("paper", "microsoft/resnet-50", 224)
PAIRS = 5000
QUERIES = 625
TRAINING = 2500


def quarter_split(pairs):
    """Return the split's row numbers, as JSON."""
    rows = np.random.default_rng(0).permutation(len(pairs.rows))[:PAIRS].tolist()
    queries, database = rows[:QUERIES], rows[QUERIES:]
    return json.dumps({"queries": queries, "database": database, "training": database[:TRAINING]})


def quarter_task(file, tuned_blocks=0):
    """Encode a pairs file's quarter as the paper's preset does."""
    pairs = Pairs.read(file)
    with tempfile.TemporaryDirectory() as scratch:
        split = Path(scratch) / "split.json"
        split.write_text(quarter_split(pairs))
        return prepare(pairs, str(split), 0, PRESET, tuned_blocks=tuned_blocks)


if __name__ == "__main__":
    print(quarter_split(Pairs.read(sys.argv[1])))
