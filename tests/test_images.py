"""Image files as cameras, scanners and editors leave them."""

import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import pillow_heif
import pytest
import tifffile
from PIL import Image, ImageCms

from hxman.data import camera_raw, images
from hxman.data.images import ImageFile, UnreadableImageError

pillow_heif.register_heif_opener()
RED, BLUE, WHITE = (255, 0, 0), (0, 0, 255), (255, 255, 255)


def saved(image, kind, **options):
    buffer = io.BytesIO()
    image.save(buffer, kind, **options)
    return ImageFile(Path("misnamed.jpg"), buffer.getvalue())


def red_left_of_blue():
    picture = Image.new("RGB", (64, 32), RED)
    picture.paste(BLUE, (32, 0, 64, 32))
    return picture


def exif(orientation=1, taken=None):
    tags = Image.Exif()
    tags[0x0112] = orientation
    if taken:
        tags[0x8769] = {0x9003: taken}
    return tags.tobytes()


def assert_red_above_blue(picture):
    assert picture.width < picture.height
    corners = [picture.getpixel((1, 1)), picture.getpixel((1, picture.height - 2))]
    np.testing.assert_allclose(corners, [RED, BLUE], atol=12)


def transparent_palette():
    picture = Image.new("P", (4, 4))
    picture.info["transparency"] = 0
    return picture


@pytest.mark.parametrize(
    ("image", "kind", "colour"),
    [
        (Image.new("RGBA", (4, 4), (255, 0, 0, 0)), "PNG", WHITE),
        (Image.new("RGBA", (4, 4), (255, 0, 0, 128)), "TIFF", (255, 127, 127)),
        (Image.new("LA", (4, 4)), "PNG", WHITE),
        (transparent_palette(), "GIF", WHITE),
        (Image.new("RGB", (4, 4), BLUE).quantize(), "BMP", BLUE),
        (Image.new("1", (4, 4), 1), "TIFF", WHITE),
        (Image.new("I;16", (4, 4), 0x8000), "PNG", (128, 128, 128)),
        (Image.new("I;16B", (4, 4), 0x8000), "TIFF", (128, 128, 128)),
        (Image.fromarray(np.eye(4, dtype="f4")), "TIFF", WHITE),
        (Image.new("CMYK", (4, 4), (0, 255, 255, 0)), "JPEG", RED),
    ],
)
def test_pictures_look_as_they_do_in_a_viewer(image, kind, colour):
    np.testing.assert_allclose(saved(image, kind).decode(4).getpixel((1, 1)), colour, atol=2)


def test_a_colour_profile_counts_unless_it_is_nonsense():
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"____").replace(b"bXYZ", b"rXYZ").replace(b"____", b"bXYZ")
    for profile, colour in (swapped, BLUE), (b"junk", RED):
        picture = saved(Image.new("RGB", (4, 4), RED), "PNG", icc_profile=profile).decode(4)
        np.testing.assert_allclose(picture.getpixel((1, 1)), colour, atol=3)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "AVIF", "HEIF", "TIFF"])
def test_rotation_and_date_are_read_in_every_format(kind):
    file = saved(red_left_of_blue(), kind, exif=exif(6, "2021:07:04 10:30:00"))
    assert_red_above_blue(file.decode(64))
    assert file.taken() == "2021-07-04T10:30:00"


@pytest.mark.parametrize("stated", [None, "0000:00:00 00:00:00", "    :  :  "])
def test_a_date_that_is_none(stated):
    assert saved(red_left_of_blue(), "JPEG", exif=exif(taken=stated)).taken() == ""


def test_a_large_turned_jpeg_is_decoded_small_and_upright():
    assert saved(Image.new("RGB", (1600, 800)), "JPEG", exif=exif(6)).decode(100).size == (200, 400)


@pytest.mark.parametrize("keep", [0, 10, 900])
def test_a_cut_off_image_is_unreadable(keep):
    content = saved(Image.effect_noise((64, 64), 50), "JPEG").content[:keep]
    with pytest.raises(UnreadableImageError):
        ImageFile(Path("a.jpg"), content).decode(64)


@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
def test_too_many_pixels_are_refused_by_the_limit(monkeypatch, kind):
    monkeypatch.setattr(images, "MAX_PIXELS", 1_000_000)
    monkeypatch.setattr(images, "MAX_JPEG_PIXELS", 1_000_000)
    with pytest.raises(UnreadableImageError, match="more than 1 megapixels"):
        saved(Image.new("L", (1001, 1000)), kind).decode(64)


@pytest.mark.skipif(sys.platform != "linux", reason="it reads the peak memory from /proc")
def test_panoramas_decode_in_bounded_memory(tmp_path):
    Image.new("L", (40_000, 5000), 90).save(tmp_path / "200.jpg")
    Image.new("RGBA", (34_000, 5000)).save(tmp_path / "170.png", compress_level=1)
    script = """
import pathlib, re, sys
from concurrent.futures import ThreadPoolExecutor
from hxman.data.images import ImageFile
files = [*map(ImageFile.read, pathlib.Path(sys.argv[1]).iterdir())] * 2
assert all(p.height >= 448 for p in ThreadPoolExecutor(4).map(lambda f: f.decode(224), files))
print(re.search(r"VmHWM:\\s+(\\d+)", open("/proc/self/status").read())[1])
"""
    assert int(subprocess.check_output([sys.executable, "-c", script, tmp_path])) < 1_200_000


def write_dng(path):
    """Turned on its side. The sensor's data is grey, so only the preview has colour."""
    dng = [(50706, "B", 4, (1, 4, 0, 0)), (274, "H", 1, 6), (271, "s", 0, "Test")]
    mosaic = [(33421, "H", 2, (2, 2)), (33422, "B", 4, (0, 1, 1, 2))]
    with tifffile.TiffWriter(path) as file:
        file.write(np.asarray(red_left_of_blue()), subfiletype=1, subifds=1, extratags=dng)
        file.write(np.full((64, 128), 900, "u2"), photometric="cfa", extratags=mosaic)
    return path


def test_a_raw_file_is_seen_through_its_preview(tmp_path):
    assert_red_above_blue(ImageFile.read(write_dng(tmp_path / "a.DNG")).decode(64))


def test_a_raw_file_without_the_extra_names_it(tmp_path, monkeypatch):
    monkeypatch.setattr(camera_raw, "can_read", lambda: False)
    with pytest.raises(UnreadableImageError, match="pip install rawpy"):
        ImageFile.read(write_dng(tmp_path / "a.dng"))
