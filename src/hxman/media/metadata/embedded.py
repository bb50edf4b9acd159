"""What an image file says of itself, in EXIF, XMP, IPTC and a PNG's texts."""

from contextlib import suppress
from math import isnan
from typing import Any

from PIL import Image, IptcImagePlugin
from PIL.ExifTags import GPS, IFD, Base
from PIL.ImageFile import ImageFile as OpenedImage

from hxman.media.image import camera_raw
from hxman.media.image.files import ImageFile, UnreadableImageError
from hxman.media.metadata import dates, exif, xmp
from hxman.media.metadata.places import on_earth
from hxman.media.metadata.tags import Tags
from hxman.util.text import decoded

_WINDOWS_CAPTIONS = (Base.XPTitle, Base.XPSubject, Base.XPComment)
_MAIN_TAGS = (
    *(Base.DateTimeOriginal, Base.DateTimeDigitized, Base.DateTime, Base.Make, Base.Model),
    *(Base.ImageDescription, *_WINDOWS_CAPTIONS, Base.XPKeywords, Base.XMLPacket, Base.Rating),
)

# The data sets of IPTC's application record, by their numbers.
_IPTC_RECORD = 2
_IPTC_DAY = 55
_IPTC_TIME = 60
_IPTC_KEYWORDS = 25
# The object's name, the headline and the caption.
_IPTC_CAPTIONS = (5, 105, 120)
# The sublocation, the city, the province and the country.
_IPTC_PLACES = (92, 90, 95, 101)
_IPTC_WANTED = (_IPTC_DAY, _IPTC_TIME, *_IPTC_CAPTIONS, _IPTC_KEYWORDS, *_IPTC_PLACES)

# The numbers of Photoshop's image resources.
_PSD_EXIF = 1058
_PSD_XMP = 1060

# These bound the time and the memory that a damaged file can take.
_MAX_TEXT_BYTES = 20_000
_MAX_XMP_BYTES = 10_000_000
_MAX_VALUES = 1000


def read(file: ImageFile) -> list[Tags]:
    """Read all the metadata within an image file, the most trusted first. It decodes no pixels."""
    header = _header(file)
    blocks = [exif.of(header)]
    if file.is_raw:
        blocks.append(camera_raw.raw_exif(file.content))
    tags: exif.Values = {}
    gps: exif.Values = {}
    for block in blocks:
        tags |= exif.main_tags(block, _MAIN_TAGS) | exif.directory(block, IFD.Exif)
        gps |= exif.directory(block, IFD.GPSInfo)
    packet = header.info.get("xmp") or tags.get(Base.XMLPacket)
    # An editing program may have moved this date, so it comes after all others.
    changed = Tags(written=dates.stated(_text(tags.get(Base.DateTime))))
    others = xmp_tags(packet), _iptc_tags(header), _png_tags(header.info)
    return [_exif_tags(tags, gps), *others, changed]


def _header(file: ImageFile) -> Image.Image:
    try:
        header = file.header()
    except UnreadableImageError as error:
        if error.is_transient:
            raise
        return Image.Image()
    resources = {number: data for number, _, data in getattr(header, "resources", ())}
    if resources:  # Pillow leaves those of a PSD unread.
        header.info.update(exif=resources.get(_PSD_EXIF, b""), xmp=resources.get(_PSD_XMP))
    return header


def _exif_tags(tags: exif.Values, gps: exif.Values) -> Tags:
    moments = (_text(tags.get(tag)) for tag in (Base.DateTimeOriginal, Base.DateTimeDigitized))
    make = _text(tags.get(Base.Make))
    model = _text(tags.get(Base.Model))
    rating = tags.get(Base.Rating)
    names_its_make = model.lower().split()[:1] == make.lower().split()[:1]
    return Tags(
        taken=dates.first_of(moments),
        utc_offset=_text(tags.get(Base.OffsetTimeOriginal)),
        rating=rating if isinstance(rating, int) and 0 <= rating <= 5 else None,
        captions=(
            *(_windows_text(tags.get(tag)) for tag in _WINDOWS_CAPTIONS),
            _text(tags.get(Base.ImageDescription)),
            _comment(tags.get(Base.UserComment)),
        ),
        keywords=tuple(_windows_text(tags.get(Base.XPKeywords)).split(";")),
        position=on_earth(
            _angle(gps.get(GPS.GPSLatitude), gps.get(GPS.GPSLatitudeRef)),
            _angle(gps.get(GPS.GPSLongitude), gps.get(GPS.GPSLongitudeRef)),
        ),
        camera=model if names_its_make else f"{make} {model}",
    )


