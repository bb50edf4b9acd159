"""The commands that read a collection. Their docstrings are their help."""

import os
import re
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import hxman
from hxman.cli.options import CollectionOption, JsonOption, ModeOption
from hxman.cli.output import completed, counted, plain, print_json, print_table
from hxman.messages.notices import log
from hxman.util.arguments import field_values, weighted
from hxman.util.progress import duration

_FILE_NAME = re.compile(
    r"^(\.{0,2}|~)/|\.(jpe?g|png|webp|avif|hei[cf]|tiff?|gif|bmp|jxl|psd)$", re.I
)
_SKIPS_SHOWN = 100

PartsOption = list[str] | None


def search(
    words: Annotated[list[str] | None, Argument(metavar="TEXT", help="What to look for.")] = None,
    image: Annotated[str | None, Option(metavar="FILE", help="Search with this image.")] = None,
    add: Annotated[
        PartsOption, Option(metavar="[W:]TEXT|FILE", help="More of this, with a weight W.")
    ] = None,
    subtract: Annotated[PartsOption, Option(metavar="[W:]TEXT|FILE", help="Less of this.")] = None,
    find: Annotated[
        str | None, Option(metavar="KIND", help="images, videos, recordings or texts.")
    ] = None,
    k: Annotated[int, Option("-k", metavar="N", help="How many results.")] = 10,
    mode: ModeOption = "best",
    exact: Annotated[bool, Option("--exact", help="On a cluster, score every code.")] = False,
    folder: Annotated[
        str | None,
        Option(metavar="DIR", help="Only in this folder: a path, a name or a *pattern*."),
    ] = None,
    since: Annotated[
        str | None, Option(metavar="DATE", help="Taken in or after 2024, 2024-06 or 2024-06-30.")
    ] = None,
    until: Annotated[str | None, Option(metavar="DATE", help="Taken in or before it.")] = None,
    label: Annotated[list[str] | None, Option(metavar="NAME", help="Only with this label.")] = None,
    place: Annotated[list[str] | None, Option(metavar="NAME", help="Only taken here.")] = None,
    keyword: Annotated[
        list[str] | None, Option(metavar="NAME", help="Only with this keyword.")
    ] = None,
    field: Annotated[
        list[str] | None, Option(metavar="NAME=VALUE", help="Only with this value in a column.")
    ] = None,
    where: Annotated[
        list[str] | None, Option(metavar="TEST", help="Such as 'price<30' or 'colour=grey|red'.")
    ] = None,
    group_by: Annotated[
        str | None, Option(metavar="FIELD", help="The best hit for each of its values.")
    ] = None,
    use_words: Annotated[
        bool, Option("--words/--no-words", help="Also match names, captions, keywords and places.")
    ] = True,
    like: Annotated[int | None, Option(metavar="ID", help="Search with this indexed item.")] = None,
    min_score: Annotated[float | None, Option(metavar="X", help="No lower scores.")] = None,
    paths: Annotated[bool, Option("--paths", help="Print the paths or texts alone.")] = False,
    null: Annotated[
        bool, Option("-0", help="As --paths, each ended by NUL, for xargs -0.")
    ] = False,
    as_json: JsonOption = False,
    collection: CollectionOption = None,
) -> None:
    """Find images for a text, or texts for an image."""
    text = " ".join(words) if words else None
    if text and "." in text and os.path.isfile(text):
        log.warning("Searching for these words; to search with that file, put --image before it.")
    if as_json and (paths or null):
        raise hxman.HxmanError("--json and --paths are two forms of output; choose one.")
    hits = hxman.Collection(collection).search(
        text,
        image=image,
        find=find,
        k=k,
        mode=mode,
        add=[*map(_part, add or [])],
        subtract=[*map(_part, subtract or [])],
        folder=folder,
        since=since,
        until=until,
        labels=label or [],
        fields=field_values(field),
        min_score=min_score,
        exact=exact,
        where=where or [],
        group_by=group_by,
        words=use_words,
        like=like,
        places=place or [],
        keywords=keyword or [],
    )
    if as_json:
        print_json([hit.as_json() for hit in hits])
    elif paths or null:
        _print_for_pipes([hit.path or hit.text or hit.key or "" for hit in hits], null)
    elif hits:
        _print_hits(hits)
    elif min_score is not None:
        log.info("Nothing scores %g or more.", min_score)


def _part(argument: str) -> tuple[float, str | Path]:
    weight, rest = weighted(argument)
    is_file = _FILE_NAME.search(rest) or ("." in rest and os.path.isfile(rest))
    return weight, Path(rest) if is_file else rest


def _print_hits(hits: "list[hxman.Hit]") -> None:
    rows = [
        [
            f"{hit.score:.3f}",
            hit.distance,
            hit.path or hit.text or hit.key,
            ", ".join(f"{name}={value}" for name, value in hit.fields.items() if value != ""),
            _notes(hit),
        ]
        for hit in hits
    ]
    kind = hits[0].kind if len({hit.kind for hit in hits}) == 1 else "file"
    print_table([["score", "distance", kind, "", ""], *rows])


