"""Finishing pending vectors outside a job of indexing."""

from hxman.index.meaning_space import AWAITING_MEANING, uses_meaning
from hxman.index.pair_space import awaiting_pair_code, pair_field
from hxman.ingest.pipeline import Pipeline
from hxman.ingest.stages import VECTOR_STAGES, run_stages
from hxman.ingest.stages.embed import unembedded
from hxman.ingest.stages.meaning import MeaningStage
from hxman.ingest.stages.pairs import PairStage
from hxman.ingest.writer import IndexWriter
from hxman.messages.notices import warn

_MOST_AT_ONCE = 1000
"""Some seconds of work. The rest is left to `index`, so that no small change takes hours."""


def encode_in_every_space(index: IndexWriter) -> None:
    """Give vectors to the items that lack them, as after a table has been removed."""
    store = index.store
    if store.spaces and unembedded(index):
        pipeline = Pipeline(index)
        run_stages(pipeline, VECTOR_STAGES)
        for item in pipeline.unreadable:
            warn("stage.unreadable_picture", name=item.name)
    if uses_meaning(store):
        ids = store.ids(AWAITING_MEANING, _MOST_AT_ONCE, newest=True)
        if ids:
            MeaningStage(Pipeline(index)).run(ids)
    if pair_field(store):
        ids = store.ids(awaiting_pair_code(store), _MOST_AT_ONCE, newest=True)
        if ids:
            PairStage(Pipeline(index)).run(ids)
