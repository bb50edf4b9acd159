"""The whole race against other engines. Leave the machine idle meanwhile.

It needs `pip install lancedb openvino nncf`.
It takes about an hour the first time, and needs 15 GB in the work folder.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import StrMethodFormatter

from benchmarks.lib.figures import save_figure
from benchmarks.lib.race import recorded
from benchmarks.lib.reporting import print_header, print_row

# Each is a module and its arguments, and gets a process of its own.
HEATS = {
    "scan": ["speed.first_second"],
    "start": ["speed.start_up"],
    "shop": ["speed.shop", "load", "search", "write", "pages"],
    "http": ["speed.serving", "clients"],
    "encoding": ["speed.encoding"],
    "duplicates": ["quality.duplicates", "--only=million"],
    "memory": ["speed.memory"],
}
# The scan is raced without wider instructions, which most laptops lack.
AVX2_ALONE = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx2,+fma,+bmi,+popcnt",
    "FAISS_SIMD_LEVEL": "AVX2",
}


def run(heat, data, work):
    """Run one benchmark, which records its figures in the work folder."""
    module, *arguments = HEATS[heat]
    command = [sys.executable, "-m", f"benchmarks.{module}", data, *arguments, f"--work={work}"]
    cpu = Path("/proc/cpuinfo")
    is_restricted = heat == "scan" and cpu.exists() and "avx512" in cpu.read_text()
    subprocess.run(command, check=True, env=os.environ | (AVX2_ALONE if is_restricted else {}))


def draw(figures, file):
    """Draw hxman's lead in each piece of work, beside its goal."""
    figures = figures[::-1]
    names = [f"{figure.work} ({figure.peer})" for figure in figures]
    leads = [figure.lead for figure in figures]
    axes = Figure(figsize=(9, 5.5), layout="constrained").subplots()
    axes.axvline(1, color="grey", linewidth=1)
    axes.hlines(names, 1, leads, color="lightgrey", zorder=0)
    axes.scatter(leads, names, label="measured")
    axes.scatter([figure.goal for figure in figures], names, s=120, c="k", marker="|", label="goal")
    axes.set(xscale="log", xlabel="how many times better hxman does than its peer")
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="lower right", frameon=False)
    save_figure(axes.figure, file)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the research data; see docs/results/README.md")
    parser.add_argument("--work", type=Path, default=Path("build/bench"))
    parser.add_argument("--only", nargs="*", choices=HEATS, default=HEATS, help="run these again")
    parser.add_argument("--figure", help="where to draw the results")
    options = parser.parse_args()
    for heat in options.only:
        run(heat, options.data, options.work)

    figures = recorded(options.work)
    print_header("Work", "hxman", "Peer", "Its figure", "Unit", "Lead", "Goal", "Remarks")
    for figure in figures:
        measured = figure.ours, figure.peer, figure.theirs, figure.unit
        print_row(figure.work, *measured, figure.lead, float(figure.goal), figure.remark)
    if options.figure:
        draw(figures, options.figure)


if __name__ == "__main__":
    main()