def _notes(hit: "hxman.Hit") -> str:
    matched = [
        f"{at}: {text if hit.start is not None or at == 'writing' else text[:60]}"
        for at, texts in hit.matched.items()
        for text in texts
        if at != "text"
    ]
    notes = (
        hit.start is not None and f"at {duration(int(hit.start))}",
        (hit.path or hit.text) and hit.key and f"key {hit.key}",
        hit.image and f"of {hit.image}",
        hit.offline and "offline",
        matched and f"({'; '.join(matched)})",
    )
    return " ".join(str(note) for note in notes if note)


def _print_for_pipes(names: Iterable[str], null: bool) -> None:
    """A name's own bytes, whatever their encoding."""
    for name in names:
        if null:
            sys.stdout.buffer.write(os.fsencode(name) + b"\0")
        else:
            shown = plain(name) if sys.stdout.isatty() or "\n" in name else name
            sys.stdout.buffer.write(os.fsencode(shown) + b"\n")


def info(as_json: JsonOption = False, collection: CollectionOption = None) -> None:
    """Show what a collection holds, and which files it could not index."""
    facts = hxman.Collection(collection).info()
    if as_json:
        print_json(facts)
        return
    sources, excluded, skipped = map(facts.pop, ("sources", "excluded", "skipped"))
    passed_over, offline = facts.pop("passed_over"), facts.pop("offline")
    facts["with"], facts["missing parts"] = (
        ", ".join(facts.pop(n)) for n in ("with", "missing_parts")
    )
    facts["unfinished copy of"] = facts.pop("unfinished_copy_of")
    earlier_copies = facts.pop("earlier_copies")
    facts["model id"] = facts.pop("model_id")
    facts["model"] += " (trained)" if facts.pop("trained") else " (untrained)"
    facts["backbone"] += " (fast)" if facts.pop("fast") else ""
    waiting, seconds, unexamined = map(facts.pop, ("waiting", "seconds_left", "unexamined"))
    rows = [(name, value) for name, value in facts.items() if value or name in ("images", "texts")]
    if waiting:
        outlook = (
            completed("hxman index encodes them")
            if seconds is None
            else f"{duration(seconds)} left"
        )
        rows.append(("waiting", f"{waiting:,} more items; {outlook}"))
    rows += [("waiting", f"for {name}: {count:,}") for name, count in unexamined.items()]
    for path in sources:
        rows.append(("source", f"{path} (offline)" if path in offline else path))
        rows += [("  without", pattern) for pattern in excluded.get(path, [])]
    rows += [("before its upgrade", copy) for copy in earlier_copies]
    rows += [("passed over", counted(passed_over))] * bool(passed_over)
    rows += [("skipped", f"{path}: {reason}") for path, reason in skipped.items()][:_SKIPS_SHOWN]
    if len(skipped) > _SKIPS_SHOWN:
        rows.append(("skipped", f"{len(skipped) - _SKIPS_SHOWN:,} more, which --json lists"))
    print_table(rows)


def duplicates(
    distance: Annotated[
        int | None, Option(metavar="N", help="At most so many bits differ; by default a third.")
    ] = None,
    as_json: JsonOption = False,
    collection: CollectionOption = None,
) -> None:
    """List groups of near-identical photos. Nothing is deleted."""
    groups = hxman.Collection(collection).duplicates(distance=distance)
    if as_json:
        print_json(groups)
        return
    for group in groups:
        print(*map(plain, group), "", sep="\n")
    log.info("Groups: %d, with %d photos in all.", len(groups), sum(map(len, groups)))


def tag(
    labels: Annotated[list[str], Argument(metavar="LABEL", help="What to choose among.")],
    k: Annotated[int, Option("-k", metavar="N", help="How many for each image.")] = 1,
    min_score: Annotated[float | None, Option(metavar="X", help="No lower scores.")] = None,
    save: Annotated[bool, Option("--save", help="Keep them, for --label and the page.")] = False,
    as_json: JsonOption = False,
    collection: CollectionOption = None,
) -> None:
    """Give each image its best labels, from the stored vectors."""
    tagged = hxman.Collection(collection).tag(labels, k=k, min_score=min_score, save=save)
    if as_json:
        print_json([one._asdict() for one in tagged])
    elif tagged:
        each = ((", ".join(f"{n} {s:.3f}" for n, s in one.labels.items()), one) for one in tagged)
        print_table([(best, one.key or one.path) for best, one in each])


def export(
    out: Annotated[str, Option(metavar="FILE", help="An .npz or a .parquet file.")],
    collection: CollectionOption = None,
) -> None:
    """Write ids and codes as faiss takes them; or as Parquet, with fields and vectors too."""
    print(f"Wrote the codes of {hxman.Collection(collection).export(out):,} items to {out}.")
