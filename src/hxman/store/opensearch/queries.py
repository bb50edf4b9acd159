"""A condition in the engine's own terms."""

from hxman.schema.conditions import (
    AllOf,
    AnyOf,
    Between,
    Condition,
    Covers,
    Has,
    InSpace,
    Not,
    Wildcard,
)
from hxman.store.opensearch.client import Json


def query_of(condition: Condition) -> Json:
    """Translate a condition into a query."""
    match condition:
        case Has(terms):
            return _one_of(sorted(terms))
        case Between(low, high):
            return {"range": {"terms": {"gte": low, "lt": high}}}
        case Wildcard(pattern):
            return {"wildcard": {"terms": pattern.replace("\\", "\\\\")}}
        case Covers(weights, least):
            clauses = [
                {"constant_score": {"filter": query_of(inner), "boost": weight}}
                for inner, weight in weights
            ]
            return {"function_score": {"query": {"bool": {"should": clauses}}, "min_score": least}}
        case InSpace(name):
            return {"term": {"spaces": name}}
        case AllOf(conditions):
            return all_of(*map(query_of, conditions))
        case AnyOf(conditions):
            return {"bool": {"should": [*map(query_of, conditions)], "minimum_should_match": 1}}
        case Not(opposite):
            return {"bool": {"must_not": query_of(opposite)}}


def all_of(*queries: Json) -> Json:
    """Make the query that matches what all of these match. With none, that is everything."""
    return {"bool": {"filter": list(queries)}}


def _one_of(terms: list[str]) -> Json:
    """A single term is counted without being read."""
    return {"term": {"terms": terms[0]}} if len(terms) == 1 else {"terms": {"terms": terms}}
