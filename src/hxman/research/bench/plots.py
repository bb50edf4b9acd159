"""The bench's figures."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hxman.research.bench.results import JsonObject
from hxman.research.bench.scoring import DIRECTIONS, USUAL_CUTOFFS
from hxman.research.bench.summary import SummaryRow

_LINES = {"single": "-", "fused": "--", "learned": ":"}
_MARKERS = "osD^vP"


def figures(rows: Sequence[SummaryRow], setup: JsonObject) -> dict[str, Figure]:
    """Draw the figures, and return them by file name. There are none if no method gave codes."""
    coded = [row for row in rows if row.runs and row.bits]
    if not coded:
        return {}
    names = list(dict.fromkeys(row.method for row in coded))
    lengths = sorted({row.bits for row in coded})
    shortest = [row for row in coded if row.bits == lengths[0]]

    def style(row: SummaryRow) -> dict[str, Any]:
        place = names.index(row.method)
        look = {"color": colormaps["tab10"](place % 10), "marker": _MARKERS[place % len(_MARKERS)]}
        return look | {"linestyle": _LINES[row.database_codes], "markersize": 4, "label": row.label}

    def by_radius(axes: Axes, direction: str) -> None:
        """The paper's Figure 3."""
        for row in shortest:
            recalls = np.ma.masked_invalid(row.values(direction, "recall_by_radius"))
            precisions = np.ma.masked_invalid(row.values(direction, "precision_by_radius"))
            axes.plot(recalls.mean(axis=0), precisions.mean(axis=0), **style(row))
        axes.set(
            xlabel=f"recall, as the Hamming radius goes from 0 to {lengths[0]}", ylabel="precision"
        )

    def by_length(axes: Axes, direction: str) -> None:
        for label in dict.fromkeys(row.label for row in coded):
            series = [row for row in coded if row.label == label]
            axes.plot(
                [row.bits for row in series],
                [row.values(direction, "map").mean() for row in series],
                **style(series[0]),
            )
        axes.axhline(setup["chance"][direction], color="grey", linewidth=1, label="chance")
        axes.set_xscale("log", base=2)
        axes.set_xticks(lengths, [str(bits) for bits in lengths])
        axes.set(xlabel="bits", ylabel="mAP")

    def by_depth(axes: Axes, direction: str) -> None:
        depths = sorted({*USUAL_CUTOFFS, *setup["cutoffs"]})
        depths = [k for k in depths if k <= setup["pairs"]["database"]]
        for row in shortest:
            precisions = [row.values(direction, f"precision@{k}").mean() for k in depths]
            axes.plot(depths, precisions, **style(row))
        axes.set(xlabel=f"the first N results, at {lengths[0]} bits", ylabel="precision")

    drawings = {"precision-recall": by_radius, "map-by-length": by_length, "top-n": by_depth}
    return {name: _both_ways(draw) for name, draw in drawings.items()}


def _both_ways(draw: Callable[[Axes, str], None]) -> Figure:
    figure = Figure(figsize=(10.5, 4), layout="constrained")
    for axes, direction in zip(figure.subplots(1, 2, sharey=True), DIRECTIONS, strict=True):
        draw(axes, direction)
        axes.set_title(direction.replace("_", " ").capitalize())
        axes.grid(alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center", frameon=False)
    return figure
