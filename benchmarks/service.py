"""A shop of a million products, written by key: hxman beside LanceDB, on the same vectors."""

import os
import shutil
import statistics
import threading
import time
from itertools import chain, cycle, islice

import httpx
import numpy as np
import stand_ins
from common import remembered
from timing import folders, print_header, print_row, served

import hxman
from hxman.core.items import WRITTEN, Entry, Item, Listing
from hxman.encoders.backbone import Backbone
from hxman.encoders.batches import BatchEncoder
from hxman.index.stored_models import stored_form
from hxman.ingest.writer import IndexWriter
from hxman.models.model import Model
from hxman.search.service import SearchService
from hxman.sources.pairs import Pairs
from hxman.store.protocol import MAIN
from hxman.util.arrays import batches
from hxman.util.text import digest

ITEMS, QUERIES, BATCH = int(os.environ.get("ITEMS", 1_000_000)), 40, 2000
WRITES_A_SECOND, SECONDS = 50, 10
LANCE_SETTINGS = (20, 10), (50, 30), (150, 100)
"""Partitions to open, and how many times k to re-score."""


class Shop:
    """The 4,000 real products, each perturbed many times, with a made-up price."""

    def __init__(self, data):
        tables = [Pairs.read(data / f"shop/{name}.csv") for name in ("test", "train")]
        encoder, self.rows = (
            BatchEncoder(Backbone.named(), keep=True),
            [*chain(*(t.rows for t in tables))],
        )
        self.real = encoder.image_features([data / "shop" / row.image for row in self.rows])[
            0
        ].pooled
        titles = [row.text for row in self.rows[:200]]
        self.titles = list(zip(titles, encoder.text_features(titles).pooled, strict=True))
        self.own = np.random.default_rng(0).integers(len(self.real), size=(ITEMS, 3))[:, 0]
        self.prices = np.random.default_rng(1).integers(100, 50_000, ITEMS) / 100
        self.colours = np.array([row.fields["colour"] for row in self.rows])[self.own]

    def vectors(self):
        return stand_ins.perturbed(self.real, ITEMS)

    def records(self):
        for number, (own, price) in enumerate(
            zip(self.own.tolist(), self.prices.tolist(), strict=True)
        ):
            row = self.rows[own]
            fields = {name: row.fields[name] for name in ("colour", "gender", "year")}
            yield key_of(number), row.text, fields | {"price": price}

    def cases(self):
        """A title, its vector, and a filter that was never used before, in three spellings."""
        for number, (title, vector) in enumerate(self.titles[:QUERIES]):
            price, colour = round(20 + 11.3 * number, 1), self.rows[number].fields["colour"]
            if number % 2:
                yield title, vector, [f"price<{price}"], f"price < {price}", self.prices < price
            else:
                tests, passes = [f"colour={colour}", f"price>={price}"], self.prices >= price
                sql = f"colour = '{colour}' AND price >= {price}"
                yield title, vector, tests, sql, passes & (self.colours == colour)

    def truth(self):
        cases = list(self.cases())
        scores = np.vstack(
            [batch @ np.array([c[1] for c in cases]).T for batch in self.vectors()]
        ).T
        best = (
            np.argsort(-np.where(c[4], own, -1))[:10] for c, own in zip(cases, scores, strict=True)
        )
        return [[key_of(number) for number in own] for own in best]


def key_of(number):
    return f"HX-{number:07}"


def new_prices(seed, count):
    chance = np.random.default_rng([seed, time.time_ns()])
    each = zip(
        chance.choice(ITEMS, count, replace=False), chance.integers(100, 50_000, count), strict=True
    )
    return [(key_of(number), int(cents) / 100) for number, cents in each]


def make_ours(shop, folder):
    """Past the encoder, and with no pictures."""
    started, sample = time.perf_counter(), np.vstack([*stand_ins.perturbed(shop.real, 32_768)])
    model = Model.untrained().refitted(
        ITEMS, 0, lambda kind, _: sample[: 32_768 * (kind == "image")]
    )
    rows = chain.from_iterable(stand_ins.rows_of(model, "image", batch) for batch in shop.vectors())
    shutil.rmtree(folder, ignore_errors=True)
    with SearchService(folder).store.write() as writer:
        writer.add_space(MAIN, stored_form(model))
        entries = (Entry("image", key=k, captions=(t,), rows=(f,)) for k, t, f in shop.records())
        items = (Item("image", digest(e.key), (Listing(WRITTEN, e),)) for e in entries)
        vector_field = writer.spaces[MAIN], "image"
        IndexWriter(writer).save(
            (item, {vector_field: own}) for item, own in zip(items, rows, strict=True)
        )
    return time.perf_counter() - started, size_of(folder)


def make_theirs(shop, folder):
    import lancedb
    import pyarrow as arrow
    from lancedb.index import Bitmap, BTree, IvfRq

    shutil.rmtree(folder, ignore_errors=True)
    started, records, table = time.perf_counter(), shop.records(), None
    for some in batches(shop.vectors(), 5):
        vectors = np.vstack(some).astype("f4")
        own = arrow.Table.from_pylist(
            [{"key": k, "text": t} | f for k, t, f in islice(records, len(vectors))]
        )
        own = own.append_column(
            "vector", arrow.FixedSizeListArray.from_arrays(vectors.ravel(), 768)
        )
        if table is None:
            table = lancedb.connect(folder).create_table("shop", own)
        else:
            table.add(own)
    table.create_index("vector", config=IvfRq(distance_type="cosine"))
    for column, kind in ("key", BTree), ("price", BTree), ("colour", Bitmap):
        table.create_index(column, config=kind())
    return time.perf_counter() - started, size_of(folder)


