"""Which model a collection should have, and filling its spaces."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from pathlib import Path

import numpy as np

from hxman.core.features import MODALITIES, Coded, Features, Modality
from hxman.core.items import TIMED, WRITTEN, Item
from hxman.index.progress import WAITING
from hxman.index.reader import IndexReader
from hxman.index.stored_models import model_in, stored_form
from hxman.ingest.writer import IndexWriter
from hxman.media.image.files import ImageFile, UnreadableImageError
from hxman.messages.errors import HxmanError
from hxman.messages.notices import log
from hxman.models.coding import BulkCoder, CodedInput, Coders
from hxman.models.file import read_model, to_bytes
from hxman.models.model import Model
from hxman.schema.conditions import InSpace, Not, all_of, has
from hxman.schema.terms import of_rows
from hxman.store.protocol import (
    BACKBONE,
    MAIN,
    NEXT,
    Rows,
    Snapshot,
    Space,
    VectorField,
    Writer,
    in_vector_field,
    sample,
)
from hxman.util.arrays import batches, restore
from hxman.util.progress import duration, track

UNTRAINED = "untrained"
"""Given in place of a model file, it returns a collection to untrained codes."""
TEXTS_MUST_WAIT = (
    "The model for Chinese cannot be downloaded; run hxman index again when the network allows."
)
_ENCODED = has(*of_rows("image"), *of_rows("text"))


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


def refitted_if_due(store: Writer, model: Model, role: str = MAIN) -> Model:
    is_due, for_now = is_refit_due(store, model)
    return recode(store, model, role, for_now=for_now) if is_due else model


def is_refit_due(store: Snapshot, model: Model) -> tuple[bool, bool]:
    """And whether it would be for now, as more files wait."""
    if not model.is_untrained:
        return False, False
    terms = *of_rows("image"), *of_rows("text"), *WAITING.terms
    images, videos, texts, spoken, *waiting = store.count([*map(has, terms)])
    return model.is_outgrown(images + videos, texts + spoken, for_now=any(waiting)), any(waiting)


def recode(store: Writer, model: Model, role: str = MAIN, *, for_now: bool = False) -> Model:
    """Switch to a model that needs only the stored vectors, fitting it first if it is due."""
    space = store.spaces[role]
    images, texts = store.count([in_vector_field((space, modality)) for modality in MODALITIES])
    if model.is_outgrown(images, texts):
        model = model.refitted(
            images, texts, lambda m, which: sample(store, (space, m), which), for_now=for_now
        )
    store.recode(role, stored_form(model), lambda m, rows: model.code(m, Features(rows)).codes)
    return model


def recoded(model: Model, modality: Modality, rows: Rows) -> Rows:
    """With codes made anew from the vectors, where the model needs no more than those."""
    if not model.can_recode(model):
        return rows
    return Rows(model.code(modality, Features(restore(rows.vectors))).codes, rows.vectors)


def move(editor: IndexWriter, coder: BulkCoder) -> None:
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


def keep_backbone_space(editor: IndexWriter, model: Model) -> None:
    """Bring it in step with the model's own space, whose finer vectors hold all that it needs."""
    if not model.wants_backbone_space:
        return
    if BACKBONE not in editor.store.spaces:
        editor.store.add_space(BACKBONE, stored_form(Model.untrained(model.backbone)))
    _derive(editor, BACKBONE, untrained := model_in(editor.store, BACKBONE), model)
    refitted_if_due(editor.store, untrained, BACKBONE)


def _derive(editor: IndexWriter, role: str, model: Model, main: Model) -> None:
    """Fill a space from the embeddings in the main one, without reading a file."""
    store = editor.store
    source, space = store.spaces[MAIN], store.spaces[role]
    for batch in batches(
        store.ids(all_of(_ENCODED, InSpace(source.name), Not(InSpace(space.name)))), 1000
    ):
        items, made = list(editor.get(batch)), dict[int, dict[VectorField, Rows]]()
        for modality in {modality for item in items for modality in item.modalities}:
            sound = {i: r for i, r in store.rows((source, modality), batch).items() if not r.damage}
            for item_id, rows in zip(
                sound, derived(model, main, modality, [*sound.values()]), strict=True
            ):
                made.setdefault(item_id, {})[space, modality] = rows
        whole = [item for item in items if len(made.get(item.id, ())) == len(item.modalities)]
        editor.amend(whole, partial(with_rows, made))


def derived(model: Model, main: Model, modality: Modality, each: Sequence[Rows]) -> list[Rows]:
    """A model's rows, from the embeddings in those of the main one."""
    if not each:
        return []
    embeddings = main.embeddings(restore(np.vstack([own.vectors for own in each])))
    made = Rows.of(model.code(modality, Features(embeddings)))
    ends = np.cumsum([len(own.vectors) for own in each])[:-1]
    return list(map(Rows, np.split(made.codes, ends), np.split(made.vectors, ends)))


