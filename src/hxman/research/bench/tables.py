"""What the bench's tables hold."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from hxman.research.bench import scoring
from hxman.research.bench.ablations import ABLATIONS
from hxman.research.bench.results import JsonObject
from hxman.research.bench.summary import SummaryRow

_DIRECTION_TITLES = tuple(
    direction.replace("_", " ").capitalize() for direction in scoring.DIRECTIONS
)
_KINDS = {
    "single": "",
    "real": "Real vectors have no length, and are ranked by cosine.",
    "fused": "Fused: the database is coded from both sides of each pair.",
    "learned": "Learned: the database has the codes that training fitted.",
}


class TableCell(NamedTuple):
    """One cell of a table, before it is typeset."""

    text: str
    deviation: str = ""
    is_best: bool = False
    has_note: bool = False


@dataclass(frozen=True)
class ReportTable:
    """One table of the reports, before it is typeset."""

    key: str
    title: str
    header: list[str]
    blocks: list[list[list[TableCell]]]
    """Rows, in groups that are ruled off from each other."""
    spans: Sequence[str] = ()
    """Headings that share the columns after the first equally."""
    notes: Sequence[str] = ()
    """What a reader needs who sees this table alone."""

    @property
    def rows(self) -> list[list[TableCell]]:
        """The rows of all its blocks."""
        return [row for block in self.blocks for row in block]


def score_table(rows: Sequence[SummaryRow], setup: JsonObject, score: str) -> ReportTable:
    """Make the paper's Table 1. Only rows with one kind of database compete for the bold."""
    lengths = sorted({row.bits for row in rows} - {0}) or [0]
    columns = [*product(scoring.DIRECTIONS, lengths)]
    kinds: dict[str, list[SummaryRow]] = defaultdict(list)
    for row in rows:
        kinds[_kind(row)].append(row)
    blocks = [_block(kinds[kind], columns, score) for kind in _KINDS if kind in kinds]
    if score == "map":
        chances = [TableCell(f"{setup['chance'][direction]:.3f}") for direction, _ in columns]
        blocks.append([[TableCell("Chance"), *chances]])

    title = _score_title(setup, score)
    header = ["Method", *(f"{bits} bits" if bits else "real" for _, bits in columns)]
    legend = ["The best of each group is in bold."]
    legend += [meaning for kind, meaning in _KINDS.items() if kind in kinds and meaning]
    return ReportTable(score, title, header, blocks, _DIRECTION_TITLES, [*legend, *_notes(rows)])


def data_sets_table(benches: Sequence[tuple[str, Sequence[SummaryRow]]]) -> ReportTable:
    """Make one table of mAP from the rows of several benches, each with its heading."""
    every = [row for _, rows in benches for row in rows]
    lengths = sorted({row.bits for row in every} - {0}) or [0]
    blocks = []
    for direction, title in zip(scoring.DIRECTIONS, _DIRECTION_TITLES, strict=True):
        columns = [(direction, bits) for bits in lengths]
        blocks.append([[TableCell(title), *[TableCell("")] * (len(benches) * len(lengths))]])
        for kind in _KINDS:
            lines = {row.label: [TableCell(row.label)] for row in every if _kind(row) == kind}
            for _, rows in benches:
                block = _block([row for row in rows if _kind(row) == kind], columns, "map")
                cells = {line[0].text: line[1:] for line in block}
                for label, line in lines.items():
                    line += cells.get(label, [TableCell("-")] * len(lengths))
            if lines:
                blocks.append(list(lines.values()))
    header = ["Method", *(f"{bits} bits" if bits else "real" for _ in benches for bits in lengths)]
    notes = ["The best of each group is in bold."]
    notes += [f"In {name}: {note}" for name, rows in benches for note in _notes(rows)]
    names = [name for name, _ in benches]
    return ReportTable("data-sets", "mAP on each data set", header, blocks, names, notes)