def xmp_tags(packet: object) -> Tags:
    """Read the XMP within a file. A broken packet says nothing."""
    if isinstance(packet, bytes | str) and 0 < len(packet) <= _MAX_XMP_BYTES:
        with suppress(ValueError):
            return xmp.tags_in(packet)
    return Tags()


def _iptc_tags(header: Image.Image) -> Tags:
    fields: dict[tuple[int, int], Any] = {}
    with suppress(Exception):  # Pillow raises nearly anything on a broken block.
        if isinstance(header, OpenedImage):
            fields = IptcImagePlugin.getiptcinfo(header) or {}

    numbers: list[int] = []
    values: list[bytes] = []
    for number in _IPTC_WANTED:
        found = fields.get((_IPTC_RECORD, number))
        repeats = found[:_MAX_VALUES] if isinstance(found, list) else [found]
        for value in filter(None, repeats):
            numbers.append(number)
            values.append(value)
    texts = _texts(values)

    def stated(*wanted: int) -> tuple[str, ...]:
        return tuple(text for number, text in zip(numbers, texts, strict=True) if number in wanted)

    return Tags(
        taken=dates.stated(" ".join(stated(_IPTC_DAY, _IPTC_TIME))),
        captions=stated(*_IPTC_CAPTIONS),
        keywords=stated(_IPTC_KEYWORDS),
        places=stated(*_IPTC_PLACES),
    )


def _png_tags(info: dict[Any, Any]) -> Tags:
    texts = {key: str(value) for key, value in info.items() if isinstance(value, str)}
    return Tags(
        taken=dates.stated(texts.get("Creation Time", "")),
        captions=(texts.get("Title", ""), texts.get("Description", "")),
    )


def _text(value: object) -> str:
    """EXIF prescribes ASCII, so writers use whatever they like. Pillow takes it for Latin-1."""
    if isinstance(value, str):
        value = value.encode("latin-1", "replace")
    if not isinstance(value, bytes):
        return ""
    return _texts([value])[0]


def _texts(values: list[bytes]) -> list[str]:
    """Decode several values together, since one word says too little of its encoding."""
    cut = (value[:_MAX_TEXT_BYTES].partition(b"\0")[0].replace(b"\n", b" ") for value in values)
    content = b"\n".join(cut)
    with suppress(UnicodeError):
        text = content.decode() if content.isascii() else decoded(content)[0]
        lines = text.split("\n")
        if len(lines) == len(values):
            return [line.strip() for line in lines]
    return [""] * len(values)


def _windows_text(value: object) -> str:
    if not isinstance(value, bytes):
        return ""
    return value.decode("utf-16-le", "ignore").partition("\0")[0]


def _comment(value: object) -> str:
    """Decode a UserComment, whose first 8 bytes name its encoding. Without, it is binary data."""
    if isinstance(value, str):
        value = value.encode("latin-1", "replace")
    if not isinstance(value, bytes):
        return ""
    if value.startswith(b"ASCII\0"):
        return _text(value[8:])
    if not value.startswith(b"UNICODE\0"):
        return ""
    # Writers disagree on the order of the bytes. The high ones vary less.
    is_big_endian = len(set(value[8::2])) < len(set(value[9::2]))
    return value[8:].decode("utf-16-be" if is_big_endian else "utf-16-le", "ignore")


def _angle(parts: Any, side: object) -> float:
    try:
        numbers = [float(part) for part in (parts if isinstance(parts, tuple) else [parts])]
    except (TypeError, ValueError):
        return float("nan")
    # Seconds that are not known are written as 0/0.
    degrees = sum(
        number / 60.0**place
        for place, number in enumerate(numbers[:3])
        if place == 0 or not isnan(number)
    )
    return -abs(degrees) if _text(side).upper().startswith(("S", "W")) else degrees
