"""A million products, beside LanceDB on the same vectors (pip install lancedb).

load    Loading and indexing them. The other sections use the stores that this leaves.
search  Searches with a filter, by vector alone and with words.
write   Changing prices.
pages   A results page with a total and two facets, beside a plain search.
"""

import logging
import os
import shutil
import statistics
from functools import partial
from itertools import cycle

import numpy as np

import hxman
from benchmarks.lib import stand_ins
from benchmarks.lib.command import run_sections
from benchmarks.lib.race import Figure, record
from benchmarks.lib.reporting import print_header, print_row, remembered
from benchmarks.lib.shop import (
    PRODUCTS,
    K,
    Shop,
    ShopQuery,
    load_into_hxman,
    load_into_lancedb,
    new_prices,
)
from benchmarks.lib.timing import timed

PRICES_A_BATCH = 2000
# LanceDB's partitions to open, and how many times k it re-ranks. The quickest comes first.
LANCEDB_SETTINGS = (20, 10), (50, 30), (150, 100)
WANTED_RECALL = 0.99
COLUMNS = ["key", "text", "price"]


def load(data, work):
    """Race LanceDB with its vector, scalar and full-text indices."""
    products = Shop(data)
    our_seconds, our_bytes = load_into_hxman(products, _kept(work) / "ours")
    their_seconds, their_bytes = load_into_lancedb(products, _kept(work) / "theirs")
    sizes = f"{our_bytes:,.0f} and {their_bytes:,.0f} bytes an item"
    record(
        work, Figure("Loading and indexing", "s", our_seconds, "LanceDB", their_seconds, 1, sizes)
    )


def search(data, work):
    """Race LanceDB at the quickest of its settings that finds as much as hxman aims to."""
    products = Shop(data)
    truth = remembered(_kept(work), "truth", products.truth)
    queries = [query for query, _ in products.cases()]
    collection = hxman.Collection(_kept(work) / "ours")
    table = _table(_kept(work) / "theirs")

    def recall(found):
        return np.mean(
            [len({*keys} & {*best}) / K for keys, best in zip(found, truth, strict=True)]
        )

    with stand_ins.known_texts(products.titles):
        for settings in LANCEDB_SETTINGS:
            their_search = partial(_search_lancedb, table, settings)
            if recall(map(their_search, queries)) >= WANTED_RECALL:
                break
        sides = partial(_search_hxman, collection), their_search
        (our_keys, ours), (their_keys, theirs) = _time_searches(sides, queries)
        recalls = f"Recall@10 {recall(our_keys):.3f} and {recall(their_keys):.3f}"
        record(work, Figure("A filtered vector search", "ms", ours, "LanceDB", theirs, 3, recalls))

        their_search = partial(_hybrid_in_lancedb, table, settings)
        sides = partial(_search_hxman, collection, words=True), their_search
        (our_keys, ours), (their_keys, theirs) = _time_searches(sides, queries)
        scores = f"nDCG@10 {products.ndcg(our_keys):.3f} and {products.ndcg(their_keys):.3f}"
        record(
            work,
            Figure("A search with words and a filter", "ms", ours, "LanceDB", theirs, 2, scores),
        )


def write(data, work):
    """Change prices in copies of both stores, and check that the next search finds them."""
    products = Shop(data)
    query, _ = next(products.cases())
    kept = _kept(work)
    for name, copy_file in ("ours", shutil.copy), ("theirs", os.link):  # It never rewrites a file.
        shutil.rmtree(kept / f"{name}-copy", ignore_errors=True)
        shutil.copytree(kept / name, kept / f"{name}-copy", copy_function=copy_file)
    os.sync()
    collection = hxman.Collection(kept / "ours-copy")
    table = _table(kept / "theirs-copy")
    everywhere = 9999, 10

    with stand_ins.known_texts(products.titles):
        our_rate, our_wait = _time_writes(
            partial(_write_hxman, collection), partial(_search_hxman, collection), query
        )
        their_rate, their_wait = _time_writes(
            partial(_write_lancedb, table), partial(_search_lancedb, table, everywhere), query
        )
    waits = f"One change is found after {our_wait:.0f} and {their_wait:.0f} ms"
    name = "Price changes in batches of 2,000"
    record(work, Figure(name, "items a second", our_rate, "LanceDB", their_rate, 1, waits))
    for name in "ours", "theirs":
        shutil.rmtree(kept / f"{name}-copy")


