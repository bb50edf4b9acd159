"""The page in Chromium, on 100,000 dated photos: the first screen, and memory while scrolling."""

import shutil
import statistics
import time
from datetime import datetime, timedelta
from itertools import chain

import numpy as np
from playwright.sync_api import sync_playwright

from benchmarks.lib import stand_ins
from benchmarks.lib.command import folders
from benchmarks.lib.reporting import print_header, print_row
from benchmarks.lib.timing import served
from hxman.core.items import Entry, Item, Listing, Source
from hxman.core.metadata import Metadata
from hxman.index.reader import THUMBNAIL
from hxman.index.stored_models import stored_form
from hxman.ingest.changes import Put
from hxman.ingest.writer import IndexWriter
from hxman.media.image import copies
from hxman.media.image.files import ImageFile
from hxman.models.model import Model
from hxman.search.service import SearchService
from hxman.store.protocol import MAIN

ITEMS = 100_000
FIRST_SCREEN = """() => {
    const seen = [...document.querySelectorAll(".tile img")]
        .filter((element) => element.getBoundingClientRect().top < innerHeight);
    return seen.length > 10 && seen.every((element) => element.naturalWidth) && performance.now();
}"""
IS_FILLED = """() => [...document.querySelectorAll(".tile")]
    .some((element) => Math.abs(element.getBoundingClientRect().top) < 500)"""


def make(data, folder):
    """Write twenty years of photos, with 500 folders, 300 places and 1,000 keywords."""
    files = [ImageFile.read(file) for file in sorted(data.glob("flickr8k/**/*.jpg"))[:500]]
    model = Model.untrained()
    chance = np.random.default_rng(0)
    vectors = stand_ins.perturbed(stand_ins.real_photos(data), ITEMS)
    rows = chain.from_iterable(stand_ins.rows_of(model, "image", batch) for batch in vectors)

    def item(number):
        taken = datetime(2006, 1, 1) + timedelta(seconds=int(chance.integers(20 * 365 * 86_400)))
        named = {"places": (f"Town {number % 300}",), "keywords": (f"word{number % 1000}",)}
        listing = Listing(source, Entry("image", f"{number % 500}/{number}.jpg"))
        return Item(
            "image",
            files[number % 500].digest,
            (listing,),
            metadata=Metadata(taken.isoformat(), **named),
        )

    with SearchService(folder).store.write() as transaction:
        transaction.add_space(MAIN, stored_form(model))
        writer = IndexWriter(transaction)
        source = writer.enrol(Source(data, data))
        transaction.put_blobs(
            {THUMBNAIL + file.digest: copies.thumbnail(file.decode(224)) for file in files}
        )
        vector_field = transaction.spaces[MAIN], "image"
        writer.apply(Put(item(number), {vector_field: row}) for number, row in enumerate(rows))


def measure(browser, address):
    """Time the first screen, and then follow the page's memory over 600 screens."""
    times = []
    for _ in range(5):
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        time.sleep(2)
        page.goto(address, wait_until="commit")
        times.append(page.wait_for_function(FIRST_SCREEN, polling=20).json_value())
        page.close()
    print_header("first screen, ms: the first visit", "median")
    print_row(times[0], statistics.median(times))

    page = browser.new_page(viewport={"width": 1440, "height": 900})
    page.goto(address)
    tools = page.context.new_cdp_session(page)
    tools.send("Performance.enable")
    print_header("screens scrolled", "heap, MB", "nodes")
    for screen in range(601):
        page.evaluate("(n) => scrollTo(0, n * document.body.scrollHeight / 610)", screen)
        page.wait_for_function(IS_FILLED)
        if screen % 100 == 0:
            page.wait_for_load_state("networkidle")
            tools.send("HeapProfiler.collectGarbage")
            metrics = tools.send("Performance.getMetrics")["metrics"]
            values = {metric["name"]: metric["value"] for metric in metrics}
            print_row(screen, values["JSHeapUsedSize"] / 1e6, values["Nodes"])


def main():
    data, work = folders(__doc__)
    folder = work / "dated"
    if not folder.exists():
        make(data, folder)
    with served(folder) as address, sync_playwright() as playwright:
        measure(playwright.chromium.launch(executable_path=shutil.which("chromium")), address)


if __name__ == "__main__":
    main()
