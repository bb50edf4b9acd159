"""What a span of a query may ask of the items."""

from dataclasses import dataclass

from hxman.core.items import Kind
from hxman.schema.comparisons import Comparison
from hxman.schema.conditions import Condition
from hxman.search.response import ReadingKind


@dataclass(frozen=True)
class Constraint:
    """One reading of a span."""

    kind: ReadingKind
    span: range
    value: str
    condition: Condition
    """What an item meets by its date, its place and so on."""
    by_words: Condition | None = None
    """What an item meets that has the span's words instead. It passes too."""
    is_doubtful: bool = False
    """Whether the words are as likely a part of the scene, as "fall" and "turkey" are."""
    names: tuple[str, ...] = ()
    """What an item's texts may call it, if a hit should show that."""
    comparisons: tuple[Comparison, ...] = ()
    """The same as the condition, for the single rows of a table."""
    kinds: tuple[Kind, ...] = ()
    """The kinds of item that it asks for, or that it negates."""
    subtracted: tuple[str, ...] = ()
    """What the picture should not show."""
    stays_in_scene: bool = False
    """Whether some item has these very words, and would be lost without them."""
