"""Timing in turns, so that a slow moment of the machine falls on every side alike."""

import statistics
import time

TURNS, SECONDS_A_TURN = 3, 0.25


def milliseconds(*calls):
    """The median time of each call."""
    times = [[] for _ in calls]
    for _ in range(TURNS):
        for call, own in zip(calls, times, strict=True):
            time.sleep(0.2)  # The other side's threads spin for a while.
            deadline = time.perf_counter() + SECONDS_A_TURN
            while (started := time.perf_counter()) < deadline:
                call()
                own.append(time.perf_counter() - started)
    return [1000 * statistics.median(own) for own in times]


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
