"""The usual and local names of places, such as NYC, München and 济南, and what items call them.

scripts/make_place_names.py writes the table. It is a zip file of many small parts, so that looking
up a name reads a few kB of it.
"""

import re
import zlib
from functools import cache, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from hxman.schema import terms
from hxman.schema.conditions import Condition, all_of, any_of
from hxman.schema.fields import FIELDS
from hxman.schema.word_forms import simplified
from hxman.schema.words import folded

if TYPE_CHECKING:
    from zipfile import ZipFile

PLACE_NAMES = Path(__file__).with_name("place_names.zip")
"""From GeoNames, under CC BY 4.0, and from Unicode's CLDR, under the Unicode licence."""

_PARTS = 256
"""With these, a part has about 500 names."""
_PARTS_CACHED = 64
_WITHIN_A_WORD = re.compile(r"['’‘ʻ.·]")
_WORD = re.compile(r"\w+")
_COMMA = re.compile("[,，]")


class Place(NamedTuple):
    """A town, a region or a country."""

    name: str
    """What an item's metadata calls it."""
    within: str = ""
    """The region or the country that tells it from others of that name, if there are any."""
    is_well_known: bool = False
    """Whether most people would take the name that was looked up for this place."""

    @property
    def condition(self) -> Condition:
        """What the items that were taken there meet."""
        names = filter(None, (self.name, self.within))
        return all_of(*(terms.with_value(FIELDS.by_name["place"], name) for name in names))


def places_called(name: str) -> list[Place]:
    """Return the places that a name may stand for. A small town's own name is not listed."""
    key = name_key(name)
    if not key:
        return []
    places = []
    for after_the_key in _part(part_of(key)).split(f"\n{key}\t")[1:]:
        own_name, within, fame = after_the_key.partition("\n")[0].split("\t")
        places.append(Place(own_name, within, fame == "1"))
    return places


def taken_in(name: str) -> Condition:
    """Return the condition for the items from a place, or from an address: "Paris, France"."""
    parts = [part.strip() for part in _COMMA.split(name) if part.strip()]
    if len(parts) > 1:  # A place's own name may have a comma too.
        return any_of([_by_any_name(name), all_of(*map(_by_any_name, parts))])
    return _by_any_name(name)


def _by_any_name(name: str) -> Condition:
    bare = name_key(name).removeprefix("the ")
    places = dict.fromkeys([Place(name), *places_called(name), *places_called(bare)])
    return any_of(place.condition for place in places)


def name_key(name: str) -> str:
    """Return the form in which Xi'an and xian, or Saint-Malo and saint malo, are equal."""
    return " ".join(_WORD.findall(_WITHIN_A_WORD.sub("", folded(simplified(name)))))


def part_of(key: str) -> str:
    """Return the name of a key's part. Names that begin alike share one, for a query's sake."""
    first_word = key.partition(" ")[0]
    beginning = first_word if first_word.isascii() else first_word[0]
    return f"{zlib.crc32(beginning.encode()) % _PARTS:03}.tsv"


@lru_cache(maxsize=_PARTS_CACHED)
def _part(name: str) -> str:
    """Return a part with a line break before every line."""
    return "\n" + _table().read(name).decode()


@cache
def _table() -> "ZipFile":
    from io import BytesIO
    from zipfile import ZipFile

    # In memory, so that no file stays open, and forked processes share no position in one.
    return ZipFile(BytesIO(PLACE_NAMES.read_bytes()))
