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


def decoded(content: bytes) -> tuple[str, str]:
    """The one place where users' bytes become text. Returns it with its encoding."""
    import chardet  # A search reads no file's text, and need not wait for this.

    encoding = chardet.detect(
        content,
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        max_bytes=max(len(content), 1),
        prefer_superset=True,
        no_match_encoding=None,
    )["encoding"]
    if not encoding:
        raise UnicodeError
    return content.decode(encoding), encoding


def caseless(text: str) -> str:
    return normal(normal(text.strip()).casefold())


def digest(content: bytes | str) -> str:
    """A 128-bit hash, in hex."""
    if isinstance(content, str):
        content = content.encode(errors="surrogatepass")
    return hashlib.sha256(content).hexdigest()[:32]
