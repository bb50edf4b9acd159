"""The stages that follow the reading of new files. Each finds its own pending work in the store.

So a stage may be repeated, and the next job finishes what a stopped one has left.
"""

from collections.abc import Iterable

from hxman.ingest.pipeline import Pipeline
from hxman.ingest.stages.base import Stage
from hxman.ingest.stages.embed import BackboneStage, EmbedStage
from hxman.ingest.stages.meaning import MeaningStage
from hxman.ingest.stages.ocr import OcrStage
from hxman.ingest.stages.pairs import PairStage
from hxman.ingest.stages.transcribe import TranscribeStage

VECTOR_STAGES: tuple[type[Stage], ...] = EmbedStage, BackboneStage
"""After these, every item can be searched."""
STAGES: tuple[type[Stage], ...] = (
    *VECTOR_STAGES,
    PairStage,
    MeaningStage,
    OcrStage,
    TranscribeStage,
    MeaningStage,
)
"""In the order in which they run: the slow ones last, and then the new transcripts' meaning."""


def run_stages(pipeline: Pipeline, stages: Iterable[type[Stage]] = STAGES) -> None:
    for stage in stages:
        stage(pipeline).run_pending()
        pipeline.refit_if_due()
