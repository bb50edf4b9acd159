"""How many copies `duplicates` finds, and how many look-alikes it takes for copies.

First pairs of files are compared, which needs no backbone. Then copies are planted among
Flickr8k's test photos, and among a million.
"""

import argparse
import io
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps
from PIL.ExifTags import Base

import hxman
from benchmarks.lib import stand_ins
from benchmarks.lib.race import Figure, record
from benchmarks.lib.reporting import print_header, print_row
from hxman.encoders.backbone import Backbone
from hxman.encoders.batches import BatchEncoder
from hxman.media.image import likeness
from hxman.media.image.files import ImageFile
from hxman.sources.pairs import Pairs

PLANTED = 40
PICTURES_OF_A_KIND = 30
NAMES = "Anna Berg", "Omar Haddad", "Li Wei", "Maria Costa", "John Smith", "Ines Duarte"
GOODS = "Consulting", "Paper, A4", "Delivery", "Licence", "Repair", "Cables", "Support"


def cropped(photo, chance):
    """Cut off a tenth of the width and of the height, shared between the edges at random."""
    left, top = chance.uniform(0, 0.1, 2)
    return photo.crop(tuple(np.multiply((left, top, left + 0.9, top + 0.9), photo.size * 2)))


CHANGES = {
    "smaller": lambda photo, _: photo.resize((160, 160)),
    "mirrored": lambda photo, _: ImageOps.mirror(photo),
    "cropped": cropped,
}


def saved(picture, form="PNG", **options):
    """Return the picture as a file in that format."""
    content = io.BytesIO()
    picture.save(content, form, **({"compress_level": 1} if form == "PNG" else options))
    return ImageFile(Path(f"picture.{form.lower()}"), content.getvalue())


def scaled(picture, scale, method=Image.Resampling.BICUBIC):
    """Return the picture at another size."""
    return picture.resize((round(picture.width * scale), round(picture.height * scale)), method)


def turned_by_exif(picture):
    """Return a JPEG whose pixels lie on their side, and whose EXIF sets them upright."""
    exif = Image.Exif()
    exif[Base.Orientation] = 6
    return saved(picture.transpose(Image.Transpose.ROTATE_90), "JPEG", quality=90, exif=exif)


def copies_of(picture, chance):
    """Return files that are copies of the picture, by how each was changed."""
    smaller = scaled(picture, chance.uniform(0.4, 0.9), Image.Resampling.BILINEAR)
    thumbnail = picture.copy()
    thumbnail.thumbnail((128, 128))
    crop = cropped(picture, chance)
    return {
        "JPEG, quality 75": saved(picture, "JPEG", quality=75),
        "JPEG, quality 40": saved(picture, "JPEG", quality=40),
        "WebP": saved(picture, "WEBP", method=0),
        "GIF": saved(picture, "GIF"),
        "smaller": saved(smaller, "JPEG", quality=75),
        "thumbnail": saved(thumbnail, "JPEG", quality=75),
        "larger": saved(scaled(picture, 1.3), "JPEG", quality=85),
        "turned by EXIF": turned_by_exif(picture),
        "mirrored": saved(ImageOps.mirror(picture), "JPEG", quality=75),
        "cropped by a tenth": saved(crop, "JPEG", quality=75),
        "cropped and smaller": saved(scaled(crop, 0.7), "JPEG", quality=75),
    }


def with_an_object(picture, chance, share):
    """Add a disc of a random colour, as wide as that share of the shorter side."""
    picture = picture.copy()
    side = share * min(picture.size)
    left, top = chance.uniform(0, np.subtract(picture.size, side))
    colour = tuple(chance.integers(256, size=3).tolist())
    ImageDraw.Draw(picture).ellipse((left, top, left + side, top + side), colour)
    return picture


