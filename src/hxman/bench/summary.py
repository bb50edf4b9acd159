"""Runs to rows: each method and code length, over its seeds."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hxman import methods
from hxman.arrays import Floats
from hxman.bench.ablations import ABLATIONS
from hxman.bench.results import Record
from hxman.bench.scoring import DIRECTIONS

# With so few different codes in the database, a method has stopped telling items apart.
_COLLAPSED_CODES = 2


@dataclass(frozen=True)
class Row:
    method: str
    database_codes: str
    bits: int
    """0 for real vectors."""
    runs: list[Record]
    """Those that gave scores."""
    notes: list[str]

    @property
    def label(self) -> str:
        marks = [] if self.bits else ["real vectors"]
        if self.database_codes != "single":
            marks.append(self.database_codes)
        return f"{self.method} ({', '.join(marks)})" if marks else self.method

    def values(self, direction: str, score: str) -> Floats:
        """One score, or one curve, for each seed."""
        return np.array(
            [run["scores"][self.database_codes][direction][score] for run in self.runs], float
        )

    def map(self, direction: str) -> tuple[float | None, float | None]:
        """The mean over the seeds, and their standard deviation if there are several."""
        values = self.values(direction, "map")
        mean = float(values.mean()) if len(values) else None
        return mean, float(values.std(ddof=1)) if len(values) > 1 else None

    def as_record(self) -> Record:
        record: Record = {"method": self.method, "database_codes": self.database_codes}
        record |= {"bits": self.bits or None, "seeds": len(self.runs)}
        for direction in DIRECTIONS:
            record[direction], record[f"{direction}_spread"] = self.map(direction)
        return record | {"notes": " ".join(self.notes)}


def summarise(runs: Sequence[Record], kinds: Sequence[str]) -> list[Row]:
    """A method that has none of the `kinds` of database code is shown with its single ones."""
    groups: dict[tuple[str, int], list[Record]] = defaultdict(list)
    for run in runs:
        groups[run["method"], run["bits"]].append(run)
    order = {name: place for place, name in enumerate([*methods.names(), *ABLATIONS])}
    rows = []
    for method, bits in sorted(groups, key=lambda key: (order.get(key[0], len(order)), key)):
        scored = [run for run in groups[method, bits] if "error" not in run]
        offered = [
            kind for kind in kinds if scored and all(kind in run["scores"] for run in scored)
        ]
        notes = _notes(groups[method, bits])
        rows += [Row(method, kind, bits, scored, notes) for kind in offered or ["single"]]
    return rows


def _notes(runs: Sequence[Record]) -> list[str]:
    notes = [f"Failed: {run['error']}" for run in runs if "error" in run]
    notes += [
        f"Seed {run['seed']} collapsed: nearly every item has the same code."
        for run in runs
        if "error" not in run and run["distinct_codes"] <= _COLLAPSED_CODES
    ]
    return list(dict.fromkeys(notes))
