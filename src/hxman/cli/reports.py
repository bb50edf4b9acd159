"""The commands that report on what a collection holds. Their docstrings are their help."""

from collections.abc import Iterator
from itertools import islice
from typing import Annotated

from typer import Argument, Option

import hxman
from hxman.cli.options import CollectionOption, JsonOption
from hxman.cli.output import counted, plain, print_json, print_table, sentence
from hxman.messages.notices import inform, notice
from hxman.util.progress import duration

_SKIPPED_FILES_SHOWN = 100

Rows = Iterator[tuple[str, object]]


def info(as_json: JsonOption = False, collection: CollectionOption = None) -> None:
    """Show what a collection holds, and which files it could not index.

    It lists the counts, the model, the sources, the work that still waits, and why each skipped
    file was skipped.
    """
    collection_info = hxman.Collection(collection).info()
    if as_json:
        print_json(collection_info)
        return
    sections = (_counts_and_model, _waiting_work, _sources, _left_out)
    print_table([row for section in sections for row in section(collection_info)])


def _counts_and_model(info: "hxman.CollectionInfo") -> Rows:
    yield "collection", info["collection"]
    yield "images", info["images"]
    yield "texts", info["texts"]
    shown_unless_empty = {
        "videos": info["videos"],
        "recordings": info["recordings"],
        "bits": info["bits"],
        "model": f"{info['model']} ({'trained' if info['trained'] else 'untrained'})",
        "pair codes": "in use" if info["pair_codes"] else "",
        "backbone": f"{info['backbone']} (fast)" if info["fast"] else info["backbone"],
        "with": ", ".join(info["with"]),
        "missing parts": ", ".join(info["missing_parts"]),
        "unfinished copy of": info["unfinished_copy_of"],
        "model id": info["model_id"],
    }
    for name, value in shown_unless_empty.items():
        if value:
            yield name, value


def _waiting_work(info: "hxman.CollectionInfo") -> Rows:
    if info["waiting"]:
        if info["seconds_left"] is None:
            outlook = sentence(notice("command.index_encodes_them"))
        else:
            outlook = f"{duration(info['seconds_left'])} left"
        yield "waiting", f"{info['waiting']:,} more items; {outlook}"
    for name, count in info["unexamined"].items():
        yield "waiting", f"for {name}: {count:,}"


def _sources(info: "hxman.CollectionInfo") -> Rows:
    for path in info["sources"]:
        yield "source", f"{path} (offline)" if path in info["offline"] else path
        for pattern in info["excluded"].get(path, []):
            yield "  without", pattern
    for copy in info["earlier_copies"]:
        yield "before its upgrade", copy


def _left_out(info: "hxman.CollectionInfo") -> Rows:
    if info["passed_over"]:
        yield "passed over", counted(info["passed_over"])
    for path, reason in islice(info["skipped"].items(), _SKIPPED_FILES_SHOWN):
        yield "skipped", f"{path}: {reason}"
    not_shown = len(info["skipped"]) - _SKIPPED_FILES_SHOWN
    if not_shown > 0:
        yield "skipped", f"{not_shown:,} more, which --json lists"


def duplicates(
    distance: Annotated[
        int | None, Option(metavar="N", help="At most so many bits differ; by default a third.")
    ] = None,
    as_json: JsonOption = False,
    collection: CollectionOption = None,
) -> None:
    """List groups of near-identical photos.

    Each group is a list of paths, followed by an empty line. Nothing is deleted.
    """
    groups = hxman.Collection(collection).duplicates(distance=distance)
    if as_json:
        print_json(groups)
        return
    for group in groups:
        for path in group:
            print(plain(path))
        print()
    inform("command.duplicates_found", groups=len(groups), photos=sum(map(len, groups)))


def tag(
    labels: Annotated[list[str], Argument(metavar="LABEL", help="What to choose among.")],
    k: Annotated[int, Option("-k", metavar="N", help="How many labels each image gets.")] = 1,
    min_score: Annotated[
        float | None, Option(metavar="X", help="Leave out labels with a lower score.")
    ] = None,
    save: Annotated[bool, Option("--save", help="Keep them, for --label and the page.")] = False,
    as_json: JsonOption = False,
    collection: CollectionOption = None,
) -> None:
    """Give each image its best labels.

    This is zero-shot classification from the stored vectors, so no image is read again. Labels
    that are saved take the place of those that an earlier run saved.
    """
    images = hxman.Collection(collection).tag(labels, k=k, min_score=min_score, save=save)
    if as_json:
        print_json([image._asdict() for image in images])
        return
    rows = []
    for image in images:
        best = ", ".join(f"{label} {score:.3f}" for label, score in image.labels.items())
        rows.append([best, image.key or image.path])
    print_table(rows)


def export(
    out: Annotated[str, Option(metavar="FILE", help="An .npz or a .parquet file.")],
    collection: CollectionOption = None,
) -> None:
    """Write a collection's codes to a file.

    An .npz file has ids and codes, as faiss takes them. A Parquet file has fields and vectors too.
    """
    count = hxman.Collection(collection).export(out)
    print(f"Wrote the codes of {count:,} items to {out}.")
