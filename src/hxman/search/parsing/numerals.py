"""Numbers as people type them: in digits, in English words and in Chinese characters."""

import re
from collections.abc import Iterator
from itertools import takewhile

from hxman.search.parsing.grammar import ANY_NUMBER, Phrases
from hxman.search.parsing.tokens import Tokens

_UP_TO_TWENTY = """one two three four five six seven eight nine ten eleven twelve thirteen fourteen
fifteen sixteen seventeen eighteen nineteen twenty"""
_TENS = "thirty forty fifty sixty seventy eighty ninety"
_IN_ENGLISH = Phrases(
    {word: number for number, word in enumerate(_UP_TO_TWENTY.split(), 1)}
    | {word: 10 * tens for tens, word in enumerate(_TENS.split(), 3)}
    | {"a hundred|one hundred": 100, "a thousand|one thousand": 1000}
)
_CHINESE_DIGITS = {digit: value for value, digit in enumerate("零一二三四五六七八九")}
_CHINESE_DIGITS |= {"〇": 0, "两": 2}
_CHINESE_POWERS = {"十": 10, "百": 100, "千": 1000, "万": 10_000}
_MOST_DIGITS = 9
"""A longer number is a code."""
_AMOUNT = re.compile(r"(?P<whole>\d{1,3}(?:,\d{3})+|\d{1,9})(?:[.,](?P<cents>\d\d?))?(?![.,]?\d)")
_FIRST_WORDS = {ANY_NUMBER, *_CHINESE_DIGITS, *_CHINESE_POWERS, *_IN_ENGLISH.first_words}


class WholeNumber:
    """The rule for 12, "twelve" or 十二, within a range."""

    first_words = _FIRST_WORDS

    def __init__(self, allowed: range) -> None:
        self._allowed = allowed

    def __call__(self, tokens: Tokens, start: int) -> Iterator[tuple[int, int]]:
        """Yield the number, if it is in the range."""
        return (found for found in _whole_numbers(tokens, start) if found[0] in self._allowed)


class DecimalNumber:
    """The rule for any whole number, and for 1,249.50 or 29,90."""

    first_words = _FIRST_WORDS

    def __call__(self, tokens: Tokens, start: int) -> Iterator[tuple[float, int]]:
        """Yield the number."""
        found = _AMOUNT.match(tokens.text, tokens[start].start) if start < len(tokens) else None
        if not found:
            yield from _whole_numbers(tokens, start)
            return
        stop = sum(tokens[at].start < found.end() for at in range(len(tokens)))
        yield float(f"{found['whole'].replace(',', '')}.{found['cents'] or 0}"), stop


def _whole_numbers(tokens: Tokens, start: int) -> Iterator[tuple[int, int]]:
    word = tokens[start].word
    if word.isdecimal() and len(word) <= _MOST_DIGITS:
        yield int(word), start + 1
    yield from _IN_ENGLISH(tokens, start)
    characters = list(takewhile(_is_chinese_numeral, tokens.words[start:]))
    if characters and not _is_chinese_numeral(tokens[start - 1].word):
        yield _chinese_value(characters), start + len(characters)


def _is_chinese_numeral(word: str) -> bool:
    return word in _CHINESE_DIGITS or word in _CHINESE_POWERS


def _chinese_value(characters: list[str]) -> int:
    """Both 二〇一九 and 两千零一十九 are 2019."""
    total = 0
    digits = 0
    for character in characters:
        if character in _CHINESE_DIGITS:
            digits = 10 * digits + _CHINESE_DIGITS[character]
        elif character == "万":
            total = (total + digits) * _CHINESE_POWERS[character]
            digits = 0
        else:
            total += (digits or 1) * _CHINESE_POWERS[character]
            digits = 0
    return total + digits
