"""The commands that change a collection. Their docstrings are their help."""

import os
from glob import glob
from typing import Annotated

from typer import Argument, Option

import hxman
from hxman.arguments import key_values
from hxman.cli.options import (
    BackboneOption,
    BitsOption,
    CollectionOption,
    ColumnOption,
)
from hxman.cli.output import counted, plain


def index(
    sources: Annotated[
        list[str] | None, Argument(metavar="SOURCE", help="Folders or files.")
    ] = None,
    model: Annotated[
        str | None, Option(metavar="FILE", help="Move to a model that train wrote, or 'untrained'.")
    ] = None,
    bits: BitsOption = None,
    backbone: BackboneOption = None,
    fast: Annotated[
        bool | None, Option("--fast/--no-fast", help="Twice as quick, and less accurate.")
    ] = None,
    exclude: Annotated[
        list[str] | None, Option(metavar="GLOB", help="Leave this out, now and later.")
    ] = None,
    clear_excludes: Annotated[
        bool, Option("--clear-excludes", help="Forget the earlier patterns.")
    ] = False,
    columns: ColumnOption = None,
    embeddings: Annotated[
        str | None, Option(metavar="FILE.npz", help="Take the images' embeddings from here.")
    ] = None,
    prune: Annotated[
        bool, Option("--prune", help="Mirror a source even if most of it has gone.")
    ] = False,
    part: Annotated[
        str | None,
        Option(metavar="I/N", help="Do one share, 1/N to N/N. All must see the same paths."),
    ] = None,
    collection: CollectionOption = None,
) -> None:
    """Index folders of images, pairs files and text files.

    With no source, refresh them all. Only what changed is encoded, and a stopped run goes on
    where it was.
    """
    photos = hxman.Collection(collection)
    report = photos.add(
        *(path for source in sources or [] for path in _expanded(source)),
        model=model,
        bits=bits,
        backbone=backbone,
        fast=fast,
        exclude=exclude or [],
        clear_excludes=clear_excludes,
        columns=key_values(columns),
        embeddings=embeddings,
        prune=prune,
        part=part,
    )
    facts = photos.info()
    print(
        f"Added {report.added:,}, updated {report.updated:,}, removed {report.removed:,}, "
        f"skipped {len(report.skipped):,}. "
        f"The collection has {facts['images']:,} images and {facts['texts']:,} texts."
    )
    if report.passed_over:
        print(f"Passed over, as they are no images to index: {counted(report.passed_over)}.")
    for table in report.failed:
        raise hxman.HxmanError(
            f"No image of {table} could be read; hxman info says why. "
            "Each must be a file, with a path that is absolute or relative to the table."
        )


def _expanded(source: str) -> list[str]:
    """Windows' shells leave patterns to the program."""
    is_pattern = os.name == "nt" and ("*" in source or "?" in source)
    return (sorted(glob(os.path.expanduser(source))) if is_pattern else []) or [source]


def remove(
    sources: Annotated[list[str], Argument(metavar="SOURCE", help="As hxman info lists them.")],
    collection: CollectionOption = None,
) -> None:
    """Take sources out of the collection. Your files stay."""
    print(f"Removed {hxman.Collection(collection).remove(*sources):,} items.")


def relocate(
    old: Annotated[str, Argument(metavar="OLD", help="A source, or a folder above some.")],
    new: Annotated[str, Argument(metavar="NEW", help="Where that now lies.")],
    collection: CollectionOption = None,
) -> None:
    """Follow a library to another path, without reading it again."""
    print(f"Sources relocated: {hxman.Collection(collection).relocate(old, new)}.")


def copy(
    original: Annotated[str, Argument(metavar="FROM", help="A collection's folder or URL.")],
    to: Annotated[str, Argument(metavar="TO", help="A new folder or URL.")],
) -> None:
    """Copy a collection to or from a cluster, without encoding anything again."""
    print(f"The copy has all {hxman.Collection(original).copy(to):,} items.")


def check(collection: CollectionOption = None) -> None:
    """Look for damage in a collection, and rebuild what can be."""
    report = hxman.Collection(collection).check()
    if report.repaired or not report.damaged:
        print(f"Items repaired: {report.repaired:,}." if report.repaired else "No damage found.")
    for path in report.damaged:
        print(f"Still damaged: {plain(path)}")
    if report.damaged:
        raise hxman.HxmanError(
            "That cannot be rebuilt from what is here; bring back any missing files and check "
            "again, or run hxman index."
        )
