"""Made-up items, for tests that speak to a store with no backbone."""

from pathlib import Path

import numpy as np

from hxman.arrays import pack_signs, unit
from hxman.features import Coded
from hxman.items import Content, Entry, Source
from hxman.store.protocol import Change, StoredModel

WIDTH = 96
SOURCE = Source(Path("/photos"), Path("/photos"))


def model_of(bits):
    return StoredModel(b"%d bits" % bits, -(-bits // 8), WIDTH)


def vectors(count, seed=0):
    """About 200 subjects, the same for every seed."""
    subjects, random = (
        np.random.default_rng(0).normal(size=(200, WIDTH)),
        np.random.default_rng(seed),
    )
    chosen = subjects[random.integers(200, size=count)]
    return unit(chosen + 0.6 * random.normal(size=chosen.shape)).astype(np.float32)


def coded(rows, bits=WIDTH, least_shortlist=200):
    return Coded(pack_signs(rows[:, :bits]), rows, rows[:, :bits], least_shortlist)


def changes(rows, bits=WIDTH, first=0, labels=lambda n: ()):
    each = (coded(row[None], bits) for row in rows)
    return [
        Change(Entry("image", f"{n}.png", labels=labels(n)), Content(f"digest {n}"), None, one)
        for n, one in enumerate(each, first)
    ]


def fill(store, listed, bits=WIDTH):
    with store.write() as writer:
        if writer.model() is None:
            writer.start(model_of(bits))
        writer.begin(SOURCE, [])
        writer.save(SOURCE, listed)
    return store


def found(store, query, k=10, mode="best", *only, **options):
    with store.read() as snapshot:
        hits = snapshot.search("image", query, k, mode, *only, **options)
    return [(hit.path, hit.distance, hit.score) for hit in hits]
