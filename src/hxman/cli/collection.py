"""The commands that work on a collection. Their docstrings are their help."""

import os
from dataclasses import asdict
from typing import Annotated

from typer import Argument, Option

import hxman
from hxman.cli.options import (
    BackboneOption,
    BitsOption,
    CollectionOption,
    JsonOption,
    ModeOption,
)
from hxman.cli.output import print_json, print_table
from hxman.progress import log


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


def remove(
    sources: Annotated[list[str], Argument(metavar="SOURCE", help="As hxman info lists them.")],
    collection: CollectionOption = None,
) -> None:
    """Take sources out of the collection. Your files stay."""
    print(f"Removed {hxman.Collection(collection).remove(*sources):,} items.")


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


def info(as_json: JsonOption = False, collection: CollectionOption = None) -> None:
    """Show what a collection holds."""
    facts = hxman.Collection(collection).info()
    if as_json:
        print_json(facts)
        return
    sources = facts.pop("sources")
    facts["model"] += " (trained)" if facts.pop("trained") else " (untrained)"
    print_table([*facts.items(), *(("source", path) for path in sources)])
