"""A saved `HammingIndex`: a header of 64 bytes, then its blocks as they lie in memory."""

import math
import struct
from pathlib import Path

import numpy as np

from hxman.hamming.blocks import CodeBlocks
from hxman.hamming.layout import LANES, blocks_for, bytes_for
from hxman.messages.errors import HxmanError
from hxman.util.files import replace_file

FORMAT_VERSION = 1
_MAGIC = b"hxman codes\0"
_HEADER = struct.Struct("<12sIQQ32x")  # The magic, the version, the bits and the count.


def write_codes(path: Path, bits: int, codes: CodeBlocks) -> None:
    """Save codes of so many bits. The file is replaced in one step."""
    header = _HEADER.pack(_MAGIC, FORMAT_VERSION, bits, codes.count)
    replace_file(path, header, codes.used.data)


def map_codes(path: Path) -> tuple[int, CodeBlocks]:
    """Return a file's number of bits, and its codes. Nothing but the header is read."""
    if not path.is_file():
        raise HxmanError("hamming.no_file", path=path)
    with path.open("rb") as file:
        header = file.read(_HEADER.size).ljust(_HEADER.size)
    magic, version, bits, count = _HEADER.unpack(header)
    if magic == _MAGIC and version > FORMAT_VERSION:
        raise HxmanError("hamming.newer_format", path=path, found=version, known=FORMAT_VERSION)
    shape = blocks_for(count), bytes_for(bits), LANES
    if magic != _MAGIC or path.stat().st_size != _HEADER.size + math.prod(shape):
        raise HxmanError("hamming.damaged_file", path=path)
    mapped = np.asarray(np.memmap(path, np.uint8, "r"))
    return bits, CodeBlocks(mapped[_HEADER.size :].reshape(shape), count)
