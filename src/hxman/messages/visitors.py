"""Which messages a visitor may read. Any other may name a path, a host or a private field."""

from hxman.messages.notices import Notice, notice

_PUBLIC_CODES = (
    "access.",
    "argument.",
    "browsing.",
    "comparison.",
    "filter.",
    "http.busy",
    "http.in_url_and_form",
    "http.invalid_",
    "http.no_such_key",
    "http.refused",
    "http.similar_",
    "http.too_",
    "omission.counted_in_part",
    "omission.cut_short",
    "omission.none_passes",
    "omission.one_undated",
    "omission.undated",
    "pair.",
    "query_clause.empty",
    "query_clause.not_",
    "query_clause.too_long",
    "results.bad_",
    "results.no_",
    "results.too_",
    "search_option.",
    "search_request.",
    "shown_item.",
    "upload",
    "visitor.",
    "where.",
)
"""How their codes begin."""


def is_public(message: Notice) -> bool:
    """Tell whether a message speaks only of the visitor's own request."""
    return message.code.startswith(_PUBLIC_CODES)


def for_a_visitor(message: Notice) -> Notice:
    """Return a message if it is public, and otherwise one that says nothing."""
    return message if is_public(message) else notice("visitor.unavailable")
