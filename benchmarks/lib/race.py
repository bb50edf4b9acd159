"""The figures of the race against other engines, which each benchmark leaves in the work folder."""

import json
from typing import NamedTuple

from benchmarks.lib.reporting import print_row

FILE = "race.json"


class Figure(NamedTuple):
    """One piece of work, as hxman and as a peer does it."""

    work: str
    unit: str
    """With a rate, which ends in "a second", more is better. With any other, less is."""
    ours: float
    peer: str
    theirs: float
    goal: float
    """The lead that hxman aims at."""
    remark: str = ""

    @property
    def lead(self):
        """How many times better hxman does."""
        is_a_rate = self.unit.endswith("a second")
        return self.ours / self.theirs if is_a_rate else self.theirs / self.ours


def recorded(work):
    """Return the figures so far."""
    file = work / FILE
    return [Figure(*cells) for cells in json.loads(file.read_text())] if file.exists() else []


def record(work, figure):
    """Print a figure, and keep it in place of an earlier one for the same work and peer."""
    print_row(*figure)
    figures = {(kept.work, kept.peer): kept for kept in [*recorded(work), figure]}
    (work / FILE).write_text(json.dumps(list(figures.values())))
