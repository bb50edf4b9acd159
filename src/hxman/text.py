"""One spelling for texts that look the same, and one hash for content that is the same."""

import hashlib
import re
import unicodedata

_HALF_CHARACTER = re.compile("[\ud800-\udfff]")  # JSON, shells and file names can spell these.


def normal(text: str) -> str:
    """Composed (NFC), with U+FFFD for each lone surrogate, so that it can always be encoded."""
    if text.isascii():
        return text
    return unicodedata.normalize("NFC", _HALF_CHARACTER.sub("\ufffd", text))


def caseless(text: str) -> str:
    return normal(normal(text.strip()).casefold())


def digest(content: bytes | str) -> str:
    """A 128-bit hash, in hex."""
    if isinstance(content, str):
        content = content.encode(errors="surrogatepass")
    return hashlib.sha256(content).hexdigest()[:32]
