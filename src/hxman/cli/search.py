"""The command that searches. Its docstring is its help."""

import json
import os
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import hxman
from hxman.cli.options import CollectionOption, JsonOption, with_search_flags
from hxman.cli.output import plain, print_json, print_table
from hxman.core.search_options import SearchOptions, as_keywords
from hxman.media.suffixes import type_of
from hxman.messages.notices import inform, warn
from hxman.util import environment
from hxman.util.arguments import weighted
from hxman.util.progress import duration

_PATH_BEGINNINGS = ("/", "./", "../", "~/")
# A caption that matched is cut to so many characters, to keep each hit on one line.
_LONGEST_MATCH_SHOWN = 60


@with_search_flags(before="paths")
@environment.searching_once()
def search(
    typed_words: Annotated[
        list[str] | None, Argument(metavar="TEXT", help="What to look for.")
    ] = None,
    image: Annotated[str | None, Option(metavar="FILE", help="Search with this image.")] = None,
    like: Annotated[
        int | None, Option(metavar="ID", help="Search with an indexed item; --json shows ids.")
    ] = None,
    similar: Annotated[
        str | None, Option(metavar="KEY", help="Find other items like the one with this key.")
    ] = None,
    vector: Annotated[
        Path | None, Option(metavar="FILE", help="Search with the embedding in this JSON file.")
    ] = None,
    add: Annotated[
        list[str] | None,
        Option(metavar="[W:]TEXT|FILE", help="More of this text or image. 2:snow counts double."),
    ] = None,
    subtract: Annotated[
        list[str] | None, Option(metavar="[W:]TEXT|FILE", help="Less of this text or image.")
    ] = None,
    paths: Annotated[bool, Option("--paths", help="Print the paths or texts alone.")] = False,
    null: Annotated[
        bool, Option("-0", help="As --paths, each ended by NUL, for xargs -0.")
    ] = False,
    count: Annotated[bool, Option("--count", help="Print only how many items fit.")] = False,
    as_json: JsonOption = False,
    collection: CollectionOption = None,
    **flags: Any,
) -> None:
    """Find images for a text, or texts for an image.

    A text is matched with what the pictures show, and with the words in their names, captions,
    keywords and places. The best results come first, each with its score and the Hamming distance
    of its code.

    Dates, places and the like in a text become filters. What was understood is printed on standard
    error, and so is a note if nothing fits. A result marked "near" has a number that is one
    character off the one that you asked for.

    Filters apply before the best results are chosen, and an item must pass them all. --label,
    --place, --keyword and --where may be repeated. Without a query, the items that pass are listed.

    With --facets, the JSON is an object with hits, total and facets, and not a list of hits.
    """
    text = " ".join(typed_words) if typed_words else None
    if text and _is_a_file(text):
        warn("command.text_is_a_file")
    if as_json and (paths or null):
        raise hxman.HxmanError("command.json_and_paths")
    options = as_keywords(SearchOptions, flags)
    target = hxman.open_for_reading(collection)
    if similar is None:
        hits = target.search(
            text,
            image=image,
            like=like,
            vector=_vector_in(vector) if vector else None,
            add=[_weighted_part(argument) for argument in add or []],
            subtract=[_weighted_part(argument) for argument in subtract or []],
            **options,
        )
    elif text or image or vector or add or subtract or like is not None:
        raise hxman.HxmanError("command.similar_and_query")
    else:
        hits = target.similar(similar, **options)
    for reading in hits.understood:
        inform("command.understood", words=reading.text, reading=reading.description)
    if count:
        print(hits.total)
        return
    if as_json:
        _print_as_json(hits)
    elif paths or null:
        _print_for_pipes(map(_name_of, hits), null)
    elif hits:
        is_listing = not (text or image or vector or add or similar or like is not None)
        _print_page(hits, options, is_listing)
    _say_if_nothing_fits(hits, options)


def suggest(
    typed_words: Annotated[list[str], Argument(metavar="TEXT", help="What has been typed so far.")],
    k: Annotated[int, Option("-k", metavar="N", help="How many suggestions to print.")] = 5,
    where: Annotated[
        list[str] | None, Option(metavar="TEST", help="Only from items that pass this test.")
    ] = None,
    as_json: JsonOption = False,
    collection: CollectionOption = None,
) -> None:
    """Complete a query from the items' own words, and say how many items have each."""
    suggested = hxman.Collection(collection).suggest(" ".join(typed_words), k=k, where=where or [])
    if as_json:
        print_json([{"value": value, "count": items} for value, items in suggested])
    else:
        print_table(suggested)


