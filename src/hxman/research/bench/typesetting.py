"""A table in Markdown, HTML and LaTeX."""

import html
from collections.abc import Sequence
from itertools import zip_longest

from hxman.research.bench.tables import Cell, Table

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


def as_markdown(table: Table) -> str:
    def cell(cell: Cell) -> str:
        return _written(cell, f"**{cell.text}**" if cell.is_best else cell.text, " ± {}", r"\*")

    over = ["", *(f"{span}, " for span in table.spans for _ in range(_span_width(table)))]
    header = ["".join(pair) for pair in zip_longest(over, table.header, fillvalue="")]
    rows = header, ["---"] * len(header), *(map(cell, row) for row in table.rows)
    return "\n".join([f"**{table.title}**\n", *(f"| {' | '.join(row)} |" for row in rows)])


def as_html(table: Table) -> str:
    def cell(cell: Cell) -> str:
        text = html.escape(cell.text)
        return (
            f"<td>{_written(cell, f'<b>{text}</b>' if cell.is_best else text, ' ± {}', '*')}</td>"
        )

    spans = "".join(f'<th colspan="{_span_width(table)}">{span}</th>' for span in table.spans)
    head = f"<tr><th></th>{spans}</tr>" if spans else ""
    head += f"<tr>{''.join(f'<th>{name}</th>' for name in table.header)}</tr>"
    blocks = ("".join(f"<tr>{''.join(map(cell, row))}</tr>" for row in b) for b in table.blocks)
    body = "".join(f"<tbody>{block}</tbody>" for block in blocks)
    return f"<table><caption>{table.title}</caption><thead>{head}</thead>{body}</table>"


def as_latex(tables: Sequence[Table], facts: Sequence[str]) -> str:
    """To be `\\input` in a paper. The facts are for its author, so they are comments."""
    comments = [r"Needs \usepackage{booktabs,graphicx}.", *map(_latex, facts)]
    return "\n".join(["".join(f"% {line}\n" for line in comments), *map(_latex_table, tables)])


def _latex_table(table: Table) -> str:
    def cell(cell: Cell) -> str:
        text = "--" if cell.text == "-" else _latex(cell.text)
        text = rf"\textbf{{{text}}}" if cell.is_best else text
        return _written(cell, text, r"{{\scriptsize$\,\pm\,${}}}", "$^*$")

    def line(cells: Sequence[str]) -> str:
        return " & ".join(cells) + r" \\"

    head = [line(table.header)]
    if width := _span_width(table):
        spans = line(["", *(rf"\multicolumn{{{width}}}{{c}}{{{span}}}" for span in table.spans)])
        starts = range(2, len(table.header) + 1, width)
        head[:0] = spans, " ".join(rf"\cmidrule(lr){{{n}-{n + width - 1}}}" for n in starts)
    blocks = [head, *([line([*map(cell, row)]) for row in block] for block in table.blocks)]
    notes = _latex(" ".join(table.notes))
    return _LATEX_TABLE.format(
        title=_latex(table.title),
        key=table.key,
        columns="l" + "c" * (len(table.header) - 1),
        body="\n\\midrule\n".join(map("\n".join, blocks)),
        notes=notes and f"\\par\\smallskip\\parbox{{\\linewidth}}{{\\footnotesize {notes}}}\n",
    )


def _written(cell: Cell, text: str, deviation: str, star: str) -> str:
    return text + (cell.deviation and deviation.format(cell.deviation)) + star * cell.has_note


def _span_width(table: Table) -> int:
    return (len(table.header) - 1) // len(table.spans) if table.spans else 0


def _latex(text: str) -> str:
    """Text that stays text, on one line."""
    return " ".join(text.split()).translate(_LATEX)