def next_shot(photo, chance):
    """Imitate the next shot from a tripod: the middle moves by a fiftieth, with new noise."""
    pixels = np.array(photo, np.float32)
    height, width, _ = pixels.shape
    middle = slice(2 * height // 5, 3 * height // 5), slice(2 * width // 5, 3 * width // 5)
    pixels[middle] = np.roll(pixels, width // 50, axis=1)[middle]
    pixels += chance.normal(0, 2, pixels.shape)
    return Image.fromarray(pixels.clip(0, 255).round().astype(np.uint8))


def stamped(scan, amount):
    """Write an amount on a scan."""
    scan = scan.copy()
    font = ImageFont.load_default(scan.height // 70)
    ImageDraw.Draw(scan).text((scan.width / 2, scan.height / 3), amount, (40, 40, 40), font)
    return scan


def form(seed, size, letters, name, amount):
    """Draw an invoice or a screenshot. The seed settles all but the name and the amount."""
    chance = np.random.default_rng(seed)
    is_dark = size[0] > size[1] and seed % 2
    paper, ink = ("#202124", "#d0d0d0") if is_dark else ("white", "#222222")
    page = Image.new("RGB", size, paper)
    draw = ImageDraw.Draw(page)
    font = ImageFont.load_default(letters)
    width = size[0]
    line = 2 * letters
    colour = tuple(chance.integers(220, size=3).tolist())
    draw.rectangle((0, 0, width, 3 * line), colour)
    draw.text((0.12 * width, line), "INVOICE", "white", ImageFont.load_default(line))
    draw.text((0.12 * width, 5 * line), f"Bill to: {name}", ink, font)
    rows = int(chance.integers(3, 12))
    for top in range(7 * line, (7 + rows) * line, line):
        draw.text((0.12 * width, top), chance.choice(GOODS), ink, font)
        draw.text((0.7 * width, top), f"{chance.uniform(1, 500):.2f}", ink, font)
        draw.line((0.12 * width, top - 4, 0.88 * width, top - 4), "grey")
    draw.text((0.7 * width, (8 + rows) * line), f"Total {amount}", ink, font)
    draw.text((0.12 * width, (9 + rows) * line), "Payable within 30 days", colour, font)
    return page


def two_amounts(chance):
    """Return two amounts that differ in one digit."""
    start = chance.integers(10, 100)
    return [f"{start}{digit}.50" for digit in chance.choice(10, 2, replace=False)]


def pictures(data, is_for_tuning):
    """Yield each picture with its kind, and with look-alikes by how they differ from it."""
    chance = np.random.default_rng(int(is_for_tuning))
    photos = sorted((data / "flickr8k" / ("train" if is_for_tuning else "test")).iterdir())
    for path in photos[:PICTURES_OF_A_KIND]:
        photo = Image.open(path).convert("RGB")
        others = {
            "an object, 3% wide": with_an_object(photo, chance, 0.03),
            "an object, 8% wide": with_an_object(photo, chance, 0.08),
            "the next shot": next_shot(photo, chance),
        }
        yield "photos", photo, others

    scans = sorted((data / "receipts/test").iterdir())[int(is_for_tuning) :: 2]
    for path in scans[:PICTURES_OF_A_KIND]:
        scan = Image.open(path).convert("RGB")
        original, other = (stamped(scan, amount) for amount in two_amounts(chance))
        others = {"one digit": other, "an object, 3% wide": with_an_object(original, chance, 0.03)}
        yield "receipts", original, others

    for kind, size, letters in ("invoices", (827, 1169), 15), ("screenshots", (1280, 720), 13):
        for seed in chance.integers(10**6, size=PICTURES_OF_A_KIND).tolist():
            name, other_name = chance.choice(NAMES, 2, replace=False)
            amount, other_amount = two_amounts(chance)
            others = {
                "a name": form(seed, size, letters, other_name, amount),
                "one digit": form(seed, size, letters, name, other_amount),
            }
            yield kind, form(seed, size, letters, name, amount), others


def pairs_of_files(data, is_for_tuning):
    """Yield each pair with its kind, how its two files differ, and whether they are copies."""
    chance = np.random.default_rng(2 + is_for_tuning)
    for kind, picture, others in pictures(data, is_for_tuning):
        original = saved(picture)
        for change, copy in copies_of(picture, chance).items():
            yield kind, change, True, original, copy
        jpeg = saved(picture, "JPEG", quality=85)
        for change, other in others.items():
            yield kind, change, False, jpeg, saved(other, "JPEG", quality=85)
            for scale in 0.7, 0.4:
                smaller = saved(scaled(other, scale), "JPEG", quality=75)
                yield kind, f"{change}, at {scale:.0%} of the size", False, original, smaller


def are_copies(first, second):
    """Judge two files as `duplicates` does."""
    rough = likeness.rough_alignments(likeness.Sketch.of(first), likeness.Sketch.of(second))
    full = likeness.decoded(first), likeness.decoded(second)
    return likeness.confirmed(rough, tuple(map(likeness.preview, full)), lambda: full) is not None


def compare_pairs(data, is_for_tuning):
    """Print how many copies are found, and how many look-alikes are taken for copies."""
    grouped = {True: {}, False: {}}
    kinds = {}
    for kind, change, is_copy, first, second in pairs_of_files(data, is_for_tuning):
        kinds[kind] = None
        counts = grouped[is_copy].setdefault(change, {})
        counts[kind] = counts.get(kind, 0) + are_copies(first, second)
    for is_copy, title in (True, "copies found"), (False, "look-alikes taken for copies"):
        print_header(f"{title}, of {PICTURES_OF_A_KIND}", *kinds)
        for change, counts in grouped[is_copy].items():
            print_row(change, *(counts.get(kind, "") for kind in kinds))


def find_planted(data, work, sizes):
    """Plant copies of some photos in collections of these sizes, and count those found."""
    scratch = Path(tempfile.mkdtemp(dir=work))
    chance = np.random.default_rng(0)
    photos = list(Pairs.read(data / "flickr8k/test.csv").image_paths().values())
    embeddings = stand_ins.embeddings(data, "flickr8k-test", "images")
    made = scratch / "made.npz"
    np.savez(made, paths=[*map(str, photos)], embeddings=embeddings)
    copies = scratch / "copies"
    copies.mkdir()
    planted = {name: [] for name in CHANGES}
    originals = iter(photos)
    for name, change in CHANGES.items():
        for _, original in zip(range(PLANTED), originals, strict=False):
            copy = copies / original.name
            change(Image.open(original), chance).save(copy, quality=70)
            planted[name].append({str(original), str(copy)})
    BatchEncoder(Backbone.named(), keep=True).image_features(sorted(copies.iterdir()))

    if "a million" in sizes:
        shutil.copytree(stand_ins.collection(data, work, 1_000_000), scratch / "a million")
    print_header("among", *(f"{name}, of {PLANTED}" for name in CHANGES), "other groups", "seconds")
    for name in sizes:
        collection = hxman.Collection(scratch / name)
        collection.add(data / "flickr8k/test", copies, embeddings=made)
        started = time.perf_counter()
        groups = [*map(set, collection.duplicates())]
        found = [sum(pair in groups for pair in pairs) for pairs in planted.values()]
        seconds = time.perf_counter() - started
        print_row(name, *found, len(groups) - sum(found), seconds)
        if name == "a million":
            remark = f"{sum(found)} of {PLANTED * len(CHANGES)} planted copies were found"
            record(
                work,
                Figure("Duplicates among a million", "s", seconds, "a minute", 60.0, 1, remark),
            )
    shutil.rmtree(scratch)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds embeddings, flickr8k and receipts")
    parser.add_argument("--work", type=Path, default=Path("build/bench"))
    parser.add_argument("--only", choices=["pairs", "thousand", "million"])
    parser.add_argument(
        "--tuning", action="store_true", help="compare the pairs that the limits were chosen on"
    )
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    if options.only in (None, "pairs"):
        compare_pairs(options.data, options.tuning)
    sizes = [f"a {size}" for size in ("thousand", "million") if options.only in (None, size)]
    if sizes:
        find_planted(options.data.resolve(), options.work.resolve(), sizes)


if __name__ == "__main__":
    main()
