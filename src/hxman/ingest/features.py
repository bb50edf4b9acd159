"""Turning a collection's features on and off."""

from dataclasses import replace
from functools import partial

from hxman.core.items import TIMED
from hxman.index.feature_flags import FeatureFlags
from hxman.index.meaning_space import MEANING_MODEL, has_meaning_space
from hxman.index.reader import THUMBNAIL
from hxman.ingest.changes import Update
from hxman.ingest.stages.ocr import forget_writing
from hxman.ingest.stages.transcribe import forget_speech
from hxman.ingest.sync import bookkeeping
from hxman.ingest.writer import IndexWriter
from hxman.schema.terms import of_any_state
from hxman.store.protocol import MEANING, Writer
from hxman.util import environment
from hxman.util.arrays import batches


def set_flags(index: IndexWriter, earlier: FeatureFlags, flags: FeatureFlags) -> None:
    if "thumbnails" in flags and "thumbnails" not in earlier:
        # Without its signature each file is read again, and none is encoded.
        bookkeeping.drop_fingerprints(index, index.sources)
        ids = index.store.ids(of_any_state("image", "video"))
        index.apply(Update(item_id, partial(replace, signature="")) for item_id in ids)
    if flags != earlier:
        index.store.note(flags.note)


def add_or_drop_meaning_space(store: Writer, flags: FeatureFlags) -> None:
    """This changes the spaces, so no other partition may be at work."""
    if "meaning" not in flags:
        if MEANING in store.spaces:
            store.assign({role: role for role in store.spaces if role != MEANING})
    elif environment.reads_meaning() and not has_meaning_space(store):
        store.add_space(MEANING, MEANING_MODEL)


def take_back(index: IndexWriter, flags: FeatureFlags) -> int:
    """Drop all that the features which are off have added. Returns how many items went.

    It goes by what is stored, so a job that turns the same off finishes one that was stopped.
    """
    removed = 0
    for kind in set(TIMED) - set(flags.timed):
        removed += bookkeeping.retire(index, list(index.find(of_any_state(kind))))
    if "writing" not in flags:
        forget_writing(index)
    if "speech" not in flags:
        forget_speech(index)
    if "thumbnails" not in flags:
        for names in batches(index.store.blob_names(THUMBNAIL)):
            index.store.put_blobs(dict.fromkeys(names))
    return removed
