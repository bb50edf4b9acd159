"""Searching and changing a collection of a million items.

vectors    From an encoded text to ten hits, beside faiss.
catalogue  Photos with a caption and three fields: keyword search, filters and a refresh.
shop       Products written by key, beside LanceDB on the same vectors (pip install lancedb).
pages      The same products: a results page with a total and two facets, beside a plain search.
"""

import os
import shutil
import statistics
import threading
import time
from functools import partial
from itertools import cycle

import httpx
import numpy as np

import hxman
from benchmarks.lib import stand_ins
from benchmarks.lib.command import run_sections
from benchmarks.lib.reporting import print_header, print_row, remembered
from benchmarks.lib.shop import (
    PRODUCTS,
    Shop,
    ShopQuery,
    load_into_hxman,
    load_into_lancedb,
    new_prices,
)
from benchmarks.lib.timing import milliseconds, run_hxman, run_python, served, timed
from hxman.core.features import Coded
from hxman.hamming.search import cosines
from hxman.search.service import SearchService
from hxman.util.environment import cores

ITEMS = 1_000_000
K = 10
VECTOR_QUERIES = 100
FILTERED_QUERIES = 40
PRICES_A_BATCH = 2000
WRITES_A_SECOND = 50
SECONDS_OF_LOAD = 10
# LanceDB's partitions to open, and how many times k it re-ranks.
LANCEDB_SETTINGS = (20, 10), (50, 30), (150, 100)

BARE_WALK = """
import os, sys
for folder, _, names in os.walk(sys.argv[1]):
    for name in names:
        os.stat(os.path.join(folder, name))
"""


def vectors(data, work):
    """Race a whole vector search against faiss, and check both against the exact answers."""
    import faiss

    faiss.omp_set_num_threads(cores())
    folder = stand_ins.collection(data, work, ITEMS)
    real = stand_ins.real_photos(data)
    texts = stand_ins.captions(data, VECTOR_QUERIES)
    flat = faiss.IndexFlatIP(real.shape[1])
    rabitq = faiss.index_factory(flat.d, "RR,RaBitQfs", faiss.METRIC_INNER_PRODUCT)
    rabitq.train(real)
    for batch in stand_ins.perturbed(real, ITEMS):
        flat.add(batch)
        rabitq.add(batch)
    stored = np.fromfile(next(folder.glob("*-image.vectors")), np.int8).reshape(-1, flat.d)
    exact = flat.search(texts, K)[1]
    service = SearchService(folder)

    def through_hxman(text):
        return [hit.id - 1 for hit in stand_ins.search(service, text, K)]

    def through_rabitq(shortlist, text):
        # It gets our own re-ranking, from the collection's vectors, and looks up no paths.
        rows = np.sort(rabitq.search(text[None], shortlist)[1][0])
        return rows[np.argsort(-cosines(stored, rows, Coded(None, text[None], None, 0)))[:K]]

    sides = {"hxman": through_hxman}
    for shortlist in 1000, 2000, 10_000:
        sides[f"RaBitQ FastScan, {shortlist:,} re-scored"] = partial(through_rabitq, shortlist)
    recalls = []
    for search in sides.values():
        found = zip(map(search, texts), exact, strict=True)
        recalls.append(np.mean([np.isin(rows, best).mean() for rows, best in found]))
    sides["IndexFlatIP"] = lambda text: flat.search(text[None], K)
    recalls.append(1.0)

    queries = cycle(texts)
    calls = [lambda search=search: search(next(queries)) for search in sides.values()]
    times = milliseconds(*calls)
    print_header("search", "recall@10", "ms", "times hxman's")
    for name, recall, median in zip(sides, recalls, times, strict=True):
        print_row(name, recall, median, median / times[0])
    assert recalls[0] >= 0.95, "hxman's answers are too far from the exact ones"


