"""A photo's date, words and place, from its own metadata and from the files beside it."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path

from hxman.core.metadata import Metadata
from hxman.media.image.files import IMAGE_SUFFIXES, ImageFile
from hxman.media.metadata import dates, embedded, places
from hxman.media.metadata.sidecars import is_xmp, read_sidecar, sidecar_finder

__all__ = ["joined_metadata", "read_metadata", "sidecar_finder"]

_MOST_CAPTIONS, _CAPTION_LENGTH = 8, 2000
_MOST_NAMES, _NAME_LENGTH = 200, 100
_UNPRINTABLE = re.compile("[\\0-\\x1f\\x7f-\\x9f\\ud800-\\udfff\\ufeff\\ufffd]")
_MAKERS = (
    "olympus|sony|samsung|sanyo|(konica )?minolta|konica|kodak|pentax|casio|fujifilm|nikon|canon"
    "|ricoh|benq|vivitar|polaroid|praktica|agfa|acer|ge|hp|lg|om"
)
_BOILERPLATE = re.compile(
    rf"(({_MAKERS}) )?(dsc|digital (still )?(camera|image)|camera pictures)"
    r"|exif_?jpeg\w*|<(samsung|digimax|kenox|vluu)[^>]*>|dcim[\\/].*|\d{3}(media|gopro)"
    r"|default|untitled|(no )?(description|title)|user comments?|my beautiful picture|picasa"
    r"|(created|processed|made) with (the )?(gimp|vsco(cam)?|snapseed)\b.*|lead technologies.*"
    r"|r?hdr|sdr|cof|dav|mde|nor|ptr|rpt|bty|oznor|btf|fbt"
    r"|oplus_\d+|(dsc[fn]?|img|dji|pict|imag|gopr)[-_]?\d+|(\w[\w -]*[:=][^;]*; ?){3}.*|\W*",
    re.IGNORECASE,
)


def read_metadata(file: ImageFile, sidecars: Sequence[Path]) -> Metadata:
    """Decodes no pixels. It raises nothing for bad content, only for a failure that may pass."""
    return joined_metadata(embedded.read(file), file.path, sidecars)


def joined_metadata(own: embedded.Embedded, path: Path, sidecars: Sequence[Path]) -> Metadata:
    edits = [read_sidecar(one) for one in sidecars if is_xmp(one)]
    takeout = [read_sidecar(one) for one in sidecars if not is_xmp(one)]
    by_date = own.exif, *edits, *own.others, *takeout
    moments = *(metadata.taken for metadata in by_date), own.changed
    # Whoever moves a photo on a map has the new position written beside it.
    stated = *edits, *takeout, own.exif, *own.others
    position = next((metadata.position for metadata in stated if metadata.position), None)
    camera = "".join(_tidy((metadata.camera for metadata in by_date), 1, _NAME_LENGTH))
    captions = _tidy((c for f in stated for c in f.captions), _MOST_NAMES, _CAPTION_LENGTH)
    captions = tuple(c for c in captions if not _is_boilerplate(c, path, camera))
    around = places.named(*position) if position else ()
    return Metadata(
        taken=next(filter(None, moments), "") or dates.in_name(path.name),
        captions=captions[:_MOST_CAPTIONS],
        keywords=_tidy(word for metadata in stated for word in metadata.keywords),
        people=_tidy(name for metadata in stated for name in metadata.people),
        places=_tidy([*around, *(name for metadata in stated for name in metadata.places)]),
        position=position,
        camera=camera,
    )


def _tidy(
    texts: Iterable[str], most: int = _MOST_NAMES, length: int = _NAME_LENGTH
) -> tuple[str, ...]:
    """Each on one line, and once: programs write the same words in several places."""
    lines = (" ".join(_UNPRINTABLE.sub(" ", text[: 2 * length]).split()) for text in texts)
    distinct: dict[str, str] = {}
    for line in filter(None, lines):
        line = unicodedata.normalize("NFC", line)[:length]
        distinct.setdefault(line.casefold(), line)
    return tuple(islice(distinct.values(), most))


def _is_boilerplate(caption: str, path: Path, camera: str) -> bool:
    lower = caption.lower()
    is_a_file_name = " " not in lower and lower.endswith(tuple(IMAGE_SUFFIXES))
    is_the_camera = set(lower.split()) <= set(camera.lower().split())
    is_known = lower == path.name.lower() or _BOILERPLATE.fullmatch(caption) is not None
    return is_a_file_name or is_the_camera or is_known
