"""The commands that change a collection. Their docstrings are their help."""

import os
import signal
from contextlib import suppress
from functools import partial
from glob import glob
from itertools import count
from typing import Annotated, Any

from typer import Argument, Option, confirm

import hxman
from hxman.cli.options import BackboneOption, BitsOption, CollectionOption, ColumnOption
from hxman.cli.output import completed, counted, plain
from hxman.util.arguments import key_values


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
    with_: Annotated[
        list[str] | None,
        Option("--with", metavar="videos,writing,speech", help="Also index these, from now on."),
    ] = None,
    without: Annotated[
        list[str] | None, Option(metavar="NAMES", help="Turn those off again, or thumbnails.")
    ] = None,
    speech_model: Annotated[
        str | None, Option(metavar="NAME", help="A Whisper checkpoint; at first whisper-base.")
    ] = None,
    watch: Annotated[bool, Option("--watch", help="Go on following the sources.")] = False,
    collection: CollectionOption = None,
) -> None:
    """Index folders of photos, pairs files and text files.

    With no source, refresh them all. Only what changed is encoded, and a stopped run goes on
    where it was.
    """
    photos, reports = hxman.Collection(collection), count()

    def tell(report: Any) -> None:
        _print_report(photos, report, is_first := not next(reports))
        if watch and is_first:
            print("Watching for changes (Ctrl-C stops it).", flush=True)

    add = partial(
        photos.add,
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
        with_=with_ or [],
        without=without or [],
        speech_model=speech_model,
    )
    if watch:  # To be stopped is how it ends.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with suppress(KeyboardInterrupt):
            add(watch=True, on_change=tell)
        return
    tell(report := add())
    for table in report.failed:
        raise hxman.HxmanError(
            f"No image of {table} could be read; hxman info says why. "
            "Each must be a file, with a path that is absolute or relative to the table."
        )
    for table in report.stale:
        raise hxman.HxmanError(f"No change of {table} was taken; mend it, and run this again.")


def _print_report(photos: "hxman.Collection", report: Any, is_first: bool) -> None:
    from hxman.core.items import EXTRA_FOR  # It loads NumPy, which --help does without.

    facts = photos.info()
    held = [
        f"{facts[k]:,} {k}" for k in ("images", "videos", "recordings") if facts[k] or k == "images"
    ]
    print(
        f"Added {report.added:,}, updated {report.updated:,}, removed {report.removed:,}, "
        f"skipped {len(report.skipped):,}. "
        f"The collection has {', '.join(held)} and {facts['texts']:,} texts.",
        flush=True,
    )
    if report.passed_over and is_first:
        print(f"Passed over, as they are no images to index: {counted(report.passed_over)}.")
        if extras := ",".join(e for kind, e in EXTRA_FOR.items() if report.passed_over[f"{kind}s"]):
            print(completed(f"To index those too, run hxman index --with {extras}"))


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
    merge: Annotated[
        bool, Option("--merge", help="Add to a collection of the same model.")
    ] = False,
) -> None:
    """Copy a collection to or from a cluster, without encoding anything again."""
    copied = hxman.Collection(original).copy(to, merge=merge)
    print(f"Merged {copied:,} items." if merge else f"The copy has all {copied:,} items.")


def drop(
    collection: Annotated[str, Option(metavar="DIR|URL", help="The collection to delete.")],
    yes: Annotated[bool, Option("--yes", help="Do not ask.")] = False,
) -> None:
    """Delete a whole collection, for good. Your files stay."""
    doomed = hxman.Collection(collection)
    if not yes:
        confirm(f"Delete {plain(collection)}, with all that was written to it?", abort=True)
    doomed.drop()
    print("Deleted.")


def check(collection: CollectionOption = None) -> None:
    """Look for damage in a collection, and rebuild what can be."""
    report = hxman.Collection(collection).check()
    if report.repaired or not report.damaged:
        print(f"Items repaired: {report.repaired:,}." if report.repaired else "No damage found.")
    for path in report.damaged:
        print(f"Still damaged: {plain(path)}")
    cures = []
    if report.keys_to_write:
        cures.append("upsert those keys again, or restore a backup")
    if len(report.damaged) > len(report.keys_to_write):
        cures.append("bring back any missing files and check again, or run hxman index")
    if cures:
        raise hxman.HxmanError(f"That cannot be rebuilt from what is here; {'; '.join(cures)}.")
