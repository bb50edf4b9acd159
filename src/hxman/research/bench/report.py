"""A bench folder's runs to its tables, plots and HTML report."""

import csv
import html
import io
from collections.abc import Sequence

from hxman.research.bench import plots
from hxman.research.bench.ablations import ABLATIONS
from hxman.research.bench.results import FORMAT_VERSION, Record, ResultsFolder, write_json
from hxman.research.bench.scoring import has_cutoffs
from hxman.research.bench.summary import Row, score_names, summarise
from hxman.research.bench.tables import ablation_table, score_table, time_table
from hxman.research.bench.typesetting import as_html, as_latex, as_markdown
from hxman.util.files import replace_file

_PAGE = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>hxman bench</title>
<style>
body {{ font: 15px/1.5 system-ui, sans-serif; max-width: 62em; margin: 2em auto; padding: 0 1em }}
table {{ border-collapse: collapse; margin: 1.5rem 0; font-variant-numeric: tabular-nums }}
caption {{ text-align: left; font-weight: 600; padding-bottom: .4rem }}
tbody + tbody {{ border-top: 2px solid #bbb }}
th, td {{ padding: .25rem 1.5rem .25rem 0; border-bottom: 1px solid #ddd; text-align: left }}
svg {{ width: 100%; height: auto }}
</style>
<h1>hxman bench</h1>
<ul>{facts}</ul>
{body}
</html>
"""


def write_report(folder: ResultsFolder) -> list[Record]:
    setup = folder.setup()
    rows = summarise(folder.runs(), setup["database_codes"])
    records = [row.as_record(setup["cutoffs"]) for row in rows]
    raced = [row for row in rows if row.method not in ABLATIONS]
    tables = [score_table(raced, setup, name) for name in score_names(setup["cutoffs"]) if raced]
    tables += [table for table in (time_table(raced), ablation_table(rows)) if table.rows]
    facts = _facts(setup, rows)

    def write(name: str, text: str) -> None:
        replace_file(folder.path / name, text.encode(errors="replace"))

    drawings = []
    for name, figure in plots.figures(raced, setup).items():
        figure.savefig(folder.path / f"{name}.pdf")
        figure.savefig(svg := io.StringIO(), format="svg")
        drawings.append(svg.getvalue()[svg.getvalue().index("<svg") :])

    write_json(
        folder.path / "results.json", {"format": FORMAT_VERSION, "setup": setup, "results": records}
    )
    write("results.csv", _as_csv(records))
    listed = "\n".join(f"- {html.escape(fact, quote=False)}" for fact in facts)
    write("results.md", "\n\n".join([listed, *(as_markdown(table) for table in tables)]) + "\n")
    write("results.tex", as_latex(tables, facts))
    items = "".join(f"<li>{html.escape(fact)}</li>" for fact in facts)
    write(
        "report.html",
        _PAGE.format(facts=items, body="\n".join([*map(as_html, tables), *drawings])),
    )
    return records


def _facts(setup: Record, rows: Sequence[Row]) -> list[str]:
    sizes = ", ".join(f"{count:,} {side}" for side, count in setup["pairs"].items())
    return [
        f"Data: {setup['dataset']}, with {setup['labels']} labels.",
        f"Split: {setup['split']}. Pairs: {sizes}.",
        *(f"{side.capitalize()}: {given}." for side, given in setup["inputs"].items()),
        "mAP is over the whole database, with ties taken by expected value; ± is the standard "
        "deviation over seeds.",
        "Database codes come from one modality, unless a row says fused (from both) or learned "
        "(fitted in training).",
        *dict.fromkeys(f"{row.method}: {row.changes}." for row in rows if row.changes),
        *dict.fromkeys(
            f"{row.method} has runs that were not scored at these cut-offs; run it again."
            for row in rows
            if not all(has_cutoffs(run, setup["cutoffs"]) for run in row.runs)
        ),
        *dict.fromkeys(
            f"* {row.method}{f', {row.bits} bits' if row.bits else ''}: {' '.join(row.notes)}"
            for row in rows
            if row.notes
        ),
    ]


def _as_csv(records: Sequence[Record]) -> str:
    text = io.StringIO()
    if records:
        writer = csv.DictWriter(text, list(records[0]))
        writer.writeheader()
        writer.writerows(records)
    return text.getvalue()