def in_every_space(
    catalogue: IndexReader,
    models: Mapping[str, Model],
    coders: Coders,
    inputs: Mapping[str, ImageFile] | Mapping[str, str],
) -> dict[str, dict[VectorField, Rows]]:
    """The rows of pictures or of texts, by their digests. What is known is not encoded again.

    A text that must wait for its model is left out.
    """
    made: dict[str, dict[VectorField, Rows]] = {own: {} for own in inputs}
    modality: Modality = "text" if any(isinstance(one, str) for one in inputs.values()) else "image"
    spaces = catalogue.store.spaces
    for role in sorted(models, key=lambda role: role != MAIN):
        vector_field, coder = (spaces[role], modality), partial(coders, models[role])
        rows = {
            own: found[1]
            for own in inputs
            if (found := catalogue.with_content(modality, own, vector_field))
        }
        new = [own for own in made if own not in rows]
        if new and role == BACKBONE:
            of_main = [made[own][spaces[MAIN], modality] for own in new]
            rows |= zip(new, derived(models[role], models[MAIN], modality, of_main), strict=True)
        elif new:
            rows |= _encoded(coder(), {own: inputs[own] for own in new})
        made = {own: made[own] | {vector_field: rows[own]} for own in made if own in rows}
    return made


def _encoded(coder: BulkCoder, inputs: Mapping[str, ImageFile | str]) -> dict[str, Rows]:
    texts = coder.texts([one for one in inputs.values() if isinstance(one, str)])
    images = coder.images([one for one in inputs.values() if isinstance(one, ImageFile)])
    results = chain.from_iterable(chain(texts, images))
    rows = {}
    for (content_digest, one), result in zip(inputs.items(), results, strict=True):
        if result.coded:
            rows[content_digest] = Rows.of(result.coded)
        elif isinstance(one, ImageFile):
            raise HxmanError(f"Cannot encode {one.path} ({result.failure}).")
    return rows


def with_rows(
    made: Mapping[int, Mapping[VectorField, Rows]], item: Item
) -> tuple[Item, Mapping[VectorField, Rows]]:
    return item, made[item.id]


def _read_again(editor: IndexWriter, coder: BulkCoder, items: Sequence[Item]) -> None:
    images = sum(item.modality == "image" for item in items)
    log.info(
        "The new %d-bit model must read %d images and %d texts again: about %s at most. "
        "Searches use the old model until then.",
        coder.model.bits,
        images,
        len(items) - images,
        duration(coder.seconds_for(images, len(items) - images)),
    )
    for item in fill(editor, NEXT, coder, items):
        if item.kind == "text":
            raise HxmanError(f"The collection keeps its old model for now. {TEXTS_MUST_WAIT}")
        source = item.listings[0].source
        cure = (
            f"delete the key {item.key!r}" if source is WRITTEN else f"hxman remove {source.path}"
        )
        raise HxmanError(
            f"The collection keeps its old model, because {item.name} is unreadable; restore it, "
            f"or {cure}, and run this again."
        )


def lacking(editor: IndexWriter, role: str) -> list[Item]:
    return list(editor.find(all_of(_ENCODED, Not(InSpace(editor.store.spaces[role].name)))))


def fill(editor: IndexWriter, role: str, coder: BulkCoder, items: Sequence[Item]) -> Iterator[Item]:
    """Encode items into a space, as their files are now. Yields those that cannot be read."""
    space = editor.store.spaces[role]
    images, texts = ([item for item in items if item.kind == kind] for kind in MODALITIES)
    for left, coded in (
        (iter(images), coder.images([partial(editor.picture, item) for item in images])),
        (iter(texts), coder.texts([item.text for item in texts])),
    ):
        for results in coded:
            batch = list(zip(islice(left, len(results)), results, strict=True))
            made = {item.id: result for item, result in batch if result.coded}
            editor.amend(
                [item for item, _ in batch if item.id in made], partial(_holding, space, made)
            )
            unread = {item.id: item.digest for item, _ in batch if item.id not in made}
            # One that was deleted or replaced by key meanwhile needs no rows.
            yield from [item for item in editor.get(unread) if item.digest == unread[item.id]]
    yield from _fill_timed(editor, space, coder, [item for item in items if item.kind in TIMED])


def _fill_timed(
    editor: IndexWriter, space: Space, coder: BulkCoder, items: list[Item]
) -> Iterator[Item]:
    with track("Videos and recordings", len(items)) as advance:
        for item in items:
            try:
                rows = {(space, m): Rows.of(_coded_parts(coder, item, m)) for m in item.modalities}
                editor.amend([item], partial(with_rows, {item.id: rows}))
            except UnreadableImageError:
                yield item
            advance(1)


def _coded_parts(coder: BulkCoder, item: Item, modality: Modality) -> Coded:
    parts = item.parts_in(modality)
    if modality == "image":
        return coder.frames(item.file or Path(), [part.start or 0 for part in parts])
    results = list(chain.from_iterable(coder.texts([part.text for part in parts])))
    if any(result.failure for result in results):
        raise HxmanError(TEXTS_MUST_WAIT)
    return Coded.joined([result.coded for result in results if result.coded])


def _holding(
    space: Space, results: Mapping[int, CodedInput], item: Item
) -> tuple[Item, dict[VectorField, Rows]]:
    """A changed file's rows in other spaces go, and its next listing reads its facts."""
    digest, coded = results[item.id].digest or "", results[item.id].coded
    assert coded
    if digest != item.digest and not item.is_kept:
        item = replace(item.holding(digest), signature="")
    return item, {(space, item.modality): Rows.of(coded)}
