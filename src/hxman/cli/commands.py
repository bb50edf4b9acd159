"""The subcommands. Their docstrings are their help."""

import os
import shlex
from dataclasses import asdict
from typing import Annotated

from typer import Argument, Exit, Option, Typer

import hxman
from hxman.cli.output import print_json, print_table
from hxman.progress import log

app = Typer(
    help="Find images by text and texts by image, through compact binary codes.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)

CollectionOption = Annotated[
    str | None,
    Option(metavar="DIR", help="The collection; by default $HXMAN_COLLECTION, or your own."),
]
PairsArgument = Annotated[
    str, Argument(metavar="PAIRS", help="A CSV, TSV or JSON Lines file: image, text, labels.")
]
ModelOption = Annotated[str | None, Option(metavar="FILE", help="A model that train wrote.")]
BitsOption = Annotated[
    int | None, Option(metavar="N", help="The length of untrained codes; 256 at first.")
]
BackboneOption = Annotated[
    str | None, Option(metavar="NAME", help="A SigLIP or CLIP checkpoint: hub name or folder.")
]
ModeOption = Annotated[
    str, Option(metavar="best|hamming", help="Re-score a shortlist, or rank by the codes alone.")
]
JsonOption = Annotated[bool, Option("--json", help="Print JSON.")]


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"hxman {version('hxman')}")
        raise Exit


@app.callback()
def _options(
    _version: Annotated[
        bool, Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    pass


@app.command()
def index(
    sources: Annotated[
        list[str] | None, Argument(metavar="SOURCE", help="Folders or files.")
    ] = None,
    model: Annotated[
        str | None, Option(metavar="FILE", help="Move to a model that train wrote, or 'untrained'.")
    ] = None,
    bits: BitsOption = None,
    backbone: BackboneOption = None,
    collection: CollectionOption = None,
) -> None:
    """Index folders of images, pairs files and text files.

    With no source, refresh them all. Only what changed is encoded, and a stopped run goes on
    where it was.
    """
    photos = hxman.Collection(collection)
    report = photos.add(*sources or [], model=model, bits=bits, backbone=backbone)
    facts = photos.info()
    print(
        f"Added {report.added:,}, updated {report.updated:,}, removed {report.removed:,}, "
        f"skipped {len(report.skipped):,}. "
        f"The collection has {facts['images']:,} images and {facts['texts']:,} texts."
    )


@app.command()
def remove(
    sources: Annotated[list[str], Argument(metavar="SOURCE", help="As hxman info lists them.")],
    collection: CollectionOption = None,
) -> None:
    """Take sources out of the collection. Your files stay."""
    print(f"Removed {hxman.Collection(collection).remove(*sources):,} items.")


@app.command()
def search(
    words: Annotated[list[str] | None, Argument(metavar="TEXT", help="What to look for.")] = None,
    image: Annotated[str | None, Option(metavar="FILE", help="Search with this image.")] = None,
    find: Annotated[
        str | None, Option(metavar="images|texts", help="By default, the other kind.")
    ] = None,
    k: Annotated[int, Option("-k", metavar="N", help="How many results.")] = 10,
    mode: ModeOption = "best",
    as_json: JsonOption = False,
    collection: CollectionOption = None,
) -> None:
    """Find images for a text, or texts for an image."""
    text = " ".join(words) if words else None
    if text and "." in text and os.path.isfile(text):
        log.warning("Searching for these words; to search with that file, put --image before it.")
    hits = hxman.Collection(collection).search(text, image=image, find=find, k=k, mode=mode)
    if as_json:
        print_json([{key: v for key, v in asdict(hit).items() if v is not None} for hit in hits])
    elif hits:
        rows = [
            [
                f"{hit.score:.3f}",
                hit.distance,
                hit.path or hit.text,
                ", ".join(f"{name}={value}" for name, value in hit.fields.items() if value != ""),
            ]
            for hit in hits
        ]
        print_table([["score", "distance", "image" if hits[0].path else "text", ""], *rows])


@app.command()
def info(as_json: JsonOption = False, collection: CollectionOption = None) -> None:
    """Show what a collection holds."""
    facts = hxman.Collection(collection).info()
    if as_json:
        print_json(facts)
        return
    sources = facts.pop("sources")
    facts["model"] += " (trained)" if facts.pop("trained") else " (untrained)"
    print_table([*facts.items(), *(("source", path) for path in sources)])


@app.command()
def train(
    pairs: PairsArgument,
    out: Annotated[str, Option(metavar="MODEL", help="The model file to write.")],
    method: Annotated[str, Option(metavar="NAME", help="hxman, itq or a baseline.")] = "hxman",
    preset: Annotated[str, Option(metavar="NAME")] = "default",
    relevance: Annotated[
        str | None,
        Option(metavar="labels|pairs", help="What belongs together; labels, if there are any."),
    ] = None,
    bits: Annotated[int, Option(metavar="N", help="The length of a code.")] = 64,
    seed: Annotated[int, Option(metavar="N")] = 0,
    backbone: BackboneOption = None,
    settings: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="Such as epochs=20.")
    ] = None,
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
        settings=dict(setting.partition("=")[::2] for setting in settings or []),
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
    ]
    print_table([["mode", "codes", "image to text", "text to image"], *rows])
    print(f"\nTo search with it: hxman index --model {shlex.quote(out)}")


@app.command()
def encode(
    pairs: PairsArgument,
    out: Annotated[str, Option(metavar="CODES.npz", help="The file to write.")],
    model: ModelOption = None,
    bits: BitsOption = None,
) -> None:
    """Write the image and text codes of each row."""
    print(f"Wrote the codes of {hxman.encode(pairs, out, model=model, bits=bits):,} rows to {out}.")


@app.command()
def evaluate(
    pairs: PairsArgument,
    database: Annotated[
        str | None, Option(metavar="PAIRS", help="What to search; by default the queries' file.")
    ] = None,
    model: ModelOption = None,
    bits: BitsOption = None,
    mode: ModeOption = "best",
    as_json: JsonOption = False,
) -> None:
    """Measure Recall@k and, given labels, mAP."""
    results = hxman.evaluate(pairs, database=database, model=model, bits=bits, mode=mode)
    if as_json:
        print_json(results)
        return
    rows = [
        [direction.replace("_", " "), *(f"{score:.3f}" for score in scores.values())]
        for direction, scores in results.items()
    ]
    print_table([["", *results["image_to_text"]], *rows])
