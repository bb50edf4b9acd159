"""Dates, words and places, as cameras, photo managers and Takeout leave them."""

import io
import json
import logging
import random
import struct
import time
from dataclasses import asdict
from pathlib import Path

import pytest
from PIL import Image, PngImagePlugin
from PIL.ExifTags import IFD, Base

from hxman.core.metadata import Metadata
from hxman.media.image.files import ImageFile
from hxman.media.metadata import dates, places
from hxman.media.metadata.reading import read_metadata
from hxman.media.metadata.sidecars import sidecar_finder
from hxman.models.coding import BulkCoder
from hxman.models.model import Model
from hxman.util import progress

NAMESPACES = {
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "dc": "http://purl.org/dc/elements/1.1/",
    "ps": "http://ns.adobe.com/photoshop/1.0/",
    "exif": "http://ns.adobe.com/exif/1.0/",
    "mm": "http://ns.adobe.com/xap/1.0/mm/",
    "lr": "http://ns.adobe.com/lightroom/1.0/",
    "crs": "http://ns.adobe.com/camera-raw-settings/1.0/",
    "mwg": "http://www.metadataworkinggroup.com/schemas/regions/",
    "MPReg": "http://ns.microsoft.com/photo/1.2/t/Region#",
    "ext": "http://iptc.org/std/Iptc4xmpExt/2008-02-29/",
}


def xmp(body="", attributes=""):
    declared = " ".join(f'xmlns:{prefix}="{name}"' for prefix, name in NAMESPACES.items())
    description = f"<rdf:Description {attributes}>{body}</rdf:Description>"
    return f"<rdf:RDF {declared}>{description}</rdf:RDF>".encode()


def bag(name, *members):
    items = "".join(f"<rdf:li>{member}</rdf:li>" for member in members)
    return f"<{name}><rdf:Bag>{items}</rdf:Bag></{name}>"


def photo(tags=(), name="a.jpg", kind="JPEG", iptc=(), **options):
    exif, buffer = Image.Exif(), io.BytesIO()
    exif.update(tags)
    Image.new("RGB", (8, 8)).save(buffer, kind, exif=exif.tobytes(), **options)
    content = buffer.getvalue()
    if iptc:
        block = b"".join(struct.pack(">BBBH", 28, 2, n, len(value)) + value for n, value in iptc)
        segment = b"Photoshop 3.0\x008BIM\4\4\0\0" + struct.pack(">I", len(block)) + block
        content = b"\xff\xd8\xff\xed" + struct.pack(">H", len(segment) + 2) + segment + content[2:]
    return ImageFile(Path(name), content)


@pytest.fixture
def sidecar(tmp_path):
    def write(name, content):
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        (tmp_path / name).write_bytes(content)
        return tmp_path / name

    return write


@pytest.mark.parametrize(
    ("text", "iso"),
    [
        ("2015:08:22 24:08:19", "2015-08-22T00:08:19"),
        ("2015:08:22   :  :  ", "2015-08-22"),
        ("2015:08:22 99:99:99", "2015-08-22"),
        ("2015/8/2 9:05", "2015-08-02T09:05:00"),
        ("2015.08.22 10.30.05", "2015-08-22T10:30:05"),
        ("2015: 8:22 10: 3: 5", "2015-08-22T10:03:05"),
        ("2015-08-22T10:30:05.25-07:00", "2015-08-22T10:30:05"),
        ("2015-08-22T10:30-07:00", "2015-08-22T10:30:00"),
        ("2015-08-22T00:00:00Z", "2015-08-22T00:00:00"),
        ("20150822 103005+0200", "2015-08-22T10:30:05"),
        ("2015年8月22日", "2015-08-22"),
        ("22/08/2015 1:30 PM", "2015-08-22T13:30:00"),
        ("Sat Aug 22 10:30:05 2015", "2015-08-22T10:30:05"),
        ("01/02/2015", ""),
        ("2015-08", ""),
        ("2015:00:00 00:00:00", ""),
        ("2015:02:30 10:00:00", ""),
        ("1970:01:01 00:00:00", ""),
        ("9999:01:01 10:00:00", ""),
    ],
)
def test_stated_dates(text, iso):
    assert dates.stated(text) == iso


