"""The stage that writes down what is said in videos and recordings."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from hxman.core.items import Item, Segment
from hxman.index.feature_flags import ANY_SPEECH_MARK, SPEECH_MARK
from hxman.index.stored_models import content_spaces, model_in
from hxman.ingest.changes import RowsByField, Update, with_findings
from hxman.ingest.content import EverySpaceReader
from hxman.ingest.stages.base import RecognitionStage, attempted, without_marks
from hxman.ingest.writer import IndexWriter
from hxman.messages.notices import warn
from hxman.models import recognition
from hxman.schema.conditions import beginning
from hxman.schema.terms import of_examined
from hxman.store.protocol import Rows, VectorField
from hxman.util.progress import track


class TranscribeStage(RecognitionStage):
    """Each passage of a transcript becomes a segment of its item, with a text vector."""

    feature = "speech"

    def run(self, ids: Sequence[int]) -> None:
        ids = self.within_reach(ids)
        if not ids:
            return
        store = self.index.store
        speech_model = self.pipeline.flags.speech_model
        transcriber = recognition.Transcriber(speech_model)
        models = {role: model_in(store, role) for role in content_spaces(store)}
        reader = EverySpaceReader(self.index, models, self.pipeline.coders)
        with track("step.speech", len(ids)) as advance:
            for item_id in ids:
                # One at a time, since hours may pass before its turn comes.
                for item in self.index.get([item_id]):
                    passages = attempted(item, partial(transcriber.passages, item.file or Path()))
                    if passages is not None:
                        self._save(item, passages, reader, SPEECH_MARK + speech_model)
                advance(1)

    def _save(
        self, item: Item, passages: tuple[Segment, ...], reader: EverySpaceReader, mark: str
    ) -> None:
        if list(passages) == item.segments_in("text"):  # Then its vectors stand.
            self.index.apply([with_findings(item, partial(_with_mark, mark=mark))])
            return
        contents = reader.texts([passage.text for passage in passages])
        if any(content.failure for content in contents):
            warn("stage.speech_waits", name=item.name)
            return
        fields = contents[0].rows if contents else ()
        rows = {
            field: Rows.joined([content.rows[field] for content in contents]) for field in fields
        }
        self.index.apply([_with_transcript(self.index, item, passages, rows, (mark,))])


def forget_speech(index: IndexWriter) -> None:
    """Drop all that this stage has added."""
    for item in index.find(beginning(of_examined(ANY_SPEECH_MARK))):
        index.apply([_with_transcript(index, item, (), {}, ())])


def _with_mark(item: Item, mark: str) -> Item:
    item = without_marks(item, ANY_SPEECH_MARK)
    return replace(item, examined=(*item.examined, mark))


def _with_transcript(
    index: IndexWriter,
    seen: Item,
    passages: tuple[Segment, ...],
    rows: RowsByField,
    marks: tuple[str, ...],
) -> Update:
    """A store drops an item's rows only all together, so those of its scenes are written again."""
    scene_rows: dict[VectorField, Rows] = {}
    if seen.kind == "video":
        for space in content_spaces(index.store).values():
            for stored in index.store.rows((space, "image"), [seen.id]).values():
                scene_rows[space, "image"] = stored
        # A space that lacks the scenes is filled later, as a whole.
        rows = {field: rows[field] for field in rows if (field[0], "image") in scene_rows}

    def with_passages(item: Item) -> Item:
        item = without_marks(item, ANY_SPEECH_MARK)
        segments = *item.segments_in("image"), *passages
        return replace(item, segments=segments, examined=item.examined + marks, order=0)

    return with_findings(seen, with_passages, {**scene_rows, **rows})
