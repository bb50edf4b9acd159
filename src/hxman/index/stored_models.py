"""A model as a store keeps it."""

import math

from hxman.models.file import from_bytes, to_bytes
from hxman.models.model import Model
from hxman.store.protocol import MAIN, MEANING, PAIR, Snapshot, Space, StoredModel


def content_spaces(store: Snapshot) -> dict[str, Space]:
    """By role, the spaces in which a `Model` encodes the items' content."""
    return {role: space for role, space in store.spaces.items() if role not in (MEANING, PAIR)}


def model_in(store: Snapshot, role: str = MAIN) -> Model:
    """The model of the space that has this role."""
    return from_bytes(store.model(store.spaces[role]), "The collection's model")


def stored_form(model: Model) -> StoredModel:
    code_bytes = math.ceil(model.bits / 8)
    return StoredModel(to_bytes(model), code_bytes, model.vector_width)
