"""What the benchmarks of speed do alike."""

import argparse
import statistics
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import httpx

TURNS, SECONDS_A_TURN = 3, 0.25


def milliseconds(*calls):
    """The median time of each call. They take turns, so a slow moment falls on all alike."""
    times = [[] for _ in calls]
    for _ in range(TURNS):
        for call, own in zip(calls, times, strict=True):
            time.sleep(0.2)  # The other side's threads spin for a while.
            deadline = time.perf_counter() + SECONDS_A_TURN
            while (started := time.perf_counter()) < deadline:
                call()
                own.append(time.perf_counter() - started)
    return [1000 * statistics.median(own) for own in times]


class Run(NamedTuple):
    seconds: float
    megabytes: float
    output: str


_REPORT_PEAK = """import atexit
atexit.register(lambda: print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]))
"""


def run_python(script, *arguments):
    """In a new process. Its peak of resident memory is read as Linux gives it."""
    started = time.perf_counter()
    command = [sys.executable, "-c", _REPORT_PEAK + script, *map(str, arguments)]
    output, _, peak = subprocess.check_output(command, text=True).rstrip().rpartition("\n")
    return Run(time.perf_counter() - started, int(peak) / 1000, output)


def run_hxman(*arguments):
    return run_python("from hxman.cli import main; main()", *arguments)


@contextmanager
def served(collection, *flags):
    """The address of a server that is ready."""
    command = [sys.executable, "-m", "hxman", "serve", "--port=0", "--quiet", *flags]
    with subprocess.Popen([*command, "--collection", collection], stdout=subprocess.PIPE) as server:
        try:
            address = server.stdout.readline().split()[2].decode()
            while not httpx.get(f"{address}api/ready", timeout=60, trust_env=False).is_success:
                time.sleep(0.5)
            yield address
        finally:
            server.terminate()


def folders(description):
    """DATA, and where large collections are kept between benchmarks."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="holds embeddings, flickr8k and mirflickr")
    parser.add_argument("--work", type=Path, default=Path("build/bench"))
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    return options.data.resolve(), options.work.resolve()


def print_header(*names):
    print(flush=True)
    print_row(*names)
    print_row(*["---"] * len(names))


def print_row(*cells):
    def shown(cell):
        if not isinstance(cell, float):
            return str(cell)
        return f"{cell:,.0f}" if cell >= 100 else f"{cell:#.3g}"

    print(f"| {' | '.join(map(shown, cells))} |", flush=True)
