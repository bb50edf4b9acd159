"""Answers one request from one state of a collection."""

from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from hxman.core.items import Hit
from hxman.index.view import IndexView
from hxman.messages.notices import notice
from hxman.schema.conditions import all_of, has
from hxman.schema.terms import DESCRIBED
from hxman.search.dense import DenseScorer
from hxman.search.omissions import Omissions
from hxman.search.ranking import Found, Ranking
from hxman.search.request import SearchRequest
from hxman.search.sought import SoughtItems


class Answer(NamedTuple):
    """All that a search has found, best first."""

    found: list[Found]
    dense: DenseScorer
    """It has the encoded query."""
    searched: int
    """How many items passed the filter."""
    unfiltered: int
    """How many were sought before it."""
    described: int
    """How many of those have a title or a caption."""

    @property
    def hits(self) -> list[Hit]:
        """The hits alone."""
        return [found.hit for found in self.found]


def find_hits(view: IndexView, request: SearchRequest) -> Answer:
    """Encode the query, rank the items, and warn of whatever was left out."""
    sought = SoughtItems.of(view, request)
    compiled = request.filter.compiled(view.store.count)
    dense = DenseScorer(view, request, sought)

    asked = dict(compiled.conditions)
    wanted = [clause.lexical for clause in dense.clauses if clause.weight > 0]
    quoted_words = [condition for scorer in wanted for condition in scorer.required()]
    if quoted_words:
        asked[notice("criterion.quoted_words")] = all_of(*quoted_words)
    among = all_of(sought.condition, *asked.values())
    with_titles = all_of(sought.condition, has(DESCRIBED))
    searched, unfiltered, described = view.store.count([among, sought.condition, with_titles])

    best: list[Found] = []
    if searched:
        ranking = Ranking(view, request, sought, compiled, dense)
        best = list(islice(ranking.best_first(among), request.depth))

    omissions = Omissions(view, request, sought)
    omissions.warn_of_unfinished_work(uses_words=bool(wanted))
    omissions.warn_of_filters(asked, found_any=bool(best))
    kept = [_marked(view, found) for found in best if found.hit.score >= request.min_score]
    return Answer(kept, dense, searched if best else 0, unfiltered, described)


def _marked(view: IndexView, found: Found) -> Found:
    """Mark the hit if its drive is away."""
    if not view.is_offline(found.item):
        return found
    return found._replace(hit=replace(found.hit, offline=True))
