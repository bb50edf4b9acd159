"""A picture as a viewer shows it: upright, in 8-bit sRGB, and on white where it is transparent."""

import io
import math
from functools import lru_cache

import numpy as np
from PIL import Image, ImageCms, ImageOps

HUGE_PIXELS = 30_000_000


def as_seen(image: Image.Image, least_side: int) -> Image.Image:
    """To spare time and memory it is shrunk on the way, as a rule not below `least_side`."""
    image.load()  # Some formats turn themselves upright, or find their EXIF, only now.
    if (step := math.ceil((image.width * image.height / HUGE_PIXELS) ** 0.5)) > 1:
        size = -(-image.width // step), -(-image.height // step)
        image = image.resize(size, Image.Resampling.NEAREST)  # Smoothing would copy it whole.
    profile = image.info.get("icc_profile")
    image = _in_eight_bits(ImageOps.exif_transpose(image))
    opacity = image.convert("RGBA").getchannel("A") if image.has_transparency_data else None
    if image.mode not in ("L", "RGB", "CMYK"):
        image = image.convert("RGBA" if opacity else "RGB").convert("RGB")
    if opacity:
        image = Image.composite(image, Image.new(image.mode, image.size, "white"), opacity)
    image = image.reduce(max(1, min(image.size) // least_side))
    to_srgb = _transform(profile, image.mode) if profile else None
    return to_srgb.apply(image) if to_srgb else image.convert("RGB")


def _in_eight_bits(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I;16"):
        return Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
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
