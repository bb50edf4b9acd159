"""One spelling for texts that look the same, and one hash for content that is the same."""

import hashlib
import re
import unicodedata
from collections.abc import Iterable

# JSON, shells and file names can spell these, though they are no characters.
_LONE_SURROGATE = re.compile("[\ud800-\udfff]")
_DIGEST_HEX_DIGITS = 32

# Function words alone. The libraries' lists also hold what pictures show: fire, front, empty, 人.
_FUNCTION_WORDS = """
a an the and or but nor of in on at to for from by with as into onto is are was were be been being
am do does did has have had it its he him his she her they them their we us our you your i me my
this that these those there who whom which what while than then so very s t
的 了 着 过 是 在 有 和 与 及 或 也 都 就 把 被 而 之 地 得 这 那 我 你 他 她 它 们
他们 她们 它们 正在 一个
"""
STOP_WORDS = frozenset(_FUNCTION_WORDS.split())


def normal(text: str) -> str:
    """Compose a text (NFC) and replace lone surrogates, so that it can always be encoded."""
    if text.isascii():
        return text
    return unicodedata.normalize("NFC", _LONE_SURROGATE.sub("\ufffd", text))


def decoded(content: bytes) -> tuple[str, str]:
    """Return the text and its encoding. This is the one place where users' bytes become text."""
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
    """Return the form in which texts that differ only by case or outer spaces are equal."""
    if text.isascii():
        return text.strip().lower()
    return normal(normal(text.strip()).casefold())


def distinct(texts: Iterable[str]) -> tuple[str, ...]:
    """Keep the first spelling of texts that differ only by case, in order, and no empty one."""
    spellings: dict[str, str] = {}
    for text in filter(None, texts):
        spellings.setdefault(caseless(text), text)
    return tuple(spellings.values())


def digest(content: bytes | str) -> str:
    """Return a 128-bit hash of the content, in hex."""
    if isinstance(content, str):
        content = content.encode(errors="surrogatepass")
    return hashlib.sha256(content).hexdigest()[:_DIGEST_HEX_DIGITS]
