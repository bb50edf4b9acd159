"""A shop of a million products, and the same rows and vectors in hxman and in LanceDB.

The variable ITEMS sets another size.
"""

import os
import shutil
import time
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from benchmarks.lib import stand_ins
from hxman.core.items import WRITTEN, Entry, Item, Listing
from hxman.encoders.backbone import Backbone
from hxman.encoders.batches import BatchEncoder
from hxman.index.stored_models import stored_form
from hxman.ingest.changes import Put
from hxman.ingest.writer import IndexWriter
from hxman.models.model import Model
from hxman.search.service import SearchService
from hxman.sources.pairs import Pairs
from hxman.store.protocol import MAIN
from hxman.util.arrays import batches
from hxman.util.text import digest

PRODUCTS = int(os.environ.get("ITEMS", 1_000_000))
QUERIES = 40
K = 10
# The range of the made-up prices.
CENTS = 100, 50_000


class ShopQuery(NamedTuple):
    """A title with its embedding, and one filter as hxman and as LanceDB spell it."""

    title: str
    vector: np.ndarray
    where: list
    sql: str


class Shop:
    """The 4,000 real products, each perturbed many times, with a made-up price."""

    def __init__(self, data):
        tables = [Pairs.read(data / f"shop/{name}.csv") for name in ("test", "train")]
        self.rows = [row for table in tables for row in table.rows]
        encoder = BatchEncoder(Backbone.named(), keep=True)
        images, _ = encoder.image_features([data / "shop" / row.image for row in self.rows])
        self.real = images.pooled
        titles = [row.text for row in self.rows[:200]]
        self.titles = list(zip(titles, encoder.text_features(titles).pooled, strict=True))
        # The same draw as in `stand_ins.perturbed`: the real product behind each vector.
        self.originals = np.random.default_rng(0).integers(len(self.real), size=(PRODUCTS, 3))[:, 0]
        self.prices = np.random.default_rng(1).integers(*CENTS, PRODUCTS) / 100
        self.colours = np.array([row.fields["colour"] for row in self.rows])[self.originals]

    def vectors(self):
        """Yield the products' embeddings, in batches."""
        return stand_ins.perturbed(self.real, PRODUCTS)

    def records(self):
        """Yield each product's key, title and fields."""
        products = zip(self.originals.tolist(), self.prices.tolist(), strict=True)
        for number, (original, price) in enumerate(products):
            row = self.rows[original]
            fields = {name: row.fields[name] for name in ("colour", "gender", "year")}
            yield key_of(number), row.text, fields | {"price": price}

    def cases(self):
        """Yield queries whose filters all differ, each with a mask of the products that pass."""
        for number, (title, vector) in enumerate(self.titles[:QUERIES]):
            price = round(20 + 11.3 * number, 1)
            colour = self.rows[number].fields["colour"]
            if number % 2:
                where = [f"price<{price}"]
                sql = f"price < {price}"
                passes = self.prices < price
            else:
                where = [f"colour={colour}", f"price>={price}"]
                sql = f"colour = '{colour}' AND price >= {price}"
                passes = (self.prices >= price) & (self.colours == colour)
            yield ShopQuery(title, vector, where, sql), passes

    def truth(self):
        """Return the keys of each query's exact top ten."""
        queries, masks = zip(*self.cases(), strict=True)
        query_vectors = np.array([query.vector for query in queries])
        scores = np.vstack([batch @ query_vectors.T for batch in self.vectors()]).T
        keys = []
        for passes, cosines in zip(masks, scores, strict=True):
            best = np.argsort(-np.where(passes, cosines, -1))[:K]
            keys.append([key_of(number) for number in best])
        return keys

    def ndcg(self, found):
        """Score each query's keys. The product with its title gains 2, and one of its type 1."""
        titles = np.array([row.text for row in self.rows])
        types = np.array([row.labels[0] for row in self.rows])
        discounts = 1 / np.log2(np.arange(K) + 2)
        scores = []
        for number, ((query, passes), keys) in enumerate(zip(self.cases(), found, strict=True)):
            of_real = np.where(titles == query.title, 2, types == types[number])
            gains = of_real[self.originals] * passes
            gained = gains[[int(key.removeprefix("HX-")) for key in keys]]
            best = np.sort(gains)[::-1][:K]
            scores.append(gained @ discounts[: len(keys)] / (best @ discounts))
        return float(np.mean(scores))


def key_of(number):
    """Return the key of a product."""
    return f"HX-{number:07}"


def new_prices(seed, count):
    """Return random keys with random prices, which differ from run to run."""
    random = np.random.default_rng([seed, time.time_ns()])
    numbers = random.choice(PRODUCTS, count, replace=False)
    cents = random.integers(*CENTS, count)
    return [(key_of(n), int(price) / 100) for n, price in zip(numbers, cents, strict=True)]


def load_into_hxman(shop, folder):
    """Write the shop past the encoder, with no pictures. Return the seconds and bytes an item."""
    started = time.perf_counter()
    sample = np.vstack([*stand_ins.perturbed(shop.real, 32_768)])
    samples = {"image": sample, "text": sample[:0]}
    model = Model.untrained().refitted(PRODUCTS, 0, lambda kind, _: samples[kind])
    rows = chain.from_iterable(stand_ins.rows_of(model, "image", batch) for batch in shop.vectors())
    shutil.rmtree(folder, ignore_errors=True)
    with SearchService(folder).store.write() as transaction:
        transaction.add_space(MAIN, stored_form(model))
        entries = (
            Entry("image", key=key, captions=(title,), rows=(fields,))
            for key, title, fields in shop.records()
        )
        items = (Item("image", digest(entry.key), (Listing(WRITTEN, entry),)) for entry in entries)
        vector_field = transaction.spaces[MAIN], "image"
        IndexWriter(transaction).apply(
            Put(item, {vector_field: row}) for item, row in zip(items, rows, strict=True)
        )
    return time.perf_counter() - started, _bytes_a_product(folder)


def load_into_lancedb(shop, folder):
    """Write the shop with all its indices. Return the seconds, and the bytes an item."""
    import lancedb
    import pyarrow as arrow
    from lancedb.index import FTS, Bitmap, BTree, IvfRq

    shutil.rmtree(folder, ignore_errors=True)
    started = time.perf_counter()
    records = shop.records()
    table = None
    for group in batches(shop.vectors(), 5):
        vectors = np.vstack(group).astype("f4")
        rows = [
            {"key": key, "text": title} | fields
            for key, title, fields in islice(records, len(vectors))
        ]
        column = arrow.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1])
        batch = arrow.Table.from_pylist(rows).append_column("vector", column)
        if table is None:
            table = lancedb.connect(folder).create_table("shop", batch)
        else:
            table.add(batch)
    table.create_index("vector", config=IvfRq(distance_type="cosine"))
    for name, kind in ("key", BTree), ("price", BTree), ("colour", Bitmap), ("text", FTS):
        table.create_index(name, config=kind())
    return time.perf_counter() - started, _bytes_a_product(folder)


def _bytes_a_product(folder):
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file()) / PRODUCTS
