"""What an XMP packet says of a photo, in the vocabularies of the common photo managers."""

import re
from collections import defaultdict
from collections.abc import Iterator
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

from hxman.core.metadata import Metadata
from hxman.media.metadata import dates
from hxman.media.metadata.places import on_earth

_PREFIXES = {
    "http://purl.org/dc/elements/1.1": "dc",
    "http://ns.adobe.com/xap/1.0": "xmp",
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
_DATES = "exif:DateTimeOriginal photoshop:DateCreated exif:DateTimeDigitized xmp:CreateDate"
_CAPTIONS = "dc:title photoshop:Headline dc:description tiff:ImageDescription acdsee:caption"
_KEYWORD_PATHS = "lr:hierarchicalSubject digikam:TagsList windows:LastKeywordXMP"
_PEOPLE = "ext:PersonInImage ext:PersonName region:Name windows:PersonDisplayName"
_PLACES = (
    "core:Location photoshop:City photoshop:State photoshop:Country "
    "ext:LocationName ext:Sublocation ext:City ext:ProvinceState ext:CountryName"
)
_NUMBER = r"(\d+(?:\.\d*)?)"
_ANGLE = re.compile(rf"(-?){_NUMBER}(?:, ?{_NUMBER})?(?:, ?{_NUMBER})? ?([NSEW]?)")
# Of one property. It bounds the memory that a damaged packet can take.
_MAX_VALUES = 1000


def metadata(packet: bytes | str) -> Metadata:
    """Read an XMP packet, or raise ValueError if it does not parse."""
    values: dict[str, list[str]] = defaultdict(list)
    for name, value in _properties(_parsed(packet)):
        if value.strip() and len(values[name]) < _MAX_VALUES:
            values[name].append(value.strip())

    def stated(names: str) -> tuple[str, ...]:
        return tuple(value for name in names.split() for value in values[name])

    steps = (step for path in stated(_KEYWORD_PATHS) for step in re.split("[|/]", path))
    latitude = _angle(stated("exif:GPSLatitude"))
    longitude = _angle(stated("exif:GPSLongitude"))
    return Metadata(
        taken=dates.first_of(stated(_DATES)),
        captions=stated(_CAPTIONS),
        keywords=(*stated("dc:subject"), *steps),
        people=stated(_PEOPLE),
        places=stated(_PLACES),
        position=on_earth(latitude, longitude),
        camera=next(iter(stated("tiff:Model")), ""),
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
    """A property is an attribute, or an element that holds a text or a list of texts."""
    for element in root.iter():
        for key, value in element.items():
            if name := _name(key):
                yield name, value
        if name := _name(element.tag):
            yield name, element.text or ""
            yield from ((name, member.text or "") for member in element.iterfind("*/{*}li"))


def _name(qualified: str) -> str:
    namespace, _, local = qualified[1:].rpartition("}")
    prefix = _PREFIXES.get(namespace.rstrip("/#"))
    return f"{prefix}:{local}" if prefix else ""


def _angle(stated: tuple[str, ...]) -> float:
    """Return the degrees of an angle that is written like 38,43.2N, or NaN."""
    found = _ANGLE.fullmatch(stated[0]) if stated else None
    if not found:
        return float("nan")
    minus, *parts, side = found.groups()
    degrees = sum(float(part or 0) / 60.0**place for place, part in enumerate(parts))
    return -degrees if minus or side in ("S", "W") else degrees
