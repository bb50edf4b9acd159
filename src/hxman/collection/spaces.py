"""Which model a collection should have, and filling its spaces."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from hxman.arrays import batches, restore
from hxman.collection.catalogue import Editor
from hxman.errors import HxmanError
from hxman.features import MODALITIES, Features
from hxman.items import KINDS, Item, Kind
from hxman.model.coding import BulkCoder
from hxman.model.file import from_bytes, read_model, to_bytes
from hxman.model.model import Model
from hxman.progress import duration, log
from hxman.store.protocol import (
    BACKBONE,
    MAIN,
    NEXT,
    Rows,
    Snapshot,
    StoredModel,
    Writer,
    on_shelf,
    sample,
)
from hxman.terms.conditions import InSpace, Not, all_of, has
from hxman.terms.describing import of_kind

UNTRAINED = "untrained"
"""Given in place of a model file, it returns a collection to untrained codes."""


def wanted_model(
    current: Model | None,
    file: str | os.PathLike[str] | None,
    bits: int | None,
    backbone: str | None,
    fast: bool | None,
) -> Model:
    """What is not asked for stays as it is. If nothing changes, this is `current` itself."""
    if file is not None and file != UNTRAINED:
        model = read_model(file, bits)
        if backbone and not model.backbone.is_called(backbone):
            model = model.with_backbone_at(backbone)
        model = current if current and to_bytes(current) == to_bytes(model) else model
    elif current and not current.is_untrained and file is None:
        model = current
        if bits not in (None, model.bits) or (backbone and not model.backbone.is_called(backbone)):
            raise HxmanError(
                f"This collection's trained model fixes its backbone and its {model.bits} bits; "
                f"name a model file beside --bits, or pass --model {UNTRAINED}."
            )
    else:
        return _untrained(current, bits, backbone, fast)
    if fast:
        raise HxmanError("A trained model sees images as it did in training; leave out --fast.")
    return model


def _untrained(
    current: Model | None, bits: int | None, backbone: str | None, fast: bool | None
) -> Model:
    if current is None:
        return Model.untrained(backbone, bits, fast=bool(fast))
    own = current.backbone
    stays, fast = backbone is None or own.is_called(backbone), own.fast if fast is None else fast
    if current.is_untrained:
        if stays and bits in (None, current.bits) and fast == own.fast:
            return current
        bits = current.bits if bits is None else bits
    return Model.untrained(own if stays and own.reads_text else backbone, bits, fast=fast)


def model_in(store: Snapshot, role: str = MAIN) -> Model:
    return from_bytes(store.model(store.spaces[role]), "The collection's model")


def stored_form(model: Model) -> StoredModel:
    return StoredModel(to_bytes(model), -(-model.bits // 8), model.vector_width)


def recode(store: Writer, model: Model, role: str = MAIN, *, for_now: bool = False) -> Model:
    """Switch to a model that needs only the stored vectors, fitting it first if it is due."""
    space = store.spaces[role]
    images, texts = store.count([on_shelf((space, modality)) for modality in MODALITIES])
    if model.is_outgrown(images, texts):
        model = model.refitted(
            images, texts, lambda m, which: sample(store, (space, m), which), for_now=for_now
        )
    store.recode(role, stored_form(model), lambda m, rows: model.code(m, Features(rows)).codes)
    return model


def recoded(model: Model, kind: Kind, rows: Rows) -> Rows:
    """With codes made anew from the vectors, where the model needs no more than those."""
    if not model.can_recode(model):
        return rows
    return Rows(model.code(kind, Features(restore(rows.vectors))).codes, rows.vectors)


def move(editor: Editor, coder: BulkCoder) -> None:
    """Switch to the coder's model. Searches go on meanwhile."""
    store, model, earlier = editor.store, coder.model, model_in(editor.store)
    roles, is_same = {MAIN: NEXT}, model.backbone.identity == earlier.backbone.identity
    if is_same and model.wants_backbone_space:
        kept = MAIN if earlier.is_untrained else BACKBONE
        roles |= {BACKBONE: kept} if kept in store.spaces else {}
    if store.spaces.get(NEXT) != (stored := stored_form(model)).space:
        store.add_space(NEXT, stored)
    if is_same and earlier.keeps_embeddings and not (model.method.needs_tokens or model.vocabulary):
        _derive(editor, NEXT, model, earlier)
    if items := lacking(editor, NEXT):
        _read_again(editor, coder, items)
    store.assign(roles)
    log.info("Searches now use the new model.")


