"""A model as a store keeps it."""

from hxman.models.file import from_bytes, to_bytes
from hxman.models.model import Model
from hxman.store.protocol import (
    MAIN,
    Snapshot,
    StoredModel,
)


def model_in(store: Snapshot, role: str = MAIN) -> Model:
    return from_bytes(store.model(store.spaces[role]), "The collection's model")


def stored_form(model: Model) -> StoredModel:
    return StoredModel(to_bytes(model), -(-model.bits // 8), model.vector_width)
