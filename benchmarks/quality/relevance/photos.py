"""Queries by scene, over Flickr8k's and MIRFLICKR's photos."""

import re
from collections import Counter, defaultdict
from itertools import islice
from pathlib import Path

import numpy as np

from benchmarks.lib.scoring import embedded, fitted
from benchmarks.lib.stand_ins import CAPTIONS_A_PHOTO, PAIRS_FILES
from benchmarks.quality.relevance.metrics import ndcg_at_10, precision_at_10, recall_at_1
from benchmarks.quality.relevance.task import (
    Query,
    Task,
    equal_gains,
    file_name,
    unanswerable,
    without_words,
)
from benchmarks.quality.relevance.workspace import written
from hxman.models.file import to_bytes
from hxman.util.text import STOP_WORDS

# A split has so many of Flickr8k's photos: the test photos, or the first of the training photos.
PHOTOS = 1000
_FEW_PHOTOS = 50
_FILES = {"fit": "train", "test": "test"}
# A word is what a photo is about if so many of its five captions have it.
_MENTIONS_OF_A_SUBJECT = 4


def captioned_photos(workspace, split):
    """Return the five captions of each of a split's photos, by its path."""
    captions = defaultdict(list)
    for row in workspace.rows(f"flickr8k/{_FILES[split]}.csv")[: PHOTOS * CAPTIONS_A_PHOTO]:
        captions[str(workspace.data / "flickr8k" / row["image"])].append(row["text"])
    return captions


def caption_queries(photos, which, kind=""):
    """Return a slice of each photo's captions, as queries for that photo."""
    return [
        Query(text, {Path(path).name: 1.0}, kind)
        for path, captions in photos.items()
        for text in captions[which]
    ]


def scenes(workspace, split):
    """Photos without texts. People judged the test queries; the others have their own photo."""
    photos = captioned_photos(workspace, split)
    name = f"scenes-{split}"
    collection = workspace.collection(
        name, lambda new: workspace.add_photos(new, workspace.table_of_photos(name, photos))
    )
    queries = _judged(workspace) if split == "test" else caption_queries(photos, slice(1))
    queries += unanswerable(written("absent")[split]["scenes"])
    return _task("scenes", collection, queries, ndcg_at_10)


def single_words(workspace, split):
    """The same photos, sought by one word."""
    queries = _word_queries(captioned_photos(workspace, split))
    queries += unanswerable(written("absent")[split]["scenes"])
    return _task("single-words", scenes(workspace, split).collection, queries, recall_at_1)


def few_photos(workspace, split):
    """A small collection, sought by single words and by captions."""
    photos = dict(islice(captioned_photos(workspace, split).items(), _FEW_PHOTOS))
    name = f"few-photos-{split}"
    collection = workspace.collection(
        name, lambda new: workspace.add_photos(new, workspace.table_of_photos(name, photos))
    )
    queries = _word_queries(photos) + caption_queries(photos, slice(1))
    queries += unanswerable(written("absent")[split]["scenes"])
    return _task("few-photos", collection, queries, recall_at_1)


def captions(workspace, split):
    """Each photo has one caption as its text, and its other four are the queries."""
    return _with_one_caption("captions", workspace, split, lambda: None)


def trained(workspace, split):
    """The same, with a model that was trained on the captions of 1,000 photos of neither split."""

    def model_file():
        examples = embedded(workspace.data, "flickr8k-train")
        others = examples.take(np.flatnonzero(examples.image_of >= PHOTOS))
        file = workspace.work / f"trained-{split}.model"
        file.write_bytes(to_bytes(fitted(others, "itq")))
        return file

    return _with_one_caption("trained", workspace, split, model_file)


def free_text(workspace, split):
    """Flickr8k's photos have no texts, and lie among MIRFLICKR's, which have their tags."""

    def fill(collection):
        paths = workspace.photos("flickr8k-train") + workspace.photos("flickr8k-test")
        untagged = workspace.table_of_photos("flickr8k", paths)
        workspace.add_photos(collection, workspace.data / PAIRS_FILES["mirflickr"], untagged)

    collection = workspace.collection("free-text", fill)
    queries = caption_queries(captioned_photos(workspace, split), slice(2))
    return _task("free-text", collection, queries, recall_at_1)


def negation(workspace, split):
    """One of MIRFLICKR's labels without another, among photos that have neither tags nor labels."""

    def fill(collection):
        table = workspace.table_of_photos("mirflickr", workspace.photos("mirflickr"))
        workspace.add_photos(collection, table)

    labelled = defaultdict(set)
    for row in workspace.rows(PAIRS_FILES["mirflickr"]):
        for label in row["labels"].split("|"):
            labelled[label].add(Path(row["image"]).name)
    queries = [
        Query(text, equal_gains(labelled[wanted] - labelled[unwanted]))
        for text, (wanted, unwanted) in written("negation")[split].items()
    ]
    collection = workspace.collection("negation", fill)
    return Task("negation", collection, queries, file_name, precision_at_10)


def _word_queries(photos):
    """Return the words that some photo is about. Any photo is right whose captions have one."""
    mentions = defaultdict(Counter)
    for path, texts in photos.items():
        for text in texts:
            for word in set(re.findall(r"[a-z]{3,}", text.lower())) - STOP_WORDS:
                mentions[word][Path(path).name] += 1
    return [
        Query(word, equal_gains(sorted(counts)))
        for word, counts in sorted(mentions.items())
        if max(counts.values()) >= _MENTIONS_OF_A_SUBJECT
    ]


def _judged(workspace):
    right = defaultdict(list)
    for row in workspace.rows("flickr8k/test-judged.csv"):
        right[row["query"]].append(Path(row["image"]).name)
    return [Query(text, equal_gains(names)) for text, names in right.items()]


def _with_one_caption(name, workspace, split, model_file):
    photos = captioned_photos(workspace, split)

    def fill(collection):
        rows = [{"image": path, "text": texts[0]} for path, texts in photos.items()]
        table = workspace.table(f"{name}-{split}", rows)
        workspace.add_photos(collection, table, model=model_file())

    collection = workspace.collection(f"{name}-{split}", fill)
    return _task(name, collection, caption_queries(photos, slice(1, None)), recall_at_1)


def _task(name, collection, queries, metric):
    return Task(name, collection, queries, file_name, metric, without_words(collection, file_name))
