"""The options of a search, each spelled once.

Python takes them as keywords. The command makes its flags from them, and the server its parameters,
so an option that is added here appears in all three, with its help. A new filter also needs the
same name in `schema`: as `filter=` in its field's row, or as a parameter of `Filter.of`.

`hxman --help` imports this module, so it must stay light.
"""

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import date
from functools import cache
from typing import Annotated, Any, Literal, TypedDict, get_args, get_type_hints

from hxman.util.arguments import field_values

KindToFind = Literal["images", "videos", "recordings", "texts"]
SearchMode = Literal["best", "hamming"]


@dataclass(frozen=True)
class Spelling:
    """How an option is typed in the command and in a URL, and what their help says of it."""

    help: str
    metavar: str | None = None
    """What stands for its value in the command's help."""
    typed_as: Any = str
    """`str`, `int`, `float`, `bool`, a `Literal`, or `list[str]` if it may be repeated."""
    default: object = None
    name: str | None = None
    """Its name there, if that is not its keyword."""
    parse: Callable[[Any], object] | None = None
    """What turns the typed value into the keyword's, if they differ."""


def _repeated(help: str, metavar: str, **spelling: Any) -> Spelling:
    return Spelling(help, metavar, typed_as=list[str], default=(), **spelling)


class FilterOptions(TypedDict, total=False):
    """The keywords that choose which items a search or a listing may return.

    An item must pass all of them, and they apply before the best `k` are chosen.
    """

    find: Annotated[
        KindToFind | None,
        Spelling(
            "Find images, videos, recordings or texts. By default one image finds texts, "
            "and any other query finds files.",
            "KIND",
            typed_as=KindToFind,
        ),
    ]
    folder: Annotated[
        str | os.PathLike[str] | None,
        Spelling(
            "Only items in this folder: a path, or a folder's name at any depth. "
            "It may hold * and ?.",
            "DIR",
        ),
    ]
    since: Annotated[
        str | date | None,
        Spelling("Only items taken in or after 2024, 2024-06 or 2024-06-30.", "DATE"),
    ]
    until: Annotated[
        str | date | None,
        Spelling("Only items taken in or before this year, month or day.", "DATE"),
    ]
    labels: Annotated[
        Iterable[str],
        _repeated("Only items with this label.", "NAME", name="label"),
    ]
    places: Annotated[
        Iterable[str],
        _repeated("Only items taken in this town, region or country.", "NAME", name="place"),
    ]
    keywords: Annotated[
        Iterable[str],
        _repeated("Only items with this keyword, person or label.", "NAME", name="keyword"),
    ]
    cameras: Annotated[
        Iterable[str],
        _repeated("Only items from a camera with this in its name.", "NAME", name="camera"),
    ]
    favourite: Annotated[
        bool,
        Spelling("Only favourites.", typed_as=bool, default=False),
    ]
    hidden: Annotated[
        bool,
        Spelling("Only hidden items, which are otherwise left out.", typed_as=bool, default=False),
    ]
    where: Annotated[
        Iterable[str],
        _repeated(
            "Only items whose fields pass this test, such as price<30, colour=grey|red "
            "or (price<30 OR sale=true) AND NOT label=used.",
            "TEST",
        ),
    ]
    fields: Annotated[
        Mapping[str, object] | None,
        _repeated(
            "Only items with exactly this value in a field. Unlike in where, | is a character.",
            "NAME=VALUE",
            name="field",
            parse=field_values,
        ),
    ]


class SearchOptions(FilterOptions, total=False):
    """The keywords of `Collection.search`: the filters, and how to rank what passes them."""

    k: Annotated[
        int,
        Spelling("How many results to return.", "N", typed_as=int, default=10),
    ]
    offset: Annotated[
        int,
        Spelling("How many results to skip, to get a later page.", "N", typed_as=int, default=0),
    ]
    sort: Annotated[
        str | Iterable[str] | None,
        _repeated("Sort what fits by this field. -price puts the highest first.", "FIELD"),
    ]
    facets: Annotated[
        str | Iterable[str] | None,
        _repeated(
            "Count what fits by this field's values or ranges. price:10,50 sets the bounds.",
            "FIELD",
        ),
    ]
    facet_size: Annotated[
        int,
        Spelling("How many values of each facet to return.", "N", typed_as=int, default=100),
    ]
    fitting: Annotated[
        bool,
        Spelling(
            "Return only what fits the query, as the total counts it. Sorts and facets imply it.",
            typed_as=bool,
            default=False,
        ),
    ]
    mode: Annotated[
        SearchMode,
        Spelling(
            "best re-ranks a shortlist by the finer vectors; hamming ranks by the codes alone.",
            "best|hamming",
            typed_as=SearchMode,
            default="best",
        ),
    ]
    words: Annotated[
        bool,
        Spelling(
            "Hybrid search: also match the query's words in names, captions, keywords and places.",
            typed_as=bool,
            default=True,
        ),
    ]
    parse: Annotated[
        bool,
        Spelling(
            "In a hybrid search, read dates, places, kinds, cameras, prices and negations "
            "from the text.",
            typed_as=bool,
            default=True,
        ),
    ]
    literal: Annotated[
        Iterable[str],
        _repeated("Take these words of the text as plain words, and parse the rest.", "WORDS"),
    ]
    min_score: Annotated[
        float | None,
        Spelling("Leave out results with a lower score, from -1 to 1.", "X", typed_as=float),
    ]
    group_by: Annotated[
        str | None,
        Spelling("Return only the best result for each value of this field.", "FIELD"),
    ]
    exact: Annotated[
        bool,
        Spelling(
            "On a cluster, score every code and not only the likely ones. A folder always does.",
            typed_as=bool,
            default=False,
        ),
    ]


@cache
def spellings(options: type) -> dict[str, Spelling]:
    """Return the spelling of each keyword of `FilterOptions` or `SearchOptions`."""
    hints = get_type_hints(options, include_extras=True)
    return {keyword: get_args(hint)[1] for keyword, hint in hints.items()}


def with_defaults(options: type, given: Mapping[str, object]) -> dict[str, Any]:
    """Return a value for every keyword. An unknown one is refused, as any function would."""
    known = spellings(options)
    for keyword in given:
        if keyword not in known:
            raise TypeError(f"got an unexpected keyword argument {keyword!r}")
    return {keyword: given.get(keyword, spelling.default) for keyword, spelling in known.items()}


def as_keywords(options: type, typed: Mapping[str, Any]) -> dict[str, Any]:
    """Turn the values of flags or of a URL's parameters, by their names, into Python's keywords."""
    keywords = {}
    for keyword, spelling in spellings(options).items():
        value = typed[spelling.name or keyword]
        if value is not None:
            keywords[keyword] = spelling.parse(value) if spelling.parse else value
    return keywords
