"""One spelling for texts that look the same, and one hash for content that is the same."""

import hashlib
import re
import unicodedata

_HALF_CHARACTER = re.compile("[\ud800-\udfff]")  # JSON, shells and file names can spell these.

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
