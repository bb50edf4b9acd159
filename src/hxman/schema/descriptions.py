"""The texts that describe an item, each of which gets a sentence vector.

Stored vectors rest on this: an item's nth row in the meaning space is that of its nth description.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import regex

from hxman.core.items import Item

_MOST_CAPTIONS = 5
"""Data sets give a photo five. This bounds the rows of a photo that thousands of rows name."""
_MAX_PASSAGE_SECONDS = 10
"""Subtitles that begin within this time of each other may be parts of one sentence."""
_SENTENCE_END = regex.compile(r"[.?!]\W*$")

_LETTER = regex.compile(r"\p{L}")
_FOREIGN_LETTER = regex.compile(r"[\p{L}--\p{Latin}]", regex.VERSION1)
_MAX_FOREIGN_SHARE = 1 / 5
"""Of a text's letters. It is low, because a Chinese character says as much as several letters."""


class Description(NamedTuple):
    """A text that says what an item shows, is, or has to say."""

    text: str
    start: float | None = None
    """The second at which it is said, if it is a passage of a video or a recording."""


def is_readable(text: str) -> bool:
    """Say whether the sentence model can read a text. It knows English, in the Latin script.

    To it, all texts in other scripts would look alike, and so would all numbers.
    """
    if text.isascii():
        return _LETTER.search(text) is not None
    return len(_FOREIGN_LETTER.findall(text)) < _MAX_FOREIGN_SHARE * len(_LETTER.findall(text))


def descriptions_of(item: Item) -> list[Description]:
    """Return an item's text or its first captions, and then its passages, if they are readable."""
    if not item.listings:
        return []
    texts = [item.text] if item.kind == "text" else [*item.captions, *item.metadata.captions]
    readable = [text for text in dict.fromkeys(texts) if is_readable(text)]
    descriptions = [Description(text) for text in readable[:_MOST_CAPTIONS]]
    for segment in item.segments:
        if is_readable(segment.text):
            descriptions.append(Description(segment.text, segment.start))
    if subtitles := item.metadata.subtitles:
        descriptions += _passages(cue for cue in subtitles if is_readable(cue[1]))
    return descriptions


def _passages(cues: Iterable[tuple[float, str]]) -> Iterator[Description]:
    """Join subtitles into sentences. Where the time goes back, another track begins."""
    texts: list[str] = []
    start = 0.0
    for second, text in cues:
        is_near = start <= second < start + _MAX_PASSAGE_SECONDS
        if texts and (not is_near or _SENTENCE_END.search(texts[-1])):
            yield Description(" ".join(texts), start)
            texts = []
        if not texts:
            start = second
        texts.append(text)
    if texts:
        yield Description(" ".join(texts), start)