def size_of(folder):
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file()) / ITEMS


def timed(call, *arguments):
    started = time.perf_counter()
    return call(*arguments), 1000 * (time.perf_counter() - started)


def race(name, search, cases, truth):
    for title, vector, *_ in cases[:12]:
        search(title, vector, ["price<499"], "price < 499")
    found, times = zip(*(timed(search, *case[:4]) for case in cases), strict=True)
    recall = np.mean([len({*own} & {*best}) / 10 for own, best in zip(found, truth, strict=True)])
    print_row(name, statistics.median(times), float(np.percentile(times, 95)), float(recall))


def time_writes(name, write, find, title, vector):
    """`find` gives the keys with exactly some price."""
    rates = [BATCH * 1000 / timed(write, new_prices(seed, BATCH))[1] for seed in range(5)]

    def until_shown(key, price):
        write([(key, price)])
        assert key in find(title, vector, price)

    waits = [timed(until_shown, key, 600 + p)[1] for key, p in new_prices(9, 20)]
    print_row(name, statistics.median(rates), statistics.median(waits), max(waits))


def under_load(folder, shop):
    """Over HTTP, with the text encoder's time. One client searches, and another writes."""
    with served(folder, "--writable", "--write-token=w") as address:
        cases = cycle(enumerate(shop.cases()))
        client = httpx.Client(
            base_url=address, headers={"Authorization": "Bearer w"}, timeout=60, trust_env=False
        )

        def search():
            _, (title, _, tests, *_) = next(cases)
            asked = {"q": f"{title} {time.time_ns() % 97}x", "where": tests}
            client.get("api/search", params=asked).raise_for_status()

        def write(written):
            for number, (key, price) in enumerate(new_prices(1, WRITES_A_SECOND * SECONDS)):
                time.sleep(max(0, started + number / WRITES_A_SECOND - time.perf_counter()))
                client.put(f"api/keys/{key}", json={"fields": {"price": price}}).raise_for_status()
            written.append((number + 1) / (time.perf_counter() - started))

        times, rates = {False: [], True: []}, []
        for _ in range(QUERIES):
            search()
        for writes in [False, True] * 2:
            started, writer = time.perf_counter(), threading.Thread(target=write, args=[rates])
            if writes:
                writer.start()
            while writer.is_alive() or time.perf_counter() < started + SECONDS:
                times[writes].append(timed(search)[1])
    print_header("writes a second", "search, ms: median", "95th percentile")
    for rate, own in zip((0, statistics.mean(rates)), times.values(), strict=True):
        print_row(rate, statistics.median(own), float(np.percentile(own, 95)))


def main():
    import lancedb

    data, work = folders(__doc__)
    shop, kept = Shop(data), work / f"shop-{ITEMS}"
    sizes = {
        "hxman": remembered(kept, "hxman", lambda: make_ours(shop, kept / "ours")),
        "LanceDB": remembered(kept, "lancedb", lambda: make_theirs(shop, kept / "theirs")),
    }
    truth, cases = remembered(kept, "truth", shop.truth), list(shop.cases())
    if os.environ.get("ONLY_BUILD"):
        return
    print_header("store", "seconds to load and index", "bytes an item")
    for name, own in sizes.items():
        print_row(name, *own)
    for name in "ours", "theirs":  # The writes must not change what the next run searches.
        shutil.rmtree(kept / f"{name}-copy", ignore_errors=True)
        shutil.copytree(
            kept / name,
            kept / f"{name}-copy",
            copy_function=os.link if name == "theirs" else shutil.copy,
        )
    os.sync()
    ours, theirs = (
        hxman.Collection(kept / "ours-copy"),
        lancedb.connect(kept / "theirs-copy").open_table("shop"),
    )

    def our_search(title, _, tests, *__, words=False):
        return [hit.key for hit in ours.search(title, where=tests, words=words)]

    def their_search(_, vector, __, sql, probes=20, factor=10):
        found = (
            theirs.search(vector).distance_type("cosine").where(sql, prefilter=True).nprobes(probes)
        )
        found = found.refine_factor(factor).select(["key", "text", "price", "_distance"]).limit(10)
        return [row["key"] for row in found.to_list()]

    def their_write(prices):
        changed = [{"key": key, "price": price} for key, price in prices]
        theirs.merge_insert("key").when_matched_update_all().execute(changed)

    with stand_ins.known_texts(shop.titles):
        print_header("a filtered search", "ms: median", "95th percentile", "recall@10")
        race("hxman", our_search, cases, truth)
        race("hxman, with words", lambda *case: our_search(*case, words=True), cases, truth)
        for own in LANCE_SETTINGS:
            race(f"LanceDB {own}", lambda *case, own=own: their_search(*case, *own), cases, truth)
        print_header(
            "changing prices", "items a second", "one, until it is found: median ms", "slowest"
        )
        time_writes(
            "hxman",
            lambda prices: ours.upsert({"key": k, "fields": {"price": p}} for k, p in prices),
            lambda title, vector, price: our_search(title, vector, [f"price={price}"]),
            *shop.titles[0],
        )
        time_writes(
            "LanceDB",
            their_write,
            lambda title, vector, price: their_search(
                title, vector, [], f"price = {price}", probes=9999
            ),
            *shop.titles[0],
        )
    under_load(kept / "ours-copy", shop)


if __name__ == "__main__":
    main()
