"""A bench folder's runs to its tables, plots and HTML report."""

import csv
import html
import io
from collections.abc import Sequence

from matplotlib.figure import Figure

from hxman.research.bench import plots
from hxman.research.bench.ablations import ABLATIONS
from hxman.research.bench.results import (
    FIRST_FORMAT_WITH_NDCG,
    FIRST_FORMAT_WITH_SEEN_UNSEEN,
    FORMAT_VERSION,
    JsonObject,
    ResultsFolder,
    write_json,
)
from hxman.research.bench.scoring import has_cutoffs
from hxman.research.bench.significance import paired_tests
from hxman.research.bench.summary import SummaryRow, has_seen_and_unseen, score_names, summarise
from hxman.research.bench.tables import (
    ReportTable,
    ablation_table,
    data_sets_table,
    score_table,
    time_table,
)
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
<ul>{remarks}</ul>
{body}
</html>
"""


def write_report(folder: ResultsFolder) -> list[JsonObject]:
    """Write every report from the runs in a folder, and return the rows of its table."""
    setup = folder.setup()
    rows = summarise(folder.runs(), setup["database_codes"])
    records = [row.as_record(setup) for row in rows]
    compared = [row for row in rows if row.method not in ABLATIONS]
    tables = []
    if compared:
        tables += [score_table(compared, setup, name) for name in score_names(setup)]
    ablations = ablation_table(summarise(folder.runs(), ["single"]))
    tables += [table for table in (time_table(compared), ablations) if table.rows]
    remarks = _remarks(setup, rows)

    drawings = []
    for name, figure in plots.figures(compared, setup).items():
        figure.savefig(folder.path / f"{name}.pdf")
        drawings.append(_as_inline_svg(figure))

    results = {"format": FORMAT_VERSION, "setup": setup, "results": records}
    write_json(folder.path / "results.json", results)
    texts = {
        "results.csv": _as_csv(records),
        "significance.csv": _as_csv([test._asdict() for test in paired_tests(rows)]),
        "results.md": _markdown_page(remarks, tables),
        "results.tex": as_latex(tables, remarks),
        "report.html": _html_page(remarks, tables, drawings),
    }
    for name, text in texts.items():
        replace_file(folder.path / name, text.encode(errors="replace"))
    return records


def write_data_sets_table(folder: ResultsFolder, others: Sequence[ResultsFolder]) -> None:
    """Write one table of this bench and others, in which a folder's name heads its columns."""
    benches = []
    remarks = []
    for bench in folder, *others:
        setup = bench.setup()
        rows = summarise(bench.runs(), setup["database_codes"])
        rows = [row for row in rows if row.method not in ABLATIONS]
        benches.append((bench.path.name, rows))
        remarks += [f"In {bench.path.name}: {remark}" for remark in _remarks(setup, rows)]
    tables = [data_sets_table(benches)]
    texts = {"md": _markdown_page(remarks, tables), "tex": as_latex(tables, remarks)}
    for suffix, text in texts.items():
        replace_file(folder.path / f"data-sets.{suffix}", text.encode(errors="replace"))


def _remarks(setup: JsonObject, rows: Sequence[SummaryRow]) -> list[str]:
    """Return what a reader must know of the data, the scores and single rows."""
    sizes = ", ".join(f"{count:,} {side}" for side, count in setup["pairs"].items())
    remarks = [
        f"Data: {setup['dataset']}, with {setup['labels']} labels.",
        f"Split: {setup['split']}. Pairs: {sizes}.",
        *(f"{side.capitalize()}: {given}." for side, given in setup["inputs"].items()),
        "mAP is over the whole database, with ties taken by expected value; ± is the standard "
        "deviation over seeds.",
        "Database codes come from one modality, unless a row says fused (from both) or learned "
        "(fitted in training).",
    ]
    remarks += [f"{row.name} is the method {row.method}." for row in rows if "HX_MAN" in row.name]
    remarks += [f"{row.method}: {row.changes}." for row in rows if row.changes]
    remarks += [
        f"{row.method} has runs that were not scored at these cut-offs; run it again."
        for row in rows
        if not all(has_cutoffs(run, setup["cutoffs"]) for run in row.runs)
    ]
    remarks += [
        f"{row.method} has runs from before nDCG was scored; delete their files and run it again."
        for row in rows
        if setup["cutoffs"] and any(run["format"] < FIRST_FORMAT_WITH_NDCG for run in row.runs)
    ]
    remarks += [
        f"{row.method} has runs from before training pairs and unseen pairs were scored apart; "
        "delete their files and run it again."
        for row in rows
        if has_seen_and_unseen(setup)
        and any(run["format"] < FIRST_FORMAT_WITH_SEEN_UNSEEN for run in row.runs)
    ]
    for row in rows:
        if row.notes:
            subject = f"{row.method}, {row.bits} bits" if row.bits else row.method
            remarks.append(f"* {subject}: {' '.join(row.notes)}")
    return list(dict.fromkeys(remarks))


def _as_inline_svg(figure: Figure) -> str:
    buffer = io.StringIO()
    figure.savefig(buffer, format="svg")
    document = buffer.getvalue()
    return document[document.index("<svg") :]


def _markdown_page(remarks: Sequence[str], tables: Sequence[ReportTable]) -> str:
    listed = "\n".join(f"- {html.escape(remark, quote=False)}" for remark in remarks)
    return "\n\n".join([listed, *map(as_markdown, tables)]) + "\n"


def _html_page(
    remarks: Sequence[str], tables: Sequence[ReportTable], drawings: Sequence[str]
) -> str:
    listed = "".join(f"<li>{html.escape(remark)}</li>" for remark in remarks)
    return _PAGE.format(remarks=listed, body="\n".join([*map(as_html, tables), *drawings]))


def _as_csv(records: Sequence[JsonObject]) -> str:
    text = io.StringIO()
    if records:
        writer = csv.DictWriter(text, list(records[0]))
        writer.writeheader()
        writer.writerows(records)
    return text.getvalue()
