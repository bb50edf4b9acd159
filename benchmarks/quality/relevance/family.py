"""A made-up family's archive: real photos, with invented dates, places, folders and people.

queries/archive-fit.toml and archive-test.toml each describe one. Its dates count back from today,
so that "last summer" and "yesterday" have answers.
"""

import random
import re
import shutil
from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import date, timedelta
from pathlib import Path
from xml.sax.saxutils import escape

from PIL import Image
from PIL.ExifTags import GPS, IFD, Base

from benchmarks.quality.relevance.task import SPLITS
from benchmarks.quality.relevance.workspace import written

_PHOTOS_AN_EVENT = 14
_EVERYDAY_PHOTOS = 200
_EVERYDAY_YEARS = 12
_EVERYDAY_FOLDER = "Camera"
# So many everyday photos show what an event's name says, and have nothing to do with it.
_LOOKALIKES = 12
_CHANCE_OF_BEING_TAGGED = 0.75
# A photo shows a thing if so many of its five captions name it, and does not if none does.
_MIN_MENTIONS = 2

_XMP = """<x:xmpmeta xmlns:x="adobe:ns:meta/">
<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<rdf:Description xmlns:dc="http://purl.org/dc/elements/1.1/"
 xmlns:ext="http://iptc.org/std/Iptc4xmpExt/2008-02-29/">
<dc:subject><rdf:Bag>{keywords}</rdf:Bag></dc:subject>
<ext:PersonInImage><rdf:Bag>{people}</rdf:Bag></ext:PersonInImage>
</rdf:Description></rdf:RDF></x:xmpmeta>"""


@dataclass(frozen=True)
class ArchiveFile:
    """One file of the archive, with all that is true of it.

    Attributes:
        original: The file of the data that it is a copy of.
        shows: The scenes that it shows, and "people" if any are in it.
        event: The name by which the family knows the occasion.
        year: It is known even of an undated scan, whose folder names it.
        about: What a video shows or a voice memo says.
    """

    original: Path
    shows: frozenset = frozenset()
    name: str = ""
    kind: str = "image"
    folder: str = _EVERYDAY_FOLDER
    event: str = ""
    taken: date | None = None
    year: int | None = None
    place: str = ""
    camera: str = ""
    people: tuple = ()
    keywords: tuple = ()
    about: str = ""


def files_of(workspace, split, today):
    """Make up a split's archive."""
    family = written(f"archive-{split}")
    chance = random.Random(split)
    album = _Album(workspace, split, chance)
    photos = []
    for event in family["events"]:
        photos += _photos_of(event, album, today, chance)

    everyday = album.take(_EVERYDAY_PHOTOS)
    for event in family["events"]:
        if "looks_like" in event:
            everyday += album.take(_LOOKALIKES, mentioning=event["looks_like"])
    for photo in everyday:
        taken = today - timedelta(chance.randrange(60, 365 * _EVERYDAY_YEARS))
        camera = chance.choice(family["phones"])
        photos.append(
            replace(photo, taken=taken, year=taken.year, place=family["home"], camera=camera)
        )
    numbers = chance.sample(range(1, 10_000), len(photos))
    files = [
        replace(photo, name=f"{chance.choice(['IMG', 'DSC'])}_{number:04}.jpg")
        for photo, number in zip(photos, numbers, strict=True)
    ]
    files += _timed(workspace.data / "clips/test", family["videos"], "video", "Videos", "VID")
    files += _timed(workspace.data / "speech/test", family["memos"], "recording", "Phone", "MEM")
    return files


def write(files, root):
    """Write an archive's files under a folder."""
    for file in files:
        path = root / file.folder / file.name
        path.parent.mkdir(parents=True, exist_ok=True)
        if file.kind != "image":
            shutil.copyfile(file.original, path)
            continue
        xmp = _XMP.format(keywords=_bag(file.keywords), people=_bag(file.people))
        with Image.open(file.original) as picture:
            picture.save(path, quality="keep", exif=_exif(file), xmp=xmp.encode())


