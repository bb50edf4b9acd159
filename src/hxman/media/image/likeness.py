"""Whether one picture is a copy of another: resized, recompressed, mirrored or slightly cropped.

Sketches rule out most pairs at little cost, but they cannot tell two invoices apart. So the rest
are aligned, and compared at the resolution of the smaller. Copying leaves faint differences all
over a picture. Other content leaves a strong one, if only in one place.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from itertools import product
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image, ImageOps
from PIL.ExifTags import IFD, Base

from hxman.media.image.files import ImageFile, UnreadableImageError
from hxman.media.metadata import exif
from hxman.util.arrays import Floats, Pixels, unit

# Differences of brightness or colour are in steps of 255 throughout.

_SKETCH_SIDE = 32
"""In pixels, as are the other sides."""
_VIEW_SIDE = 20
"""Crops of sketches are compared at this size."""
_MAX_CROP = 0.1
"""Of the width or the height, at each edge."""
_MIN_CORRELATION = 0.9
"""Of the brightness of two sketches, for one to be perhaps a copy of the other."""
_MAX_TINT = 16
"""How far the colours of two such sketches may differ."""
_FAINTEST_PATTERN = 2
"""Sketches that vary less than this are too flat to correlate, and must be as near as this."""

_PREVIEW_SIDE = 320
_FULL_SIDE = 2048
"""Pictures with more pixels than a square of this side are shrunk, to bound time and memory."""
_ALIGNING_SIDES = (48, 128, 320, 800)
"""Pictures are aligned at each of these sizes in turn."""
_MAX_ALIGNING_STEPS = 4
_ALIGNED_PIXELS = 0.02
"""A step that moves no edge farther than this is the last at its size."""

_BLOCK = 8
"""The side, in pixels, of the squares in which differences are judged."""
_MIN_BUSY_CONTRAST = 24
"""A block whose brightness spans this much holds an edge or a texture, which copying disturbs."""
_NOISE_QUANTILE = 0.9
"""The noise of a copy is the difference that this share of the busy blocks stay below."""
_MAX_NOISE = 14
"""That of print in a JPEG of quality 40. More would hide a difference in the text."""

# A block may differ by a slack, and by shares of the noise and of its contrasts.
# These were chosen on the pairs of `benchmarks/duplicates.py --tuning`.
_BRIGHTNESS_SLACK = 4
_SHIFT_SLACK = 7
_COLOUR_SLACK = 6
_SHARE_OF_NOISE = 1.5
_SHARE_OF_CONTRAST = 0.03
_SHARE_OF_COLOUR_CONTRAST = 0.15
_MAX_EXCESS_IN_PREVIEWS = 2
"""Previews align less exactly, and need only rule out what is plainly different."""

PicturePair: TypeAlias = tuple[Image.Image, Image.Image]


class Box(NamedTuple):
    """Part of a picture, in shares of its width and its height."""

    left: float = 0
    top: float = 0
    right: float = 1
    bottom: float = 1

    @property
    def is_crop(self) -> bool:
        """Whether it leaves out any of the picture."""
        return not np.allclose(self, Box(), atol=0.002)

    def in_pixels(self, picture: Image.Image) -> tuple[float, float, float, float]:
        """Return its left, top, right and bottom edges in this picture."""
        width, height = picture.size
        return self.left * width, self.top * height, self.right * width, self.bottom * height


class Alignment(NamedTuple):
    """How two pictures lie on each other: one of them shows a box of the other, or all of it."""

    box: Box = Box()
    is_first_whole: bool = True
    is_mirrored: bool = False

    @property
    def is_second_a_crop(self) -> bool:
        """Whether the second picture shows only a part of the first."""
        return self.is_first_whole and self.box.is_crop


class Sketch(NamedTuple):
    """A tiny copy of a picture, which is enough to rule out most pairs."""

    pixels: Pixels
    area: int
    """Of the picture, in pixels."""
    moment: tuple[str, str]
    """The second of the shot and its fraction, as far as the EXIF states them."""

    @staticmethod
    def of(file: ImageFile) -> "Sketch":
        """Make the sketch of a file."""
        pixels = np.asarray(file.decode(_SKETCH_SIDE).resize((_SKETCH_SIDE, _SKETCH_SIDE)))
        return Sketch(pixels, math.prod(file.size()), _moment(file))


def _moment(file: ImageFile) -> tuple[str, str]:
    tags: exif.Values = {}
    with suppress(UnreadableImageError):  # A RAW file's preview may have no header of its own.
        tags = exif.directory(exif.of(file.header()), IFD.Exif)
    second = str(tags.get(Base.DateTimeOriginal, "")).strip("\0 ")
    fraction = str(tags.get(Base.SubsecTimeOriginal, "")).strip("\0 ")
    if not fraction:
        return second, ""
    return second, fraction.ljust(9, "0")  # So that 5 and 500 are the same fraction.


def decoded(file: ImageFile) -> Image.Image:
    """Decode a file with as much detail as is ever compared."""
    picture = file.decode(_FULL_SIDE)
    return picture.resize(_bounded(picture.size, _FULL_SIDE), Image.Resampling.LANCZOS)


def preview(picture: Image.Image) -> Image.Image:
    """Return the small copy on which two pictures are compared first."""
    return picture.resize(_bounded(picture.size, _PREVIEW_SIDE), Image.Resampling.LANCZOS)


def _bounded(size: tuple[int, int], side: int) -> tuple[int, int]:
    """Scale a size down to no more pixels than a square of that side has."""
    width, height = size
    scale = min(1, side / math.sqrt(width * height))
    return max(1, round(width * scale)), max(1, round(height * scale))


def rough_alignments(first: Sketch, second: Sketch) -> list[Alignment]:
    """Return the ways in which one may be a copy of the other, the likeliest first."""
    if _are_separate_shots(first, second):
        return []
    a, b = first.pixels.astype(np.float32), second.pixels.astype(np.float32)
    if min(pixels.mean(axis=2).std() for pixels in (a, b)) < _FAINTEST_PATTERN:
        return [Alignment()] if np.abs(a - b).max() <= _FAINTEST_PATTERN else []

    fits = []
    for is_mirrored, is_first_whole in product((False, True), (True, False)):
        whole, part = (a, b) if is_first_whole else (b, a)
        if is_mirrored:
            part = part[:, ::-1]
        wanted = _view(part, 0, 0)
        rows, columns = _best_crop(whole, wanted)
        found = _view(whole, rows, columns)
        correlation = _correlation(found, wanted)
        if correlation >= _MIN_CORRELATION and _tint(found, wanted) <= _MAX_TINT:
            (top, bottom), (left, right) = _SPANS[rows], _SPANS[columns]
            alignment = Alignment(Box(left, top, right, bottom), is_first_whole, is_mirrored)
            fits.append((correlation, alignment))
    fits.sort(key=lambda fit: -fit[0])
    return [alignment for _, alignment in fits]


def _are_separate_shots(first: Sketch, second: Sketch) -> bool:
    """Two shots of a still scene differ by noise alone, as copies do. Only their times tell."""
    if np.array_equal(first.pixels, second.pixels):  # Only its date was corrected.
        return False
    return any(a and b and a != b for a, b in zip(first.moment, second.moment, strict=True))


def _averaging(start: float, stop: float) -> Floats:
    """The matrix that makes a view's pixels of that share of a sketch's side."""
    shares = start + (stop - start) * (np.arange(_VIEW_SIDE) + 0.5) / _VIEW_SIDE
    centres = _SKETCH_SIDE * shares - 0.5
    reach = _SKETCH_SIDE * (stop - start) / _VIEW_SIDE
    weights = (1 - np.abs(centres[:, None] - np.arange(_SKETCH_SIDE)) / reach).clip(0)
    return np.asarray(weights / weights.sum(axis=1, keepdims=True), np.float32)


_SPANS = [(a, 1 - b) for a, b in product(np.linspace(0, _MAX_CROP, 5).tolist(), repeat=2)]
"""What a crop may leave of one side. The first leaves all."""
_CROPS = np.array([_averaging(*span) for span in _SPANS])


def _best_crop(whole: Floats, wanted: Floats) -> tuple[int, int]:
    """The places in `_SPANS` of the rows and the columns that look most like a view."""
    every = _CROPS.reshape(-1, _SKETCH_SIDE)
    views = (every @ whole.mean(axis=2) @ every.T).reshape(len(_CROPS), _VIEW_SIDE, len(_CROPS), -1)
    views = views.swapaxes(1, 2).reshape(len(_CROPS) ** 2, -1)
    fits = unit(views - views.mean(axis=1, keepdims=True)) @ _pattern(wanted)
    return divmod(int(fits.argmax()), len(_CROPS))


def _view(sketch: Floats, rows: int, columns: int) -> Floats:
    bands: Floats = _CROPS[rows] @ sketch.transpose(2, 0, 1) @ _CROPS[columns].T
    return bands.transpose(1, 2, 0)


def _tint(first: Floats, second: Floats) -> float:
    """How far their colours differ."""
    difference = first - second
    tints = np.abs(difference - difference.mean(axis=2, keepdims=True)).max(axis=2)
    return float(np.quantile(tints, 0.9))


def _correlation(first: Floats, second: Floats) -> float:
    return float(_pattern(first) @ _pattern(second))


def _pattern(sketch: Floats) -> Floats:
    grey = sketch.sum(axis=2).ravel()
    return unit(grey - grey.mean())


def confirmed(
    rough: list[Alignment], previews: PicturePair, in_full: Callable[[], PicturePair]
) -> Alignment | None:
    """Return the alignment by which one picture is a copy of the other, if there is one.

    The previews rule out most look-alikes, so `in_full` is called only for the rest.
    """
    for guess in rough:
        alignment, overlaid = _aligned(previews, guess)
        if _excess(overlaid) > _MAX_EXCESS_IN_PREVIEWS:
            continue
        alignment, overlaid = _aligned(in_full(), alignment)
        if _excess(overlaid) <= 1:
            return alignment
    return None


def _aligned(pictures: PicturePair, guess: Alignment) -> tuple[Alignment, PicturePair]:
    """The exact alignment, and what both show at the resolution of the smaller."""
    whole, part = pictures if guess.is_first_whole else pictures[::-1]
    if guess.is_mirrored:
        part = ImageOps.mirror(part)
    box = _refined(guess.box, whole.convert("L"), part.convert("L"))
    edges = box.in_pixels(whole)
    left, top, right, bottom = edges
    size = min(part.width, round(right - left)), min(part.height, round(bottom - top))
    whole = whole.resize(size, Image.Resampling.LANCZOS, edges)
    part = part.resize(size, Image.Resampling.LANCZOS)
    if box.is_crop and min(size) > _BLOCK:
        # Resizing has mixed what lies outside the box into its outermost pixels.
        whole, part = ImageOps.crop(whole, 1), ImageOps.crop(part, 1)
    return guess._replace(box=box), (whole, part)


def _refined(box: Box, whole: Image.Image, part: Image.Image) -> Box:
    """Align to a fraction of a pixel, from coarse to fine, by Lucas and Kanade's method."""
    smaller = min(whole.width, part.width), min(whole.height, part.height)
    reach = 1.1 * _MAX_CROP  # A crop is rounded to whole pixels.
    for size in dict.fromkeys(_bounded(smaller, side) for side in _ALIGNING_SIDES):
        wanted = _smoothed(np.asarray(part.resize(size), np.float32))
        for _ in range(_MAX_ALIGNING_STEPS):
            found = _smoothed(np.asarray(whole.resize(size, box=box.in_pixels(whole)), np.float32))
            spans = np.array([box.right - box.left, box.bottom - box.top] * 2)
            pixel = spans / (size * 2)
            moved = np.add(box, _edge_moves(found, wanted) * pixel)
            moved = moved.clip([0, 0, 1 - reach, 1 - reach], [reach, reach, 1, 1])
            is_settled = np.all(np.abs(moved - box) < _ALIGNED_PIXELS * pixel)
            box = Box(*moved.tolist())
            if is_settled:
                break
    return box


