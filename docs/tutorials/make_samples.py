"""Make the sample files of the tutorials: python docs/tutorials/make_samples.py FOLDER

The photographs are those that scikit-image ships. Their folders, dates, positions and prices are
made up, and the shapes are drawn here.
"""

import argparse
import csv
import itertools
import random
from importlib.resources import files
from pathlib import Path

from PIL import ExifTags, Image, ImageDraw

# Degrees north and degrees west.
LISBON = (38.7223, 9.1393)
CAPE_CANAVERAL = (28.4058, 80.6048)

# The path in the library, scikit-image's file, the day it was taken, and where.
PHOTOS = [
    ("Home/IMG_0101.jpg", "chelsea.png", "2021:03:14", None),
    ("Home/IMG_0102.jpg", "motorcycle_left.png", "2021:05:02", None),
    ("Home/IMG_0103.jpg", "coins.png", "2021:11:20", None),
    ("Space/IMG_0201.jpg", "rocket.jpg", "2019:07:08", CAPE_CANAVERAL),
    ("Space/IMG_0202.jpg", "astronaut.png", "2018:04:21", CAPE_CANAVERAL),
    ("Summer/IMG_0301.jpg", "coffee.png", "2023:08:11", LISBON),
    ("Summer/IMG_0302.jpg", "camera.png", "2023:08:12", LISBON),
    ("Summer/IMG_0303.jpg", "brick.png", "2023:08:12", LISBON),
]
PRODUCTS = {
    "cup.jpg": "coffee.png",
    "motorcycle.jpg": "motorcycle_left.png",
    "cat.jpg": "chelsea.png",
    "rocket.jpg": "rocket.jpg",
}
COLOURS = ["red", "green", "blue", "orange"]
CORNERS_OF_SHAPE = {"triangle": 3, "square": 4, "circle": 64}
DRAWINGS_OF_EACH = 4


def open_sample(name):
    return Image.open(str(files("skimage") / "data" / name)).convert("RGB")


def camera_metadata(day, position):
    """The EXIF data that a phone would have written."""
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = f"{day} 12:00:00"
    if position:
        north, west = position
        gps = exif.get_ifd(ExifTags.IFD.GPSInfo)
        gps[ExifTags.GPS.GPSLatitudeRef] = "N"
        gps[ExifTags.GPS.GPSLatitude] = (north, 0, 0)
        gps[ExifTags.GPS.GPSLongitudeRef] = "W"
        gps[ExifTags.GPS.GPSLongitude] = (west, 0, 0)
    return exif


def write_photos(folder):
    for name, sample, day, position in PHOTOS:
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        open_sample(sample).save(path, quality=90, exif=camera_metadata(day, position))


def write_products(folder):
    folder.mkdir(parents=True, exist_ok=True)
    for name, sample in PRODUCTS.items():
        open_sample(sample).save(folder / name, quality=90)


def draw_shape(colour, shape, generator):
    picture = Image.new("RGB", (224, 224), "white")
    circle = (generator.randint(80, 144), generator.randint(80, 144), generator.randint(40, 75))
    rotation = generator.randint(-15, 15)
    ImageDraw.Draw(picture).regular_polygon(circle, CORNERS_OF_SHAPE[shape], rotation, fill=colour)
    return picture


def write_shapes(folder):
    folder.mkdir(parents=True, exist_ok=True)
    generator = random.Random(0)
    drawings = itertools.product(range(DRAWINGS_OF_EACH), COLOURS, CORNERS_OF_SHAPE)
    with open(folder / "pairs.csv", "w", newline="") as file:
        table = csv.writer(file, lineterminator="\n")
        table.writerow(["image", "text", "labels"])
        for number, (_, colour, shape) in enumerate(drawings):
            name = f"{number:02}.png"
            draw_shape(colour, shape, generator).save(folder / name)
            table.writerow([name, f"{colour} {shape}", shape])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    write_photos(folder / "photos")
    write_products(folder / "products")
    write_shapes(folder / "shapes")


if __name__ == "__main__":
    main()
