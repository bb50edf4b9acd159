"""Score search on judged queries. Fit on the split "fit", and report the split "test".

The first run encodes what the data's embeddings do not cover, which takes about an hour of one
core. It may be stopped and started again. Later runs only search.
"""

import argparse
import logging
from pathlib import Path

from benchmarks.lib.reporting import print_header, print_row
from benchmarks.quality.relevance import report, workspace
from benchmarks.quality.relevance.agreement import agreement_with_cluster
from benchmarks.quality.relevance.task import SPLITS, sampled
from benchmarks.quality.relevance.tasks import MAKERS, tasks
from scripts import cluster


def _options():
    parser = argparse.ArgumentParser("python -m benchmarks.quality.relevance", description=__doc__)
    option = parser.add_argument
    option("data", type=Path, help="the research data; see docs/results/README.md")
    option("--split", choices=SPLITS, default="test")
    option("--only", nargs="+", choices=MAKERS, default=(), metavar="TASK", help=", ".join(MAKERS))
    option("--work", type=Path, default="build/relevance", help="where the collections are kept")
    option("--refresh", action="store_true", help="run `add` on the kept collections first")
    option("--sample", type=int, metavar="N", help="ask at most N answerable queries of a task")
    option("--no-baselines", action="store_true", help="leave out the other ways to search")
    option("--failures", action="store_true", help="list the queries that failed")
    option("--cluster", action="store_true", help="compare a cluster's hits with the folder's")
    options = parser.parse_args()
    if options.cluster and not cluster.url():
        parser.error("no cluster is running; start one with `make cluster`")
    return options


def _score(chosen, options):
    report.print_columns()
    outcomes = {}
    for task in chosen:
        outcomes[task.name] = report.outcomes_of(task)
        report.print_task(task, outcomes[task.name], not options.no_baselines)
    report.print_strength(outcomes)
    if options.failures:
        report.print_failures(outcomes)


def _compare_with_cluster(chosen):
    print_header("task", "share of the top 10 that a cluster and a folder have in common")
    for task in chosen:
        print_row(task.name, agreement_with_cluster(task))


def main():
    options = _options()
    # Queries that find nothing are expected here, and each would be warned of.
    logging.getLogger("hxman").setLevel(logging.ERROR)
    with workspace.opened(options.data, options.work, options.refresh) as opened:
        all_queries = tasks(opened, options.split, options.only)
        chosen = (sampled(task, options.sample) for task in all_queries)
        if options.cluster:
            _compare_with_cluster(chosen)
        else:
            _score(chosen, options)


if __name__ == "__main__":
    main()
