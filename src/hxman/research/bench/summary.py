"""Runs to rows: each method and code length, over its seeds."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from hxman import methods
from hxman.research.bench.ablations import ABLATIONS, STATED
from hxman.research.bench.results import Record
from hxman.research.bench.scoring import DIRECTIONS
from hxman.util.arrays import Floats

# With so few different codes in the database, a method has stopped telling items apart.
_COLLAPSED_CODES = 2
_PROPER_NAMES = {name: name.upper() for name in methods.names()}
_PROPER_NAMES |= {"hxman": "HX_MAN", "scm": "SCM-Seq", "scm-orth": "SCM-Orth", "seph": "SePH"}
_PROPER_NAMES |= {name: f"HX_MAN, {ablation.title}" for name, ablation in ABLATIONS.items()}
_PROPER_NAMES[STATED] = "HX_MAN, as stated"


@dataclass(frozen=True)
class Row:
    method: str
    database_codes: str
    bits: int
    """0 for real vectors."""
    runs: list[Record]
    """Those that gave scores."""
    failed: int
    notes: list[str]

    @property
    def name(self) -> str:
        """As papers write it."""
        return _PROPER_NAMES.get(self.method, self.method)

    @property
    def label(self) -> str:
        marks = [] if self.bits else ["real vectors"]
        if self.database_codes != "single":
            marks.append(self.database_codes)
        return f"{self.name} ({', '.join(marks)})" if marks else self.name

    @property
    def changes(self) -> str:
        """How the user had it depart from its defaults."""
        return ", ".join(dict.fromkeys(c for run in self.runs for c in run.get("changed", ())))

    def values(self, direction: str, score: str) -> Floats:
        """One score, or one curve, for each seed; NaN where a run does not have it."""
        return np.array(
            [run["scores"][self.database_codes][direction].get(score) for run in self.runs], float
        )

    def score(self, direction: str, name: str) -> tuple[float | None, float | None]:
        """The mean over the seeds, and their standard deviation if there are several."""
        values = self.values(direction, name)
        if not len(values) or np.isnan(values).any():
            return None, None
        return float(values.mean()), float(values.std(ddof=1)) if len(values) > 1 else None

    def as_record(self, cutoffs: Sequence[int]) -> Record:
        record: Record = {"method": self.method, "database_codes": self.database_codes}
        record |= {"bits": self.bits or None, "seeds": len(self.runs)}
        for name, direction in product(score_names(cutoffs), DIRECTIONS):
            key = direction if name == "map" else f"{direction}_{name}"
            record[key], record[f"{key}_spread"] = self.score(direction, name)
        return record | {"notes": " ".join(self.notes), "failed": self.failed}


def score_names(cutoffs: Sequence[int]) -> list[str]:
    return ["map", *(f"{name}@{k}" for k in cutoffs for name in ("map", "precision"))]


def summarise(runs: Sequence[Record], kinds: Sequence[str]) -> list[Row]:
    """A method that has none of the `kinds` of database code is shown with its single ones."""
    groups: dict[tuple[str, int], list[Record]] = defaultdict(list)
    for run in runs:
        groups[run["method"], run["bits"]].append(run)
    order = {name: place for place, name in enumerate([STATED, *methods.names(), *ABLATIONS])}
    rows = []
    for method, bits in sorted(groups, key=lambda key: (order.get(key[0], len(order)), key)):
        scored = [run for run in groups[method, bits] if "error" not in run]
        offered = [
            kind for kind in kinds if scored and all(kind in run["scores"] for run in scored)
        ]
        failed, notes = len(groups[method, bits]) - len(scored), _notes(groups[method, bits])
        rows += [Row(method, kind, bits, scored, failed, notes) for kind in offered or ["single"]]
    return rows


def _notes(runs: Sequence[Record]) -> list[str]:
    notes = [f"Failed: {run['error']}" for run in runs if "error" in run]
    notes += [
        f"Seed {run['seed']} collapsed: nearly every item has the same code."
        for run in runs
        if "error" not in run and run["distinct_codes"] <= _COLLAPSED_CODES
    ]
    return list(dict.fromkeys(notes))
