"""Image files as cameras, scanners and editors leave them."""

import io
import struct
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pillow_heif
import pylibjxl
import pytest
import tifffile
from PIL import Image, ImageCms, ImageOps, PngImagePlugin
from PIL import ImageFile as PillowFile

from hxman.media.image import camera_raw, jpeg_xl
from hxman.media.image import files as images
from hxman.media.image.files import ImageFile, UnreadableImageError
from hxman.media.metadata.reading import read_metadata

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
    assert read_metadata(file, []).taken == "2021-07-04T10:30:00"


@pytest.mark.parametrize("stated", [None, "0000:00:00 00:00:00", "    :  :  "])
def test_a_date_that_is_none(stated):
    assert read_metadata(saved(red_left_of_blue(), "JPEG", exif=exif(taken=stated)), []).taken == ""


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
from hxman.media.image.files import ImageFile
files = [*map(ImageFile.read, pathlib.Path(sys.argv[1]).iterdir())] * 2
assert all(p.height >= 448 for p in ThreadPoolExecutor(4).map(lambda f: f.decode(224), files))
print(re.search(r"VmHWM:\\s+(\\d+)", open("/proc/self/status").read())[1])
"""
    assert int(subprocess.check_output([sys.executable, "-c", script, tmp_path])) < 1_200_000


def write_dng(path):
    """Turned on its side. The sensor's data is grey, so only the preview has colour."""
    dng = [(50706, "B", 4, (1, 4, 0, 0)), (274, "H", 1, 6), (271, "s", 0, "Test")]
    dng.append((306, "s", 0, "2015:08:22 10:00:00"))
    mosaic = [(33421, "H", 2, (2, 2)), (33422, "B", 4, (0, 1, 1, 2))]
    with tifffile.TiffWriter(path) as file:
        file.write(np.asarray(red_left_of_blue()), subfiletype=1, subifds=1, extratags=dng)
        file.write(np.full((64, 128), 900, "u2"), photometric="cfa", extratags=mosaic)
    return path


def test_a_raw_file_is_seen_through_its_preview(tmp_path):
    file = ImageFile.read(write_dng(tmp_path / "a.DNG"))
    assert_red_above_blue(file.decode(64))
    assert read_metadata(file, []).taken == "2015-08-22T10:00:00"


def test_a_raw_file_without_the_extra_names_it(tmp_path, monkeypatch):
    monkeypatch.setattr(camera_raw, "can_read", lambda: False)
    with pytest.raises(UnreadableImageError, match="pip install rawpy") as refusal:
        ImageFile.read(write_dng(tmp_path / "a.dng"))
    assert refusal.value.is_transient


def file_of(content):
    return ImageFile(Path("a.jpg"), bytes(content))


def refusal_of(content):
    with pytest.raises(UnreadableImageError) as refusal:
        file_of(content).decode(64)
    return refusal.value


def noise():
    return np.random.default_rng(0).integers(0, 256, (200, 160, 3), np.uint8)


def psd(planes, packed=False):
    """Channels first, in 8 or 16 bits."""
    channels, height, width = planes.shape
    header = struct.pack(
        ">4sH6xHIIHH12x", b"8BPS", 1, channels, height, width, 8 * planes.itemsize, 3
    )
    rows = [row.astype(f">u{planes.itemsize}").tobytes() for row in planes.reshape(-1, width)]
    if not packed:
        return header + b"\0\0" + b"".join(rows)
    lengths = struct.pack(">H", 1 + len(rows[0])) * len(rows)
    return header + b"\0\1" + lengths + b"".join(bytes([len(row) - 1]) + row for row in rows)


def tiff(pixels, **options):
    tifffile.imwrite(buffer := io.BytesIO(), pixels, **options)
    return buffer.getvalue()


def in_format(kind, **options):
    return lambda pixels: saved(Image.fromarray(pixels), kind, **options).content


WRITERS = {
    "jpeg": in_format("JPEG"),
    "cmyk jpeg": lambda pixels: saved(Image.fromarray(pixels).convert("CMYK"), "JPEG").content,
    "grey jpeg": lambda pixels: in_format("JPEG")(pixels[..., 0]),
    "progressive": in_format("JPEG", progressive=True),
    "png": in_format("PNG"),
    "16-bit png": lambda pixels: in_format("PNG")(pixels[..., 0].astype("u2") * 257),
    "gif": in_format("GIF", interlace=False),
    "transparent gif": in_format("GIF", transparency=0),
    "bmp": in_format("BMP"),
    "tiff": in_format("TIFF"),
    "turned tiff": in_format("TIFF", exif=exif(6)),
    "deflated tiff": lambda pixels: tiff(pixels, compression="zlib", rowsperstrip=4),
    "webp": in_format("WEBP"),
    "psd": lambda pixels: psd(pixels.transpose(2, 0, 1)),
}


