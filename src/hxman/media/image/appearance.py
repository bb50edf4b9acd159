"""A picture as a viewer shows it: upright, in 8-bit sRGB, and on white where it is transparent."""

import io
import math
from functools import lru_cache

import numpy as np
from PIL import Image, ImageCms, ImageOps
from PIL.ExifTags import Base

from hxman.media.image.hdr import tone_mapped
from hxman.media.metadata import exif

HUGE_PIXELS = 30_000_000
"""A larger picture is thinned out first, since each later step would copy it whole."""
# Values of up to so many bits, in a file of 16, are taken for a sensor's unscaled output.
_MAX_SENSOR_BITS = 14
# What makes a picture upright, by its EXIF orientation.
_TRANSPOSITIONS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def as_seen(image: Image.Image, least_side: int, hdr: tuple[int, int] | None = None) -> Image.Image:
    """Return the picture as a viewer shows it, shrunk on the way to about `least_side`.

    `hdr` gives the curve and the primaries of an HDR still.
    """
    image.load()  # Some formats turn themselves upright, or find their EXIF, only now.
    transposition = _transposition(image)
    tags = getattr(image, "tag_v2", {})
    # Pillow sees to this only in 8 bits.
    is_negative = image.mode.startswith("I;16") and tags.get(Base.PhotometricInterpretation) == 0
    step = math.ceil((image.width * image.height / HUGE_PIXELS) ** 0.5)
    if step > 1:
        size = math.ceil(image.width / step), math.ceil(image.height / step)
        image = image.resize(size, Image.Resampling.NEAREST)  # Smoothing would copy it whole.
    profile = image.info.get("icc_profile")
    if transposition is not None:
        image = image.transpose(transposition)
    image = _in_eight_bits(image)
    if is_negative:
        image = ImageOps.invert(image)
    opacity = image.convert("RGBA").getchannel("A") if image.has_transparency_data else None
    if image.mode not in ("L", "RGB", "CMYK"):
        image = image.convert("RGBA" if opacity else "RGB").convert("RGB")
    if opacity:
        image = Image.composite(image, Image.new(image.mode, image.size, "white"), opacity)
    image = image.reduce(max(1, min(image.size) // least_side))
    if hdr:
        return Image.fromarray(
            tone_mapped(np.asarray(image.convert("RGB"), np.float32) / 255, *hdr)
        )
    to_srgb = _transform(profile, image.mode) if profile else None
    return to_srgb.apply(image) if to_srgb else image.convert("RGB")


def _transposition(image: Image.Image) -> Image.Transpose | None:
    """Read the orientation. `ImageOps.exif_transpose` would fail on any mistyped tag."""
    stated = exif.main_tags(exif.of(image), [Base.Orientation]).get(Base.Orientation, 1)
    if isinstance(stated, bytes) and stated:
        stated = stated[0]
    return _TRANSPOSITIONS.get(stated)


def _in_eight_bits(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I;16"):
        levels = np.asarray(image)
        bits = int(levels.max()).bit_length()  # Sensors often fill only the low ones.
        if bits > _MAX_SENSOR_BITS:
            bits = 16
        scaled = levels >> (bits - 8) if bits >= 8 else levels * (255 // max(1, 2**bits - 1))
        return Image.fromarray(scaled.astype(np.uint8))
    if image.mode in ("I", "F"):  # These have no white of their own.
        values = np.nan_to_num(np.asarray(image, np.float32), posinf=0, neginf=0)
        stretched = (values - values.min()) / (np.ptp(values) or 1)
        return Image.fromarray((255 * stretched).round().astype(np.uint8))
    return image


@lru_cache(maxsize=8)
def _transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    try:
        return ImageCms.buildTransform(
            io.BytesIO(profile), ImageCms.createProfile("sRGB"), mode, "RGB"
        )
    except ImageCms.PyCMSError:  # Viewers too pass over a profile that does not fit.
        return None
