"""Moving a collection to another model: the embed stage, on a new space."""

from collections.abc import Sequence

from hxman.core.items import WRITTEN, Item
from hxman.index.stored_models import stored_form
from hxman.ingest.pipeline import Pipeline
from hxman.ingest.stages.embed import DeriveStage, Embedder, lacking
from hxman.messages.errors import HxmanError
from hxman.messages.notices import inform
from hxman.models.coding import BulkCoder
from hxman.store.protocol import BACKBONE, MAIN, MEANING, NEXT
from hxman.util.progress import duration


def move_to(pipeline: Pipeline, coder: BulkCoder) -> None:
    """Fill a space for the coder's model beside the old one, then switch in one step."""
    store = pipeline.index.store
    old, new = pipeline.model, coder.model
    has_same_backbone = new.backbone.identity == old.backbone.identity
    stored = stored_form(new)
    if store.spaces.get(NEXT) != stored.space:  # Or else a stopped move is resumed.
        store.add_space(NEXT, stored)

    needs_only_embeddings = not (new.method.needs_tokens or new.vocabulary)
    if has_same_backbone and old.keeps_embeddings and needs_only_embeddings:
        DeriveStage(pipeline, NEXT).run_pending()
    if ids := lacking(pipeline.index, NEXT):
        _encode_again(pipeline, coder, list(pipeline.index.get(ids)))

    roles = {MAIN: NEXT}
    untrained_role = MAIN if old.is_untrained else BACKBONE
    if has_same_backbone and new.wants_backbone_space and untrained_role in store.spaces:
        roles[BACKBONE] = untrained_role
    if MEANING in store.spaces:
        roles[MEANING] = MEANING
    store.assign(roles)
    inform("move.done")


def _encode_again(pipeline: Pipeline, coder: BulkCoder, items: Sequence[Item]) -> None:
    images = sum(item.modality == "image" for item in items)
    texts = len(items) - images
    time = duration(coder.seconds_for(images, texts))
    inform("move.must_read_again", bits=coder.model.bits, images=images, texts=texts, time=time)
    failed = next(Embedder(pipeline.index, NEXT, coder).embed(items), None)
    if failed is None:
        return
    if failed.kind == "text":
        raise HxmanError("move.no_chinese_model")
    source = failed.listings[0].source
    if source is WRITTEN:
        raise HxmanError("move.unreadable_key", name=failed.name, key=failed.key)
    raise HxmanError("move.unreadable_file", name=failed.name, source=source.path)
