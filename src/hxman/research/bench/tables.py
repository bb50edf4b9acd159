"""What the bench's tables hold."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from hxman.research.bench import scoring
from hxman.research.bench.ablations import ABLATIONS
from hxman.research.bench.results import Record
from hxman.research.bench.summary import Row

_WAYS = tuple(direction.replace("_", " ").capitalize() for direction in scoring.DIRECTIONS)
_KINDS = {
    "single": "",
    "real": "Real vectors have no length, and are ranked by cosine.",
    "fused": "Fused: the database is coded from both sides of each pair.",
    "learned": "Learned: the database has the codes that training fitted.",
}


class Cell(NamedTuple):
    text: str
    deviation: str = ""
    is_best: bool = False
    has_note: bool = False


@dataclass(frozen=True)
class Table:
    key: str
    title: str
    header: list[str]
    blocks: list[list[list[Cell]]]
    """Rows, in groups that are ruled off from each other."""
    spans: Sequence[str] = ()
    """Headings that share the columns after the first equally."""
    notes: Sequence[str] = ()
    """What a reader needs who sees this table alone."""

    @property
    def rows(self) -> list[list[Cell]]:
        return [row for block in self.blocks for row in block]


def score_table(rows: Sequence[Row], setup: Record, score: str) -> Table:
    """The paper's Table 1. Only rows with the same kind of database compete for the bold."""
    lengths = sorted({row.bits for row in rows} - {0}) or [0]
    columns = [*product(scoring.DIRECTIONS, lengths)]
    kinds: dict[str, list[Row]] = defaultdict(list)
    for row in rows:
        kinds[row.database_codes if row.bits else "real"].append(row)
    blocks = [_block(kinds[kind], columns, score) for kind in _KINDS if kind in kinds]
    if score == "map":
        blocks.append([[Cell("Chance"), *(Cell(f"{setup['chance'][d]:.3f}") for d, _ in columns)]])

    name, _, k = score.partition("@")
    name, pairs = {"map": "mAP", "precision": "Precision"}[name], setup["pairs"]
    title = f"{name}@{k}" if k else name
    title += f" of {pairs['queries']:,} queries among {pairs['database']:,} pairs"
    header = ["Method", *(f"{bits} bits" if bits else "real" for _, bits in columns)]
    legend = ["The best of each group is in bold.", *(_KINDS[k] for k in _KINDS if k in kinds)]
    return Table(score, title, header, blocks, _WAYS, [*filter(None, legend), *_notes(rows)])


def time_table(rows: Sequence[Row]) -> Table:
    """The paper's Table 2, at each method's shortest length."""
    timed: dict[str, Row] = {}
    for row in rows:
        if row.runs and row.runs[0]["milliseconds"]:
            timed.setdefault(row.name, row)
    lines = []
    for name, row in timed.items():
        query = [
            np.mean([run["milliseconds"][step] for run in row.runs])
            for step in ("encoding", "scan")
        ]
        training = np.mean([run["training_seconds"] for run in row.runs])
        texts = name, str(row.bits or "real"), *(f"{t:.2f}" for t in query), f"{training:.1f}"
        lines.append([*map(Cell, texts)])
    return Table(
        "time",
        f"Mean time of {scoring.TIMED_QUERIES} text queries for the top {scoring.TIMED_RESULTS} of "
        f"{scoring.TIMED_ITEMS:,} items, made by repeating the database. "
        "Encoding starts from features",
        ["Method", "Bits", "Encoding, ms", "Scan, ms", "Tuning and training, s"],
        [lines],
    )


def ablation_table(rows: Sequence[Row]) -> Table:
    """The paper's Table 3, on the same split as the others."""
    lengths = {row.bits for row in rows if row.method in ABLATIONS}
    titles = {"hxman": "whole"} | {name: ablation.title for name, ablation in ABLATIONS.items()}
    rows = [row for row in rows if row.method in titles and row.bits in lengths]
    lines = [
        [
            Cell(titles[row.method]),
            Cell(str(row.bits)),
            *(_cell(row, direction, "map") for direction in scoring.DIRECTIONS),
        ]
        for row in rows
    ]
    title, header = "mAP of HX_MAN with one change", ["Network", "Bits", *_WAYS]
    return Table("ablations", title, header, [lines], notes=_notes(rows))


def _block(rows: Sequence[Row], columns: Sequence[tuple[str, int]], score: str) -> list[list[Cell]]:
    """Real vectors have no length, so their score stands in every column."""
    lines = {row.label: [Cell(row.label)] for row in rows}
    for direction, bits in columns:
        cells = {row.label: _cell(row, direction, score) for row in rows if row.bits in (0, bits)}
        scores = [cell.text for cell in cells.values() if cell.text[0].isdigit()]
        best = max(scores) if len(scores) > 1 else None  # As printed, so that ties look alike.
        for label, line in lines.items():
            cell = cells.get(label, Cell("-"))
            line.append(cell._replace(is_best=cell.text == best))
    return list(lines.values())


def _cell(row: Row, direction: str, score: str) -> Cell:
    mean, deviation = row.score(direction, score)
    text = f"{mean:.3f}" if mean is not None else "-" if row.runs else "failed"
    return Cell(text, "" if deviation is None else f"{deviation:.3f}", has_note=bool(row.notes))


def _notes(rows: Sequence[Row]) -> list[str]:
    counts = sorted({len(row.runs) for row in rows} - {0, 1})
    seeds = f"± is the standard deviation over {' or '.join(map(str, counts))} seeds."
    notes = [seeds] if counts else []
    notes += [f"{row.name}: {row.changes}." for row in rows if row.changes]
    notes += [f"* {row.name}: {note}" for row in rows for note in row.notes]
    return list(dict.fromkeys(notes))
