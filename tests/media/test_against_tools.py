"""Our readers against ExifTool's and FFmpeg's, on files that those programs have written."""

import json
import random
import subprocess
from pathlib import Path

import numpy as np
import pillow_heif
import pytest
from films import scene, write_video
from PIL import Image
from programs import program

from hxman.media.image.files import ImageFile
from hxman.media.metadata.reading import read_metadata
from hxman.media.video.scenes import frame_at
from hxman.media.video.subtitles import timed_metadata

PICTURE = scene(3).resize((48, 32))
WORDS = ["Regatta", "Zoë", "外婆家", "a & b <c>", "New York", "Größe", "2019"]
# For each place in a file: the tags of a date, of keywords, and the group of a position.
PLACES = {
    "exif": ("EXIF:DateTimeOriginal", "IPTC:Keywords", "GPS"),
    "digitized": ("EXIF:CreateDate", "XMP-dc:Subject", "GPS"),
    "xmp": ("XMP-exif:DateTimeOriginal", "XMP-dc:Subject", "XMP-exif"),
    "photoshop": ("XMP-photoshop:DateCreated", "XMP-dc:Subject", "XMP-exif"),
    "keys": ("Keys:CreationDate", "XMP-dc:Subject", "Keys"),
}
STILLS = {
    "jpg": ["exif", "digitized", "xmp", "photoshop"],
    "tif": ["exif", "digitized", "xmp"],
    "png": ["digitized", "xmp"],
    "webp": ["digitized", "xmp"],
    "heic": ["digitized", "photoshop"],
    "avif": ["digitized", "xmp"],
    "xmp": ["xmp", "photoshop"],
}
VIDEOS = {"mp4": ["xmp", "keys"], "mov": ["photoshop", "keys"]}
UPRIGHT = {
    1: lambda pixels: pixels,
    2: np.fliplr,
    3: lambda pixels: np.rot90(pixels, 2),
    4: np.flipud,
    5: lambda pixels: pixels.transpose(1, 0, 2),
    6: lambda pixels: np.rot90(pixels, -1),
    7: lambda pixels: np.rot90(pixels, 2).transpose(1, 0, 2),
    8: np.rot90,
}


def exiftool(*commands):
    """Run several commands in one process, since starting it takes longer than they do."""
    lines = [line for command in commands for line in (*map(str, command), "-execute")]
    run = [program("exiftool"), "-@", "-", "-common_args", "-q", "-n", "-overwrite_original"]
    return subprocess.check_output(run, input="\n".join(lines), encoding="utf-8")


def random_tags(chance, place):
    date, keywords, group = PLACES[place]
    day = f"{chance.randint(1972, 2025)}:{chance.randint(1, 12):02}:{chance.randint(1, 28):02}"
    zone = "" if date.startswith("EXIF") else chance.choice(["+05:30", "-08:00"])
    north, east = round(chance.uniform(-70, 70), 4), round(chance.uniform(-179, 179), 4)
    tags = [f"-{date}={day} {chance.randint(0, 23):02}:00:{chance.randint(0, 59):02}{zone}"]
    tags += [f"-{keywords}={word}" for word in chance.sample(WORDS, 3)]
    if keywords.startswith("IPTC"):
        tags.append("-IPTC:CodedCharacterSet=\x1b%G")
    if group == "Keys":
        return [*tags, f"-Keys:GPSCoordinates={north} {east}"]
    tags += [f"-{group}:GPSLatitude={north}", f"-{group}:GPSLongitude={east}"]
    if group == "GPS":
        tags += [f"-GPSLatitudeRef={'NS'[north < 0]}", f"-GPSLongitudeRef={'EW'[east < 0]}"]
        tags.append(f"-ExifByteOrder={chance.choice(['II', 'MM'])}")
    return tags


