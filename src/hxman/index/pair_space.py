"""The space that holds a code from both the picture and the caption, if the model makes those.

Every picture has a row there. One without a caption repeats its own code, so that one scan covers
them all. The writer drops an item's row whenever its caption changes. So no row is ever stale, and
a picture is pending just when it has none.
"""

from hxman.core.items import Item
from hxman.schema.conditions import Condition, InSpace, Not, all_of, has
from hxman.schema.terms import of_kind
from hxman.store.protocol import MAIN, PAIR, Snapshot, StoredModel, VectorField

# Only the codes are used, but a store wants a vector beside each.
VECTOR_WIDTH = 1


def pair_model(store: Snapshot) -> StoredModel:
    """A placeholder that names the main space's model, which holds the pair coder."""
    main = store.spaces[MAIN]
    return StoredModel(f"pair codes of {main.name}".encode(), main.code_bytes, VECTOR_WIDTH)


def pair_field(store: Snapshot) -> VectorField | None:
    """Where the pair codes of the collection's present model are, if it has any."""
    space = store.spaces.get(PAIR)
    if space is None or space != pair_model(store).space:
        return None
    return space, "image"


def without_pair_row(store: Snapshot) -> Condition:
    """The items that have no row in the space, which must exist."""
    return Not(InSpace(store.spaces[PAIR].name))


def awaiting_pair_code(store: Snapshot) -> Condition:
    """The encoded pictures that have no row in the space, which must exist."""
    return all_of(has(of_kind("image")), without_pair_row(store))


def paired_text(item: Item) -> str:
    """The text that joins an item's picture in its code: its title, or its first caption."""
    return next(iter([*item.captions, *item.metadata.captions]), "")
