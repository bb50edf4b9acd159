"""The bench's tables, and each way of writing one."""

import html
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hxman.bench import scoring
from hxman.bench.ablations import ABLATIONS
from hxman.bench.results import Record
from hxman.bench.summary import Row

_LATEX_NAMES = {"\\": r"\textbackslash{}", "^": r"\^{}", "~": r"\~{}"}


@dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    rows: list[list[str]]

    def markdown(self) -> str:
        rows = self.header, ["---"] * len(self.header), *self.rows
        return "\n".join([f"**{self.title}**\n", *(f"| {' | '.join(row)} |" for row in rows)])

    def latex(self) -> str:
        def line(cells: Sequence[str]) -> str:
            return " & ".join(map(latex, cells)) + r" \\"

        columns = "l" + "c" * (len(self.header) - 1)
        return "\n".join(
            [
                rf"\begin{{table}}\centering\caption{{{latex(self.title)}}}",
                rf"\begin{{tabular}}{{{columns}}}\hline",
                line(self.header) + r" \hline",
                *map(line, self.rows),
                r"\hline\end{tabular}\end{table}",
            ]
        )

    def html(self) -> str:
        def line(tag: str, cells: Sequence[str]) -> str:
            return f"<tr>{''.join(f'<{tag}>{html.escape(cell)}</{tag}>' for cell in cells)}</tr>"

        body = line("th", self.header) + "".join(line("td", row) for row in self.rows)
        return f"<table><caption>{html.escape(self.title)}</caption>{body}</table>"


def map_table(rows: Sequence[Row], setup: Record, direction: str) -> Table:
    """The paper's Table 1. Real vectors have no length, so their score stands in every column."""
    lengths = sorted({row.bits for row in rows} - {0}) or [0]
    cells: dict[str, dict[int, str]] = {}
    for row in rows:
        cells.setdefault(row.label, {}).update(
            dict.fromkeys([row.bits] if row.bits else lengths, _map_cell(row, direction))
        )
    cells["chance"] = dict.fromkeys(lengths, f"{setup['chance'][direction]:.3f}")
    return Table(
        f"mAP, {direction.replace('_', ' ')}",
        ["method", *(f"{bits} bits" if bits else "real" for bits in lengths)],
        [[label, *(found.get(bits, "") for bits in lengths)] for label, found in cells.items()],
    )


def time_table(rows: Sequence[Row]) -> Table:
    """The paper's Table 2, at each method's shortest length."""
    timed = {row.method: row for row in reversed(rows) if row.runs and row.runs[0]["milliseconds"]}
    lines = []
    for row in reversed(timed.values()):
        query = [
            np.mean([run["milliseconds"][step] for run in row.runs])
            for step in ("encoding", "scan")
        ]
        training = np.mean([run["training_seconds"] for run in row.runs])
        lines.append(
            [row.method, str(row.bits or "real"), *(f"{t:.2f}" for t in query), f"{training:.1f}"]
        )
    return Table(
        f"Mean time of {scoring.TIMED_QUERIES} text queries for the top {scoring.TIMED_RESULTS} of "
        f"{scoring.TIMED_ITEMS:,} items, made by repeating the database. "
        "Encoding starts from features",
        ["method", "bits", "encoding, ms", "scan, ms", "tuning and training, s"],
        lines,
    )


def ablation_table(rows: Sequence[Row]) -> Table:
    """The paper's Table 3, on the same split as the others."""
    lengths = {row.bits for row in rows if row.method in ABLATIONS}
    titles = {"hxman": "whole"} | {name: ablation.title for name, ablation in ABLATIONS.items()}
    return Table(
        "mAP of HX_MAN with one change",
        ["network", "bits", *(direction.replace("_", " ") for direction in scoring.DIRECTIONS)],
        [
            [titles[row.method], str(row.bits), *(_map_cell(row, d) for d in scoring.DIRECTIONS)]
            for row in rows
            if row.method in titles and row.bits in lengths
        ],
    )


def _map_cell(row: Row, direction: str) -> str:
    mean, spread = row.map(direction)
    cell = "failed" if mean is None else f"{mean:.3f}"
    cell += "" if spread is None else f" ± {spread:.3f}"
    return cell + ("*" if row.notes else "")


def latex(text: str) -> str:
    """Text that stays text."""
    text = re.sub(r"[\\{}_&%#$^~]", lambda found: _LATEX_NAMES.get(found[0], "\\" + found[0]), text)
    return text.replace("±", r"$\pm$")
