"""The CPU time of the sentence model: for its loading, for a query, and for many titles."""

import csv
import statistics
import time

from threadpoolctl import threadpool_limits

from benchmarks.lib.command import folders
from benchmarks.lib.reporting import print_header, print_row
from benchmarks.lib.timing import run_python
from hxman.encoders import hub, sentences
from hxman.models import meaning

QUERIES = 200
TITLES = 1000
PROCESSES = 7
# The backbone needs the tokenizers library anyway, so its import is not counted.
FIRST_QUERY = """import time, threadpoolctl, tokenizers
from hxman.models import meaning
threadpoolctl.threadpool_limits(1)
started = time.process_time()
meaning.coded_query("two dogs play in the snow")
print(time.process_time() - started)
"""


def column(table, name):
    with table.open(newline="", encoding="utf-8") as file:
        return list(dict.fromkeys(row[name] for row in csv.DictReader(file)))


def cpu_seconds(texts):
    started = time.process_time()
    meaning.coded_texts(texts)
    return time.process_time() - started


def main():
    data, _ = folders(__doc__)
    folder = hub.fetched(*sentences.ENGLISH, sentences.FILES)
    queries = column(data / "hardware/train-judgements.csv", "query")[:QUERIES]
    titles = column(data / "hardware/train-products.csv", "text")[:TITLES]
    first_queries = [float(run_python(FIRST_QUERY).output) for _ in range(PROCESSES)]
    with threadpool_limits(1):
        later_queries = [cpu_seconds([query]) for query in queries]
        all_titles = cpu_seconds(titles)
    print_header("work", "cost")
    print_row("download, MB", sum((folder / name).stat().st_size for name in sentences.FILES) / 1e6)
    print_row("loading and the first query, ms", 1000 * statistics.median(first_queries))
    print_row("a later query, ms", 1000 * statistics.median(later_queries))
    print_row(f"{TITLES:,} titles, seconds", all_titles)


if __name__ == "__main__":
    main()
