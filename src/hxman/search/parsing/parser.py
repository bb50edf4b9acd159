"""Rewrites a request by what its text says.

Each reader proposes constraints for spans of the text, if the collection has data for them.
`choosing` keeps those that are meant. What is left, without its filler, is the scene.
"""

from dataclasses import replace
from datetime import date
from itertools import compress
from typing import NamedTuple

from hxman.index.view import IndexView
from hxman.messages.notices import Notice, notice, warn
from hxman.models.queries import QueryClause
from hxman.schema.conditions import Not, any_of
from hxman.schema.filters import Criterion
from hxman.search.parsing.cameras import cameras_in
from hxman.search.parsing.choosing import longest, meant, scene_beside, scene_words
from hxman.search.parsing.constraint import Constraint
from hxman.search.parsing.contents import Contents
from hxman.search.parsing.dates import dates_in
from hxman.search.parsing.filler import asks_for_everything, with_its_links
from hxman.search.parsing.kinds import kinds_in
from hxman.search.parsing.negations import NegationReader
from hxman.search.parsing.places import PlaceReader
from hxman.search.parsing.prices import prices_in
from hxman.search.parsing.tokens import Tokens
from hxman.search.request import SearchRequest
from hxman.search.response import Reading

_LONGEST_PARSED = 200
"""In characters. A longer text was pasted, and is searched as it stands."""
_WEIGHT_OF_A_NEGATION = 0.5
"""The share of the query's vector by which all that is negated is subtracted."""
_ANY_PICTURE = "a photo"
"""What a negation is subtracted from if there is no scene."""


class Parsed(NamedTuple):
    """A request as the searcher gets it, and what was understood in its text."""

    request: SearchRequest
    understood: list[Reading]
    names: tuple[str, ...] = ()
    """The places, the dates and the cameras that it named, for the hits' `matched`."""


def parsed(view: IndexView, request: SearchRequest, today: date) -> Parsed:
    """Turn the constraints in a request's text into filters, and keep the rest as its scene."""
    text = request.typed
    if not request.parse or len(text) > _LONGEST_PARSED:
        return Parsed(request, [])
    tokens = Tokens(text, request.literal)
    contents = Contents(view, request)
    places = PlaceReader(tokens, contents)
    proposed = [
        *dates_in(tokens, contents, today),
        *prices_in(tokens, contents),
        *kinds_in(tokens, contents),
    ]
    tells_of_metadata = view.grant is None  # Where a shop's photos were taken is private.
    if tells_of_metadata:
        proposed += [*cameras_in(tokens, contents), *places.constraints()]
    constraints = meant(tokens, contents, longest(proposed))
    negations = NegationReader(tokens, contents, constraints).constraints()
    constraints = longest([*negations, *constraints])

    taken = {at for constraint in constraints for at in constraint.span}
    unvisited = places.unvisited() if tells_of_metadata else ()
    unmet = tuple(tokens.typed(span) for span in unvisited if taken.isdisjoint(span))
    for name in unmet:
        warn("reading.unvisited", place=name)
    request = replace(request, parse=False, unmet_names=unmet)
    request = _with_its_scene(request, tokens, contents, constraints)
    for constraint in constraints:
        request = _narrowed(request, contents, constraint)
    understood = [_reading(tokens, constraint) for constraint in constraints]
    return Parsed(request, understood, tuple(name for found in constraints for name in found.names))


def _with_its_scene(
    request: SearchRequest, tokens: Tokens, contents: Contents, constraints: list[Constraint]
) -> SearchRequest:
    scene = scene_beside(tokens, constraints)
    words = [at for at in scene if tokens[at].is_content]
    may_list = bool(constraints) or (asks_for_everything(tokens) and not contents.are_texts)
    if not may_list and (not words or len(scene) == len(tokens)):
        return request

    subtracted = [text for constraint in constraints for text in constraint.subtracted]
    wanted = [tokens.typed(found.span) for found in constraints if found.kind != "without"]
    negates = any(constraint.kind == "without" for constraint in constraints)
    if words and not negates and contents.any_says(tokens.text):  # The text is some item's title.
        main = QueryClause(tokens.text)
    elif words:
        main = QueryClause(tokens.joined(scene))
    elif wanted and not subtracted:
        main = _order_of_a_listing(wanted, contents)
    elif not constraints:
        main = _order_of_a_listing([tokens.text], contents)
    else:
        main = QueryClause(_ANY_PICTURE, has_words=False)
    weight = -_WEIGHT_OF_A_NEGATION / max(len(subtracted), 1)
    against = [QueryClause(text, weight, has_words=False) for text in subtracted]

    others = request.clauses[1:]
    has_scene = bool(others or scene_words(tokens, constraints))
    return replace(request, clauses=[main, *others, *against], has_scene=has_scene)


def _order_of_a_listing(typed: list[str], contents: Contents) -> QueryClause:
    """Items that have a reading's words come first, but not for a scrap such as the 80 of 80s."""
    counts = contents.count_each([contents.with_words_as_typed(text) for text in typed])
    present = list(compress(typed, counts))
    return QueryClause(" ".join(present or typed), has_words=bool(present))


def _narrowed(request: SearchRequest, contents: Contents, found: Constraint) -> SearchRequest:
    """Add a constraint to the filter. Items that have its words pass too."""
    only = request.filter
    condition = found.condition
    if found.by_words and contents.count(found.by_words, Not(condition)):
        condition = any_of([condition, found.by_words])
    elif found.comparisons:
        comparisons = only.comparisons + found.comparisons
        return replace(request, filter=replace(only, comparisons=comparisons))
    elif found.kind == "kind" and len(found.kinds) == 1 and not request.find:
        return replace(request, find=found.kinds[0])
    criteria = *only.criteria, Criterion(_criterion_phrase(found), condition)
    return replace(request, filter=replace(only, criteria=criteria))


def _reading(tokens: Tokens, found: Constraint) -> Reading:
    linked = with_its_links(tokens, found.span)
    remainder = tokens.joined(at for at in range(len(tokens)) if at not in linked)
    description = _description(found)
    return Reading(found.kind, tokens.typed(found.span), found.value, remainder, description)


def _description(found: Constraint) -> Notice:
    """Return the phrase that shows a reading to the user, such as "date: 2015-07"."""
    value = _shown_value(found)
    by_kind = {
        "date": notice("reading.date", when=value),
        "place": notice("reading.place", place=value),
        "camera": notice("reading.camera", name=value),
        "price": notice("reading.price", test=value),
        "kind": notice("reading.kind", kind=value),
        "without": notice("reading.without", what=value),
    }
    return by_kind[found.kind]


def _criterion_phrase(found: Constraint) -> Notice:
    """Return the phrase that completes "No image has", such as "a date in 2015-07"."""
    by_kind = {
        "date": notice("criterion.date", when=found.value),
        "place": notice("criterion.place", place=found.value),
        "camera": notice("criterion.camera", name=found.value),
        "price": notice("criterion.comparison", test=found.value),
        "kind": notice("criterion.kind", kind=_shown_value(found)),
        "without": notice("criterion.without", what=found.value),
    }
    return by_kind[found.kind]


def _shown_value(found: Constraint) -> Notice | str:
    """Return a constraint's value. Kinds of item are named in the user's language."""
    if not found.kinds:
        return found.value
    if len(found.kinds) > 1:
        return notice("reading.videos_or_recordings")
    return notice("reading.videos") if "video" in found.kinds else notice("reading.recordings")