def test_dates_positions_keywords_and_orientations_agree_with_exiftool(tmp_path):
    pillow_heif.register_heif_opener()
    chance = random.Random(0)
    video = write_video(tmp_path / "source.mp4", [(3, 0.2)]).read_bytes()
    commands = []
    for suffix, places in (STILLS | VIDEOS).items():
        for number, place in enumerate(4 * places):
            file = tmp_path / "files" / f"{suffix}{number}.{suffix}"
            file.parent.mkdir(exist_ok=True)
            tags = random_tags(chance, place)
            if suffix in VIDEOS:
                file.write_bytes(video)
            elif suffix != "xmp":
                PICTURE.save(file, quality=95) if suffix != "tif" else PICTURE.save(file)
            if suffix in ("jpg", "tif", "png", "webp"):  # The others turn by a box of their own.
                tags.append(f"-EXIF:Orientation={1 + number % 8}")
            commands.append([*tags, file])
    exiftool(*commands)

    PICTURE.save(plain := tmp_path / "plain.jpg")
    theirs = json.loads(exiftool(["-json", tmp_path / "files"]))
    assert len(theirs) == len(commands)
    for tags in theirs:
        file = Path(tags["SourceFile"])
        if file.suffix[1:] in VIDEOS:
            ours = timed_metadata(file, [])
        elif file.suffix == ".xmp":
            ours = read_metadata(ImageFile.read(plain), [file])
        else:
            ours = read_metadata(ImageFile.read(file), [])
            expected = UPRIGHT[tags.get("Orientation", 1)](np.asarray(PICTURE, int))
            assert np.abs(np.asarray(ImageFile.read(file).decode(64)) - expected).mean() < 8, file
        names = "DateTimeOriginal", "DateCreated", "CreationDate", "CreateDate"
        date = next(tags[name] for name in names if name in tags)
        assert ours.taken == date[:19].replace(":", "-", 2).replace(" ", "T"), file
        assert ours.keywords == tuple(map(str, tags.get("Subject") or tags["Keywords"])), file
        position = tags["GPSLatitude"], tags["GPSLongitude"]
        assert ours.position == pytest.approx(position, abs=1e-4), file


def ffmpeg(*arguments):
    subprocess.run([program("ffmpeg"), "-v", "error", "-y", *map(str, arguments)], check=True)


def assert_the_first_frames_agree(video, tmp_path):
    ffmpeg("-i", video, "-frames:v", 1, tmp_path / "theirs.png")
    theirs = Image.open(tmp_path / "theirs.png").convert("RGB")
    ours = frame_at(video, 1000, 0)
    assert (ours.width > ours.height) == (theirs.width > theirs.height)
    assert np.abs(np.asarray(ours.resize(theirs.size), int) - theirs).mean() < 6


@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
@pytest.mark.parametrize("is_mirrored", [False, True])
def test_turned_and_mirrored_frames_agree_with_ffmpeg(tmp_path, degrees, is_mirrored):
    video = write_video(tmp_path / "a.mp4", [(3, 0.2)], rotation=degrees, is_mirrored=is_mirrored)
    assert_the_first_frames_agree(video, tmp_path)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.mod", "-f mpeg -c:v mpeg2video -q:v 2"),
        ("a.vob", "-q:v 2"),
        ("a.ts", "-q:v 2"),
        ("a.dv", "-s 720x576 -pix_fmt yuv420p"),
        ("a.avi", "-c:v mjpeg -q:v 2"),
        ("a.wmv", "-q:v 2"),
        ("full-range.mp4", "-pix_fmt yuvj420p"),
        ("709.mp4", "-vf scale=out_color_matrix=bt709 -colorspace bt709"),
        ("10-bit.mkv", "-c:v ffv1 -pix_fmt yuv422p10le"),
        ("reserved.mkv", "-c:v libx264 -bsf:v h264_metadata=matrix_coefficients=3"),
        ("ycgco.mkv", "-c:v libx264 -bsf:v h264_metadata=matrix_coefficients=8"),
        ("curve.mkv", "-bsf:v h264_metadata=transfer_characteristics=3:colour_primaries=3"),
    ],
)
def test_frames_of_many_kinds_agree_with_ffmpeg(tmp_path, name, options):
    source = write_video(tmp_path / "source.mkv", [(3, 0.4)])
    ffmpeg("-i", source, *options.split(), tmp_path / name)
    assert_the_first_frames_agree(tmp_path / name, tmp_path)


def test_a_dv_tapes_date_agrees_with_exiftool(tmp_path):
    source = write_video(tmp_path / "source.mkv", [(3, 0.4)])
    date = "creation_time=1998-07-04T21:05:09Z"
    ffmpeg("-i", source, "-s", "720x576", "-metadata", date, tmp_path / "a.dv")
    [theirs] = json.loads(exiftool(["-json", tmp_path / "a.dv"]))
    assert theirs["DateTimeOriginal"] == "1998:07:04 21:05:09"
    assert timed_metadata(tmp_path / "a.dv", []).taken == "1998-07-04T21:05:09"
