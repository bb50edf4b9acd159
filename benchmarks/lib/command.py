"""The command line that most benchmarks have: DATA, a work folder, and sections to choose from."""

import argparse
import subprocess
import sys
from pathlib import Path


def _parser(description):
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, help="the research data; see docs/results/README.md")
    parser.add_argument(
        "--work",
        type=Path,
        default=Path("build/bench"),
        help="where large collections are kept between runs",
    )
    return parser


def _folders_of(options):
    options.work.mkdir(parents=True, exist_ok=True)
    return options.data.resolve(), options.work.resolve()


def folders(description):
    """Return the data folder and the work folder that the command line names."""
    return _folders_of(_parser(description).parse_args())


def run_sections(description, sections):
    """Run the sections that the command line names after DATA, or else all of them.

    `sections` maps a name to a function of the data folder and the work folder. Each gets a
    process of its own, so that what one has loaded or warmed cannot change another's figures.
    """
    parser = _parser(description)
    parser.add_argument("sections", nargs="*", help=f"any of: {', '.join(sections)}")
    options = parser.parse_intermixed_args()
    for name in options.sections:
        if name not in sections:
            parser.error(f"there is no section {name}; choose from {', '.join(sections)}")
    data, work = _folders_of(options)
    chosen = options.sections or list(sections)
    if len(chosen) == 1:
        sections[chosen[0]](data, work)
        return
    module = sys.modules["__main__"].__spec__.name
    for name in chosen:
        subprocess.run([sys.executable, "-m", module, data, name, f"--work={work}"], check=True)
