"""What an XMP packet says of a photo, in the vocabularies of the common photo managers."""

import re
from collections import defaultdict
from collections.abc import Iterator
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

from hxman.media.metadata import dates
from hxman.media.metadata.places import on_earth
from hxman.media.metadata.tags import Tags

OWN_NAMESPACE = "urn:hxman:xmp:1"
"""XMP has no common property for a hidden photo."""
_PREFIXES = {
    OWN_NAMESPACE: "hxman",
    "http://purl.org/dc/elements/1.1": "dc",
    "http://ns.adobe.com/xap/1.0": "xmp",
    "http://ns.adobe.com/xap/1.0/mm": "management",
    "http://ns.adobe.com/xmp/1.0/DynamicMedia": "media",
    "http://ns.adobe.com/exif/1.0": "exif",
    "http://ns.adobe.com/tiff/1.0": "tiff",
    "http://ns.adobe.com/photoshop/1.0": "photoshop",
    "http://ns.adobe.com/lightroom/1.0": "lr",
    "http://iptc.org/std/Iptc4xmpCore/1.0/xmlns": "core",
    "http://iptc.org/std/Iptc4xmpExt/2008-02-29": "ext",
    "http://www.metadataworkinggroup.com/schemas/regions": "region",
    "http://ns.microsoft.com/photo/1.0": "windows",
    "http://ns.microsoft.com/photo/1.2/t/Region": "windows",
    "http://www.digikam.org/ns/1.0": "digikam",
    "http://ns.acdsee.com/iptc/1.0": "acdsee",
    "http://ns.acdsee.com/regions": "region",
}
# These describe other things: the pictures that went into this one, its edits and its artwork.
_OF_OTHER_THINGS = (
    *("management:Pantry", "management:Ingredients", "management:DerivedFrom"),
    *("management:History", "management:Manifest", "ext:ArtworkOrObject"),
)
_DATES_TAKEN = "exif:DateTimeOriginal photoshop:DateCreated media:shotDate"
_DATES_WRITTEN = "exif:DateTimeDigitized xmp:CreateDate"
_CAPTIONS = "dc:title photoshop:Headline dc:description tiff:ImageDescription acdsee:caption"
_KEYWORD_PATHS = "lr:hierarchicalSubject digikam:TagsList windows:LastKeywordXMP"
_PEOPLE = "ext:PersonInImage ext:PersonName region:Name windows:PersonDisplayName"
_PLACES = (
    "core:Location photoshop:City photoshop:State photoshop:Country "
    "ext:LocationName ext:Sublocation ext:City ext:ProvinceState ext:CountryName"
)
_NUMBER = r"(\d+(?:\.\d*)?)"
_ANGLE = re.compile(rf"(-?){_NUMBER}(?:, ?{_NUMBER})?(?:, ?{_NUMBER})? ?([NSEW]?)")
_RATING = re.compile(r"(-1|[0-5])(?:\.\d*)?")
# Of one property. It bounds the memory that a damaged packet can take.
_MAX_VALUES = 1000


def tags_in(packet: bytes | str) -> Tags:
    """Read an XMP packet, or raise ValueError if it does not parse."""
    values: dict[str, list[str]] = defaultdict(list)
    for name, value in _properties(_parsed(packet)):
        if value.strip() and len(values[name]) < _MAX_VALUES:
            values[name].append(value.strip())

    def stated(names: str) -> tuple[str, ...]:
        return tuple(value for name in names.split() for value in values[name])

    steps = (step for path in stated(_KEYWORD_PATHS) for step in re.split("[|/]", path))
    latitude = _angle(stated("exif:GPSLatitude"), stated("exif:GPSLatitudeRef"))
    longitude = _angle(stated("exif:GPSLongitude"), stated("exif:GPSLongitudeRef"))
    local = [text for text in stated(_DATES_TAKEN) if not text.endswith("Z")]
    in_utc = [text for text in stated(_DATES_TAKEN) if text.endswith("Z")]
    return Tags(
        taken=dates.first_of(local) or next(filter(dates.year_or_month, local), ""),
        taken_in_utc=dates.first_of(in_utc),
        written=dates.first_of(stated(_DATES_WRITTEN)),
        captions=stated(_CAPTIONS),
        keywords=(*stated("dc:subject"), *steps),
        people=stated(_PEOPLE),
        places=stated(_PLACES),
        position=on_earth(latitude, longitude),
        camera=next(iter(stated("tiff:Model")), ""),
        rating=_rating(stated("xmp:Rating")),
        favourite="true" in map(str.lower, stated("media:good")),
        hidden="true" in map(str.lower, stated("hxman:Hidden")),
    )


def _parsed(packet: bytes | str) -> Element:
    if isinstance(packet, str):
        packet = packet.encode(errors="replace")
    if b"\0" not in packet[:4]:  # Writers pad it, but UTF-16 needs its zeros.
        packet = packet.strip(b"\0 \t\r\n")
    try:
        root: Element = ElementTree.fromstring(packet)
    except DefusedXmlException as error:
        raise ValueError("it declares XML entities") from error
    except (ParseError, LookupError) as error:
        raise ValueError(f"not XML: {error}") from error
    return root


def _properties(root: Element) -> Iterator[tuple[str, str]]:
    """Yield the photo's own properties, in the order in which they stand."""
    stack = [root]
    while stack:
        element = stack.pop()
        if _name(element.tag) in _OF_OTHER_THINGS or _is_a_region_of_no_face(element):
            continue
        yield from _stated_by(element)
        stack += reversed(element)


def _stated_by(element: Element) -> Iterator[tuple[str, str]]:
    """A property is an attribute, or an element that holds a text or a list of texts."""
    for key, value in element.items():
        if name := _name(key):
            yield name, value
    if name := _name(element.tag):
        yield name, element.text or ""
        yield from ((name, member.text or "") for member in element.iterfind("*/{*}li"))


def _is_a_region_of_no_face(element: Element) -> bool:
    """Regions also mark pets, bar codes and the point of focus."""
    members = [*element.items(), *((child.tag, child.text or "") for child in element)]
    types = [value.strip().lower() for key, value in members if _name(key) == "region:Type"]
    return bool(types) and types[0] not in ("face", "")


def _name(qualified: str) -> str:
    namespace, _, local = qualified[1:].rpartition("}")
    prefix = _PREFIXES.get(namespace.rstrip("/#"))
    return f"{prefix}:{local}" if prefix else ""


def _angle(stated: tuple[str, ...], hemisphere: tuple[str, ...]) -> float:
    """Return the degrees of an angle such as 38,43.2N, or NaN. Apple gives the N apart."""
    found = _ANGLE.fullmatch(stated[0]) if stated else None
    if not found:
        return float("nan")
    minus, *parts, side = found.groups()
    if hemisphere and not side:
        side = hemisphere[0][0].upper()
    degrees = sum(float(part or 0) / 60.0**place for place, part in enumerate(parts))
    return -degrees if minus or side in ("S", "W") else degrees


def _rating(stated: tuple[str, ...]) -> int | None:
    found = _RATING.fullmatch(stated[0]) if stated else None
    return int(found[1]) if found else None
