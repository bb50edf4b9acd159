"""Shoppers' real queries over products' titles, graded by people."""

import re
import sqlite3
from collections import defaultdict
from operator import attrgetter

from benchmarks.quality.relevance.metrics import ndcg_at_10
from benchmarks.quality.relevance.task import K, Query, Task, unanswerable
from benchmarks.quality.relevance.workspace import written

_FILES = {"fit": "train", "test": "test"}


def as_keyed_items(workspace, split):
    """Each product is written by its key."""
    products = _products(workspace, split)
    collection = workspace.collection(f"hardware-keyed-{split}", lambda new: new.upsert(products))
    queries = _queries(workspace, split, {row["key"]: row["key"] for row in products})
    baselines = {"BM25": bm25({row["key"]: row["text"] for row in products})}
    return Task("hardware-keyed", collection, queries, attrgetter("key"), ndcg_at_10, baselines)


def as_texts(workspace, split):
    """Each title is a line of a text file. Products with the same title are one item."""
    titles = {row["key"]: " ".join(row["text"].split()) for row in _products(workspace, split)}
    distinct = {title: title for title in titles.values()}

    def fill(collection):
        file = workspace.work / f"hardware-{split}.txt"
        file.write_text("\n".join(distinct), encoding="utf-8")
        collection.add(file)

    collection = workspace.collection(f"hardware-texts-{split}", fill)
    queries = _queries(workspace, split, titles, find="texts")
    baselines = {"BM25": bm25(distinct)}
    return Task("hardware-texts", collection, queries, attrgetter("text"), ndcg_at_10, baselines)


def bm25(texts):
    """Return a search of these texts, given by identity, with SQLite's BM25 over Porter stems."""
    database = sqlite3.connect(":memory:")
    database.execute(
        "CREATE VIRTUAL TABLE texts USING fts5(identity UNINDEXED, text, tokenize='porter')"
    )
    database.executemany("INSERT INTO texts VALUES (?, ?)", texts.items())

    def search(query):
        any_word = " OR ".join(f'"{word}"' for word in re.findall(r"\w+", query.text))
        best = "SELECT identity FROM texts WHERE texts MATCH ? ORDER BY rank LIMIT ?"
        return [identity for (identity,) in database.execute(best, (any_word, K))]

    return search


def _products(workspace, split):
    return workspace.rows(f"hardware/{_FILES[split]}-products.csv")


def _queries(workspace, split, identities, **options):
    """A product gains its grade less 1. `identities` has each product's, by its key."""
    judged = defaultdict(dict)
    for row in workspace.rows(f"hardware/{_FILES[split]}-judgements.csv"):
        gain = float(row["grade"]) - 1
        gains = judged[row["query"]]
        identity = identities[row["key"]]
        if gain > gains.get(identity, 0):
            gains[identity] = gain
    queries = [Query(text, gains, "", options) for text, gains in judged.items() if gains]
    return queries + unanswerable(written("absent")[split]["hardware"], **options)
