"""The slow passes that come last: the writing in pictures, and what is said."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from hxman.core.items import TIMED, Item, Segment
from hxman.index.feature_flags import SPEECH, WRITING, FeatureFlags, require
from hxman.index.reader import THUMBNAIL
from hxman.index.stored_models import model_in
from hxman.ingest import spaces
from hxman.ingest.writer import IndexWriter
from hxman.messages.errors import HxmanError
from hxman.messages.notices import log
from hxman.models import recognition
from hxman.models.coding import Coders
from hxman.schema.conditions import beginning, has
from hxman.schema.terms import of_any_state, of_examined
from hxman.store.protocol import MAIN, Rows, VectorField
from hxman.util import environment
from hxman.util.arrays import batches, restore
from hxman.util.progress import track
from hxman.util.text import digest

Found = TypeVar("Found")


def examine(editor: IndexWriter, extras: FeatureFlags, coders: Coders) -> None:
    if ids := _unexamined(editor, extras, "writing"):
        _read_writing(editor, _within_reach(editor, _likely_to_hold_writing(editor, ids)))
    if ids := _within_reach(editor, _unexamined(editor, extras, "speech")):
        _transcribe(editor, ids, extras.speech_model, coders)


def switch(
    editor: IndexWriter, earlier: FeatureFlags, extras: FeatureFlags, *, any_is_off: bool
) -> int:
    """Returns how many items went. A stopped run is finished by one that turns the same off."""
    if "thumbnails" in extras and "thumbnails" not in earlier:
        editor.drop_fingerprints(editor.sources)  # Each file is read again, and none is encoded.
        ids = editor.store.ids(of_any_state("image", "video"))
        editor.edit((item, partial(replace, signature="")) for item in ids)
    if extras != earlier:
        editor.store.note(extras.note)
    return _take_back(editor, extras) if any_is_off else 0


def _take_back(editor: IndexWriter, extras: FeatureFlags) -> int:
    """Drop what the others had added. Returns how many items went."""
    store, gone = editor.store, 0
    for kind in set(TIMED) - set(extras.timed):
        gone += editor.retire(list(editor.find(of_any_state(kind))))
    if "writing" not in extras:
        ids = store.ids(has(of_examined(WRITING)))
        editor.edit((item, lambda i: replace(_unmarked(i, WRITING), writing=())) for item in ids)
    for item in () if "speech" in extras else editor.find(beginning(of_examined(SPEECH))):
        editor.amend([item], partial(_saying, editor, (), {}, ""))
    if "thumbnails" not in extras:
        for names in batches(store.blob_names(THUMBNAIL)):
            store.put_blobs(dict.fromkeys(names))
    return gone


def _unexamined(editor: IndexWriter, extras: FeatureFlags, name: str) -> list[int]:
    """None, where this machine lacks the extra."""
    ids = editor.store.ids(extras.unexamined[name], newest=True) if name in extras else []
    try:
        if ids:
            require(name)
    except HxmanError as error:
        log.warning("%d files wait for another run: %s", len(ids), error)
        return []
    return ids


def _within_reach(editor: IndexWriter, ids: list[int]) -> list[int]:
    """No model is loaded for a drive that is away."""
    return [item.id for item in editor.get(ids) if not item.file or os.path.exists(item.file)]


def _attempted(item: Item, recognise: Callable[[], Iterable[Found]]) -> tuple[Found, ...] | None:
    """None, if another run may do better. One file's failure must not hold up the others."""
    try:
        return tuple(recognise())
    except Exception as error:  # The recognisers' own share no base.
        log.warning("Found no words in %s: %s.", item.name, getattr(error, "reason", error))
        is_of_the_machine = isinstance(error, OSError | MemoryError | ImportError | HxmanError)
        return None if getattr(error, "is_transient", is_of_the_machine) else ()


def _with_lines(
    lines: dict[int, tuple[str, ...]], item: Item
) -> tuple[Item, dict[VectorField, Rows]]:
    return replace(item, writing=lines.get(item.id, ()), examined=(*item.examined, WRITING)), {}


def _likely_to_hold_writing(editor: IndexWriter, ids: list[int]) -> list[int]:
    """The others are marked as examined."""
    model, likely = model_in(editor.store), list[int]()
    gate = recognition.WritingGate(model)
    for batch in batches(ids, 1000):
        if rows := editor.store.rows((editor.store.spaces[MAIN], "image"), batch):
            vectors = restore(Rows.joined([*rows.values()]).vectors)
            passes = dict(zip(rows, gate.passes(model.embeddings(vectors)), strict=True))
            likely += [item for item in passes if passes[item]]
            others = editor.get(item for item in passes if not passes[item])
            editor.amend(list(others), partial(_with_lines, {}))
    return likely


def _read_writing(editor: IndexWriter, ids: list[int]) -> None:
    def read(item: Item) -> tuple[str, ...] | None:
        return _attempted(
            item, lambda: reader.lines(editor.picture(item).decode(recognition.SIDE // 3))
        )

    if not ids:
        return
    log.info("Pictures that may hold writing, at some seconds each: %d.", len(ids))
    reader, cores = recognition.WritingReader(), environment.cores()
    with track("Writing", len(ids)) as advance, ThreadPoolExecutor(cores) as threads:
        for batch in batches(ids, 2 * cores):
            each = zip(items := list(editor.get(batch)), threads.map(read, items), strict=True)
            lines = {item.id: own for item, own in each if own is not None}
            editor.amend([item for item in items if item.id in lines], partial(_with_lines, lines))
            advance(len(batch))


def _transcribe(editor: IndexWriter, ids: list[int], name: str, coders: Coders) -> None:
    transcriber = recognition.Transcriber(name)
    models = {role: model_in(editor.store, role) for role in editor.store.spaces}
    with track("Speech", len(ids)) as advance:
        for item in (item for one in ids for item in editor.get([one])):
            passages = _attempted(item, partial(transcriber.passages, item.file or Path()))
            if passages is not None:
                texts = {digest(passage.text): passage.text for passage in passages}
                made = spaces.in_every_space(editor, models, coders, texts)
                if made.keys() != texts.keys():
                    log.warning("The speech in %s waits. %s", item.name, spaces.TEXTS_MUST_WAIT)
                    continue
                each = [made[digest(passage.text)] for passage in passages]
                rows = {s: Rows.joined([own[s] for own in each]) for s in (each[0] if each else ())}
                editor.amend([item], partial(_saying, editor, passages, rows, SPEECH + name))
            advance(1)


def _saying(
    editor: IndexWriter,
    passages: tuple[Segment, ...],
    rows: dict[VectorField, Rows],
    mark: str,
    item: Item,
) -> tuple[Item, dict[VectorField, Rows]]:
    """With these passages in the place of its own. A store drops rows only all together."""
    scenes: list[VectorField] = [
        (s, "image") for s in editor.store.spaces.values() if item.kind == "video"
    ]
    kept = {s: own for s in scenes for own in editor.store.rows(s, [item.id]).values()}
    if scenes:  # A space that lacks the scenes is filled as a whole.
        rows = {
            vector_field: own
            for vector_field, own in rows.items()
            if (vector_field[0], "image") in kept
        }
    item = _unmarked(item, SPEECH)
    examined, parts = item.examined + (mark,) * bool(mark), (*item.parts_in("image"), *passages)
    return replace(item, parts=parts, examined=examined, order=0), kept | rows


def _unmarked(item: Item, mark: str) -> Item:
    return replace(item, examined=tuple(one for one in item.examined if not one.startswith(mark)))