def catalogue(data, work):
    """Time filtered searches by caption and by SKU, and then a refresh that finds no change."""
    folder = stand_ins.catalogue(data, work, ITEMS)
    _time_catalogue_searches(folder, stand_ins.texts_of(data, "flickr8k-test"))

    print_header("nothing changed", "seconds", "MB")
    photos = stand_ins.collection(data, work, ITEMS)
    walk = _median_run(run_python, BARE_WALK, work / f"photos-{ITEMS}")
    print_row("a bare walk with stat", walk.seconds, walk.megabytes)
    for name, collection in ("index, of the table", folder), ("index, of the folder", photos):
        run = _median_run(run_hxman, "index", "--collection", collection)
        assert "Added 0, updated 0, removed 0" in run.output
        print_row(name, run.seconds, run.megabytes)
    size = sum(file.stat().st_size for file in folder.iterdir())
    print(f"\nA photo and its caption take {size / ITEMS:,.0f} bytes.")


def _median_run(run, *arguments):
    return sorted(run(*arguments) for _ in range(3))[1]


def _catalogue_filters(number):
    """Return one filter of each kind. They differ for each number, so no cache holds them."""
    colour = stand_ins.COLOURS[number % len(stand_ins.COLOURS)]
    return {
        "price<N": {"where": [f"price<{20 + 11.5 * number}"]},
        "colour=A and price>=N": {"where": [f"colour={colour}", f"price>={3.7 * number:.1f}"]},
        "--folder 'NN*'": {"folder": f"{10 + number}*"},
    }


def _time_catalogue_searches(folder, known):
    captions = [text for text, _ in known[:: stand_ins.CAPTIONS_A_PHOTO]]
    collection = hxman.Collection(folder)
    numbers = np.random.default_rng(0).integers(ITEMS, size=3 * FILTERED_QUERIES)
    skus = [f"hx{number:07}" for number in numbers]
    any_embedding = known[0][1]

    def time_search(text, **options):
        hits, taken = timed(collection.search, text, **options)
        assert len(hits) == K
        return taken

    with stand_ins.known_texts([*known, *((sku, any_embedding) for sku in skus)]):
        first = time_search(captions.pop(), where=["colour=teal|grey"])
        for _ in range(10):  # Until the kernels are loaded.
            time_search(captions.pop())
        print_header("query", "filter", "ms: the first", "median", "slowest")
        for shift, (kind, texts) in enumerate({"a caption": captions, "a SKU": skus}.items()):
            for name in _catalogue_filters(0):
                times = [
                    time_search(texts.pop(), **_catalogue_filters(number)[name])
                    for number in range(shift, FILTERED_QUERIES, 2)
                ]
                print_row(kind, name, times[0], statistics.median(times), max(times))
        assert collection.search(skus[0])[0].fields["sku"] == f"HX-{skus[0][2:]}"
    print(f"\nThe process's very first search, which also loads the codes, took {first:.0f} ms.")


def shop(data, work):
    """Race LanceDB at loading, at filtered search and at changing prices.

    With the variable ONLY_BUILD set, it stops once both stores are loaded.
    """
    import lancedb

    products = Shop(data)
    kept = work / f"shop-{PRODUCTS}"
    loads = {
        "hxman": remembered(kept, "hxman", lambda: load_into_hxman(products, kept / "ours")),
        "LanceDB": remembered(
            kept, "lancedb", lambda: load_into_lancedb(products, kept / "theirs")
        ),
    }
    truth = remembered(kept, "truth", products.truth)
    queries = [query for query, _ in products.cases()]
    if os.environ.get("ONLY_BUILD"):
        return
    print_header("store", "seconds to load and index", "bytes an item")
    for name, figures in loads.items():
        print_row(name, *figures)

    # The writes must not change what the next run searches. LanceDB never rewrites a file.
    for name, copy_file in ("ours", shutil.copy), ("theirs", os.link):
        shutil.rmtree(kept / f"{name}-copy", ignore_errors=True)
        shutil.copytree(kept / name, kept / f"{name}-copy", copy_function=copy_file)
    os.sync()
    collection = hxman.Collection(kept / "ours-copy")
    table = lancedb.connect(kept / "theirs-copy").open_table("shop")

    with stand_ins.known_texts(products.titles):
        our_search = partial(_search_hxman, collection)
        their_search = partial(_search_lancedb, table)
        print_header("a filtered search", "ms: median", "95th percentile", "recall@10")
        _time_searches("hxman", our_search, queries, truth)
        _time_searches("hxman, with words", partial(our_search, words=True), queries, truth)
        for probes, factor in LANCEDB_SETTINGS:
            search = partial(their_search, probes=probes, factor=factor)
            _time_searches(f"LanceDB {probes, factor}", search, queries, truth)

        print_header(
            "changing prices", "items a second", "one, until it is found: median ms", "slowest"
        )
        _time_writes("hxman", partial(_write_hxman, collection), our_search, queries[0])
        everywhere = partial(their_search, probes=9999)
        _time_writes("LanceDB", partial(_write_lancedb, table), everywhere, queries[0])
    _time_searches_under_writes(kept / "ours-copy", products)