def time_table(rows: Sequence[SummaryRow]) -> ReportTable:
    """Make the paper's Table 2, at each method's shortest length."""
    timed: dict[str, SummaryRow] = {}
    for row in rows:
        if row.runs and row.runs[0]["milliseconds"]:
            timed.setdefault(row.name, row)
    lines = []
    for name, row in timed.items():
        encoding = np.mean([run["milliseconds"]["encoding"] for run in row.runs])
        scan = np.mean([run["milliseconds"]["scan"] for run in row.runs])
        training = np.mean([run["training_seconds"] for run in row.runs])
        texts = (name, str(row.bits or "real"), f"{encoding:.2f}", f"{scan:.2f}", f"{training:.1f}")
        lines.append([TableCell(text) for text in texts])
    return ReportTable(
        "time",
        f"Mean time of {scoring.TIMED_QUERIES} text queries for the top {scoring.TIMED_RESULTS} of "
        f"{scoring.TIMED_ITEMS:,} items, made by repeating the database. "
        "Encoding starts from features",
        ["Method", "Bits", "Encoding, ms", "Scan, ms", "Tuning and training, s"],
        [lines],
    )


def ablation_table(rows: Sequence[SummaryRow]) -> ReportTable:
    """Make the paper's Table 3, on the same split as the others."""
    lengths = {row.bits for row in rows if row.method in ABLATIONS}
    titles = {"hxman": "whole"} | {name: ablation.title for name, ablation in ABLATIONS.items()}
    rows = [row for row in rows if row.method in titles and row.bits in lengths]
    lines = [
        [
            TableCell(titles[row.method]),
            TableCell(str(row.bits)),
            *(_cell(row, direction, "map") for direction in scoring.DIRECTIONS),
        ]
        for row in rows
    ]
    network = rows[0].network if rows else ""
    title = f"mAP of {network} with one change"
    header = ["Network", "Bits", *_DIRECTION_TITLES]
    return ReportTable("ablations", title, header, [lines], notes=_notes(rows))


def _score_title(setup: JsonObject, score: str) -> str:
    queries = f"{setup['pairs']['queries']:,} queries"
    database = setup["pairs"]["database"]
    if score == "map_seen":
        return f"mAP of {queries} among the database's {setup['seen']:,} training pairs"
    if score == "map_unseen":
        return f"mAP of {queries} among the database's {database - setup['seen']:,} unseen pairs"
    name, at, k = score.partition("@")
    name = {"map": "mAP", "precision": "Precision", "ndcg": "nDCG"}[name]
    return f"{name}{at}{k} of {queries} among {database:,} pairs"


def _kind(row: SummaryRow) -> str:
    return row.database_codes if row.bits else "real"


def _block(
    rows: Sequence[SummaryRow], columns: Sequence[tuple[str, int]], score: str
) -> list[list[TableCell]]:
    """Real vectors have no length, so their score stands in every column."""
    lines = {row.label: [TableCell(row.label)] for row in rows}
    for direction, bits in columns:
        cells = {row.label: _cell(row, direction, score) for row in rows if row.bits in (0, bits)}
        scores = [cell.text for cell in cells.values() if cell.text[0].isdigit()]
        best = max(scores) if len(scores) > 1 else None  # As printed, so that ties look alike.
        for label, line in lines.items():
            cell = cells.get(label, TableCell("-"))
            line.append(cell._replace(is_best=cell.text == best))
    return list(lines.values())


def _cell(row: SummaryRow, direction: str, score: str) -> TableCell:
    mean, deviation = row.score(direction, score)
    if mean is not None:
        text = f"{mean:.3f}"
    elif row.runs:
        text = "-"
    else:
        text = "failed"
    return TableCell(
        text, "" if deviation is None else f"{deviation:.3f}", has_note=bool(row.notes)
    )


def _notes(rows: Sequence[SummaryRow]) -> list[str]:
    counts = sorted({len(row.runs) for row in rows} - {0, 1})
    seeds = f"± is the standard deviation over {' or '.join(map(str, counts))} seeds."
    notes = [seeds] if counts else []
    notes += [f"{row.name}: {row.changes}." for row in rows if row.changes]
    notes += [f"* {row.name}: {note}" for row in rows for note in row.notes]
    return list(dict.fromkeys(notes))
