"""Shows in a hit's `matched` where it has a place, a year or a camera that the query names."""

from collections.abc import Sequence
from dataclasses import replace

from hxman.core.items import Hit, Item
from hxman.core.settings import FieldChoice
from hxman.schema.texts import texts_of
from hxman.search.parsing.contents import says

_LONGEST_SHOWN = 200
"""In characters. A longer text is too long to stand for a name."""


def with_names_shown(hit: Hit, item: Item, names: Sequence[str], searched: FieldChoice) -> Hit:
    """Add the item's shortest text with each name. The ranking saw only the scene's words."""
    if not names:
        return hit
    texts = [text for text in texts_of(item, searched) if not text.field.is_incidental]
    texts = [text for text in texts if len(text.text) <= _LONGEST_SHOWN]
    texts.sort(key=lambda text: len(text.text))
    matched: dict[str, list[str]] = {}
    for name in names:
        if text := next((text for text in texts if says(text, name)), None):
            matched.setdefault(text.origin, []).append(text.text)
    for origin, shown in hit.matched.items():
        matched.setdefault(origin, []).extend(shown)
    return replace(hit, matched={key: list(dict.fromkeys(shown)) for key, shown in matched.items()})
