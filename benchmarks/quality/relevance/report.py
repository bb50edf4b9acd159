"""Running a task's queries, and printing what came of them."""

from collections import defaultdict
from dataclasses import dataclass
from statistics import fmean

from benchmarks.lib.reporting import print_header, print_row
from benchmarks.quality.relevance.task import K, Query


@dataclass(frozen=True)
class Outcome:
    """What a search made of one query.

    Attributes:
        ranked: The identities of its hits.
        score: The task's metric. It is None if the query has no answer.
        has_strong: Whether a hit was shown as a strong match, as any is unless `strong` is 0.
    """

    query: Query
    ranked: list
    score: float | None
    has_strong: bool

    @property
    def is_first_right(self):
        """Whether the first hit is right."""
        return bool(self.ranked) and self.ranked[0] in self.query.gains

    @property
    def has_failed(self):
        """Whether it scored nothing, or showed a strong hit where no answer exists."""
        return self.has_strong if self.score is None else self.score == 0


def outcomes_of(task):
    """Search for each of a task's queries."""
    outcomes = []
    for query in task.queries:
        hits = task.collection.search(query.text, k=K, details=True, **query.options)
        ranked = [task.identity_of(hit) for hit in hits]
        score = task.metric(ranked, query.gains) if query.gains else None
        outcomes.append(Outcome(query, ranked, score, bool(hits) and hits.strong != 0))
    return outcomes


def print_columns():
    """Start the table that `print_task` fills."""
    print_header(
        "task",
        "metric",
        "queries",
        "hxman",
        "baseline",
        "right firsts strong",
        "no answer, no strong",
    )


def print_task(task, outcomes, with_baselines):
    """Print a task's row, and under it one for each kind of query."""
    answerable = [outcome for outcome in outcomes if outcome.score is not None]
    baselines = {
        name: [task.metric(search(each.query), each.query.gains) for each in answerable]
        for name, search in task.baselines.items()
        if with_baselines
    }

    def print_part(name, metric, rows, *strength):
        others = [f"{way} {_mean(scores[n] for n in rows)}" for way, scores in baselines.items()]
        score = _mean(answerable[n].score for n in rows)
        print_row(name, metric, len(rows), score, ", ".join(others), *strength)

    print_part(task.name, task.metric.__name__, range(len(answerable)), *_strength(outcomes))
    by_kind = defaultdict(list)
    for row, outcome in enumerate(answerable):
        by_kind[outcome.query.kind].append(row)
    if len(by_kind) > 1:
        for kind, rows in by_kind.items():
            print_part(f"- {kind}", "", rows, *_strength([answerable[n] for n in rows]))


def print_strength(outcomes_by_task):
    """Say how well `strong` tells, over the tasks that have queries with no answer."""
    strengths = [
        (_staying_strong(outcomes), _showing_none(outcomes))
        for outcomes in outcomes_by_task.values()
        if _showing_none(outcomes) and _staying_strong(outcomes)
    ]
    if strengths:
        stay = _mean(fmean(staying) for staying, _ in strengths)
        none = _mean(fmean(showing) for _, showing in strengths)
        print(f"\nIn the mean of the {len(strengths)} tasks that have queries with no answer,")
        print(f"{none} of those show no strong hit, and {stay} of right first hits stay strong.")


def print_failures(outcomes_by_task):
    """List the queries that failed, each with its first hits. A star marks a right one."""
    print_header("task", "kind", "query", "right items", "first hits")
    for name, outcomes in outcomes_by_task.items():
        for outcome in outcomes:
            if outcome.has_failed:
                query = outcome.query
                hits = [f"{'*' * (hit in query.gains)}{hit}" for hit in outcome.ranked[:3]]
                text = f"{query.text} {query.options or ''}".strip()
                print_row(name, query.kind, text, len(query.gains), ", ".join(hits))


def _strength(outcomes):
    return _mean(_staying_strong(outcomes)), _mean(_showing_none(outcomes))


def _staying_strong(outcomes):
    return [outcome.has_strong for outcome in outcomes if outcome.is_first_right]


def _showing_none(outcomes):
    return [not outcome.has_strong for outcome in outcomes if outcome.score is None]


def _mean(numbers):
    numbers = list(numbers)
    return f"{fmean(numbers):.3f}" if numbers else ""
