"""The date that a camcorder writes into each picture of its video, and FFmpeg does not read."""

import re

from hxman.media.metadata import dates

# AVCHD marks a block of user data with MDPM and a count. Each entry is a tag and four bytes: 0x18
# has the zone, the year and the month, and 0x19 the day and the time.
_AVCHD = re.compile(rb"MDPM.(?:.{5})*?\x18.(...)\x19(....)", re.DOTALL)
# H.264 puts a 3 after two zeros, so that no data looks like the start of a unit.
_ESCAPED_ZEROS = b"\0\0\3"

# A DV frame is made of blocks of 80 bytes. The fourth to the sixth hold packs of 5, after 3 bytes.
_DV_PACKS = [80 * block + 3 + 5 * pack for block in (3, 4, 5) for pack in range(15)]
_DV_DATE = 0x62
_DV_TIME = 0x63
# DV came out in 1995, and has two digits for the year.
_FIRST_DV_YEAR = 0x90


def recorded_at(codec: str, packet: bytes) -> str:
    """Return the local date in a video's first packet, or "". All its digits are in BCD."""
    if codec == "h264" and (found := _AVCHD.search(packet.replace(_ESCAPED_ZEROS, b"\0\0"))):
        return dates.stated((found[1] + found[2]).hex())
    return _in_dv(packet) if codec == "dvvideo" and len(packet) > _DV_PACKS[-1] + 5 else ""


def _in_dv(frame: bytes) -> str:
    packs = {frame[start]: frame[start + 2 : start + 5] for start in _DV_PACKS}
    if _DV_DATE not in packs:
        return ""
    day, month, year = packs[_DV_DATE]
    second, minute, hour = packs.get(_DV_TIME, b"\xff\xff\xff")
    century = 0x19 if year >= _FIRST_DV_YEAR else 0x20
    # The high bits are flags.
    digits = [century, year, month & 0x1F, day & 0x3F, hour & 0x3F, minute & 0x7F, second & 0x7F]
    return dates.stated(bytes(digits).hex())