def keep_backbone_space(editor: Editor, model: Model) -> None:
    """Bring it in step with the model's own space, whose finer vectors hold all that it needs."""
    if not model.wants_backbone_space:
        return
    if BACKBONE not in editor.store.spaces:
        editor.store.add_space(BACKBONE, stored_form(Model.untrained(model.backbone)))
    _derive(editor, BACKBONE, untrained := model_in(editor.store, BACKBONE), model)
    if untrained.is_outgrown(*map(editor.count, KINDS)):
        recode(editor.store, untrained, BACKBONE)


def _derive(editor: Editor, role: str, model: Model, main: Model) -> None:
    """Fill a space from the embeddings in the main one, without reading a file."""
    store = editor.store
    for kind in KINDS:
        is_coded = InSpace(store.spaces[role].name)
        source, shelf = (store.spaces[MAIN], kind), (store.spaces[role], kind)
        for batch in batches(store.ids(all_of(on_shelf(source), Not(is_coded)))):
            sound = {i: rows for i, rows in store.rows(source, batch).items() if not rows.damage}
            if not (items := list(editor.get(sound))):
                continue
            vectors = [sound[item.id].vectors for item in items]
            made = Rows.of(model.code(kind, Features(main.embeddings(restore(np.vstack(vectors))))))
            ends = np.cumsum([len(own) for own in vectors])[:-1]
            each = map(Rows, np.split(made.codes, ends), np.split(made.vectors, ends))
            editor.save((item, {shelf: rows}) for item, rows in zip(items, each, strict=True))


def _read_again(editor: Editor, coder: BulkCoder, items: Sequence[Item]) -> None:
    images = sum(item.kind == "image" for item in items)
    log.info(
        "The new %d-bit model must read %d images and %d texts again: about %s at most. "
        "Searches use the old model until then.",
        coder.model.bits,
        images,
        len(items) - images,
        duration(coder.seconds_for(images, len(items) - images)),
    )
    for item in fill(editor, NEXT, coder, items):
        raise HxmanError(
            f"The collection keeps its old model, because {item.file} is unreadable; restore it, "
            f"or hxman remove {item.listings[0].source.path}, and run this again."
        )


def lacking(editor: Editor, role: str) -> list[Item]:
    is_coded = InSpace(editor.store.spaces[role].name)
    return list(editor.find(all_of(has(*map(of_kind, KINDS)), Not(is_coded))))


def fill(editor: Editor, role: str, coder: BulkCoder, items: Sequence[Item]) -> Iterator[Item]:
    """Encode items into a space, as their files are now. Yields those that cannot be read."""
    space = editor.store.spaces[role]
    images, texts = ([item for item in items if item.kind == kind] for kind in KINDS)
    for left, coded in (
        (iter(images), coder.images([item.file or Path() for item in images])),
        (iter(texts), coder.texts([item.text for item in texts])),
    ):
        for results in coded:
            batch = list(zip(islice(left, len(results)), results, strict=True))
            editor.save(
                (_holding(item, result.digest), {(space, item.kind): Rows.of(result.coded)})
                for item, result in batch
                if result.coded and result.digest
            )
            yield from (item for item, result in batch if not result.coded)


def _holding(item: Item, digest: str) -> Item:
    """A changed file's rows in other spaces go, and its next listing reads its facts."""
    return item if digest == item.digest else replace(item, digest=digest, stamp="", order=0)
