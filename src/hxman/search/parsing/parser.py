"""Rewrites a request by what its text says."""

import re
from dataclasses import replace
from datetime import date
from typing import NamedTuple

from hxman.index.view import IndexView
from hxman.messages.notices import notice
from hxman.models.queries import QueryClause
from hxman.schema.conditions import AFTER_ALL, any_of
from hxman.schema.fields import TAKEN
from hxman.schema.filters import DATED, Criterion
from hxman.schema.scales import DATES
from hxman.schema.word_forms import with_words
from hxman.search.request import SearchRequest
from hxman.search.response import Reading

_YEAR = re.compile(r"(?:\b(?:in|from|of) )?(?<!\S)((?:19|20)\d\d)(?!\S)", re.IGNORECASE)


class Parsed(NamedTuple):
    """A request as the searcher gets it, and what was understood in its text."""

    request: SearchRequest
    understood: list[Reading]


def parsed(view: IndexView, request: SearchRequest, today: date) -> Parsed:
    """Turn the constraints in a request's text into filters, and keep the rest as its scene."""
    text = request.clauses[0].content
    if not request.parse or not isinstance(text, str):
        return Parsed(request, [])
    found = _YEAR.search(text)
    if not found or found[1] in request.literal or not view.count_matching(DATED):
        return Parsed(request, [])
    year = found[1]
    scene = " ".join(text.replace(found[0], " ").split())
    literally = with_words(request.find or "image", year)
    condition = any_of([DATES.between(year, year + AFTER_ALL, TAKEN), literally])
    criteria = *request.filter.criteria, Criterion(notice("criterion.date", when=year), condition)
    request = replace(
        request,
        clauses=[QueryClause(scene or year), *request.clauses[1:]],
        filter=replace(request.filter, criteria=criteria),
        parse=False,
        has_scene=bool(scene),
    )
    return Parsed(request, [Reading("date", year, year, scene, notice("reading.date", when=year))])
