"""How soon a search by keyword covers all of 20,000 new photos, while `hxman index` works."""

import io
import subprocess
import sys
import tempfile
import time
from itertools import cycle
from pathlib import Path

from PIL import ExifTags, Image

import hxman
from benchmarks.lib.command import folders
from benchmarks.lib.reporting import print_header, print_row

PHOTOS = 20_000
ORIGINALS = 200
XMP = """<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF
xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"><rdf:Description
xmlns:dc="http://purl.org/dc/elements/1.1/"><dc:subject><rdf:Bag><rdf:li>key#####</rdf:li>
</rdf:Bag></dc:subject></rdf:Description></rdf:RDF></x:xmpmeta>"""


def camera_file(original, number):
    """Return a JPEG of 0.3 megapixels, with a date, a position and room for a keyword."""
    exif = Image.Exif()
    content = io.BytesIO()
    exif[ExifTags.IFD.Exif] = {ExifTags.Base.DateTimeOriginal: f"{1824 + number}:06:01 12:00:00"}
    exif[ExifTags.IFD.GPSInfo] = {1: "N", 2: (45, number % 60, 0), 3: "E", 4: (number // 8, 0, 0)}
    Image.open(original).resize((640, 480)).save(content, "JPEG", exif=exif, xmp=XMP.encode())
    return content.getvalue()


def write_library(data, folder):
    """Write the photos, 500 to a folder, each with a keyword that no other has."""
    originals = sorted((data / "flickr8k/train").iterdir())[:ORIGINALS]
    for number, content in zip(range(PHOTOS), cycle(map(camera_file, originals, range(ORIGINALS)))):
        file = folder / f"{number // 500:02}/IMG_{number:05}.jpg"
        file.parent.mkdir(exist_ok=True)
        file.write_bytes(content.replace(b"key#####", b"key%05d" % number))


def main():
    data, work = folders(__doc__)
    with tempfile.TemporaryDirectory(dir=work) as scratch:
        library = Path(scratch) / "library"
        library.mkdir()
        write_library(data, library)
        place = f"{scratch}/c"
        collection = hxman.Collection(place)
        collection.add(data / "archive/photos")
        before = collection.info()["images"]
        started = time.perf_counter()
        command = [sys.executable, "-m", "hxman", "index", library, f"--collection={place}"]
        with subprocess.Popen(command) as indexing:
            info = collection.info()
            while info["images"] + info["waiting"] < before + PHOTOS:
                assert indexing.poll() is None
                time.sleep(0.5)
                info = collection.info()
            for number in 0, PHOTOS - 1:
                assert collection.search(f"key{number:05}")[0].path.endswith(f"{number:05}.jpg")
            print_header("seconds", "photos encoded by then")
            print_row(time.perf_counter() - started, info["images"] - before)
            indexing.terminate()


if __name__ == "__main__":
    main()