def pages(data, work):
    """Time results pages. Each query is asked once, so that no cache holds its answer."""
    products = Shop(data)
    collection = hxman.Collection(_kept(work) / "ours")
    ways = {
        "a plain search": {},
        "with a total and two facets": {"facets": ["colour", "price"]},
        "also sorted by price": {"facets": ["colour", "price"], "sort": "price"},
    }
    # A shopper types a title's last words, such as "Black Watch", which many products fit.
    shortened = [(" ".join(title.split()[-2:]), vector) for title, vector in products.titles]
    kinds = {"a title": products.titles, "two words": [*dict(shortened).items()]}
    print_header("query", "search", "ms: median", "95th percentile", "times a plain search")
    with stand_ins.known_texts([*products.titles, *shortened]):
        for title, _ in products.titles[-12:]:  # Until the kernels and the facets are loaded.
            collection.search(title, **ways["also sorted by price"])
        for kind, queries in kinds.items():
            times = {name: [] for name in ways}
            for (text, _), name in zip(queries[:-12], cycle(ways), strict=False):
                times[name].append(timed(collection.search, text, k=24, **ways[name])[1])
            plain = statistics.median(times["a plain search"])
            for name, taken in times.items():
                median = statistics.median(taken)
                print_row(kind, name, median, float(np.percentile(taken, 95)), median / plain)


def _kept(work):
    return work / f"shop-{PRODUCTS}"


def _table(folder):
    os.environ.setdefault("LANCEDB_LOG", "error")  # It would warn at each hybrid search.
    import lancedb

    return lancedb.connect(folder).open_table("shop")


def _search_hxman(collection, query, words=False):
    return [hit.key for hit in collection.search(query.title, where=query.where, words=words)]


def _search_lancedb(table, settings, query):
    return _keys(table.search(query.vector), settings, query, [*COLUMNS, "_distance"])


def _hybrid_in_lancedb(table, settings, query):
    both = table.search(query_type="hybrid").vector(query.vector).text(query.title)
    return _keys(both, settings, query, COLUMNS)


def _keys(search, settings, query, columns):
    probes, factor = settings
    search = search.distance_type("cosine").where(query.sql, prefilter=True)
    search = search.nprobes(probes).refine_factor(factor).select(columns).limit(K)
    return [row["key"] for row in search.to_list()]


def _write_hxman(collection, prices):
    collection.upsert({"key": key, "fields": {"price": price}} for key, price in prices)


def _write_lancedb(table, prices):
    changed = [{"key": key, "price": price} for key, price in prices]
    table.merge_insert("key").when_matched_update_all().execute(changed)


def _time_searches(sides, queries):
    """Return each side's keys and median time. They take turns, so a slow minute falls on both."""
    for query in queries:  # To bring the files into memory, under a filter that is not timed.
        for search in sides:
            search(query._replace(where=["price<499"], sql="price < 499"))
    rounds = [[timed(search, query) for search in sides] for query in queries]
    return [
        ([keys for keys, _ in of_side], statistics.median(taken for _, taken in of_side))
        for of_side in zip(*rounds, strict=True)
    ]


def _time_writes(write, search, query):
    """Return the items a second in batches, and the time from one write until it is found."""
    rates = []
    for seed in range(5):
        _, taken = timed(write, new_prices(seed, PRICES_A_BATCH))
        rates.append(PRICES_A_BATCH * 1000 / taken)

    def write_and_find(key, price):
        write([(key, price)])
        by_price = ShopQuery(query.title, query.vector, [f"price={price}"], f"price = {price}")
        assert key in search(by_price)

    # Above every other price, so that the filter lets only this product through.
    waits = [timed(write_and_find, key, 600 + price)[1] for key, price in new_prices(9, 20)]
    return statistics.median(rates), statistics.median(waits)


if __name__ == "__main__":
    logging.getLogger("hxman").setLevel(logging.ERROR)  # The titles have no sentence vectors.
    run_sections(__doc__, {"load": load, "search": search, "write": write, "pages": pages})