@pytest.mark.parametrize(
    ("name", "iso"),
    [
        ("IMG_20150822_103005.jpg", "2015-08-22T10:30:05"),
        ("PXL_20150822_103005123.MP.jpg", "2015-08-22T10:30:05"),
        ("IMG20150822103005.jpg", "2015-08-22T10:30:05"),
        ("20150822_103005(1).jpg", "2015-08-22T10:30:05"),
        ("IMG-20150822-WA0007.jpg", "2015-08-22"),
        ("WhatsApp Image 2015-08-22 at 10.30.05.jpeg", "2015-08-22T10:30:05"),
        ("Screenshot 2015-08-22 at 1.30.05\u202fPM.png", "2015-08-22T13:30:05"),
        ("signal-2015-08-22-103005.jpg", "2015-08-22T10:30:05"),
        ("photo_3@02-08-2015_10-30-05.jpg", "2015-08-02T10:30:05"),
        ("微信图片_20150822103005.jpg", "2015-08-22T10:30:05"),
        ("mmexport1440237600000.jpg", "2015-08-22T10:00:00"),
        ("SKU-20150822.jpg", ""),
        ("2015082210_3f1a9c.jpg", ""),
        ("IMG_2015.jpg", ""),
        ("IMG_20151345_103005.jpg", ""),
    ],
)
def test_dates_in_names(name, iso):
    assert dates.in_name(name) == iso


@pytest.mark.parametrize("first", range(7))
def test_the_first_usable_date_counts(sidecar, first):
    def day(place):
        return f"201{place}-06-01" if place >= first else "0000-00-00"

    moments = {Base.DateTimeOriginal: day(2), Base.DateTimeDigitized: day(3)}
    packets = [xmp(attributes=f'ps:DateCreated="{day(place)}"') for place in (0, 4)]
    takeout = {"photoTakenTime": {"timestamp": "1306929600" if first <= 1 else "0"}}
    file = photo({IFD.Exif: moments, Base.DateTime: day(5)}, "IMG_20160601.jpg", xmp=packets[1])
    beside = [sidecar("a.json", takeout), sidecar("a.xmp", packets[0])]
    assert read_metadata(file, beside).taken[:10] == day(first)


@pytest.mark.parametrize(
    ("stated", "taken"),
    [
        ('ps:DateCreated="2015-08-22"', "2015-08-22T23:30:00"),
        ('ps:DateCreated="2015-08-23T06:30:00Z"', "2015-08-22T23:30:00"),
        ('ps:DateCreated="2015-08-23T01:30:00+02:00"', "2015-08-23T01:30:00"),
        ('ps:DateCreated="1987"', "1987"),
        ('exif:DateTimeDigitized="2020-01-01T10:00:00"', "2015-08-22T23:30:00"),
    ],
)
def test_a_sidecar_wins_only_where_it_corrects(sidecar, stated, taken):
    file = photo({IFD.Exif: {Base.DateTimeOriginal: "2015:08:22 23:30:00"}})
    assert read_metadata(file, [sidecar("a.xmp", xmp(attributes=stated))]).taken == taken


def test_ingredients_and_regions_of_no_face_are_not_the_photos_own():
    ingredient = '<rdf:Description dc:title="Stock" exif:GPSLatitude="1N" exif:GPSLongitude="1E"/>'
    regions = [
        '<rdf:Description mwg:Type="Focus" mwg:Name="AF point"/>',
        "<mwg:Name>Rex</mwg:Name><mwg:Type>Pet</mwg:Type>",
        '<rdf:Description mwg:Type="Face" mwg:Name="Ada"/>',
    ]
    packet = xmp(bag("mm:Pantry", ingredient) + bag("mwg:RegionList", *regions))
    assert read_metadata(photo(xmp=packet), []) == Metadata(people=("Ada",))


def test_exif_words():
    tags = {
        Base.XPTitle: "外婆家\0".encode("utf-16-le"),
        Base.XPKeywords: "lake; Boot\0".encode("utf-16-le"),
        Base.ImageDescription: "Größe am See".encode(),
        IFD.Exif: {Base.UserComment: b"UNICODE\0" + "a picnic".encode("utf-16-be")},
        Base.Make: "NIKON CORPORATION",
        Base.Model: "NIKON D70",
    }
    assert read_metadata(photo(tags), []) == Metadata(
        captions=("外婆家", "Größe am See", "a picnic"),
        keywords=("lake", "Boot"),
        camera="NIKON D70",
    )


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_iptc_words(encoding):
    fields = [
        (25, "tram"),
        (25, "château"),
        (55, "20150822"),
        (90, "Málaga"),
        (120, "Café by night"),
    ]
    file = photo(iptc=[(number, text.encode(encoding)) for number, text in fields])
    assert read_metadata(file, []) == Metadata(
        "2015-08-22", ("Café by night",), ("tram", "château"), places=("Málaga",)
    )


