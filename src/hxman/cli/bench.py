"""The command that compares methods."""

import os
from typing import Annotated, Any, cast

from typer import Argument, Option

import hxman
from hxman.cli.options import BackboneOption, ColumnOption, ImageSizeOption, PresetOption
from hxman.cli.output import print_table
from hxman.util.arguments import key_values


def bench(
    dataset: Annotated[str, Argument(metavar="DATASET", help="A labelled pairs file or data set.")],
    out: Annotated[str, Option(metavar="DIR", help="Where results and reports go.")],
    methods: Annotated[
        list[str] | None,
        Option(metavar="A,B", help="Which methods; by default all. my.py:Class is your own."),
    ] = None,
    codes: Annotated[
        list[str] | None,
        Option(metavar="NAME=FILE", help="Score codes made elsewhere; repeat it for each seed."),
    ] = None,
    bits: Annotated[
        list[str] | None, Option(metavar="N,N", help="The codes' lengths; by default 16,32,64.")
    ] = None,
    seeds: Annotated[
        list[str] | None, Option(metavar="N,N", help="The seeds of training; by default 0,1,2.")
    ] = None,
    at: Annotated[
        list[str] | None, Option(metavar="K,K", help="Also report mAP, precision and nDCG at K.")
    ] = None,
    split: Annotated[
        str,
        Option(
            metavar="paper|dcmh|5000|FILE", help="Which pairs are queries, database and training."
        ),
    ] = "paper",
    split_seed: Annotated[int, Option(metavar="N", help="The seed that draws the split.")] = 0,
    database_codes: Annotated[
        list[str] | None,
        Option(
            metavar="A,B", help="How the database is coded: single (the default), fused or learned."
        ),
    ] = None,
    tune: Annotated[bool, Option(help="Choose settings on validation pairs.")] = True,
    preset: PresetOption = "default",
    backbone: BackboneOption = None,
    image_size: ImageSizeOption = None,
    settings: Annotated[
        list[str] | None, Option("--set", metavar="METHOD.KEY=VALUE", help="Fix a setting.")
    ] = None,
    export_features: Annotated[
        bool, Option("--export-features", help="Also write features.npz.")
    ] = False,
    columns: ColumnOption = None,
    strict: Annotated[bool, Option("--strict", help="Make any failed run an error.")] = False,
    beside: Annotated[
        list[str] | None,
        Option(metavar="DIR", help="Another bench's results, to share a table with; repeat it."),
    ] = None,
) -> None:
    """Compare methods on one split, and write tables and plots.

    Finished runs are skipped, so the same command resumes or extends a bench.
    """
    # The library checks the choices that were typed.
    rows = hxman.run_bench(
        dataset,
        out,
        methods=None if methods is None else _listed(methods),
        codes=_by_name(codes),
        bits=_numbers("--bits", bits or ["16,32,64"]),
        seeds=_numbers("--seeds", seeds or ["0,1,2"]),
        at=_cut_offs(at),
        split=split,
        split_seed=split_seed,
        database_codes=cast(Any, _listed(database_codes or ["single"])),
        tune=tune,
        preset=cast(Any, preset),
        backbone=backbone,
        image_size=image_size,
        settings=_once_each("--set", settings),
        export_features=export_features,
        columns=_once_each("--column", columns),
        strict=strict,
        beside=beside or (),
    )
    _print_scores(rows)
    print(f"\nThe report is {os.path.join(out, 'report.html')}.")
    if rows and not any(row["seeds"] for row in rows):
        raise hxman.HxmanError("command.every_run_failed")
    _print_failures(rows)


def _cut_offs(typed: list[str] | None) -> list[int] | None:
    """An empty --at asks for none, and no --at leaves the choice to the bench."""
    if typed is None:
        return None
    return _numbers("--at", typed) if any(typed) else []


def _print_scores(rows: list[dict[str, Any]]) -> None:
    # The scores with a cut-off, such as map@50. nDCG is only in the reports.
    cut_off_scores = [
        key.removeprefix("image_to_text_")
        for key in (rows[0] if rows else ())
        if key.startswith(("image_to_text_map@", "image_to_text_precision@"))
        and "_spread" not in key
    ]
    headings = [score.replace("map", "mAP") for score in cut_off_scores]
    lines = [["mAP", "database", "bits", "image to text", "text to image", *headings, ""]]
    for row in rows:
        line = [row["method"], row["database_codes"], row["bits"] or "real", *_both_ways(row)]
        for score in cut_off_scores:
            line.append(" / ".join(mean for mean in _both_ways(row, f"_{score}") if mean))
        lines.append([*line, row["notes"]])
    print_table(lines)


def _both_ways(row: dict[str, Any], suffix: str = "") -> list[str]:
    means = (row[direction + suffix] for direction in ("image_to_text", "text_to_image"))
    return ["" if mean is None else f"{mean:.3f}" for mean in means]


def _print_failures(rows: list[dict[str, Any]]) -> None:
    runs = {(row["method"], row["bits"]): row for row in rows}.values()
    if failed := sum(row["failed"] for row in runs):
        names = ", ".join(dict.fromkeys(row["method"] for row in runs if row["failed"]))
        print(f"{failed} of {failed + sum(row['seeds'] for row in runs)} runs failed: {names}.")


def _by_name(options: list[str] | None) -> dict[str, list[str]]:
    """Return every value of a repeated NAME=VALUE option."""
    values: dict[str, list[str]] = {}
    for option in options or []:
        [(name, value)] = key_values([option]).items()
        values.setdefault(name, []).append(value)
    return values


def _once_each(flag: str, options: list[str] | None) -> dict[str, str]:
    given = _by_name(options)
    for name, values in given.items():
        if len(set(values)) > 1:
            raise hxman.HxmanError("command.several_values", flag=flag, name=name)
    return {name: values[0] for name, values in given.items()}


def _listed(texts: list[str]) -> list[str]:
    return [name.strip() for text in texts for name in text.split(",") if name.strip()]


def _numbers(flag: str, texts: list[str]) -> list[int]:
    numbers = _listed(texts)
    if not numbers or not all(map(str.isdecimal, numbers)):
        raise hxman.HxmanError("command.not_whole_numbers", flag=flag, given=",".join(texts))
    return list(map(int, numbers))
