"""Fit the weights that ship in src/hxman/search/weights.json, on the split "fit".

The hits that it learns from are those that the present weights find. So after a large change, run
it twice.
"""

import argparse
import json
import logging
from pathlib import Path

from benchmarks.quality.relevance import workspace
from benchmarks.quality.relevance.examples import examples_of
from benchmarks.quality.relevance.fit_confidence import fitted_confidence
from benchmarks.quality.relevance.fit_signals import fitted_signals
from benchmarks.quality.relevance.task import sampled
from benchmarks.quality.relevance.tasks import MAKERS, tasks
from hxman.search.fusion import WEIGHTS_FILE

# These repeat another task's words, or have none.
_LEFT_OUT = "hardware-texts", "trained", "negation"
_MOST_QUERIES = 1500
_DIGITS = 3


def main():
    parser = argparse.ArgumentParser(
        "python -m benchmarks.quality.relevance.fit", description=__doc__
    )
    parser.add_argument("data", type=Path, help="the research data; see docs/results/README.md")
    parser.add_argument("--work", type=Path, default="build/relevance")
    options = parser.parse_args()
    logging.getLogger("hxman").setLevel(logging.ERROR)

    names = [name for name in MAKERS if name not in _LEFT_OUT]
    with workspace.opened(options.data, options.work) as opened:
        chosen = [sampled(task, _MOST_QUERIES) for task in tasks(opened, "fit", names)]
        examples = {task.name: (task.metric, examples_of(task)) for task in chosen}
    write(fitted_signals(examples) | fitted_confidence(examples))


def write(fitted):
    """Write groups of weights, each a named tuple."""
    rounded = {
        group: {name: round(float(weight), _DIGITS) for name, weight in weights._asdict().items()}
        for group, weights in fitted.items()
    }
    WEIGHTS_FILE.write_text(json.dumps(rounded, indent=2) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
