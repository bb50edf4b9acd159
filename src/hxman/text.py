"""One spelling for texts that look the same."""

import re
import unicodedata

_HALF_CHARACTER = re.compile("[\ud800-\udfff]")  # JSON, shells and file names can spell these.


def normal(text: str) -> str:
    """Composed (NFC), with U+FFFD for each lone surrogate, so that it can always be encoded."""
    if text.isascii():
        return text
    return unicodedata.normalize("NFC", _HALF_CHARACTER.sub("\ufffd", text))
