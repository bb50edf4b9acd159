"""Timing calls, commands and servers."""

import statistics
import subprocess
import sys
import time
from contextlib import contextmanager
from typing import NamedTuple

import httpx

ROUNDS = 3
SECONDS_A_ROUND = 0.25
# A library's threads spin for a while after its last call, and would slow the next one's.
SECONDS_TO_SETTLE = 0.2

_REPORT_PEAK = """import atexit
atexit.register(lambda: print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]))
"""


def milliseconds(*calls):
    """Return the median time of each call. They alternate, so a slow moment falls on all alike."""
    times = [[] for _ in calls]
    for _ in range(ROUNDS):
        for call, samples in zip(calls, times, strict=True):
            time.sleep(SECONDS_TO_SETTLE)
            deadline = time.perf_counter() + SECONDS_A_ROUND
            while (started := time.perf_counter()) < deadline:
                call()
                samples.append(time.perf_counter() - started)
    return [1000 * statistics.median(samples) for samples in times]


def timed(call, *arguments, **options):
    """Return the result of one call, and its milliseconds."""
    started = time.perf_counter()
    result = call(*arguments, **options)
    return result, 1000 * (time.perf_counter() - started)


class FinishedProcess(NamedTuple):
    """How long a process took, its peak of resident memory, and what it printed."""

    seconds: float
    megabytes: float
    output: str


def run_python(script, *arguments):
    """Run a script in a new process. Its peak of memory is read as Linux gives it."""
    started = time.perf_counter()
    command = [sys.executable, "-c", _REPORT_PEAK + script, *map(str, arguments)]
    output, _, peak = subprocess.check_output(command, text=True).rstrip().rpartition("\n")
    return FinishedProcess(time.perf_counter() - started, int(peak) / 1000, output)


def run_hxman(*arguments):
    """Run the command in a new process."""
    return run_python("from hxman.cli import main; main()", *arguments)


@contextmanager
def served(collection, *flags):
    """Serve a collection, and yield the address once the server is ready."""
    command = [sys.executable, "-m", "hxman", "serve", "--port=0", "--quiet", *flags]
    with subprocess.Popen([*command, "--collection", collection], stdout=subprocess.PIPE) as server:
        try:
            address = server.stdout.readline().split()[2].decode()
            while not httpx.get(f"{address}api/ready", timeout=60, trust_env=False).is_success:
                time.sleep(0.5)
            yield address
        finally:
            server.terminate()
