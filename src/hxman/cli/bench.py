"""The command that compares methods."""

import os
from typing import Annotated

from typer import Argument, Option

import hxman
from hxman.cli.options import (
    BackboneOption,
    ColumnOption,
    ImageSizeOption,
    PresetOption,
)
from hxman.cli.output import print_table
from hxman.typed import key_values


def bench(
    dataset: Annotated[str, Argument(metavar="DATASET", help="A labelled pairs file or data set.")],
    out: Annotated[str, Option(metavar="DIR", help="Where results and reports go.")],
    methods: Annotated[
        str | None, Option(metavar="A,B", help="By default all; also my.py:Class.")
    ] = None,
    codes: Annotated[
        list[str] | None, Option(metavar="NAME=FILE", help="Score codes made elsewhere.")
    ] = None,
    bits: Annotated[str, Option(metavar="N,N")] = "16,32,64",
    seeds: Annotated[str, Option(metavar="N,N", help="Of training.")] = "0,1,2",
    split: Annotated[str, Option(metavar="paper|dcmh|FILE")] = "paper",
    split_seed: Annotated[int, Option(metavar="N")] = 0,
    database_codes: Annotated[
        str, Option(metavar="A,B", help="single, fused or learned.")
    ] = "single",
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
) -> None:
    """Compare methods on one split, and write tables and plots.

    Finished runs are skipped, so the same command resumes or extends a bench.
    """
    rows = hxman.run_bench(
        dataset,
        out,
        methods=None if methods is None else _listed(methods),
        codes=key_values(codes),
        bits=_numbers("--bits", bits),
        seeds=_numbers("--seeds", seeds),
        split=split,
        split_seed=split_seed,
        database_codes=_listed(database_codes),
        tune=tune,
        preset=preset,
        backbone=backbone,
        image_size=image_size,
        settings=key_values(settings),
        export_features=export_features,
        columns=key_values(columns),
    )
    lines = [
        [
            row["method"],
            row["database_codes"],
            row["bits"] or "real",
            *(
                f"{row[way]:.3f}" if row["seeds"] else ""
                for way in ("image_to_text", "text_to_image")
            ),
            row["notes"],
        ]
        for row in rows
    ]
    print_table([["mAP", "database", "bits", "image to text", "text to image", ""], *lines])
    print(f"\nThe report is {os.path.join(out, 'report.html')}.")
    if rows and not any(row["seeds"] for row in rows):
        raise hxman.HxmanError("Every run failed; see the reasons above.")


def _listed(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def _numbers(flag: str, text: str) -> list[int]:
    numbers = _listed(text)
    if not numbers or not all(map(str.isdecimal, numbers)):
        raise hxman.HxmanError(f"{flag} cannot be {text!r}; give whole numbers, such as 16,32.")
    return list(map(int, numbers))
