"""Making new codes from stored vectors, without reading any file.

A space is a model together with the codes and vectors that it has made of a collection's items.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hxman.core.features import MODALITIES, Features, Modality
from hxman.index.progress import WAITING_FILES
from hxman.index.stored_models import stored_form
from hxman.models.model import Model
from hxman.schema.conditions import has
from hxman.schema.terms import of_rows
from hxman.store.protocol import MAIN, Rows, Snapshot, Writer, in_vector_field, sample
from hxman.util.arrays import Codes, Floats, restore


class RefitNeed(NamedTuple):
    """Whether untrained codes should be fitted to the collection again."""

    is_due: bool
    is_provisional: bool
    """More files wait, so another refit will follow soon."""


def refit_need(store: Snapshot, model: Model) -> RefitNeed:
    if not model.is_untrained:
        return RefitNeed(False, False)
    terms = *of_rows("image"), *of_rows("text"), *WAITING_FILES.terms
    images, videos, texts, transcripts, *waiting = store.count([has(term) for term in terms])
    is_due = model.is_outgrown(images + videos, texts + transcripts, for_now=any(waiting))
    return RefitNeed(is_due, any(waiting))


def refitted_if_due(store: Writer, model: Model, role: str = MAIN) -> Model:
    """Fit untrained codes again if the collection has outgrown them. Returns the role's model."""
    need = refit_need(store, model)
    if not need.is_due:
        return model
    return recode(store, model, role, is_provisional=need.is_provisional)


def recode(store: Writer, model: Model, role: str = MAIN, *, is_provisional: bool = False) -> Model:
    """Switch to a model that needs only the stored vectors, and fit it first if that is due."""
    space = store.spaces[role]

    def stored_vectors(modality: Modality, which: slice) -> Floats:
        return sample(store, (space, modality), which)

    def codes_of(modality: Modality, vectors: Floats) -> Codes:
        return model.code(modality, Features(vectors)).codes

    in_fields = [in_vector_field(store, (space, modality)) for modality in MODALITIES]
    images, texts = store.count(in_fields)
    if model.is_outgrown(images, texts):
        model = model.refitted(images, texts, stored_vectors, for_now=is_provisional)
    store.recode(role, stored_form(model), codes_of)
    return model


def recoded(model: Model, modality: Modality, rows: Rows) -> Rows:
    """The rows with their codes made anew from their vectors, if the model needs no more."""
    if not model.can_recode(model):
        return rows
    coded = model.code(modality, Features(restore(rows.vectors)))
    return Rows(coded.codes, rows.vectors)


def derived(model: Model, main: Model, modality: Modality, main_rows: Sequence[Rows]) -> list[Rows]:
    """A model's rows for some items, from the embeddings within their rows in the main space."""
    if not main_rows:
        return []
    embeddings = main.embeddings(restore(np.vstack([rows.vectors for rows in main_rows])))
    made = Rows.of(model.code(modality, Features(embeddings)))
    ends = np.cumsum([len(rows.vectors) for rows in main_rows])[:-1]
    return list(map(Rows, np.split(made.codes, ends), np.split(made.vectors, ends)))
