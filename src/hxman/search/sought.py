"""Which kinds of item a search looks among, given its query and what the collection holds."""

from typing import NamedTuple

from hxman.core.items import MEDIA, TIMED, Item, Kind
from hxman.index.view import IndexView
from hxman.schema.conditions import Condition, all_of, has
from hxman.schema.terms import HAS_WRITING, KEYED_TEXT, of_any_state, of_kind, of_rows, of_waiting
from hxman.search.request import SearchRequest


class SoughtItems(NamedTuple):
    """The items that a search looks among, before any filter."""

    kinds: list[Kind]
    """Those of the kinds asked for that the collection has. There is at least one."""
    with_keyed_texts: bool
    """Whether products with no picture are sought together with those that have one."""
    waiting: int
    """How many of the items are not encoded yet."""
    any_speech: bool
    """Whether the collection has vectors of passages."""
    any_mentions: bool
    """Whether something may be written or said in one of the items."""
    allowed: Condition | None
    """It leaves out hidden items, and those that a token keeps back."""

    @staticmethod
    def of(view: IndexView, request: SearchRequest) -> "SoughtItems":
        """Settle what a request seeks in a collection."""
        count = view.store.count
        _, has_passages = of_rows("text")
        keyed_texts, waiting_texts, with_passages, with_writing = count(
            [has(KEYED_TEXT), has(of_waiting("text")), has(has_passages), has(HAS_WRITING)]
        )
        asked = (request.find,) if request.find else _usual_kinds(view, request, keyed_texts)
        terms = [*map(of_kind, asked), *map(of_waiting, asked)]
        counts = dict(zip(terms, count([has(term) for term in terms]), strict=True))

        kinds = [kind for kind in asked if counts[of_kind(kind)] or counts[of_waiting(kind)]]
        waiting = sum(counts[of_waiting(kind)] for kind in asked)
        with_keyed_texts = keyed_texts > 0 and not request.find and "text" not in asked
        if with_keyed_texts:
            waiting += waiting_texts
        if not kinds:
            kinds = ["text"] if with_keyed_texts else [asked[0]]
        any_mentions = with_writing > 0 or any(kind in TIMED for kind in kinds)
        allowed = view.shown(request.filter)
        any_speech = with_passages > 0
        return SoughtItems(kinds, with_keyed_texts, waiting, any_speech, any_mentions, allowed)

    @property
    def all_kinds(self) -> list[Kind]:
        """The kinds, with that of the products that have no picture."""
        return [*self.kinds, "text"] if self.with_keyed_texts else self.kinds

    @property
    def condition(self) -> Condition:
        """What these items meet, and no others."""
        return all_of(self._of_its_kinds, self.allowed) if self.allowed else self._of_its_kinds

    @property
    def _of_its_kinds(self) -> Condition:
        of_kinds = of_any_state(*self.kinds) if self.waiting else has(*map(of_kind, self.kinds))
        if not self.with_keyed_texts:
            return of_kinds
        if self.kinds == ["text"]:
            return has(KEYED_TEXT)
        return has(KEYED_TEXT, *of_kinds.terms)

    @property
    def terms_without_vectors(self) -> list[str]:
        """The terms of the items that may have no vector: pending ones, and recordings."""
        terms = []
        if self.waiting:
            terms += [of_waiting(kind) for kind in self.kinds]
            terms.append(of_waiting("text"))
        if "recording" in self.kinds:
            terms.append(of_kind("recording"))
        return terms


def _usual_kinds(view: IndexView, request: SearchRequest, keyed_texts: int) -> tuple[Kind, ...]:
    """A picture alone asks for its captions. With other things, it describes a picture."""
    clauses = request.clauses
    if all(clause.modality == "text" for clause in clauses):
        has_only_texts = view.count("text") and not view.count_matching(of_any_state(*MEDIA))
        return ("text",) if has_only_texts else MEDIA
    first = clauses[0].content
    is_a_product = isinstance(first, Item) and first.key != ""
    if len(clauses) == 1 and not is_a_product and view.count("text") > keyed_texts:
        return ("text",)
    return "image", "video"
