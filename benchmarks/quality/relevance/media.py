"""Clips, receipts and speech, all in one collection with 1,000 photos.

Every other clip, receipt and sentence is for fitting, and the rest are for testing.
"""

import random
import re
from bisect import bisect_right
from collections import defaultdict
from functools import cache, partial
from itertools import accumulate
from pathlib import Path

import av
import numpy as np

from benchmarks.quality.relevance.metrics import recall_at_1
from benchmarks.quality.relevance.photos import caption_queries, captioned_photos
from benchmarks.quality.relevance.task import (
    SPLITS,
    Query,
    Task,
    equal_gains,
    file_name,
    without_words,
)
from benchmarks.quality.relevance.workspace import written
from hxman.media.video.sound import RATE, stretches

_TALK = "talk.flac"
# Between two sentences of the talk. A hit may begin within the pause before its sentence.
_PAUSE_SECONDS = 1
_WORDS_REMEMBERED = 5
_TRIES_A_SENTENCE = 3
# Nobody types these when they look for a shop's receipts.
_LEGAL_FORMS = re.compile(r"\(.*?\)|\b(sdn|bhd|s/b|co|enterprise)\b\.?")


def clips(workspace, split):
    """A caption must find its clip."""
    rows = workspace.rows("clips/test.csv")
    names = _half(sorted({Path(row["video"]).name for row in rows}), split)
    queries = []
    for row in rows:
        name = Path(row["video"]).name
        if name in names:
            queries.append(Query(row["text"], {name: 1.0}, name.partition("-")[0]))
    return _task("clips", workspace, split, queries)


def receipts(workspace, split):
    """A receipt is sought by its number, by the company, and by the total."""
    rows = workspace.rows("receipts/test.csv")
    spellings = {
        "number": lambda row: row["number"],
        "number, no separators": lambda row: re.sub(r"\W", "", row["number"]).lstrip("0"),
        "start of a number": lambda row: row["number"][:-2] if len(row["number"]) > 9 else "",
        "company": _company,
        "total": _total,
        "total with a comma": lambda row: _total(row).replace(".", ","),
        "company and total": lambda row: f"{_company(row).split()[0]} {_total(row)}",
    }
    queries = {}
    for kind, spelled in spellings.items():
        right = defaultdict(list)
        for row in rows:
            right[spelled(row)].append(Path(row["image"]).name)
        for text in filter(None, map(spelled, _half(rows, split))):
            queries.setdefault(text, Query(text, equal_gains(right[text]), kind))
    return _task("receipts", workspace, split, list(queries.values()))


def speech(workspace, split):
    """A sentence of one long recording is sought by a few of its words, one perhaps wrong."""
    chance = random.Random(split)
    sentences = [row["text"] for row in workspace.rows("speech/test.csv")]
    queries = []
    for number, sentence in _half(list(enumerate(sentences)), split):
        words = sentence.split()
        gains = {(_TALK, number): 1.0}
        for _ in range(_TRIES_A_SENTENCE):
            first = chance.randrange(len(words) - _WORDS_REMEMBERED + 1)
            remembered = words[first : first + _WORDS_REMEMBERED]
            queries.append(Query(" ".join(remembered), gains, "five words"))
    for text, number in written("speech")[split]["one_wrong"].items():
        queries.append(Query(text, {(_TALK, number): 1.0}, "one wrong word"))
    return _task("speech", workspace, split, queries)


def speech_by_meaning(workspace, split):
    """A sentence is sought by a paraphrase. Both splits have one for every sentence."""
    meanings = enumerate(written("speech")[split]["meanings"])
    queries = [Query(text, {(_TALK, number): 1.0}) for number, text in meanings]
    return _task("speech-meaning", workspace, split, queries)


def scenes_among_media(workspace, split):
    """A caption must find its photo, although writing and speech may hold its words."""
    queries = caption_queries(captioned_photos(workspace, split), slice(1))
    return _task("scenes-among-media", workspace, split, queries)


def _task(name, workspace, split, queries):
    collection = _everything(workspace, split)
    identity_of = partial(_identity, _starts(workspace))
    baselines = without_words(collection, identity_of)
    return Task(name, collection, queries, identity_of, recall_at_1, baselines)


def _identity(starts, hit):
    """The talk is one item, so a hit on it is named by the sentence at which it begins."""
    if file_name(hit) != _TALK:
        return file_name(hit)
    return _TALK, bisect_right(starts, (hit.start or 0) + _PAUSE_SECONDS) - 1


def _everything(workspace, split):
    def add_media(collection):
        talk = workspace.work / _TALK
        if not talk.exists():
            _write_sound(np.concatenate(_sounds(workspace)), talk)
        sources = talk, workspace.data / "receipts/test", workspace.data / "clips/test"
        collection.add(*sources, with_=["speech", "writing", "videos"], without=["thumbnails"])

    def fill(collection):
        # Reading and listening take long, so both splits start from one copy.
        if not collection.exists():
            workspace.collection("media", add_media).copy(collection.location)
        photos = captioned_photos(workspace, split)
        workspace.add_photos(collection, workspace.table_of_photos(f"everything-{split}", photos))

    return workspace.collection(f"everything-{split}", fill)


def _sounds(workspace):
    """Return the samples of each sentence, with the pause after it."""
    pause = np.zeros(_PAUSE_SECONDS * RATE, "f4")
    sounds = []
    for row in workspace.rows("speech/test.csv"):
        spoken = [samples for _, samples in stretches(workspace.data / "speech" / row["audio"])]
        sounds.append(np.concatenate([*spoken, pause]))
    return sounds


@cache
def _starts(workspace):
    """Return the second at which each sentence of the talk starts."""
    return [0, *accumulate(len(sound) / RATE for sound in _sounds(workspace))]


def _write_sound(samples, out):
    frame = av.AudioFrame.from_ndarray(samples[None], "flt", "mono")
    frame.rate = RATE
    with av.open(out, "w") as container:
        stream = container.add_stream("flac", RATE, layout="mono")
        container.mux([*stream.encode(frame), *stream.encode()])


def _half(items, split):
    return items[SPLITS.index(split) :: len(SPLITS)]


def _company(row):
    return " ".join(_LEGAL_FORMS.sub("", row["company"].lower()).split())


def _total(row):
    return row["total"].lstrip("RM$")