def _edge_moves(found: Floats, wanted: Floats) -> Floats:
    """By how many pixels to move the left, top, right and bottom edges of what was found."""
    height, width = found.shape
    padded = np.pad((found + wanted) / 2, 1, mode="edge")
    across = (padded[1:-1, 2:] - padded[1:-1, :-2]) / 2
    down = (padded[2:, 1:-1] - padded[:-2, 1:-1]) / 2
    x = np.linspace(0, 1, width, dtype=np.float32)
    y = np.linspace(0, 1, height, dtype=np.float32)[:, None]
    effects = np.stack([across * (1 - x), down * (1 - y), across * x, down * y])
    return _least_squares(effects, wanted - found)


def _excess(overlaid: PicturePair) -> float:
    """The worst local difference, as a multiple of what copying may cause in that place."""
    first, second = (picture.convert("YCbCr") for picture in overlaid)
    brightness = _Difference.of(first.getchannel("Y"), second.getchannel("Y"), _BLOCK)
    first, second = first.reduce(2), second.reduce(2)  # As most formats keep colour.
    colours = [
        _Difference.of(first.getchannel(band), second.getchannel(band), _BLOCK // 2)
        for band in ("Cb", "Cr")
    ]

    # A clean copy is held to a stricter limit than one that is rough all over.
    busy = brightness.peaks[brightness.contrasts > _MIN_BUSY_CONTRAST]
    noise = min(float(np.quantile(busy, _NOISE_QUANTILE)), _MAX_NOISE) if busy.size else 0
    for_noise = _SHARE_OF_NOISE * noise
    # An edge disturbs the blocks beside it too, and one in colour also disturbs their brightness.
    for_edges = _SHARE_OF_CONTRAST * _spread(brightness.contrasts)
    colour_contrasts = np.maximum(colours[0].contrasts, colours[1].contrasts)
    for_colour_edges = _SHARE_OF_COLOUR_CONTRAST * _spread(colour_contrasts)

    shares = [
        brightness.peaks / (_BRIGHTNESS_SLACK + for_noise + for_edges + for_colour_edges),
        brightness.shifts / (_SHIFT_SLACK + for_edges + for_colour_edges),
        *(colour.peaks / (_COLOUR_SLACK + for_noise + for_colour_edges) for colour in colours),
    ]
    return max(float(share.max()) for share in shares)


class _Difference(NamedTuple):
    """The difference between two pictures in one band, with a value for each block."""

    peaks: Floats
    """The largest difference."""
    shifts: Floats
    """The difference of the means, in which noise cancels out."""
    contrasts: Floats
    """The lesser of the two, so that what only one picture shows earns it no allowance."""

    @staticmethod
    def of(first: Image.Image, second: Image.Image, block: int) -> "_Difference":
        a, b = np.asarray(first, np.float32), np.asarray(second, np.float32)
        # Ways of resizing differ in sharpness. What a change of sharpness explains is taken away.
        mean = (a + b) / 2
        a, b = _smoothed(a), _smoothed(b)
        bends = np.stack([*_bends(mean), *_bends((a + b) / 2)])
        difference = a - b - np.tensordot(_least_squares(bends, a - b), bends, axes=1)

        blocks = _blocks(difference, block)
        contrasts = [np.ptp(_blocks(band, block), axis=0) for band in (a, b)]
        return _Difference(
            peaks=np.abs(blocks).max(axis=0),
            shifts=np.abs(blocks.mean(axis=0)),
            contrasts=np.minimum(*contrasts),
        )


def _bends(band: Floats) -> tuple[Floats, Floats]:
    """Second derivatives, across and down: what a slight blur adds to a picture."""
    padded = np.pad(band, 1, mode="edge")
    return np.diff(padded[1:-1], 2, axis=1), np.diff(padded[:, 1:-1], 2, axis=0)


def _blocks(band: Floats, side: int) -> Floats:
    """Cut a band into squares, with the pixels of each along the first axis."""
    height, width = band.shape
    padded = np.pad(band, ((0, -height % side), (0, -width % side)), mode="symmetric")
    rows, columns = padded.shape[0] // side, padded.shape[1] // side
    blocks = padded.reshape(rows, side, columns, side).transpose(1, 3, 0, 2)
    return blocks.reshape(side * side, rows, columns)


def _spread(values: Floats) -> Floats:
    """The largest among each value and the eight around it."""
    windows = sliding_window_view(np.pad(values, 1), (3, 3))
    return np.asarray(windows.max(axis=(2, 3)))


def _least_squares(effects: Floats, wanted: Floats) -> Floats:
    """The weights of some pictures whose sum comes nearest to another."""
    rows = effects.reshape(len(effects), -1)
    # The ridge keeps the weights at zero where the pictures are flat.
    products = rows @ rows.T + np.eye(len(rows), dtype=np.float32)
    weights: Floats = np.linalg.lstsq(products, rows @ wanted.ravel())[0]
    return weights


def _smoothed(band: Floats) -> Floats:
    padded = np.pad(band, 1, mode="edge")
    rows = padded[:-2] + 2 * padded[1:-1] + padded[2:]
    return (rows[:, :-2] + 2 * rows[:, 1:-1] + rows[:, 2:]) / 16
