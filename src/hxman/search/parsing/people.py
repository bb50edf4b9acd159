"""Tells a person's name from the month or the town that is a part of it."""

from hxman.search.parsing.contents import Contents
from hxman.search.parsing.tokens import Tokens

_ITEMS_READ = 20
"""Nearly every item that has both words of a full name shows that person."""


def cuts_a_full_name(tokens: Tokens, span: range, contents: Contents) -> bool:
    """Tell whether a span begins or ends within a name, as in "Theresa May" and "Paris Hilton"."""
    pairs = (range(edge - 1, edge + 1) for edge in (span.start, span.stop))
    return any(
        contents.people_called(tokens.typed(pair), most=_ITEMS_READ)
        for pair in pairs
        if all(tokens[at].is_content and tokens[at].word.isalpha() for at in pair)
    )
