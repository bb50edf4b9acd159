"""Finishing pending vectors outside a job of indexing."""

from hxman.ingest.pipeline import Pipeline
from hxman.ingest.stages import VECTOR_STAGES, run_stages
from hxman.ingest.stages.embed import unembedded
from hxman.ingest.writer import IndexWriter
from hxman.messages.notices import warn


def encode_in_every_space(index: IndexWriter) -> None:
    """Give vectors to the items that lack them, as after a table has been removed."""
    if not (index.store.spaces and unembedded(index)):
        return
    pipeline = Pipeline(index)
    run_stages(pipeline, VECTOR_STAGES)
    for item in pipeline.unreadable:
        warn("stage.unreadable_picture", name=item.name)
