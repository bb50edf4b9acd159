"""The commands that make and measure a model. Their docstrings are their help."""

import shlex
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

from typer import Option

import hxman
from hxman.arguments import key_values
from hxman.cli.options import (
    BackboneOption,
    BitsOption,
    ColumnOption,
    ImageSizeOption,
    JsonOption,
    ModelOption,
    ModeOption,
    PairsArgument,
    PresetOption,
)
from hxman.cli.output import print_json, print_table

if TYPE_CHECKING:
    from hxman.model.training import TrainingReport


def train(
    pairs: PairsArgument,
    out: Annotated[str, Option(metavar="MODEL", help="The model file to write.")],
    method: Annotated[str, Option(metavar="NAME", help="hxman, itq or a baseline.")] = "hxman",
    preset: PresetOption = "default",
    relevance: Annotated[
        str | None,
        Option(metavar="labels|pairs", help="What belongs together; labels, if there are any."),
    ] = None,
    bits: Annotated[int, Option(metavar="N", help="The length of a code.")] = 64,
    seed: Annotated[int, Option(metavar="N")] = 0,
    backbone: BackboneOption = None,
    image_size: ImageSizeOption = None,
    settings: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="Such as epochs=20.")
    ] = None,
    columns: ColumnOption = None,
) -> None:
    """Learn codes from your own pairs.

    If it is stopped, the same command resumes it.
    """
    report = hxman.train(
        pairs,
        out,
        method=method,
        preset=preset,
        relevance=relevance,
        bits=bits,
        seed=seed,
        backbone=backbone,
        image_size=image_size,
        settings=key_values(settings),
        columns=key_values(columns),
    )
    right = "shares a label" if report.relevance == "labels" else "is the query's own partner"
    print(
        f"Trained on {report.training_pairs:,} pairs, "
        f"and held out {report.validation_images:,} images.\n"
        f"Their mAP at {bits} bits, where a right result {right}:\n"
    )
    rows = [
        [mode, name, *(f"{score:.3f}" for score in scores[mode])]
        for mode in report.trained
        for name, scores in (("untrained", report.untrained), ("trained", report.trained))
        if scores
    ]
    rows.append(["", "chance", *(f"{score:.3f}" for score in report.chance)])
    print_table([["mode", "codes", "image to text", "text to image"], *rows])
    for note in _notes(report):
        print(f"\n{note}")
    named = [f"--column={column}" for column in columns or []]
    print(f"\nTo search with it: hxman index {shlex.join([pairs, *named, '--model', out])}")
    if shorter := report.lengths[:-1]:
        print(f"For shorter codes, add --bits {' or '.join(map(str, shorter))}.")


def _notes(report: "TrainingReport") -> Iterator[str]:
    if report.validation_images < 100:
        yield "With so few held-out images, these figures are rough."
    if sum(report.trained["hamming"]) <= sum(report.untrained.get("hamming", report.chance)):
        yield "Training did not improve the codes; give it more pairs or more epochs."
    if not report.free_text:
        return
    untrained, trained = report.free_text
    yield (
        f"A held-out text finds its own image first {trained:.0%} of the time; "
        f"untrained, {untrained:.0%}."
    )
    if report.relevance == "labels":
        yield (
            "A model that ranks by labels is far worse at finding one photo among thousands from\n"
            "a free description. For that, keep an untrained collection, or use --relevance pairs."
        )


def encode(
    pairs: PairsArgument,
    out: Annotated[str, Option(metavar="CODES.npz", help="The file to write.")],
    model: ModelOption = None,
    bits: BitsOption = None,
    columns: ColumnOption = None,
) -> None:
    """Write the image and text codes of each row."""
    rows = hxman.encode(pairs, out, model=model, bits=bits, columns=key_values(columns))
    print(f"Wrote the codes of {rows:,} rows to {out}.")


def evaluate(
    pairs: PairsArgument,
    database: Annotated[
        str | None, Option(metavar="PAIRS", help="What to search; by default the queries' file.")
    ] = None,
    model: ModelOption = None,
    bits: BitsOption = None,
    mode: ModeOption = "best",
    as_json: JsonOption = False,
    columns: ColumnOption = None,
) -> None:
    """Measure Recall@k and, given labels, mAP."""
    results = hxman.evaluate(
        pairs, database=database, model=model, bits=bits, mode=mode, columns=key_values(columns)
    )
    if as_json:
        print_json(results)
        return
    rows = [
        [direction.replace("_", " "), *(f"{score:.3f}" for score in scores.values())]
        for direction, scores in results.items()
    ]
    print_table([["", *results["image_to_text"]], *rows])
