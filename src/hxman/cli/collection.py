"""The commands that change a collection. Their docstrings are their help."""

import os
import signal
from contextlib import suppress
from functools import partial
from glob import glob
from typing import Annotated

from typer import Argument, Option, confirm

import hxman
from hxman.cli.options import BackboneOption, BitsOption, CollectionOption, ColumnOption
from hxman.cli.output import counted, plain, sentence
from hxman.messages.notices import notice
from hxman.util.arguments import key_values


def index(
    sources: Annotated[
        list[str] | None, Argument(metavar="SOURCE", help="Folders, pairs files or text files.")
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
        list[str] | None, Option(metavar="GLOB", help="Leave out these files, now and later.")
    ] = None,
    clear_excludes: Annotated[
        bool, Option("--clear-excludes", help="Forget the earlier --exclude patterns.")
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
        Option(
            "--with",
            metavar="videos,writing,speech",
            help="From now on, also index videos, writing in pictures (OCR) or speech.",
        ),
    ] = None,
    without: Annotated[
        list[str] | None,
        Option(metavar="NAMES", help="Turn those off again, or thumbnails or meaning."),
    ] = None,
    speech_model: Annotated[
        str | None, Option(metavar="NAME", help="A Whisper checkpoint; at first whisper-base.")
    ] = None,
    watch: Annotated[
        bool, Option("--watch", help="Go on following the sources as they change.")
    ] = False,
    collection: CollectionOption = None,
) -> None:
    """Index folders of photos, pairs files and text files.

    The collection remembers its sources, and with no SOURCE it brings them all up to date. Only
    what has changed is encoded, and a stopped run goes on where it was. Your files are never
    changed.

    --model, --bits, --backbone and --fast apply to the whole collection, and are remembered.
    """
    target = hxman.Collection(collection)
    add = partial(
        target.add,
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
    if watch:
        _watch(target, add)
        return
    report = add()
    _print_counts(target, report)
    _print_passed_over(report)
    if report.failed:
        raise hxman.HxmanError("command.table_without_images", table=report.failed[0])
    if report.stale:
        raise hxman.HxmanError("command.table_not_applied", table=report.stale[0])


def _watch(target: "hxman.Collection", add: "partial[hxman.IndexReport]") -> None:
    is_first = True

    def tell(report: "hxman.IndexReport") -> None:
        nonlocal is_first
        _print_counts(target, report)
        if is_first:
            _print_passed_over(report)
            print("Watching for changes (Ctrl-C stops it).", flush=True)
        is_first = False

    # To be stopped is how a watch ends, so neither Ctrl-C nor SIGTERM is a failure.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        add(watch=True, on_change=tell)


def _print_counts(target: "hxman.Collection", report: "hxman.IndexReport") -> None:
    summary = target.summary()
    files = [f"{summary['images']:,} images"]
    if summary["videos"]:
        files.append(f"{summary['videos']:,} videos")
    if summary["recordings"]:
        files.append(f"{summary['recordings']:,} recordings")
    print(
        f"Added {report.added:,}, updated {report.updated:,}, removed {report.removed:,}, "
        f"skipped {len(report.skipped):,}. "
        f"The collection has {', '.join(files)} and {summary['texts']:,} texts.",
        flush=True,
    )


def _print_passed_over(report: "hxman.IndexReport") -> None:
    from hxman.core.items import EXTRA_FOR  # It loads NumPy, which --help does without.

    if not report.passed_over:
        return
    print(f"Passed over, as they are no images to index: {counted(report.passed_over)}.")
    features = [feature for kind, feature in EXTRA_FOR.items() if report.passed_over[f"{kind}s"]]
    if features:
        print(sentence(notice("command.index_those_too", features=",".join(features))))


def _expanded(source: str) -> list[str]:
    """Windows' shells leave patterns to the program."""
    is_pattern = os.name == "nt" and ("*" in source or "?" in source)
    matches = sorted(glob(os.path.expanduser(source))) if is_pattern else []
    return matches or [source]


def remove(
    sources: Annotated[list[str], Argument(metavar="SOURCE", help="As hxman info lists them.")],
    collection: CollectionOption = None,
) -> None:
    """Take sources out of the collection.

    Their items can no longer be found. Your files stay.
    """
    removed = hxman.Collection(collection).remove(*sources)
    print(f"Removed {removed:,} items.")


def relocate(
    old: Annotated[str, Argument(metavar="OLD", help="A source, or a folder above some.")],
    new: Annotated[str, Argument(metavar="NEW", help="Where that now lies.")],
    collection: CollectionOption = None,
) -> None:
    """Follow a library to another path, without reading it again.

    Run it after you have moved a folder, or mounted its drive elsewhere. It moves no file.
    """
    relocated = hxman.Collection(collection).relocate(old, new)
    print(f"Sources relocated: {relocated}.")


def copy(
    original: Annotated[str, Argument(metavar="FROM", help="A collection's folder or URL.")],
    to: Annotated[str, Argument(metavar="TO", help="A new folder or URL, or an earlier copy.")],
    merge: Annotated[
        bool, Option("--merge", help="Add to a collection of the same model.")
    ] = False,
) -> None:
    """Copy a collection, without encoding anything again.

    Either side may be a folder or an opensearch:// URL, so this also moves a collection to or from
    a cluster. An earlier copy is brought up to date, deletions included.
    """
    copied = hxman.Collection(original).copy(to, merge=merge)
    print(f"Merged {copied:,} items." if merge else f"The copy has all {copied:,} items.")


def drop(
    collection: Annotated[str, Option(metavar="DIR|URL", help="The collection to delete.")],
    yes: Annotated[bool, Option("--yes", help="Do not ask.")] = False,
) -> None:
    """Delete a whole collection, for good.

    Your files stay, but whatever was written to it by key is lost. It asks first.
    """
    target = hxman.Collection(collection)
    if not yes:
        confirm(f"Delete {plain(collection)}, with all that was written to it?", abort=True)
    target.drop()
    print("Deleted.")


def check(collection: CollectionOption = None) -> None:
    """Look for damage in a collection, and rebuild what can be.

    What is lost is made again from the rest of the collection, or from your files. If anything
    stays damaged, it is listed and the command fails.
    """
    report = hxman.Collection(collection).check()
    if report.repaired:
        print(f"Items repaired: {report.repaired:,}.")
    elif not report.damaged:
        print("No damage found.")
    for path in report.damaged:
        print(f"Still damaged: {plain(path)}")
    has_lost_files = len(report.damaged) > len(report.keys_to_write)
    if report.keys_to_write and has_lost_files:
        raise hxman.HxmanError("command.lost_keys_and_files")
    if report.keys_to_write:
        raise hxman.HxmanError("command.lost_keys")
    if has_lost_files:
        raise hxman.HxmanError("command.lost_files")
