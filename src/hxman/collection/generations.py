"""Which model a collection should have, and moving it there in one step."""

import os
from collections.abc import Iterator
from itertools import islice

from hxman.errors import HxmanError
from hxman.features import Coded, Features
from hxman.items import Item
from hxman.model.coding import BulkCoder
from hxman.model.file import read_model, to_bytes
from hxman.model.model import Model
from hxman.progress import duration, log
from hxman.store.protocol import Recoder, StoredModel, Writer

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


def recode(writer: Writer, model: Model) -> Model:
    """Switch to a model that needs only the stored vectors, fitting it first if it is due."""
    counts = writer.count("image"), writer.count("text")
    if model.is_outgrown(*counts):
        model = model.refitted(*counts, writer.vectors)
    writer.recode(stored_form(model), recoder(model))
    return model


def recoder(model: Model) -> Recoder:
    return lambda modality, vectors: model.code(modality, Features(vectors)).codes


def encode_again(writer: Writer, coder: BulkCoder) -> None:
    """Switch to the coder's model, reading every item again. Searches go on meanwhile."""
    items = writer.stage(stored_form(coder.model))
    images = sum(item.entry.modality == "image" for item in items)
    log.info(
        "The new %d-bit model must read %d images and %d texts again: about %s at most. "
        "Searches use the old model until then.",
        coder.model.bits,
        images,
        len(items) - images,
        duration(coder.seconds_for(images, len(items) - images)),
    )
    for batch in read_again(coder, items):
        if item := next((item for item, coded in batch if not coded), None):
            raise HxmanError(
                f"The collection keeps its old model, because {item.file} is unreadable or has "
                f"changed; restore it, or hxman remove {item.source.path}, and run this again."
            )
        writer.fill(*zip(*batch, strict=True))
    writer.switch()
    log.info("Searches now use the new model.")


def read_again(coder: BulkCoder, items: list[Item]) -> Iterator[list[tuple[Item, Coded | None]]]:
    """In batches of one modality. An image that is no longer what was indexed gets no code."""
    images = [item for item in items if item.entry.modality == "image"]
    texts = [item for item in items if item.entry.modality == "text"]
    for waiting, batches in (
        (iter(images), coder.images([item.file for item in images])),
        (iter(texts), coder.texts([item.entry.text for item in texts])),
    ):
        for results in batches:
            yield [
                (item, result.coded if result.digest == item.content.digest else None)
                for item, result in zip(islice(waiting, len(results)), results, strict=True)
            ]


def stored_form(model: Model) -> StoredModel:
    return StoredModel(to_bytes(model), -(-model.bits // 8), model.vector_width)
