"""Printing results as Markdown tables, and keeping them between runs."""

import json
from pathlib import Path


def print_header(*names):
    """Start a table with these columns."""
    print(flush=True)
    print_row(*names)
    print_row(*["---"] * len(names))


def print_row(*cells):
    """Print one row. A float gets three significant digits, or all those before its point."""
    print(f"| {' | '.join(map(_formatted, cells))} |", flush=True)


def _formatted(cell):
    if not isinstance(cell, float):
        return str(cell)
    return f"{cell:,.0f}" if cell >= 100 else f"{cell:#.3g}"


def print_table(header, rows, number_format):
    """Print a whole table. `rows` maps a name to its cells, and a cell is a list of numbers."""
    print_header(*header)
    for name, cells in rows.items():
        texts = [" / ".join(format(number, number_format) for number in cell) for cell in cells]
        print_row(name, *texts)


def remembered(folder, name, measure):
    """Return what `measure` gives. A file keeps it, so a stopped benchmark goes on from there."""
    file = Path(folder) / f"{name}.json"
    if not file.exists():
        result = json.dumps(measure())
        print(name, result, flush=True)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(result)
    return json.loads(file.read_text())
