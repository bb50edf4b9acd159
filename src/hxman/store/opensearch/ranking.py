"""One query, inside the engine: open the best cells, score their codes, re-score a shortlist."""

from dataclasses import dataclass
from itertools import chain

from hxman.core.features import Coded
from hxman.hamming.search import shortlist_size
from hxman.store.opensearch import scoring
from hxman.store.opensearch.cells import Cells, budget
from hxman.store.opensearch.client import PAGE, Json
from hxman.store.opensearch.generation import Generation, cell_term
from hxman.store.opensearch.queries import all_of
from hxman.store.protocol import Change, VectorField

_LARGEST_WINDOW = 10_000  # The engine's default limit on what one shard re-scores.
_SCORED_FOR_ONE_RESCORED = 20
_WIDENING = 4


@dataclass(frozen=True)
class Ranking:
    generation: Generation
    vector_field: VectorField
    query: Coded
    k: int
    among: Json
    count: int
    """How many items `among` matches."""

    def by_hamming_distance(self) -> list[Change]:
        return self._in_order(
            scoring.by_hamming_distance(self.among, self.vector_field, self.query.codes[0])
        )

    def best(self, cells: Cells | None) -> list[Change]:
        """The best `k`, and perhaps a few more. With no cells, every code is scored."""
        shortlist = shortlist_size(self.count, self.k, self.query.least_shortlist)
        wanted = scored = budget(self.count, self.k)
        while cells and scored < self.count:
            rescored = max(scored // _SCORED_FOR_ONE_RESCORED, self.query.least_shortlist)
            size = min(shortlist, max(rescored, 10 * self.k))
            # A filter may leave little in the cells that suit the query.
            if found := self._rescored(self.routed(cells, scored), size, wanted // _WIDENING):
                return found
            scored *= _WIDENING
        return self._rescored(self.among, shortlist, 0)

    def routed(self, cells: Cells, scored: int) -> Json:
        """A query for about so many of the items."""
        best = cells.best(self.query.vectors[0], scored / self.count)
        return all_of(
            self.among, {"terms": {"cell": [cell_term(self.vector_field, c) for c in best]}}
        )

    def _rescored(self, among: Json, shortlist: int, least_matches: int) -> list[Change]:
        """Nothing, if too few items match."""
        vector = self.query.vectors[0]
        if shortlist >= self.count or self.k >= PAGE:
            if least_matches and self.generation.count_of(among) < least_matches:
                return []
            return self._in_order(scoring.by_cosine(among, self.vector_field, vector))
        size, window = self.k + 1, -(-shortlist // self.generation.outline.layout["shards"])
        by_cosine = scoring.by_cosine({"match_all": {}}, self.vector_field, vector)
        rescore = {"rescore_query": by_cosine, "query_weight": 0}
        while True:
            body = {
                "query": scoring.by_weighted_bits(among, self.vector_field, self.query.weights[0]),
                "rescore": {
                    "window_size": min(max(window, size), _LARGEST_WINDOW),
                    "query": rescore,
                },
                "size": size,
                "track_total_hits": max(1, least_matches),
            }
            found, scores, matches = self.generation.top(body)
            if matches < least_matches:
                return []
            # Re-scoring allows no second sort key, so fetch all that tie for the last place.
            if len(found) < size or scores[-1] < scores[self.k - 1] or size == PAGE:
                return found
            size = min(_WIDENING * size, PAGE)

    def _in_order(self, scored: Json) -> list[Change]:
        pages = self.generation.pages({"query": scored, "sort": ["_score", "order"]}, self.k)
        return list(chain.from_iterable(pages))
