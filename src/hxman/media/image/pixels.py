"""An opened image's pixels. Of a file that breaks off, as many as there are, if that is most."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np
from PIL import Image
from PIL.ImageFile import ImageFile

from hxman.media.image.formats import DeepPsd, TolerantJpeg

_DECODED_AS_THEY_COME = ("PNG", "GIF", "BMP", "TIFF", "PSD")
_DECODING_ERRORS = (OSError, SyntaxError, ValueError, IndexError)
# The missing share is measured on a grid of this size, to about one per cent.
_SAMPLE_SIZE = (101, 101)
# A picture that lacks more than this no longer shows what it was of.
_MAX_MISSING_SHARE = 0.5
# What a JPEG decoder paints where it has no data.
_FILLER_GREYS = (127, 128)


def loaded(image: ImageFile, open_again: Callable[[], ImageFile]) -> Image.Image:
    """Decode an image. `open_again` gives a fresh one, to measure how much of it is missing."""
    try:
        image.load()
        missing = _grey_share(image) if isinstance(image, TolerantJpeg) and image.is_cut else 0
    except _DECODING_ERRORS:
        if image.format not in _DECODED_AS_THEY_COME:
            raise
        missing = _unwritten_share(image, open_again())
    if missing > _MAX_MISSING_SHARE:
        raise OSError("most of the picture is missing")
    return _merged_picture(image) if image.format == "PSD" else image


def _grey_share(image: TolerantJpeg) -> float:
    """Return the share of rows at the bottom that the decoder painted for want of data."""
    is_grey = np.isin(_sample(image)[::-1], _FILLER_GREYS).all(axis=(1, 2))
    return float(np.logical_and.accumulate(is_grey).mean())


def _unwritten_share(on_black: ImageFile, on_white: ImageFile) -> float:
    """Decode on two backgrounds, which show wherever the decoder wrote nothing."""
    prepare = on_white.load_prepare

    def prepare_white() -> None:
        prepare()
        bands = len(on_white.getbands())
        on_white.im.paste((255,) * bands if bands > 1 else 255, (0, 0, *on_white.im.size))

    on_white.load_prepare = prepare_white  # type: ignore[method-assign]
    with suppress(*_DECODING_ERRORS):
        on_white.load()
    for image in on_black, on_white:
        if image.tile:
            image.tile = []
            with suppress(*_DECODING_ERRORS):
                image.load_end()
    return float((_sample(on_black) != _sample(on_white)).any(axis=2).mean())


def _sample(image: Image.Image) -> np.ndarray:
    return np.atleast_3d(np.asarray(image.resize(_SAMPLE_SIZE, Image.Resampling.NEAREST)))


def _merged_picture(psd: Image.Image) -> Image.Image:
    # Photoshop has put it on white already, and a fourth channel may be a saved selection.
    picture = psd.convert("RGB") if psd.mode == "RGBA" else psd
    if isinstance(psd, DeepPsd):
        even_columns = 2, 0, -0.5, 0, 1, 0
        return picture.transform((psd.width // 2, psd.height), Image.Transform.AFFINE, even_columns)
    return picture
