"""Made-up items, for tests that speak to a store with no backbone."""

import numpy as np

from hxman.core.features import Coded
from hxman.core.records import Record
from hxman.hamming.search import cosines
from hxman.schema.conditions import EVERYTHING
from hxman.schema.terms import of_kind
from hxman.store.protocol import MAIN, Change, Rows, StoredModel
from hxman.util.arrays import pack_signs, unit

WIDTH = 96
IMAGE = of_kind("image")


def model_of(bits):
    return StoredModel(b"%d bits" % bits, -(-bits // 8), WIDTH)


def field_of(bits=WIDTH):
    return model_of(bits).space, "image"


def vectors(count, seed=0):
    """About 200 subjects, the same for every seed."""
    subjects = np.random.default_rng(0).normal(size=(200, WIDTH))
    random = np.random.default_rng(seed)
    chosen = subjects[random.integers(200, size=count)]
    return unit(chosen + 0.6 * random.normal(size=chosen.shape)).astype(np.float32)


def coded(rows, bits=WIDTH, least_shortlist=200):
    return Coded(pack_signs(rows[:, :bits]), rows, rows[:, :bits], least_shortlist)


def changes(rows, bits=WIDTH, terms=lambda n: ()):
    """Each one's body is its number. Where `rows` has three dimensions, each has several parts."""
    all_rows = (Rows.of(coded(np.atleast_2d(row), bits)) for row in rows)
    return [
        Change(Record(0, 0, str(n)), [IMAGE, *terms(n)], {field_of(bits): item_rows})
        for n, item_rows in enumerate(all_rows)
    ]


def fill(store, listed, bits=WIDTH):
    with store.write() as writer:
        if not writer.spaces:
            writer.add_space(MAIN, model_of(bits))
        writer.put(listed)
    return store


def nearest(snapshot, query, k=10, mode="best", only=None, exact=False, vector_field=None):
    """The record, distance and score of each, the best first."""
    vector_field = vector_field or (snapshot.spaces[MAIN], "image")
    ids = snapshot.nearest(vector_field, query, k, mode, only or EVERYTHING, exact=exact)
    rows = snapshot.rows(vector_field, ids)
    hits = []
    for record in sorted(snapshot.records(ids), key=lambda record: record.order):
        codes, stored, _ = rows[record.id]
        distance = np.bitwise_count(codes ^ query.codes).sum(axis=1).min()
        hits.append((record, distance, cosines(stored, np.arange(len(stored)), query).max()))
    return sorted(hits, key=lambda hit: -hit[2] if mode == "best" else hit[1])[:k]


def found(store, *asked, **options):
    with store.read() as snapshot:
        return [(record.body, *rest) for record, *rest in nearest(snapshot, *asked, **options)]
