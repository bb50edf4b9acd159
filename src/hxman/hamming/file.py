"""A saved `HammingIndex`: a header of 64 bytes, then its blocks as they lie in memory."""

import math
import struct
from pathlib import Path

import numpy as np

from hxman.hamming.blocks import CodeBlocks
from hxman.hamming.layout import LANES
from hxman.messages.errors import HxmanError
from hxman.util.files import replace_file

FORMAT_VERSION = 1
_MAGIC = b"hxman codes\0"
_HEADER = struct.Struct("<12sIQQ32x")  # The magic, the version, the bits and the count.


def write_codes(path: Path, bits: int, codes: CodeBlocks) -> None:
    replace_file(path, _HEADER.pack(_MAGIC, FORMAT_VERSION, bits, codes.count), codes.used.data)


def map_codes(path: Path) -> tuple[int, CodeBlocks]:
    """The bits, and the codes. Nothing but the header is read."""
    if not path.is_file():
        raise HxmanError(f"There is no file {path}; check the path.")
    with path.open("rb") as file:
        header = file.read(_HEADER.size).ljust(_HEADER.size)
    magic, version, bits, count = _HEADER.unpack(header)
    if magic == _MAGIC and version > FORMAT_VERSION:
        raise HxmanError(
            f"{path} has index format {version}, and this hxman reads up to {FORMAT_VERSION}; "
            "upgrade hxman."
        )
    shape = -(-count // LANES), -(-bits // 8), LANES
    if magic != _MAGIC or path.stat().st_size != _HEADER.size + math.prod(shape):
        raise HxmanError(f"{path} is damaged or is not a saved HammingIndex; save it again.")
    mapped = np.asarray(np.memmap(path, np.uint8, "r"))
    return bits, CodeBlocks(mapped[_HEADER.size :].reshape(shape), count)