@pytest.mark.parametrize("kind", WRITERS)
def test_a_file_that_lacks_its_end_is_shown_and_one_that_lacks_most_is_not(kind):
    content = WRITERS[kind](noise())
    whole = np.asarray(file_of(content).decode(200), float)
    for keep in len(content) - 2, len(content) * 99 // 100:
        shown = np.asarray(file_of(content[:keep]).decode(200))
        assert np.mean(abs(shown - whole) < 20) > 0.9
    assert not refusal_of(
        content[: len(content) // (50 if kind == "progressive" else 4)]
    ).is_transient
    assert not PillowFile.LOAD_TRUNCATED_IMAGES


def test_a_dark_picture_is_not_taken_for_a_missing_one():
    pixels = noise()
    pixels[40:] = 0
    assert file_of(WRITERS["bmp"](pixels)[:-500]).decode(200).size == (160, 200)


@pytest.mark.parametrize("kind", ["jpeg", "png"])
def test_a_mostly_zeroed_picture_is_refused(kind):
    content = WRITERS[kind](noise())
    assert "most" in refusal_of(content[: len(content) // 4].ljust(len(content), b"\0")).reason


@pytest.mark.parametrize(
    ("kind", "filler", "end"),
    [("jpeg", 0, b""), ("jpeg", 0, b"\xff\xd9"), ("jpeg", 255, b""), ("gif", 0, b"")],
)
def test_a_large_file_of_junk_is_refused_quickly(kind, filler, end):
    content = WRITERS[kind](noise())[:60] + bytes([filler]) * 96_000_000 + end
    started = time.process_time()
    assert not refusal_of(content).is_transient
    assert time.process_time() - started < 2


@pytest.mark.parametrize("size", [(1, 300_000), (300_000, 2)])
@pytest.mark.parametrize("kind", ["PNG", "TIFF", "BMP"])
def test_a_thread_of_a_picture_is_refused_by_its_header(size, kind):
    with pytest.raises(UnreadableImageError, match="a side of more than 250,000 pixels"):
        saved(Image.new("1", size), kind).size()


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_mistyped_tag_does_not_hide_the_orientation(orientation):
    entries = struct.pack("<HHHII HHI4s", 2, 274, 3, 1, orientation, 282, 2, 2, b"7")
    entries = b"\3" + entries[1:] + struct.pack("<HHII4x", 296, 3, 1, 2)
    picture = Image.fromarray(noise())
    odd = saved(picture, "JPEG", exif=b"Exif\0\0II*\0\x08\0\0\0" + entries)
    sound = saved(picture, "JPEG", exif=exif(orientation))
    expected = ImageOps.exif_transpose(Image.open(io.BytesIO(sound.content)))
    np.testing.assert_array_equal(odd.decode(200), expected)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
@pytest.mark.parametrize("block", [b"not a TIFF header", b"II*\0", b"II*\0\xff\xff\xff\x7f"])
def test_exif_that_does_not_parse_is_passed_over(kind, block):
    assert saved(red_left_of_blue(), kind, exif=b"Exif\0\0" + block).decode(64).size == (64, 32)


def test_a_png_is_read_past_a_broken_chunk_and_to_a_late_one():
    content = saved(red_left_of_blue(), "PNG", dpi=(9, 9), exif=exif(6, "2015:08:22")).content
    start, end = content.index(b"eXIf") - 4, content.index(b"IDAT") - 4
    late = content[:start] + content[end:-12] + content[start:end] + content[-12:]
    file = file_of(late.replace(b"pHYs\0", b"pHYs\1"))
    assert_red_above_blue(file.decode(64))
    assert read_metadata(file, []).taken == "2015-08-22"


@pytest.mark.parametrize("bits", [1, 8, 10, 12, 14, 16])
def test_grey_that_fills_only_its_low_bits_reaches_white(bits):
    levels = np.array([[0, 2**bits - 1]], "u2")
    shown = saved(Image.fromarray(levels), "PNG").decode(4)
    assert [shown.getpixel((x, 0)) for x in range(2)] == [(0, 0, 0), WHITE]


@pytest.mark.parametrize(
    ("first", "size"),
    [
        ({"subfiletype": 1}, (160, 200)),
        ({"subfiletype": 1, "subifds": 1}, (160, 200)),
        ({}, (16, 20)),
    ],
)
def test_a_tiffs_reduced_first_page_is_passed_over(first, size):
    with tifffile.TiffWriter(buffer := io.BytesIO()) as file:
        file.write(noise()[::10, ::10], **first)
        file.write(noise())
    assert file_of(buffer.getvalue()).decode(200).size == size


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("depth", ["u1", "u2"])
def test_a_psd_shows_its_merged_picture_whatever_selection_it_saves(depth, packed):
    pixels = noise()[:, :50]
    planes = np.dstack([pixels, np.zeros((200, 50), "u1")]).transpose(2, 0, 1).astype(depth)
    content = psd(planes << 8 if depth == "u2" else planes, packed)
    np.testing.assert_array_equal(file_of(content).decode(200), pixels)


def test_a_jpeg_xl_is_turned_once_and_dated():
    jpeg = saved(red_left_of_blue(), "JPEG", exif=exif(6, "2015:08:22"), quality=95).content
    file = file_of(pylibjxl.jpeg_to_jxl(jpeg))
    assert_red_above_blue(file.decode(64))
    assert read_metadata(file, []).taken == "2015-08-22"


def test_a_jpeg_xl_without_the_extra_names_it(monkeypatch):
    monkeypatch.setattr(jpeg_xl, "can_read", lambda: False)
    refusal = refusal_of(pylibjxl.encode(noise()))
    assert refusal.is_transient
    assert "pip install pylibjxl" in refusal.reason


@pytest.mark.parametrize(
    ("error", "reason", "is_transient"),
    [
        (MemoryError(), "not enough free memory", True),
        (OSError(5, "Input/output error"), "input/output error", True),
        (EOFError(), "damaged: EOFError", False),
    ],
)
def test_a_failure_has_a_reason_and_says_if_it_may_pass(monkeypatch, error, reason, is_transient):
    def fail(*_):
        raise error

    monkeypatch.setattr(images, "as_seen", fail)
    refusal = refusal_of(WRITERS["png"](noise()))
    assert (refusal.reason, refusal.is_transient) == (reason, is_transient)


@pytest.mark.skipif(sys.platform != "linux", reason="it reads the address space from /proc")
@pytest.mark.parametrize("name", ["a.png", "a.jpg"])
def test_want_of_memory_is_not_damage(tmp_path, name):
    Image.new("L", (9000, 9000)).save(tmp_path / name, progressive=True)
    script = """
import pathlib, re, resource, sys
from hxman.media.image.files import ImageFile, UnreadableImageError
file = ImageFile.read(pathlib.Path(sys.argv[1]))
file.size()
most = 1024 * int(re.search(r"VmSize:\\s+(\\d+)", open("/proc/self/status").read())[1]) + 50_000_000
resource.setrlimit(resource.RLIMIT_AS, (most, most))
try:
    file.decode(224)
except UnreadableImageError as error:
    print(error.is_transient, error.reason)
"""
    said = subprocess.check_output([sys.executable, "-c", script, tmp_path / name], text=True)
    assert said == "True not enough free memory\n"


@pytest.mark.parametrize("kind", ["AVIF", "HEIF"])
def test_exif_with_no_header_is_passed_over_in_boxed_formats(kind):
    content = saved(red_left_of_blue(), kind, exif=exif(6, "2015:08:22")).content
    assert_red_above_blue(file_of(content.replace(b"MM\0*", b"junk")).decode(64))


def test_sixteen_bit_grey_whose_zero_is_white(tmp_path):
    levels = np.tile(np.array([0, 65_535], np.uint16).repeat(16), (32, 1))
    tifffile.imwrite(tmp_path / "a.tif", levels, photometric="miniswhite")
    seen = np.asarray(ImageFile.read(tmp_path / "a.tif").decode(32))
    assert seen[0, [0, -1], 0].tolist() == [255, 0]


def test_a_png_with_a_long_history(tmp_path):
    (notes := PngImagePlugin.PngInfo()).add_text("history", "x" * 3_000_000, zip=True)
    Image.new("RGB", (8, 8), "red").save(tmp_path / "a.png", pnginfo=notes)
    assert ImageFile.read(tmp_path / "a.png").decode(8).getpixel((0, 0)) == (255, 0, 0)
