"""A table in Markdown, HTML and LaTeX."""

import html
from collections.abc import Sequence
from itertools import zip_longest

from hxman.research.bench.tables import ReportTable, TableCell

_LATEX = str.maketrans(
    {character: "\\" + character for character in "{}_&%#$"}
    | {"\\": r"\textbackslash{}", "^": r"\^{}", "~": r"\~{}", "±": r"$\pm$"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
)
_LATEX_TABLE = r"""\begin{{table*}}[tp]
\centering\small\setlength{{\tabcolsep}}{{4pt}}
\caption{{{title}.}}\label{{tab:{key}}}
\smallskip
\resizebox{{\ifdim\width>\linewidth\linewidth\else\width\fi}}{{!}}{{%
\begin{{tabular}}{{{columns}}}
\toprule
{body}
\bottomrule
\end{{tabular}}}}
{notes}\end{{table*}}
"""


def as_markdown(table: ReportTable) -> str:
    """Write a table in Markdown, which has no spans: each column's heading names its own."""
    width = _span_width(table)
    prefixes = ["", *(f"{span}, " for span in table.spans for _ in range(width))]
    header = [prefix + name for prefix, name in zip_longest(prefixes, table.header, fillvalue="")]
    rows = [header, ["---"] * len(header)]
    rows += [[_markdown_cell(cell) for cell in row] for row in table.rows]
    lines = [f"| {' | '.join(row)} |" for row in rows]
    return "\n".join([f"**{table.title}**\n", *lines])


def _markdown_cell(cell: TableCell) -> str:
    text = f"**{cell.text}**" if cell.is_best else cell.text
    return _with_marks(cell, text, " ± {}", r"\*")


def as_html(table: ReportTable) -> str:
    """Write a table in HTML, with a body for each of its blocks."""
    spans = "".join(
        f'<th colspan="{_span_width(table)}">{html.escape(span)}</th>' for span in table.spans
    )
    names = "".join(f"<th>{name}</th>" for name in table.header)
    head = f"<tr><th></th>{spans}</tr>" if spans else ""
    head += f"<tr>{names}</tr>"
    body = ""
    for block in table.blocks:
        rows = "".join(f"<tr>{''.join(map(_html_cell, row))}</tr>" for row in block)
        body += f"<tbody>{rows}</tbody>"
    return f"<table><caption>{table.title}</caption><thead>{head}</thead>{body}</table>"


def _html_cell(cell: TableCell) -> str:
    text = html.escape(cell.text)
    if cell.is_best:
        text = f"<b>{text}</b>"
    return f"<td>{_with_marks(cell, text, ' ± {}', '*')}</td>"


def as_latex(tables: Sequence[ReportTable], remarks: Sequence[str]) -> str:
    """Write tables to include in a paper. The remarks are for its author, and become comments."""
    comments = [r"Needs \usepackage{booktabs,graphicx}.", *map(_latex, remarks)]
    return "\n".join(["".join(f"% {line}\n" for line in comments), *map(_latex_table, tables)])


def _latex_table(table: ReportTable) -> str:
    head = []
    if width := _span_width(table):
        spans = [rf"\multicolumn{{{width}}}{{c}}{{{_latex(span)}}}" for span in table.spans]
        starts = range(2, len(table.header) + 1, width)
        head.append(_latex_line(["", *spans]))
        head.append(" ".join(rf"\cmidrule(lr){{{start}-{start + width - 1}}}" for start in starts))
    head.append(_latex_line(table.header))
    blocks = [head]
    for block in table.blocks:
        blocks.append([_latex_line([_latex_cell(cell) for cell in row]) for row in block])
    notes = _latex(" ".join(table.notes))
    if notes:
        notes = f"\\par\\smallskip\\parbox{{\\linewidth}}{{\\footnotesize {notes}}}\n"
    return _LATEX_TABLE.format(
        title=_latex(table.title),
        key=table.key,
        columns="l" + "c" * (len(table.header) - 1),
        body="\n\\midrule\n".join("\n".join(lines) for lines in blocks),
        notes=notes,
    )


def _latex_cell(cell: TableCell) -> str:
    text = "--" if cell.text == "-" else _latex(cell.text)
    if cell.is_best:
        text = rf"\textbf{{{text}}}"
    return _with_marks(cell, text, r"{{\scriptsize$\,\pm\,${}}}", "$^*$")


def _latex_line(cells: Sequence[str]) -> str:
    return " & ".join(cells) + r" \\"


def _with_marks(cell: TableCell, text: str, deviation_template: str, star: str) -> str:
    """Add a cell's deviation, and the star that points to its note."""
    if cell.deviation:
        text += deviation_template.format(cell.deviation)
    if cell.has_note:
        text += star
    return text


def _span_width(table: ReportTable) -> int:
    return (len(table.header) - 1) // len(table.spans) if table.spans else 0


def _latex(text: str) -> str:
    """Escape a text, and put it on one line."""
    return " ".join(text.split()).translate(_LATEX)