def pages(data, work):
    """Time results pages. Each query is asked once, so that no cache holds its answer."""
    products = Shop(data)
    kept = work / f"shop-{PRODUCTS}"
    remembered(kept, "hxman", lambda: load_into_hxman(products, kept / "ours"))
    collection = hxman.Collection(kept / "ours")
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


def _search_hxman(collection, query, words=False):
    return [hit.key for hit in collection.search(query.title, where=query.where, words=words)]


def _search_lancedb(table, query, probes=20, factor=10):
    search = table.search(query.vector).distance_type("cosine").where(query.sql, prefilter=True)
    search = search.nprobes(probes).refine_factor(factor)
    search = search.select(["key", "text", "price", "_distance"]).limit(K)
    return [row["key"] for row in search.to_list()]


def _write_hxman(collection, prices):
    collection.upsert({"key": key, "fields": {"price": price}} for key, price in prices)


def _write_lancedb(table, prices):
    changed = [{"key": key, "price": price} for key, price in prices]
    table.merge_insert("key").when_matched_update_all().execute(changed)


def _time_searches(name, search, queries, truth):
    for query in queries[:12]:  # To warm up, under a filter that is not timed.
        search(query._replace(where=["price<499"], sql="price < 499"))
    found, times = zip(*(timed(search, query) for query in queries), strict=True)
    shared = [len(set(keys) & set(best)) / K for keys, best in zip(found, truth, strict=True)]
    slow = float(np.percentile(times, 95))
    print_row(name, statistics.median(times), slow, float(np.mean(shared)))


def _time_writes(name, write, search, query):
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
    print_row(name, statistics.median(rates), statistics.median(waits), max(waits))


def _time_searches_under_writes(folder, products):
    """Time searches over HTTP, with the text encoder, while another client writes or rests."""
    with served(folder, "--writable", "--write-token=w") as address:
        queries = cycle(query for query, _ in products.cases())
        client = httpx.Client(
            base_url=address, headers={"Authorization": "Bearer w"}, timeout=60, trust_env=False
        )
        rates = []

        def search():
            query = next(queries)
            parameters = {"q": f"{query.title} {time.time_ns() % 97}x", "where": query.where}
            client.get("api/search", params=parameters).raise_for_status()

        def write(started):
            prices = new_prices(1, WRITES_A_SECOND * SECONDS_OF_LOAD)
            for number, (key, price) in enumerate(prices):
                time.sleep(max(0, started + number / WRITES_A_SECOND - time.perf_counter()))
                client.put(f"api/keys/{key}", json={"fields": {"price": price}}).raise_for_status()
            rates.append(len(prices) / (time.perf_counter() - started))

        for _ in range(FILTERED_QUERIES):
            search()
        times = {False: [], True: []}
        for with_writes in False, True, False, True:
            started = time.perf_counter()
            writer = threading.Thread(target=write, args=[started])
            if with_writes:
                writer.start()
            while writer.is_alive() or time.perf_counter() < started + SECONDS_OF_LOAD:
                times[with_writes].append(timed(search)[1])
    print_header("writes a second", "search, ms: median", "95th percentile")
    for rate, samples in (0, times[False]), (statistics.mean(rates), times[True]):
        print_row(rate, statistics.median(samples), float(np.percentile(samples, 95)))


if __name__ == "__main__":
    sections = {"vectors": vectors, "catalogue": catalogue, "shop": shop, "pages": pages}
    run_sections(__doc__, sections)
