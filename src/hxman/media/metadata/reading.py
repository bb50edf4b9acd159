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

# These keep an item small, whatever a program has piled up in its file. Lengths are in characters.
_MAX_CAPTIONS = 8
_MAX_CAPTION_LENGTH = 2000
_MAX_NAMES = 200
_MAX_NAME_LENGTH = 100

_UNPRINTABLE = re.compile("[\\0-\\x1f\\x7f-\\x9f\\ud800-\\udfff\\ufeff\\ufffd]")
_MAKERS = (
    "olympus|sony|samsung|sanyo|(konica )?minolta|konica|kodak|pentax|casio|fujifilm|nikon|canon"
    "|ricoh|benq|vivitar|polaroid|praktica|agfa|acer|ge|hp|lg|om"
)
# What cameras and editing programs write where a caption belongs.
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
    """Read a photo's metadata without decoding it. Only a transient failure raises an error."""
    return joined_metadata(embedded.read(file), file.path, sidecars)


def joined_metadata(
    within: embedded.EmbeddedMetadata, path: Path, sidecars: Sequence[Path]
) -> Metadata:
    """Join the metadata within a file to that of its sidecars, and name its position."""
    edits = [read_sidecar(sidecar) for sidecar in sidecars if is_xmp(sidecar)]
    takeout = [read_sidecar(sidecar) for sidecar in sidecars if not is_xmp(sidecar)]
    # The camera knows best when it took a photo.
    camera_first = (within.exif, *edits, *within.others, *takeout)
    # Whoever moves a photo on a map has the new position written beside it.
    sidecars_first = (*edits, *takeout, within.exif, *within.others)

    moments = [*(stated.taken for stated in camera_first), within.changed]
    cameras = _tidy((stated.camera for stated in camera_first), most=1)
    camera = cameras[0] if cameras else ""
    position = next((stated.position for stated in sidecars_first if stated.position), None)
    named_places = places.named(*position) if position else ()
    stated_places = [name for stated in sidecars_first for name in stated.places]
    stated_captions = [caption for stated in sidecars_first for caption in stated.captions]
    captions = [
        caption
        for caption in _tidy(stated_captions, length=_MAX_CAPTION_LENGTH)
        if not _is_boilerplate(caption, path, camera)
    ]
    return Metadata(
        taken=next(filter(None, moments), "") or dates.in_name(path.name),
        captions=tuple(captions[:_MAX_CAPTIONS]),
        keywords=_tidy(word for stated in sidecars_first for word in stated.keywords),
        people=_tidy(name for stated in sidecars_first for name in stated.people),
        places=_tidy([*named_places, *stated_places]),
        position=position,
        camera=camera,
    )


def _tidy(
    texts: Iterable[str], most: int = _MAX_NAMES, length: int = _MAX_NAME_LENGTH
) -> tuple[str, ...]:
    """Put each text on one line, and keep it once: programs write it in several places."""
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