@pytest.mark.parametrize("where", ["JPEG", "WEBP", "AVIF", "PNG", "utf-8-sig", "utf-16"])
def test_xmp_words(sidecar, where):
    faces = '<rdf:Description mwg:Name="Zoë"/><MPReg:PersonDisplayName>Li</MPReg:PersonDisplayName>'
    packet = xmp(
        bag("dc:title", "Harvest")
        + bag("dc:description", "harvest", "The first\n plums")
        + bag("dc:subject", "plum")
        + bag("lr:hierarchicalSubject", "fruit|plum")
        + bag("ext:PersonInImage", "Ada")
        + f"<mwg:Regions>{bag('mwg:RegionList', faces)}</mwg:Regions>",
        'ps:City="Evesham" crs:Name="Adobe Color"',
    )
    if where.startswith("utf"):
        metadata = read_metadata(photo(), [sidecar("a.xmp", packet.decode().encode(where))])
    else:
        (texts := PngImagePlugin.PngInfo()).add_itxt("XML:com.adobe.xmp", packet.decode())
        metadata = read_metadata(photo(kind=where, xmp=packet + b"\0", pnginfo=texts), [])
    assert metadata == Metadata(
        "", ("Harvest", "The first plums"), ("plum", "fruit"), ("Ada", "Zoë", "Li"), ("Evesham",)
    )


def test_takeout_words(sidecar):
    stated = {
        "title": "another name.jpg",
        "description": "house\ud800warming",
        "people": [{"name": "Ada"}, {"name": None}, 7],
        "geoData": {"latitude": 0.0, "longitude": 0.0},
        "geoDataExif": {"latitude": 48.858, "longitude": 2.294},
    }
    assert read_metadata(photo(), [sidecar("a.json", stated)]) == Metadata(
        captions=("house warming",),
        people=("Ada",),
        places=("Paris", "Île-de-France", "France"),
        position=(48.858, 2.294),
    )


@pytest.mark.parametrize(
    ("text", "is_kept"),
    [
        ("OLYMPUS DIGITAL CAMERA         ", False),
        ("SONY DSC", False),
        ("KODAK Digital Still Camera", False),
        ("DCIM\\100GOPRO\\GOPR0042.JPG", False),
        ("IMG_0042.JPG", False),
        ("filter: 0; fileterIntensity: 0.0; filterMask: 0; module: photo", False),
        ("My first digital camera", True),
        ("Olympus", True),
    ],
)
def test_boilerplate_is_no_description(text, is_kept):
    assert read_metadata(photo({Base.ImageDescription: text}), []).captions == (text,) * is_kept


def test_positions(sidecar):
    file = photo({IFD.GPSInfo: {1: "S", 2: (22.0, 54.0, 36.0), 3: "W", 4: (43.0, 12.0, 0.0)}})
    assert read_metadata(file, []).position == (-22.91, -43.2)
    moved = sidecar("a.xmp", xmp("", 'exif:GPSLatitude="38,43.2N" exif:GPSLongitude="9,8,24W"'))
    assert read_metadata(file, [moved]).position == (38.72, -9.14)
    for degrees in 0.0, 255.0:
        no_fix = {IFD.GPSInfo: dict.fromkeys((2, 4), (degrees, 0.0, 0.0))}
        assert read_metadata(photo(no_fix), []) == Metadata()


@pytest.mark.parametrize(
    ("position", "names"),
    [
        ((40.65, -73.95), ("Brooklyn", "New York City", "New York", "United States")),
        ((51.56, -0.16), ("Highgate", "London", "England", "United Kingdom")),
        ((-12.12, -77.03), ("San Isidro", "Lima", "Lima region", "Peru")),
        ((14.59, 120.98), ("Quiapo", "Manila", "Metro Manila", "Philippines")),
        ((52.4, 13.06), ("Potsdam", "Brandenburg", "Germany")),
        ((-16.8, -179.99), ("Northern", "Fiji")),
        ((30, -40), ()),
        ((-90, 0), ()),
    ],
)
def test_places(position, names):
    assert places.named(*position) == names


def test_a_photo_with_no_position_needs_no_gazetteer(monkeypatch):
    monkeypatch.setattr(places, "_gazetteer", None)
    assert read_metadata(photo(), []) == Metadata()


LONG = "Screenshot_20150822-103005_Some Long Application Name"


