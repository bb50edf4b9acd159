"""A task: a collection, judged queries, and the metric that scores their hits."""

import random
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import hxman

SPLITS = "fit", "test"
# How many hits each metric looks at, at most.
K = 10
NO_ANSWER = "no answer"

Gains = dict[Hashable, float]
Metric = Callable[[Sequence[Hashable], Gains], float]


@dataclass(frozen=True)
class Query:
    """What someone types, and what they hope to find.

    Attributes:
        text: The words.
        gains: What each right item is worth, by its identity. It is empty if no answer exists.
        kind: The queries of one kind are reported together.
        options: Further keywords of `Collection.search`.
    """

    text: str
    gains: Gains
    kind: str = ""
    options: dict = field(default_factory=dict)


@dataclass(frozen=True)
class Task:
    """Queries over one collection.

    Attributes:
        identity_of: Gives the name under which a hit stands in a query's gains.
        metric: Scores the identities of a query's hits, in order, against its gains.
        baselines: Other ways to search, by name. Each gives a query's identities, in order.
    """

    name: str
    collection: hxman.Collection
    queries: list[Query]
    identity_of: Callable[[hxman.Hit], Hashable]
    metric: Metric
    baselines: dict[str, Callable[[Query], list[Hashable]]] = field(default_factory=dict)


def sampled(task, size):
    """Keep at most so many of a task's queries that have an answer, and all that have none."""
    answerable = [query for query in task.queries if query.gains]
    if size is None or size >= len(answerable):
        return task
    others = [query for query in task.queries if not query.gains]
    return replace(task, queries=random.Random(0).sample(answerable, size) + others)


def file_name(hit):
    """Return the name of a hit's file, which identifies it in most tasks."""
    return Path(hit.path).name if hit.path else None


def equal_gains(identities):
    """Return the gains of items that are all equally right."""
    return dict.fromkeys(identities, 1.0)


def unanswerable(texts, **options):
    """Return queries for which the collection holds nothing."""
    return [Query(text, {}, NO_ANSWER, options) for text in texts]


def without_words(collection, identity_of):
    """Return the baseline that searches the same collection by its vectors alone."""

    def search(query):
        hits = collection.search(query.text, k=K, words=False, **query.options)
        return [identity_of(hit) for hit in hits]

    return {"words=False": search}
