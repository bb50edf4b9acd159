"""Runs to rows: each method and code length, over its seeds."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from hxman import methods
from hxman.research.bench.ablations import ABLATIONS, PLAIN, STATED
from hxman.research.bench.results import JsonObject
from hxman.research.bench.scoring import DIRECTIONS, SEEN_UNSEEN_SCORES
from hxman.util.arrays import Floats

# With so few different codes in the database, a method has stopped telling items apart.
_COLLAPSED_CODES = 2
_PROPER_NAMES: dict[str, str] = {name: name.upper() for name in methods.names()}
_PROPER_NAMES |= {"scm": "SCM-Seq", "scm-orth": "SCM-Orth", "seph": "SePH"}
# What follows the network's name, for each of the entrants that are HX_MAN.
_VARIANTS = {"hxman": "", STATED: ", as stated", PLAIN: ", plain"}
_VARIANTS |= {name: f", {ablation.title}" for name, ablation in ABLATIONS.items()}


@dataclass(frozen=True)
class SummaryRow:
    """The runs of one method at one code length, with one kind of database code."""

    method: str
    database_codes: str
    bits: int
    """0 for real vectors."""
    runs: list[JsonObject]
    """Those that gave scores."""
    failed: int
    notes: list[str]
    network: str
    """Which of the HX_MAN networks the method trained, if it is one of those entrants."""

    @property
    def name(self) -> str:
        """The method's name, as papers write it."""
        if self.method in _VARIANTS:
            return self.network + _VARIANTS[self.method]
        return _PROPER_NAMES.get(self.method, self.method)

    @property
    def label(self) -> str:
        """The name, with what sets this row apart from the method's others."""
        marks = [] if self.bits else ["real vectors"]
        if self.database_codes != "single":
            marks.append(self.database_codes)
        return f"{self.name} ({', '.join(marks)})" if marks else self.name

    @property
    def changes(self) -> str:
        """How the user had it depart from its defaults."""
        changes = (change for run in self.runs for change in run.get("changed", ()))
        return ", ".join(dict.fromkeys(changes))

    def values(self, direction: str, score: str) -> Floats:
        """Return one score, or one curve, for each seed; NaN where a run does not have it."""
        return np.array(
            [run["scores"][self.database_codes][direction].get(score) for run in self.runs], float
        )

    def score(self, direction: str, name: str) -> tuple[float | None, float | None]:
        """Return the mean over the seeds, and their standard deviation if there are several."""
        values = self.values(direction, name)
        if not len(values) or np.isnan(values).any():
            return None, None
        deviation = float(values.std(ddof=1)) if len(values) > 1 else None
        return float(values.mean()), deviation

    def as_record(self, setup: JsonObject) -> JsonObject:
        """Return the row as results.json holds it, and as `run_bench` returns it."""
        record: JsonObject = {"method": self.method, "database_codes": self.database_codes}
        record |= {"bits": self.bits or None, "seeds": len(self.runs)}
        for name, direction in product(score_names(setup), DIRECTIONS):
            key = direction if name == "map" else f"{direction}_{name}"
            record[key], record[f"{key}_spread"] = self.score(direction, name)
        return record | {"notes": " ".join(self.notes), "failed": self.failed}


def has_seen_and_unseen(setup: JsonObject) -> bool:
    """Tell whether the database has both training pairs and others."""
    seen: int = setup.get("seen", 0)  # Before format 4 it was not stated.
    return 0 < seen < int(setup["pairs"]["database"])


def score_names(setup: JsonObject) -> list[str]:
    """Return the names of the scores that the reports show."""
    names = ["map"]
    names += [f"{name}@{k}" for k in setup["cutoffs"] for name in ("map", "precision", "ndcg")]
    if has_seen_and_unseen(setup):
        names += SEEN_UNSEEN_SCORES
    return names


def summarise(runs: Sequence[JsonObject], kinds: Sequence[str]) -> list[SummaryRow]:
    """Group runs into rows. A method with none of these `kinds` of code shows its single ones."""
    groups: dict[tuple[str, int], list[JsonObject]] = defaultdict(list)
    for run in runs:
        groups[run["method"], run["bits"]].append(run)
    known = STATED, PLAIN, *methods.names(), *ABLATIONS
    order = {name: place for place, name in enumerate(known)}
    rows = []
    for method, bits in sorted(groups, key=lambda key: (order.get(key[0], len(order)), key)):
        group = groups[method, bits]
        scored = [run for run in group if "error" not in run]
        offered = [kind for kind in kinds if any(kind in run["scores"] for run in scored)]
        failed = len(group) - len(scored)
        notes = _notes(group)
        lacks_fused = any("fused" not in run["scores"] for run in scored)
        if "fused" in kinds and lacks_fused and _has_pair_coder(method):
            notes.append("Some or all runs have no fused codes yet; name the method again.")
        network = _network_name([run for run in runs if run["method"] == method])
        for kind in offered or ["single"]:
            of_kind = [run for run in scored if kind in run["scores"]]
            rows.append(SummaryRow(method, kind, bits, of_kind, failed, notes, network))
    return rows


def _has_pair_coder(name: str) -> bool:
    return any(methods.create(known).needs_validation for known in methods.names() if known == name)


def _network_name(runs: Sequence[JsonObject]) -> str:
    """Only the paper's own network has the paper's name."""
    settings: JsonObject = next((run["settings"] for run in runs if "settings" in run), {})
    if not settings:  # Every run has failed, so the network is not known.
        return "hxman"
    if settings.get("preset") == "default":
        return "HX_MAN-VL"
    if settings.get("head") == "labels":
        return "HX_MAN+"
    return "HX_MAN"


def _notes(runs: Sequence[JsonObject]) -> list[str]:
    notes = [f"Failed: {run['error']}" for run in runs if "error" in run]
    notes += [
        f"Seed {run['seed']} collapsed: nearly every item has the same code."
        for run in runs
        if "error" not in run and run["distinct_codes"] <= _COLLAPSED_CODES
    ]
    return list(dict.fromkeys(notes))
