"""Kill the nodes of `make cluster`, one or all, while the real command and searches use them."""

import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import chain, cycle

import numpy as np

import hxman
from benchmarks.lib import stand_ins
from benchmarks.lib.command import folders
from benchmarks.lib.reporting import print_header, print_row
from hxman.models.queries import QueryClause
from hxman.schema.conditions import has
from hxman.schema.filters import Filter
from hxman.schema.terms import of_kind
from hxman.search.request import SearchRequest
from hxman.search.service import SearchService
from hxman.sources.pairs import Pairs
from scripts import cluster

NAME = "bench-failover"
NODES = 3
SECONDS_OF_SEARCHING = 10


class IndexCommand:
    """Indexes Flickr8k's training photos from given embeddings, so that writes come densely."""

    def __init__(self, data, work):
        self.url = f"{cluster.url()}/{NAME}?shards=3&replicas=1"
        self.paths = [*map(str, Pairs.read(data / "flickr8k/train.csv").image_paths().values())]
        made = work / "flickr8k.npz"
        listing = work / "flickr8k.csv"
        embeddings = stand_ins.embeddings(data, "flickr8k-train", "images")
        np.savez(made, paths=self.paths, embeddings=embeddings)
        listing.write_text("\n".join(["image,text", *(f'"{path}",' for path in self.paths)]))
        self.command = [sys.executable, "-m", "hxman", "index", listing, "--embeddings", made]
        self.command += ["--collection", self.url]

    def run(self):
        """Start the command."""
        return subprocess.Popen(
            self.command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
        )

    def begun(self):
        """Start on a new collection. Return the process once it has stored a quarter, and those."""
        cluster.ask("DELETE", f"{NAME}*")
        run = self.run()
        while run.poll() is None:
            with suppress(hxman.HxmanError):
                stored = self.stored()
                if len(stored) >= len(self.paths) // 4:
                    return run, stored
            time.sleep(0.2)
        sys.exit(f"The run ended too soon: {run.communicate()}")

    def stored(self):
        """Return the id and path of each stored photo."""
        items = SearchService(self.url).ask(lambda view: list(view.find(has(of_kind("image")))))
        return {(item.id, str(item.file)) for item in items}

    def verdict(self, acknowledged):
        """Say how many of the acknowledged photos are lost."""
        stored = self.stored()
        assert sorted(path for _, path in stored) == sorted(self.paths), "not each photo once"
        return f"{len(acknowledged - stored)} of {len(acknowledged)}"


def one_node_while_indexing(indexing, node):
    """Kill a node while the command runs, and say how many photos are lost."""
    run, acknowledged = indexing.begun()
    cluster.running()[node].kill()
    errors = run.communicate()[1]
    assert run.returncode == 0, errors
    return indexing.verdict(acknowledged)  # With the node still down.


def one_node_while_searching(url, texts, node):
    """Kill a node while each has a client. Count answers and bad ones, and time the slowest."""

    def search(service, text):
        return service.search(SearchRequest.of([QueryClause(text)], Filter()))

    def keep_searching(service):
        outcomes = []
        queries = cycle(zip(texts, right, strict=True))
        while (started := time.perf_counter()) < end:
            text, expected = next(queries)
            try:
                outcome = "right" if search(service, text) == expected else "wrong"
            except hxman.HxmanError:
                outcome = "failed"
            outcomes.append((outcome, time.perf_counter() - started))
        return outcomes

    services = [SearchService(url) for _ in range(NODES)]
    for number, nodes in enumerate(service.store._nodes for service in services):
        nodes._chosen = nodes._all[number]
    right = [search(services[0], text) for text in texts]
    end = time.perf_counter() + SECONDS_OF_SEARCHING
    with ThreadPoolExecutor(NODES) as clients:
        running = clients.map(keep_searching, services)
        time.sleep(2)
        cluster.running()[node].kill()
        outcomes, waits = zip(*chain.from_iterable(running), strict=True)
    return len(outcomes), outcomes.count("failed"), outcomes.count("wrong"), max(waits)


def all_nodes(indexing, how):
    """Send every node a signal while the command runs, and see how it ends and resumes."""
    run, acknowledged = indexing.begun()
    nodes = cluster.running().values()
    started = time.perf_counter()
    for node in nodes:
        node.send_signal(how)
    sentence = run.communicate()[1].splitlines()[-1]
    in_a_run = time.perf_counter() - started
    started = time.perf_counter()
    search = [sys.executable, "-m", "hxman", "search", "a dog", "--collection", indexing.url]
    assert subprocess.run(search, capture_output=True, text=True).stderr.strip() == sentence
    of_a_search = time.perf_counter() - started
    if how == signal.SIGSTOP:
        for node in nodes:
            node.resume()
    cluster.start(NODES)
    added = indexing.run().communicate()[0].partition(", ")[0]
    return in_a_run, of_a_search, added, indexing.verdict(acknowledged), sentence


def main():
    data, work = folders(__doc__)
    indexing = IndexCommand(data, work)
    known = stand_ins.texts_of(data, "flickr8k-test")[:100:5]
    print_header("node killed", "items lost", "searches", "failed", "wrong", "longest, s")
    for node in range(NODES):
        lost = one_node_while_indexing(indexing, node)
        cluster.start(NODES)
        with stand_ins.known_texts(known):
            print_row(node, lost, *one_node_while_searching(indexing.url, list(dict(known)), node))
        cluster.start(NODES)
    print_header("all nodes", "index ends, s", "search ends, s", "rerun", "items lost", "sentence")
    for title, how in ("killed", signal.SIGKILL), ("frozen", signal.SIGSTOP):
        print_row(title, *all_nodes(indexing, how))
    cluster.ask("DELETE", f"{NAME}*")


if __name__ == "__main__":
    main()
