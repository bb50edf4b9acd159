"""One query, inside the engine: open the best cells, score their codes, re-rank a shortlist."""

import math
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

_LARGEST_WINDOW = 10_000  # The engine's default limit on what one shard re-ranks.
_SCORED_PER_RERANKED = 20  # The shortlist is a twentieth of the codes that are scored.
_RERANKED_PER_HIT = 10  # But it is at least ten times as long as the answer.
_WIDENING = 4  # How much further each new try looks.


@dataclass(frozen=True)
class EngineSearch:
    """One search for the `k` nearest items of a vector field."""

    generation: Generation
    vector_field: VectorField
    query: Coded
    k: int
    candidates: Json
    """The query for the items that may be returned."""
    count: int
    """How many candidates there are."""

    def by_hamming_distance(self) -> list[Change]:
        """Return the `k` items with the nearest codes."""
        code = self.query.codes[0]
        return self._in_order(scoring.by_hamming_distance(self.candidates, self.vector_field, code))

    def best(self, cells: Cells | None) -> list[Change]:
        """Return the best `k`, and perhaps a few more. With no cells, every code is scored."""
        full_shortlist = shortlist_size(self.count, self.k, self.query.least_shortlist)
        to_score = budget(self.count, self.k)
        # A filter may leave little in the cells that suit the query. Then more are opened.
        least_matches = to_score // _WIDENING
        while cells and to_score < self.count:
            shortlist = max(
                to_score // _SCORED_PER_RERANKED,
                self.query.least_shortlist,
                _RERANKED_PER_HIT * self.k,
            )
            in_cells = self._in_best_cells(cells, share=to_score / self.count)
            if found := self._reranked(in_cells, min(shortlist, full_shortlist), least_matches):
                return found
            to_score *= _WIDENING
        return self._reranked(self.candidates, full_shortlist, least_matches=0)

    def _in_best_cells(self, cells: Cells, share: float) -> Json:
        best = cells.best(self.query.vectors[0], share)
        terms = [cell_term(self.vector_field, cell) for cell in best]
        return all_of(self.candidates, {"terms": {"cell": terms}})

    def _reranked(self, candidates: Json, shortlist: int, least_matches: int) -> list[Change]:
        """Return nothing if too few items match."""
        vector = self.query.vectors[0]
        if shortlist >= self.count or self.k >= PAGE:
            if least_matches and self.generation.count_of(candidates) < least_matches:
                return []
            return self._in_order(scoring.by_cosine(candidates, self.vector_field, vector))
        by_bits = scoring.by_weighted_bits(candidates, self.vector_field, self.query.weights[0])
        by_cosine = scoring.by_cosine({"match_all": {}}, self.vector_field, vector)
        window = math.ceil(shortlist / self.generation.manifest.layout["shards"])
        size = self.k + 1
        while True:
            body = {
                "query": by_bits,
                "rescore": {
                    "window_size": min(max(window, size), _LARGEST_WINDOW),
                    "query": {"rescore_query": by_cosine, "query_weight": 0},
                },
                "size": size,
                "track_total_hits": max(1, least_matches),
            }
            found, scores, matches = self.generation.top(body)
            if matches < least_matches:
                return []
            # Re-ranking allows no second sort key, so fetch all that tie for the last place.
            if len(found) < size or scores[-1] < scores[self.k - 1] or size == PAGE:
                return found
            size = min(_WIDENING * size, PAGE)

    def _in_order(self, scored: Json) -> list[Change]:
        pages = self.generation.pages({"query": scored, "sort": ["_score", "order"]}, self.k)
        return list(chain.from_iterable(pages))