def _vector_in(file: Path) -> Any:
    try:
        return json.loads(file.read_bytes()) or []
    except (ValueError, RecursionError):
        raise hxman.HxmanError("command.not_a_vector_file", path=file) from None


def _print_as_json(hits: "hxman.SearchResults") -> None:
    listed = [hit.as_json() for hit in hits]
    print_json(
        {"hits": listed, "total": hits.total, "facets": hits.facets} if hits.facets else listed
    )


def _print_page(hits: "hxman.SearchResults", options: dict[str, Any], is_listing: bool) -> None:
    _print_hits(hits, has_scores=not is_listing)
    for name, counts in hits.facets.items():
        print()
        print_table([[name, "items"], *counts.items()])
    if is_listing or options["fitting"] or options.keys() & {"sort", "facets"}:
        inform("command.fitting", total=hits.total)


def _say_if_nothing_fits(hits: "hxman.SearchResults", options: dict[str, Any]) -> None:
    if hits:
        if hits.strong != 0:
            return
        inform("command.only_weak_matches")
    elif options.get("offset"):  # The list may only have ended.
        return
    elif "min_score" in options:
        inform("command.nothing_scores_enough", min_score=options["min_score"])
    else:
        inform("command.nothing_fits")
    if hits.understood:
        inform("command.try_without_parsing")


def _is_a_file(text: str) -> bool:
    """A plain word is a text, even if a file in this folder has that name."""
    return "." in text and os.path.isfile(text)


def _weighted_part(argument: str) -> tuple[float, str | Path]:
    weight, rest = weighted(argument)
    # A missing picture is an error, and must not be searched for as words.
    looks_like_a_file = rest.startswith(_PATH_BEGINNINGS) or type_of(rest).kind == "image"
    if looks_like_a_file or _is_a_file(rest):
        return weight, Path(rest)
    return weight, rest


def _name_of(hit: "hxman.Hit") -> str:
    return hit.path or hit.text or hit.key or ""


def _print_hits(hits: "Sequence[hxman.Hit]", has_scores: bool) -> None:
    kinds = {hit.kind for hit in hits}
    heading = kinds.pop() if len(kinds) == 1 else "file"
    rows: list[list[object]] = [["score", "distance", heading, "", ""]]
    for hit in hits:
        fields = ", ".join(f"{name}={value}" for name, value in hit.fields.items() if value != "")
        rows.append([f"{hit.score:.3f}", hit.distance, _name_of(hit), fields, _remarks(hit)])
    print_table(rows if has_scores else [row[2:] for row in rows])


def _remarks(hit: "hxman.Hit") -> str:
    remarks = []
    if hit.near:
        remarks.append("near")
    if hit.start is not None:
        remarks.append(f"at {duration(int(hit.start))}")
    if hit.key and (hit.path or hit.text):
        remarks.append(f"key {hit.key}")
    if hit.image:
        remarks.append(f"of {hit.image}")
    if hit.offline:
        remarks.append("offline")
    matches = []
    for origin, texts in hit.matched.items():
        if origin == "text":  # That is the hit itself, which is shown already.
            continue
        # Speech and OCR come as short excerpts, whose match may be at the end.
        is_excerpt = hit.start is not None or origin == "writing"
        length = None if is_excerpt else _LONGEST_MATCH_SHOWN
        matches += [f"{origin}: {text[:length]}" for text in texts]
    if matches:
        remarks.append(f"({'; '.join(matches)})")
    return " ".join(remarks)


def _print_for_pipes(names: Iterable[str], null: bool) -> None:
    """Print each name's own bytes, whatever their encoding."""
    for name in names:
        if null:
            sys.stdout.buffer.write(os.fsencode(name) + b"\0")
        else:
            shown = plain(name) if sys.stdout.isatty() or "\n" in name else name
            sys.stdout.buffer.write(os.fsencode(shown) + b"\n")
