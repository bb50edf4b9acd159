"""Whether a cluster ranks as a folder does."""

from statistics import fmean

import hxman
from benchmarks.quality.relevance.task import K
from scripts import cluster

_INDEX = "bench-relevance"


def agreement_with_cluster(task):
    """Copy a task's collection to the cluster. Return the share of the top tens that both give."""
    cluster.ask("DELETE", f"{_INDEX}*")
    url = f"{cluster.url()}/{_INDEX}?shards=3"
    try:
        task.collection.copy(url)
        copy = hxman.Collection(url)
        return fmean(
            _overlap(_top(task.collection, query), _top(copy, query)) for query in task.queries
        )
    finally:
        cluster.ask("DELETE", f"{_INDEX}*")


def _top(collection, query):
    return {hit.id for hit in collection.search(query.text, k=K, **query.options)}


def _overlap(one, other):
    if one == other:
        return 1
    return len(one & other) / max(len(one), len(other))