class _Album:
    """Hands out every other one of Flickr8k's photos, each once, by what its captions say."""

    def __init__(self, workspace, split, chance):
        captions = defaultdict(list)
        for row in workspace.rows("flickr8k/train.csv") + workspace.rows("flickr8k/test.csv"):
            captions[workspace.data / "flickr8k" / row["image"]].append(row["text"])
        self._captions = captions
        paths = list(captions)[SPLITS.index(split) :: len(SPLITS)]
        chance.shuffle(paths)
        self._left = [photo for photo in map(self._labelled, paths) if photo]

    def take(self, count, showing=(), lacking=(), mentioning=""):
        """Take photos that show some scenes and lack others, or whose captions hold some words."""
        fitting = [
            photo
            for photo in self._left
            if photo.shows.issuperset(showing) and photo.shows.isdisjoint(lacking)
            if not mentioning or self._mentions(photo.original, mentioning) >= _MIN_MENTIONS
        ]
        taken = fitting[:count]
        self._left = [photo for photo in self._left if photo not in taken]
        return taken

    def _labelled(self, path):
        """Return None for a photo of which the captions leave it open whether it shows a scene."""
        shows = set()
        for scene, described in written("archive")["scenes"].items():
            mentions = self._mentions(path, described["captions"])
            if mentions >= _MIN_MENTIONS:
                shows.add(scene)
            elif mentions or self._mentions(path, described["doubtful"]):
                return None
        return ArchiveFile(path, frozenset(shows))

    def _mentions(self, path, words):
        pattern = re.compile(rf"\b({words})s?\b", re.IGNORECASE)
        return sum(bool(pattern.search(caption)) for caption in self._captions[path])


def _photos_of(event, album, today, chance):
    """An event has photos of its scene, if it has one, and others of people."""
    scenes = set(written("archive")["scenes"]) - {"people"}
    photos = []
    if "shows" in event:
        photos += album.take(_PHOTOS_AN_EVENT, event["shows"], event.get("lacks", ()))
    others = max(_PHOTOS_AN_EVENT - len(photos), _PHOTOS_AN_EVENT // 2)
    photos += album.take(others, ["people"], scenes)

    taken = _day_of(event, today)
    year = taken.year if taken else event.get("year")
    name = event.get("name", "")
    folder = event.get("folder", "{name}" if name else _EVERYDAY_FOLDER)
    folder = folder.format(name=name, year=year)
    dressed = []
    for photo in photos:
        present = event.get("people", []) if "people" in photo.shows else []
        people = [person for person in present if chance.random() < _CHANCE_OF_BEING_TAGGED]
        dressed.append(
            replace(
                photo,
                folder=folder,
                event=name,
                taken=taken,
                year=year,
                place=event.get("place", ""),
                camera=event.get("camera", ""),
                people=tuple(people),
                keywords=(name,) if event.get("is_keyword") else (),
            )
        )
    return dressed


def _day_of(event, today):
    if "days_ago" in event:
        return today - timedelta(event["days_ago"])
    if "years_ago" not in event:
        return None
    # Without a day it is today's date in that year, which may lack a 29th of February.
    this_day = (2, 28) if (today.month, today.day) == (2, 29) else (today.month, today.day)
    month, day = event.get("on", this_day)
    taken = date(today.year - event["years_ago"], month, day)
    return taken if taken <= today else taken.replace(year=taken.year - 1)


def _timed(folder, described, kind, into, prefix):
    files = []
    for number, (stem, about) in enumerate(described.items(), 1):
        original = next(folder.glob(f"{stem}*"))
        name = f"{prefix}_{number:04}{original.suffix}"
        shows = frozenset([about] if about in written("archive")["scenes"] else [])
        files.append(ArchiveFile(original, shows, name, kind, into, about=about))
    return files


def _exif(file):
    exif = Image.Exif()
    if file.camera:
        camera = written("archive")["cameras"][file.camera]
        exif[Base.Make] = camera["make"]
        exif[Base.Model] = camera["model"]
    if file.taken:
        exif.get_ifd(IFD.Exif)[Base.DateTimeOriginal] = f"{file.taken:%Y:%m:%d} 12:00:00"
    if file.place:
        latitude, longitude = written("archive")["places"][file.place]["at"]
        gps = exif.get_ifd(IFD.GPSInfo)
        gps[GPS.GPSLatitude] = abs(latitude), 0, 0
        gps[GPS.GPSLatitudeRef] = "N" if latitude > 0 else "S"
        gps[GPS.GPSLongitude] = abs(longitude), 0, 0
        gps[GPS.GPSLongitudeRef] = "E" if longitude > 0 else "W"
    return exif


def _bag(values):
    return "".join(f"<rdf:li>{escape(value)}</rdf:li>" for value in values)
