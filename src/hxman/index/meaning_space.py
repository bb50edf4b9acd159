"""The space that holds a sentence vector for each of an item's descriptions.

The writer drops an item's rows there whenever its descriptions change. So no row is ever stale,
and an item is pending just when it has descriptions and no rows.
"""

from hxman.models import meaning
from hxman.schema.conditions import Condition, InSpace, Not, all_of, has
from hxman.schema.terms import DESCRIBED
from hxman.store.protocol import MEANING, Snapshot, StoredModel, VectorField
from hxman.util import environment

MEANING_MODEL = StoredModel(meaning.IDENTITY, meaning.WIDTH // 8, meaning.WIDTH)
MEANING_FIELD: VectorField = MEANING_MODEL.space, "text"
"""It holds the rows of items of every kind."""

WITH_MEANING: Condition = InSpace(MEANING_MODEL.space.name)
AWAITING_MEANING: Condition = all_of(has(DESCRIBED), Not(WITH_MEANING))


def has_meaning_space(store: Snapshot) -> bool:
    """Whether the collection has this space. It gets it at the end of its first job."""
    return store.spaces.get(MEANING) == MEANING_MODEL.space


def uses_meaning(store: Snapshot) -> bool:
    """Whether this process should run the sentence model for the collection."""
    return environment.reads_meaning() and has_meaning_space(store)
