"""One request against one state of a collection: which items pass, and how they rank."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from hxman.core.items import Hit
from hxman.index.view import IndexView
from hxman.messages.notices import notice
from hxman.schema.conditions import Condition, all_of, has
from hxman.schema.terms import DESCRIBED
from hxman.search.dense import DenseScorer
from hxman.search.omissions import Omissions
from hxman.search.ranking import Found, Ranking
from hxman.search.request import SearchRequest
from hxman.search.sought import SoughtItems


class Answer(NamedTuple):
    """Some of what a search has found, with what is needed to judge it."""

    found: list[Found]
    dense: DenseScorer
    """It has the encoded query."""
    unfiltered: int
    """How many items were sought before the filter."""
    described: int
    """How many of those have a title or a caption."""

    @property
    def hits(self) -> list[Hit]:
        """The hits alone."""
        return [found.hit for found in self.found]


class Scope:
    """The items that a request may return. A listing needs no more than this."""

    def __init__(self, view: IndexView, request: SearchRequest) -> None:
        self.view = view
        self.request = request
        self.sought = SoughtItems.of(view, request)
        self.filter = view.compiled(request.filter)
        self._asked = dict(self.filter.conditions)

    @property
    def condition(self) -> Condition:
        """What these items meet. One with several rows may still have none that passes."""
        return all_of(self.sought.condition, *self._asked.values())

    def warn_of_omissions(self, *, found_any: bool, uses_words: bool = False) -> None:
        """Say what the search could not see, and why it found nothing."""
        omissions = Omissions(self.view, self.request, self.sought)
        omissions.warn_of_unfinished_work(uses_words)
        omissions.warn_of_filters(self._asked, found_any, self.filter.unknown_fields)


class Search(Scope):
    """A request that has a query, which is encoded once."""

    def __init__(self, view: IndexView, request: SearchRequest) -> None:
        super().__init__(view, request)
        self.dense = DenseScorer(view, request, self.sought)
        self.wanted = [clause.lexical for clause in self.dense.clauses if clause.weight > 0]
        """The texts of the query whose words are looked for."""
        if quoted_words := [condition for scorer in self.wanted for condition in scorer.required()]:
            self._asked[notice("criterion.quoted_words")] = all_of(*quoted_words)
        with_titles = all_of(self.sought.condition, has(DESCRIBED))
        self.passing, self._unfiltered, self._described = view.store.count(
            [self.condition, self.sought.condition, with_titles]
        )

    def ranking(self, *, in_groups: bool = True) -> Ranking:
        """Return what scores the items. Unless `in_groups`, it ignores `group_by`."""
        request = self.request if in_groups else replace(self.request, group_by=None)
        return Ranking(self.view, request, self.sought, self.filter, self.dense)

    def best_first(self) -> Iterator[Found]:
        """Yield all hits by their scores, whether they fit the query or not."""
        return self.ranking().best_first(self.condition) if self.passing else iter(())

    def answer(self, found: list[Found]) -> Answer:
        """Put some hits together with what is needed to judge them."""
        return Answer(found, self.dense, self._unfiltered, self._described)


def find_hits(view: IndexView, request: SearchRequest) -> Answer:
    """Rank the items by their scores alone, as the fitting of the weights needs them."""
    search = Search(view, request)
    return search.answer(list(islice(search.best_first(), request.depth)))