@pytest.mark.parametrize(
    ("image", "expected"),
    [
        ("A.JPG", ["a.jpg.XMP", "a.xmp", "a.jpg.json"]),
        ("a(1).jpg", ["a.jpg(1).json"]),
        ("a(2).jpg", []),
        ("a-edited.jpg", ["a.jpg.json"]),
        ("a-modifie\u0301(1).jpg", ["a.jpg(1).json"]),
        ("b.jpg", ["b.jpg.supplemental-metadata.json"]),
        ("b(1).jpg", ["b.jpg.supplemental-metadata(1).json"]),
        ("b.png", []),
        ("c.jpg", ["c.jpg.supplemental-me.json"]),
        ("d (1).jpg", ["d (1).jpg..json"]),
        ("e.jpg", ["e.json"]),
        (f"{LONG}.jpg", [f"{LONG[:46]}.json"]),
        (f"{LONG[:47]}(1).jpg", [f"{LONG[:46]}(1).json"]),
        (f"{LONG[:44]}.jpg", [f"{LONG[:44]}.j.json"]),
        ("frames of a long recording, each with its own file 1.jpg", []),
        (
            "frames of a long recording, each with its own file 2.jpg",
            ["frames of a long recording, each with its own file 2.jpg.json"],
        ),
    ],
)
def test_sidecars_are_found_by_name(image, expected):
    names = [
        *("a.jpg.XMP", "a.xmp", "a.jpg.json", "a.jpg(1).json", "e.json", "metadata.json"),
        *("b.jpg.supplemental-metadata.json", "b.jpg.supplemental-metadata(1).json"),
        *("c.jpg.supplemental-me.json", "d (1).jpg..json", f"{LONG[:44]}.j.json"),
        *(f"{LONG[:46]}.json", f"{LONG[:46]}(1).json"),
        "frames of a long recording, each with its own file 2.jpg.json",
    ]
    assert sidecar_finder([image, *names])(image) == expected


def test_a_large_folders_sidecars_are_found_quickly():
    images = [f"IMG_{number}.jpg" for number in range(50_000)]
    started = time.process_time()
    find = sidecar_finder([*images, *(f"{name}.json" for name in images)])
    assert all(find(name) == [f"{name}.json"] for name in images)
    assert time.process_time() - started < 5


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("cut.json", b'{"description": '),
        ("binary.json", b"\x89\xfe\xfd\x01"),
        ("deep.json", b"[" * 100_000),
        ("huge.json", b"{}" + b" " * 10_000_000),
        ("empty.xmp", b""),
        ("cut.xmp", xmp()[:-5]),
        ("entities.xmp", b'<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>'),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_sidecar_costs_only_a_warning(sidecar, caplog, name, content):
    metadata = read_metadata(photo({Base.ImageDescription: "a lake"}), [sidecar(name, content)])
    assert metadata == Metadata(captions=("a lake",))
    assert name in caplog.text


def test_facts_are_bounded(sidecar):
    packet = xmp(bag("dc:subject", *range(100_000)) + bag("dc:title", "long " * 100_000))
    assert 2000 < len(json.dumps(asdict(read_metadata(photo(), [sidecar("a.xmp", packet)])))) < 5000


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("kind", ["JPEG", "TIFF", "PNG", "WEBP"])
def test_no_damage_makes_reading_facts_fail(kind):
    tags = {
        Base.XPTitle: b"a\0",
        Base.ImageDescription: "a lake",
        IFD.Exif: {Base.DateTimeOriginal: "2015:08:22 10:00:00", Base.UserComment: b"UNICODE\0a\0"},
        IFD.GPSInfo: {1: "N", 2: (30.0, 1.0, 1.0), 3: "W", 4: (40.0, 1.0, 1.0)},
    }
    content, chance = photo(tags, kind=kind).content, random.Random(0)
    for _ in range(500):
        damaged = bytearray(content)
        for place in chance.sample(range(min(len(content), 400)), 4):
            damaged[place] = chance.choice([*range(13), 255])
        metadata = read_metadata(ImageFile(Path("a.jpg"), bytes(damaged)), [])
        json.dumps(asdict(metadata), allow_nan=False, ensure_ascii=False).encode()


def test_the_coder_gives_facts_and_failures_and_counts_on(backbone, sidecar, monkeypatch, caplog):
    monkeypatch.setattr(progress, "_SECONDS_BETWEEN_LINES", 0)
    caplog.set_level(logging.INFO, "hxman")
    good, damaged = sidecar("a.jpg", photo().content), sidecar("b.jpg", b"no picture")
    paths = [good, damaged, good.with_name("gone.jpg")]
    beside = {good: [sidecar("a.json", {"description": "a lake"})]}
    coder = BulkCoder(Model.untrained(backbone))

    [results] = coder.images(paths, sidecars=beside, done=32)
    assert [(bool(r.failure), r.is_transient) for r in results] == [(0, 0), (1, 0), (1, 1)]
    assert results[0].metadata.captions == ("a lake",)
    assert "35/35" in caplog.text
    [[known]] = coder.images([good], lambda _: True, beside)
    assert (known.coded, known.metadata) == (None, results[0].metadata)
