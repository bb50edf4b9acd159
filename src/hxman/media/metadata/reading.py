"""A photo's date, words and place, from its own metadata and from the files beside it."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

from hxman.core.metadata import Metadata
from hxman.media import suffixes
from hxman.media.image.files import IMAGE_SUFFIXES, ImageFile, UnreadableImageError
from hxman.media.metadata import embedded, places
from hxman.media.metadata.sidecars import is_xmp, read_sidecar
from hxman.media.metadata.tags import Tags
from hxman.media.metadata.taken import when_taken
from hxman.media.twins import may_be_a_twin
from hxman.media.video import containers
from hxman.messages.notices import warn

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


def read_metadata(file: ImageFile, companions: Sequence[Path]) -> Metadata:
    """Read a photo's metadata without decoding it. Only a transient failure raises an error.

    Its companions are its sidecars, its twins and their sidecars. A twin and a sidecar that is
    named after it add their words, and only fill in what the photo lacks.
    """
    twins = [path for path in companions if may_be_a_twin(path.name)]
    twins_names = tuple(twin.name.lower() for twin in twins)
    within = _tags_within(file)
    sidecars = []
    for path in companions:
        if path in twins:
            continue
        if path.name.lower().startswith(twins_names):
            within.append(read_sidecar(path))
        else:
            sidecars.append(path)
    for twin in twins:
        within += _tags_of_twin(twin)
    return joined_metadata(within, file.path, sidecars)


def joined_metadata(within: Sequence[Tags], path: Path, sidecars: Sequence[Path]) -> Metadata:
    """Join the tags within a file to those of its sidecars, which win where there is one value."""
    xmp_first = sorted(sidecars, key=lambda sidecar: not is_xmp(sidecar))
    beside = [read_sidecar(sidecar) for sidecar in xmp_first]
    all_tags = [*beside, *within]

    # Only the camera knows its own make.
    cameras = _tidy((tags.camera for tags in (*within, *beside)), most=1)
    camera = cameras[0] if cameras else ""
    position = next((tags.position for tags in all_tags if tags.position), None)
    named_places = places.named(*position) if position else ()
    stated_places = [name for tags in all_tags for name in tags.places]
    stated_captions = [caption for tags in all_tags for caption in tags.captions]
    captions = [
        caption
        for caption in _tidy(stated_captions, length=_MAX_CAPTION_LENGTH)
        if not _is_boilerplate(caption, path, camera)
    ]
    return Metadata(
        taken=when_taken(within, beside, path.name, position),
        captions=tuple(captions[:_MAX_CAPTIONS]),
        keywords=_tidy(word for tags in all_tags for word in tags.keywords),
        people=_tidy(name for tags in all_tags for name in tags.people),
        places=_tidy([*named_places, *stated_places]),
        position=position,
        camera=camera,
        rating=next((tags.rating for tags in all_tags if tags.rating is not None), 0),
        favourite=any(tags.favourite for tags in all_tags),
        hidden=any(tags.hidden for tags in all_tags),
        from_takeout=any(tags.from_takeout for tags in all_tags),
    )


def _tags_within(file: ImageFile) -> list[Tags]:
    try:
        return embedded.read(file)
    except UnreadableImageError:
        raise
    except Exception as error:  # Odd metadata must cost neither the photo nor the run.
        warn("media_file.metadata_skipped", path=file.path, reason=str(error))
        return []


def _tags_of_twin(path: Path) -> list[Tags]:
    with suppress(UnreadableImageError):
        if suffixes.type_of(path).kind != "video":
            return _tags_within(ImageFile.read(path))
        with containers.opened(path) as container:
            return containers.tags_of(container)
    return []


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
