"""The one table of file suffixes: what each kind of file is, and what it takes to read it.

To support another suffix, add it to the row of its reader. Everything that tells files apart by
their names asks this module.
"""

import os
from typing import Literal, NamedTuple, TypeAlias

FileKind: TypeAlias = Literal[
    "image", "video", "recording", "subtitles", "sidecar", "table", "text", "arrays", "other"
]
Reader: TypeAlias = Literal[
    "pillow",
    "jpeg_xl",
    "raw",
    "ffmpeg",
    "srt",
    "webvtt",
    "ass",
    "xmp",
    "json",
    "csv",
    "parquet",
    "lines",
    "matlab",
    "numpy",
]
"""The readers of subtitles are named as FFmpeg names its demuxers."""

IMAGES = "images"
VIDEOS = "videos"
RECORDINGS = "recordings"
UNMENTIONED = ""
_TEXTS_AND_TABLES = "text files and tables"


class FileType(NamedTuple):
    """A row of the table: suffixes whose files are treated alike."""

    suffixes: str
    """They are in lower case, with spaces between them."""
    kind: FileKind
    reader: Reader | None
    extra: str | None = None
    """The optional dependencies that the reader needs, as in `pip install '.[raw]'`."""
    counted_as: str | None = None
    """What reports call such files. With None, they are named by their suffix."""
    is_camera_still: bool = False
    """Cameras save photos in this format, perhaps beside a RAW file or a Live Photo's video."""


FILE_TYPES = (
    FileType(
        ".heic .heif .hif .jpeg .jpg", "image", "pillow", counted_as=IMAGES, is_camera_still=True
    ),
    FileType(".avif .bmp .gif .png .psd .tif .tiff .webp", "image", "pillow", counted_as=IMAGES),
    FileType(".jxl", "image", "jpeg_xl", extra="jxl", counted_as=IMAGES),
    FileType(
        ".3fr .arw .cr2 .cr3 .crw .dcr .dng .erf .iiq .kdc .mef .mrw .nef .nrw .orf .pef .raf "
        ".rw2 .rwl .sr2 .srw",
        "image",
        "raw",
        extra="raw",
        counted_as=IMAGES,
    ),
    FileType(
        ".3g2 .3gp .asf .avi .dv .flv .m2t .m2ts .m4v .mkv .mov .mp4 .mpeg .mpg .mxf .ogv .tod "
        ".vob .webm .wmv",
        "video",
        "ffmpeg",
        extra="videos",
        counted_as=VIDEOS,
    ),
    # TypeScript, Go and Fortran use these too, so their first bytes decide.
    FileType(".mod .mts .ts", "video", "ffmpeg", extra="videos"),
    FileType(
        ".aac .aif .aiff .amr .flac .m4a .mp3 .ogg .opus .wav .wma",
        "recording",
        "ffmpeg",
        extra="speech",
        counted_as=RECORDINGS,
    ),
    FileType(".srt", "subtitles", "srt", extra="videos"),
    FileType(".vtt", "subtitles", "webvtt", extra="videos"),
    FileType(".ass .ssa", "subtitles", "ass", extra="videos"),
    FileType(".xmp", "sidecar", "xmp", counted_as=UNMENTIONED),
    # In a folder this is Google Takeout's sidecar. Named as a source, it is read as a table.
    FileType(".json", "sidecar", "json", counted_as=UNMENTIONED),
    FileType(".csv .tsv", "table", "csv", counted_as=_TEXTS_AND_TABLES),
    FileType(".jsonl", "table", "json", counted_as=_TEXTS_AND_TABLES),
    FileType(".ndjson", "table", "json"),
    FileType(".parquet .pq", "table", "parquet", extra="parquet"),
    FileType(".txt", "text", "lines", counted_as=_TEXTS_AND_TABLES),
    FileType(".mat", "arrays", "matlab"),
    FileType(".npz", "arrays", "numpy"),
    FileType(".pdf", "other", None, counted_as="PDFs"),
    # Nobody misses these. Listing them also keeps them from being opened to see what they are:
    # closing a collection's database, after a look at it, would drop this process's locks on it.
    FileType(
        ".aae .thm .moi .ifo .bup "
        ".part .tmp .ini .db .sqlite .sqlite-shm .sqlite-wal .codes .vectors .crc .lock",
        "other",
        None,
        counted_as=UNMENTIONED,
    ),
)
UNKNOWN = FileType("", "other", None)
"""The type of every file whose suffix is not in the table."""

BY_SUFFIX = {suffix: row for row in FILE_TYPES for suffix in row.suffixes.split()}


def type_of(name: str | os.PathLike[str]) -> FileType:
    """Return the row for a file's name or path, whatever the case of its suffix."""
    suffix = os.path.splitext(name)[1]
    return BY_SUFFIX.get(suffix.lower(), UNKNOWN)


def of_kind(kind: FileKind) -> tuple[str, ...]:
    """Return the suffixes of one kind of file."""
    return tuple(suffix for suffix, row in BY_SUFFIX.items() if row.kind == kind)


def read_by(*readers: Reader) -> tuple[str, ...]:
    """Return the suffixes that these readers take."""
    return tuple(suffix for suffix, row in BY_SUFFIX.items() if row.reader in readers)
